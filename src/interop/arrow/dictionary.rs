//! The one dictionary that every batch of a dictionary-encoded field shares.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::ArrowDictionaryKeyType;
use arrow_array::{ArrayRef, DictionaryArray, PrimitiveArray, downcast_integer};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, SortOptions};

use super::plan::FieldPlan;
use super::{bits, flat};
use crate::frame::{BatchColumn, Column, Frame};
use crate::vector::{Data, FixedBuf, Vector};
use crate::{DType, Error, Result, Value};

pub(super) struct Entries {
    values: ArrayRef,
    /// The key of each value. A categorical column stores its keys, so it has none.
    keys: Option<HashMap<Value, u32>>,
}

impl Entries {
    /// The labels of a categorical column.
    pub(super) fn labels(column: &Column, plan: &FieldPlan) -> Result<Self> {
        let (labels, mut text) = (column.label_set()?, Vector::new(&DType::Utf8));
        text.extend(&labels.as_vector(), 0..labels.len())?;
        Ok(Self { values: plan.array(text)?, keys: None })
    }

    /// For a field that is stored as plain values: the `noted` entries, then its other values, ascending. This reads
    /// the whole column.
    pub(super) fn distinct(
        column: &Column,
        path: &[usize],
        dtype: &DType,
        noted: &[String],
        plan: &FieldPlan,
    ) -> Result<Self> {
        let path = path.to_vec();
        let distinct_in = move |cells: &BatchColumn<'_>| {
            let whole = cells.read()?;
            let part = path.iter().try_fold(&whole, |vector, index| match &vector.data {
                Data::Lists { children, .. } | Data::Records { children, .. } => children.get(*index),
                _ => None,
            });
            let part = part.ok_or_else(|| Error::corrupt("the values do not have the shape of their type"))?;
            (0..part.len).filter(|row| !part.is_na(*row)).map(|row| part.value(row)).collect::<Result<HashSet<_>>>()
        };
        let mut distinct = HashSet::new();
        let frame = Frame::new(vec![column.clone()])?;
        for rows in column.readable_rows()? {
            for batch in frame.scan().rows(rows).batches(distinct_in.clone())? {
                distinct.extend(batch?.columns.into_iter().flatten());
            }
        }
        Error::check_limit("the number of entries in a dictionary", distinct.len(), i32::MAX)?;
        let array_of = |values: &[Value]| {
            let mut vector = Vector::new(dtype);
            values.iter().try_for_each(|value| vector.push_exact(value))?;
            plan.array(vector)
        };
        let mut seen = HashSet::new();
        let noted = noted.iter().filter_map(|entry| Value::parse(entry, dtype).ok());
        let noted: Vec<Value> = noted.filter(|value| !value.is_na() && seen.insert(value.clone())).collect();
        let values: Vec<Value> = distinct.into_iter().filter(|value| !seen.contains(value)).collect();
        let unsorted = array_of(&values)?;
        let compare = arrow_cmp::make_comparator(&unsorted, &unsorted, SortOptions::default())?;
        let mut numbered: Vec<(usize, Value)> = values.into_iter().enumerate().collect();
        numbered.sort_unstable_by(|a, b| compare(a.0, b.0));
        let values: Vec<Value> = noted.into_iter().chain(numbered.into_iter().map(|(_, value)| value)).collect();
        Ok(Self { values: array_of(&values)?, keys: Some(values.into_iter().zip(0..).collect()) })
    }

    /// The entries, if they are text.
    pub(super) fn as_text(&self) -> Option<Vec<&str>> {
        match self.values.data_type() {
            DataType::Utf8 => self.values.as_string::<i32>().iter().collect(),
            DataType::LargeUtf8 => self.values.as_string::<i64>().iter().collect(),
            DataType::Utf8View => self.values.as_string_view().iter().collect(),
            _ => None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.values.len()
    }

    /// The type that the keys were written with, or a wider one if the entries have outgrown it.
    pub(super) fn key_type(&self, written: &DataType) -> DataType {
        use DataType as A;
        let last = self.values.len().saturating_sub(1) as u64;
        let holds = |keys: &DataType| {
            let bits = 8 * keys.primitive_width().unwrap_or(0) as u32 - u32::from(keys.is_signed_integer());
            bits >= u64::BITS - last.leading_zeros()
        };
        let wider = if written.is_signed_integer() { [A::Int16, A::Int32] } else { [A::UInt16, A::UInt32] };
        std::iter::once(written.clone()).chain(wider).find(holds).unwrap_or(A::Int64)
    }

    pub(super) fn array(&self, key_type: &DataType, vector: Vector<'static>) -> Result<ArrayRef> {
        let lanes = match (&self.keys, vector.data) {
            (None, Data::Fixed(codes)) => codes,
            (Some(keys), data) => {
                let vector = Vector { data, ..vector };
                let key = |row| Ok(keys.get(&vector.value(row)?).copied().unwrap_or(0));
                let codes = (0..vector.len).map(key).collect::<Result<_>>()?;
                return self.keyed(
                    key_type,
                    FixedBuf::U32(codes),
                    vector.na.and_then(|na| bits::validity(na.into_owned())),
                );
            }
            (None, _) => return Err(Error::wrong_type(DType::Categorical, vector.dtype)),
        };
        self.keyed(key_type, lanes, vector.na.and_then(|na| bits::validity(na.into_owned())))
    }

    fn keyed(&self, key_type: &DataType, codes: FixedBuf<'static>, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let codes = flat::buffer(codes);
        let codes: &[u32] = codes.typed_data();
        if codes.iter().fold(0, |most, code| most.max(*code)) as usize >= self.values.len().max(1) {
            return Err(Error::corrupt("a categorical code has no label"));
        }
        macro_rules! with_keys {
            ($keys:ty) => {
                self.narrowed::<$keys>(codes, nulls)
            };
        }
        downcast_integer! {
            key_type => (with_keys),
            other => Err(Error::wrong_type("an integer type for the keys", other)),
        }
    }

    fn narrowed<K: ArrowDictionaryKeyType>(&self, codes: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let keys = codes.iter().map(|code| K::Native::usize_as(*code as usize)).collect();
        Ok(Arc::new(DictionaryArray::try_new(PrimitiveArray::<K>::try_new(keys, nulls)?, self.values.clone())?))
    }
}
