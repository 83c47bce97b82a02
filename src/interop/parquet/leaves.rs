//! Walks over the leaves of Parquet and Arrow schemas, which come in the same order in both.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

/// What a leaf's physical values mean.
pub(super) type Annotation = (Option<LogicalType>, ConvertedType);

pub(super) const BARE: Annotation = (None, ConvertedType::NONE);

/// The same schema, with new annotations on the leaves for whose positions `change` gives one.
pub(super) fn annotated(
    schema: &SchemaDescriptor,
    change: &dyn Fn(usize) -> Option<Annotation>,
) -> Result<SchemaDescriptor> {
    fn visit(node: &TypePtr, next: &mut usize, change: &dyn Fn(usize) -> Option<Annotation>) -> Result<TypePtr> {
        Ok(Arc::new(match &**node {
            Type::GroupType { basic_info, fields } => {
                let fields = fields.iter().map(|field| visit(field, next, change)).collect::<Result<_>>()?;
                Type::GroupType { basic_info: basic_info.clone(), fields }
            }
            Type::PrimitiveType { basic_info, physical_type, type_length, .. } => {
                *next += 1;
                let Some((logical, converted)) = change(*next - 1) else { return Ok(node.clone()) };
                Type::primitive_type_builder(basic_info.name(), *physical_type)
                    .with_repetition(basic_info.repetition())
                    .with_id(basic_info.has_id().then(|| basic_info.id()))
                    .with_length(*type_length)
                    .with_logical_type(logical)
                    .with_converted_type(converted)
                    .build()?
            }
        }))
    }
    visit(&schema.root_schema_ptr(), &mut 0, change).map(SchemaDescriptor::new)
}

/// The same fields, with each leaf passed through `change` together with its position.
pub(super) fn map_leaves(fields: &[FieldRef], change: &mut dyn FnMut(usize, Field) -> Field) -> Fields {
    fn visit(field: &Field, change: &mut dyn FnMut(Field) -> Field) -> FieldRef {
        use DataType as A;
        let nested = match field.data_type() {
            A::List(item) => A::List(visit(item, change)),
            A::LargeList(item) => A::LargeList(visit(item, change)),
            A::ListView(item) => A::ListView(visit(item, change)),
            A::LargeListView(item) => A::LargeListView(visit(item, change)),
            A::FixedSizeList(item, len) => A::FixedSizeList(visit(item, change), *len),
            A::Map(entries, sorted) => A::Map(visit(entries, change), *sorted),
            A::Struct(members) => A::Struct(members.iter().map(|member| visit(member, change)).collect()),
            _ => return Arc::new(change(field.clone())),
        };
        Arc::new(field.clone().with_data_type(nested))
    }
    let mut seen = 0;
    let mut numbered = |leaf| {
        seen += 1;
        change(seen - 1, leaf)
    };
    fields.iter().map(|field| visit(field, &mut numbered)).collect()
}

pub(super) fn leaves(fields: &[FieldRef]) -> Vec<Field> {
    let mut leaves = Vec::new();
    map_leaves(fields, &mut |_, leaf| {
        leaves.push(leaf.clone());
        leaf
    });
    leaves
}
