//! The Arrow type that a field comes out as, and what building arrays of it needs.

use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field as ArrowField, FieldRef, IntervalUnit, Metadata, UnionFields, UnionMode};

use super::coded_text::{MOST_LABELS, is_worth_keys};
use super::descriptions::{self, extension};
use super::dictionary::Entries;
use super::note::{DictionaryNote, Form, Note};
use super::schema::{MAP_ENTRIES, PACKED_INTERVAL_WIDTH, STAND_IN_KEY, UUID_EXTENSION};
use crate::frame::Column;
use crate::{DType, Field, Result, TimeUnit};

/// Who the arrays are for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Target {
    /// The types that were written.
    #[default]
    Exact,
    /// The same, with views for the columns of text and bytes.
    Views,
    /// The types that query engines are quick on, and can filter.
    Engine { narrows_decimals: bool, has_views: bool },
    /// The nearest types that other readers of Parquet understand.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Target {
    fn is_parquet(self) -> bool {
        #[cfg(feature = "parquet")]
        return self == Self::Parquet;
        #[cfg(not(feature = "parquet"))]
        false
    }

    /// The part of a column's or child's note that this target follows.
    fn note(self, field: &Field, is_column: bool) -> Result<Note> {
        let note = Note::from_bytes(field.note())?;
        let is_bytes = matches!(field.dtype(), DType::Utf8 | DType::Binary);
        let is_wrapped = note.dictionary.is_some() || note.runs.is_some() || note.extension_name.is_some();
        Ok(match self {
            Self::Views if is_column && is_bytes && !is_wrapped => Note { form: Form::View, ..note },
            Self::Exact | Self::Views => note,
            Self::Engine { narrows_decimals, has_views } => {
                let form = match (field.dtype(), note.form) {
                    (&DType::Decimal128 { precision: precision @ ..=18, scale }, _)
                        if narrows_decimals && is_column && (0..=precision as i8).contains(&scale) =>
                    {
                        Form::Decimal64
                    }
                    _ if has_views && is_column && is_bytes && note.extension_name.is_none() => Form::View,
                    (_, Form::View | Form::LargeView | Form::Decimal32 | Form::Decimal64) => Form::Plain,
                    (_, form) => form,
                };
                Note { form, dictionary: None, runs: None, ..note }
            }
            #[cfg(feature = "parquet")]
            Self::Parquet => {
                let form = match note.form {
                    Form::View | Form::LargeView if !is_bytes && *field.dtype() != DType::Categorical => Form::Plain,
                    form => form,
                };
                let dictionary = note.dictionary.filter(|_| is_bytes || *field.dtype() == DType::Categorical);
                Note { form, dictionary, runs: None, union: None, ..note }
            }
        })
    }
}

/// How to build the arrays of one field.
pub(super) struct FieldPlan {
    pub(super) field: FieldRef,
    pub(super) shape: Shape,
}

pub(super) enum Shape {
    Flat,
    /// Lists, maps and structs.
    Nested(Vec<FieldPlan>),
    Union(Vec<FieldPlan>),
    Dictionary(Entries),
    /// Text whose batches each have their own entries, which this plan builds.
    CodedText(Box<FieldPlan>),
    Runs(Box<FieldPlan>),
}

impl FieldPlan {
    pub(super) fn new(column: &Column, target: Target) -> Result<Self> {
        let planner = Planner { column: Some(column), target };
        planner.plan(column.field(), &[]).map_err(|error| error.in_column(column.name()))
    }

    /// Whether the zeros under NAs make a valid array of this type without its validity bitmap.
    pub(super) fn can_drop_nulls(&self) -> bool {
        match &self.shape {
            Shape::Flat => !self.field.data_type().is_null(),
            Shape::Nested(children) => children.iter().all(|child| child.field.is_nullable() || child.can_drop_nulls()),
            Shape::Union(_) | Shape::Dictionary(_) | Shape::CodedText(_) | Shape::Runs(_) => false,
        }
    }

    fn unnamed(data_type: DataType, shape: Shape) -> (ArrowField, Shape) {
        (ArrowField::new("", data_type, true), shape)
    }
}

struct Planner<'a> {
    /// The values, on which dictionaries and runs depend.
    column: Option<&'a Column>,
    target: Target,
}

impl Planner<'_> {
    /// `path` leads from the column to `field`, by the position of each child.
    fn plan(&self, field: &Field, path: &[usize]) -> Result<FieldPlan> {
        let mut note = self.target.note(field, path.is_empty())?;
        if let (Some(column), []) = (self.column, path) {
            note = extension::borne_out(note, column)?;
        }
        let has_labels = *field.dtype() == DType::Categorical && path.is_empty();
        let keeps_keys = matches!(self.target, Target::Engine { has_views: false, .. });
        let has_many_labels = |column: &Column| column.label_set().is_ok_and(|labels| labels.len() > MOST_LABELS);
        if has_labels && !(keeps_keys && self.column.is_some_and(has_many_labels)) {
            let keys = note.dictionary.map_or(DataType::UInt32, |dictionary| dictionary.keys);
            note.dictionary = Some(DictionaryNote { keys, ordered: field.has_ordered_labels() });
        }
        let (data_type, shape) = self.plain(field.dtype(), &note, path)?;
        let (mut arrow, mut shape) = FieldPlan::unnamed(data_type, shape);
        if let (Some(DictionaryNote { keys, ordered }), Some(column)) = (&note.dictionary, self.column) {
            let values = FieldPlan { field: Arc::new(arrow), shape };
            let entries = match has_labels {
                true => Entries::labels(column, &values)?,
                false => Entries::distinct(column, path, field.dtype(), &note.entries, &values)?,
            };
            let keys = Box::new(entries.key_type(keys));
            let data_type = DataType::Dictionary(keys, Box::new(values.field.data_type().clone()));
            (arrow, shape) = FieldPlan::unnamed(data_type, Shape::Dictionary(entries));
            arrow = arrow.with_dict_is_ordered(*ordered);
        }
        let is_plain_text = *field.dtype() == DType::Utf8 && path.is_empty() && note.extension_name.is_none();
        if keeps_keys && is_plain_text && self.column.is_some_and(is_worth_keys) {
            let data_type = DataType::Dictionary(Box::new(DataType::Int32), Box::new(arrow.data_type().clone()));
            let entries = FieldPlan { field: Arc::new(arrow), shape };
            (arrow, shape) = FieldPlan::unnamed(data_type, Shape::CodedText(Box::new(entries)));
        }
        if let (Some(ends), Some(column)) = (&note.runs, self.column) {
            let too_narrow = *ends == DataType::Int16 && column.len() > i16::MAX as u64;
            let ends = ArrowField::new("run_ends", if too_narrow { DataType::Int32 } else { ends.clone() }, false);
            let values = FieldPlan { field: Arc::new(arrow.with_name("values")), shape };
            let data_type = DataType::RunEndEncoded(Arc::new(ends), values.field.clone());
            (arrow, shape) = FieldPlan::unnamed(data_type, Shape::Runs(Box::new(values)));
        }
        let nullable = field.is_nullable() || *field.dtype() == DType::Null;
        let mut metadata = self.metadata(field);
        descriptions::mend_field(&mut metadata, field, &shape);
        extension::put(&mut metadata, note, self.column.filter(|_| path.is_empty()))?;
        let arrow = arrow.with_name(field.name()).with_nullable(nullable).with_metadata(metadata);
        Ok(FieldPlan { field: Arc::new(arrow), shape })
    }

    fn metadata(&self, field: &Field) -> Metadata {
        let mut metadata: Metadata = field.metadata().iter().collect();
        match field.dtype() {
            DType::Uuid => {
                metadata.extend([(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION), (EXTENSION_TYPE_METADATA_KEY, "")])
            }
            DType::BF16 | DType::Complex64 | DType::Complex128 => {
                metadata.extend([(STAND_IN_KEY, field.dtype().to_string())])
            }
            DType::Interval if self.target.is_parquet() => metadata.extend([(STAND_IN_KEY, "interval")]),
            _ => {}
        }
        metadata
    }

    /// The type under any dictionary or runs.
    fn plain(&self, dtype: &DType, note: &Note, path: &[usize]) -> Result<(DataType, Shape)> {
        use DataType as A;
        if !dtype.is_nested() {
            return Ok((self.flat(dtype, note.form), Shape::Flat));
        }
        let children = dtype.children().into_iter().enumerate();
        let children = children.map(|(index, child)| self.plan(child, &[path, &[index]].concat()));
        let mut children = children.collect::<Result<Vec<_>>>()?;
        if let DType::Map(..) = dtype {
            children[0].field = Arc::new(children[0].field.as_ref().clone().with_nullable(false));
        }
        let mut fields: Vec<FieldRef> = children.iter().map(|child| child.field.clone()).collect();
        let data_type = match (dtype, note.form) {
            (DType::List(_), Form::Large) => A::LargeList(fields.remove(0)),
            (DType::List(_), Form::View) => A::ListView(fields.remove(0)),
            (DType::List(_), Form::LargeView) => A::LargeListView(fields.remove(0)),
            (DType::List(_), _) => A::List(fields.remove(0)),
            (DType::FixedList(_, len), _) => {
                crate::Error::check_limit("the length of a fixed list", *len, i32::MAX)?;
                A::FixedSizeList(fields.remove(0), *len as i32)
            }
            (DType::Map(..), _) => {
                let (name, sorted) = note.map.as_ref().map_or((MAP_ENTRIES, false), |map| (&map.entries, map.sorted));
                A::Map(Arc::new(ArrowField::new(name, A::Struct(fields.into()), false)), sorted)
            }
            _ => match &note.union {
                Some(union) if fields.len() > 1 && *fields[0].data_type() == A::Int8 => {
                    let members = UnionFields::try_new(union.type_ids.clone(), fields.split_off(1))?;
                    let mode = if union.dense { UnionMode::Dense } else { UnionMode::Sparse };
                    return Ok((A::Union(members, mode), Shape::Union(children.split_off(1))));
                }
                _ => A::Struct(fields.into()),
            },
        };
        Ok((data_type, Shape::Nested(children)))
    }

    fn flat(&self, dtype: &DType, form: Form) -> DataType {
        use DataType as A;
        let parquet = self.target.is_parquet();
        let pair = |part: DataType| A::FixedSizeList(Arc::new(ArrowField::new_list_field(part, true)), 2);
        // Parquet has no unit of seconds.
        let clock = |unit: TimeUnit| time_unit(if parquet { unit.max(TimeUnit::Millisecond) } else { unit });
        match (dtype, form) {
            (DType::Bool, _) => A::Boolean,
            (DType::I8, _) => A::Int8,
            (DType::I16, _) => A::Int16,
            (DType::I32, _) => A::Int32,
            (DType::I64, _) => A::Int64,
            (DType::U8, _) => A::UInt8,
            (DType::U16, _) => A::UInt16,
            (DType::U32, _) => A::UInt32,
            (DType::U64, _) => A::UInt64,
            (DType::F16, _) => A::Float16,
            (DType::BF16 | DType::F32, _) => A::Float32,
            (DType::F64, _) => A::Float64,
            (DType::Complex64, _) => pair(A::Float32),
            (DType::Complex128, _) => pair(A::Float64),
            (&DType::Decimal128 { precision, scale }, Form::Decimal32) => A::Decimal32(precision, scale),
            (&DType::Decimal128 { precision, scale }, Form::Decimal64) => A::Decimal64(precision, scale),
            (&DType::Decimal128 { precision, scale }, _) => A::Decimal128(precision, scale),
            (&DType::Decimal256 { precision, scale }, _) => A::Decimal256(precision, scale),
            (DType::Date, _) => A::Date32,
            (DType::Time(unit @ (TimeUnit::Second | TimeUnit::Millisecond)), _) => A::Time32(clock(*unit)),
            (DType::Time(unit), _) => A::Time64(time_unit(*unit)),
            (DType::Timestamp(TimeUnit::Millisecond, None), Form::Date64) if parquet => A::Date32,
            (DType::Timestamp(TimeUnit::Millisecond, None), Form::Date64) => A::Date64,
            (DType::Timestamp(unit, zone), _) => A::Timestamp(clock(*unit), zone.clone()),
            (DType::Duration(unit), _) => A::Duration(time_unit(*unit)),
            (DType::Interval, _) if parquet => A::FixedSizeBinary(PACKED_INTERVAL_WIDTH),
            (DType::Interval, Form::YearMonth) => A::Interval(IntervalUnit::YearMonth),
            (DType::Interval, Form::DayTime) => A::Interval(IntervalUnit::DayTime),
            (DType::Interval, _) => A::Interval(IntervalUnit::MonthDayNano),
            (DType::Uuid, _) => A::FixedSizeBinary(16),
            (DType::FixedBinary(width), _) => A::FixedSizeBinary(*width as i32),
            (DType::Utf8 | DType::Categorical, Form::Large) => A::LargeUtf8,
            (DType::Utf8 | DType::Categorical, Form::View) => A::Utf8View,
            (DType::Utf8 | DType::Categorical, _) => A::Utf8,
            (DType::Binary, Form::Large) => A::LargeBinary,
            (DType::Binary, Form::View) => A::BinaryView,
            (DType::Binary, _) => A::Binary,
            (DType::Null | DType::List(_) | DType::FixedList(..) | DType::Struct(_) | DType::Map(..), _) => A::Null,
        }
    }
}

fn time_unit(unit: TimeUnit) -> arrow_schema::TimeUnit {
    match unit {
        TimeUnit::Second => arrow_schema::TimeUnit::Second,
        TimeUnit::Millisecond => arrow_schema::TimeUnit::Millisecond,
        TimeUnit::Microsecond => arrow_schema::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => arrow_schema::TimeUnit::Nanosecond,
    }
}
