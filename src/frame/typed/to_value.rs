//! Turns one field of a row into a value: first as serde describes it, and then as its column needs it.

use std::mem::take;

use half::{bf16, f16};
use serde::{Serialize, ser};

use super::{DURATION, Failure, SYSTEM_TIME, VARIANT, is_enum};
use crate::{Complex, DType, Error, Field, I256, TimeUnit, Value};

type Result<T = ()> = std::result::Result<T, Failure>;

/// Overwrites a value. Text goes into the memory of the text that was there, so that most rows allocate nothing.
pub(super) struct Slot<'a>(pub &'a mut Value);

pub(super) fn value_of(item: &(impl Serialize + ?Sized)) -> Result<Value> {
    let mut value = Value::Na;
    item.serialize(Slot(&mut value)).map(|()| value)
}

fn variant_value(name: &str, data: Value) -> Value {
    Value::Struct(vec![(VARIANT.to_owned(), name.into()), (name.to_owned(), data)])
}

impl<'a> Slot<'a> {
    #[inline]
    fn set(self, value: impl Into<Value>) -> Result {
        *self.0 = value.into();
        Ok(())
    }

    fn open<T: Default>(self, name: &'static str, variant: Option<&'static str>) -> Result<Parts<'a, T>> {
        Ok(Parts { slot: self, name, variant, parts: T::default() })
    }
}

macro_rules! plain {
    ($($method:ident: $type:ty),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result {
            self.set(value)
        }
    )*};
}

impl<'a> ser::Serializer for Slot<'a> {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Parts<'a, Items>;
    type SerializeTuple = Parts<'a, Items>;
    type SerializeTupleStruct = Parts<'a, Items>;
    type SerializeTupleVariant = Parts<'a, Items>;
    type SerializeMap = Parts<'a, Vec<(Value, Value)>>;
    type SerializeStruct = Parts<'a, Vec<(&'static str, Value)>>;
    type SerializeStructVariant = Parts<'a, Vec<(&'static str, Value)>>;

    plain!(serialize_bool: bool, serialize_f32: f32, serialize_f64: f64, serialize_bytes: &[u8]);
    plain!(serialize_i8: i8, serialize_i16: i16, serialize_i32: i32, serialize_i64: i64);
    plain!(serialize_u8: u8, serialize_u16: u16, serialize_u32: u32, serialize_u64: u64);

    fn serialize_i128(self, value: i128) -> Result {
        self.set(Value::Decimal256(value.into(), 0))
    }

    fn serialize_u128(self, value: u128) -> Result {
        self.set(Value::Decimal256(I256::from_wide(value.into()), 0))
    }

    fn serialize_char(self, value: char) -> Result {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result {
        let Value::Utf8(text) = self.0 else { return self.set(value) };
        text.clear();
        text.push_str(value);
        Ok(())
    }

    #[inline]
    fn serialize_none(self) -> Result {
        self.set(Value::Na)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result {
        value.serialize(Slot(self.0))?;
        if self.0.is_na() { Err(Error::invalid("`Some` of nothing would come back as `None`").into()) } else { Ok(()) }
    }

    fn serialize_unit(self) -> Result {
        self.set(Value::Na)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result {
        self.set(Value::Na)
    }

    #[inline]
    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result {
        value.serialize(Slot(self.0))?;
        // These two write their bits.
        match (name, &*self.0) {
            ("f16", &Value::U16(bits)) => self.set(f16::from_bits(bits)),
            ("bf16", &Value::U16(bits)) => self.set(bf16::from_bits(bits)),
            _ => Ok(()),
        }
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result {
        self.set(variant_value(variant, value_of(value).map_err(|failure| failure.in_field(variant))?))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self::SerializeSeq> {
        self.open("", None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self::SerializeTuple> {
        self.open("", None)
    }

    fn serialize_tuple_struct(self, name: &'static str, _: usize) -> Result<Self::SerializeTupleStruct> {
        self.open(name, None)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant> {
        self.open("", Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap> {
        self.open("", None)
    }

    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Self::SerializeStruct> {
        self.open(name, None)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant> {
        self.open("", Some(variant))
    }
}

/// The parts of a nested value, until its end.
pub(super) struct Parts<'a, T> {
    slot: Slot<'a>,
    /// The name of the Rust type.
    name: &'static str,
    variant: Option<&'static str>,
    parts: T,
}

impl<T> Parts<'_, T> {
    fn finish(self, join: impl FnOnce(T) -> Value) -> Result {
        let value = join(self.parts);
        self.slot.set(match self.variant {
            Some(variant) => variant_value(variant, value),
            None => value,
        })
    }
}

/// The items of a list. Serde hands over a `Vec<u8>` byte by byte, and a value for each would be many times its size.
#[derive(Default)]
pub(super) struct Items {
    bytes: Vec<u8>,
    /// From the first item that is no byte on, all of them.
    values: Vec<Value>,
}

impl Items {
    fn push(&mut self, item: Value) {
        match item {
            Value::U8(byte) if self.values.is_empty() => self.bytes.push(byte),
            item => self.values.extend(self.bytes.drain(..).map(Value::U8).chain([item])),
        }
    }

    fn join(self) -> Value {
        if self.bytes.is_empty() { Value::List(self.values) } else { Value::Binary(self.bytes) }
    }
}

macro_rules! items {
    ($($trait:ident: $method:ident),*) => {$(
        impl ser::$trait for Parts<'_, Items> {
            type Ok = ();
            type Error = Failure;

            fn $method<T: Serialize + ?Sized>(&mut self, item: &T) -> Result {
                value_of(item).map(|item| self.parts.push(item))
            }

            fn end(self) -> Result {
                self.finish(Items::join)
            }
        }
    )*};
}

items!(SerializeSeq: serialize_element, SerializeTuple: serialize_element);
items!(SerializeTupleStruct: serialize_field, SerializeTupleVariant: serialize_field);

macro_rules! fields {
    ($($trait:ident),*) => {$(
        impl ser::$trait for Parts<'_, Vec<(&'static str, Value)>> {
            type Ok = ();
            type Error = Failure;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result {
                self.parts.push((name, value_of(value).map_err(|failure| failure.in_field(name))?));
                Ok(())
            }

            fn end(self) -> Result {
                let time = time_value(self.name, &self.parts);
                let owned = |(name, value): (&str, Value)| (name.to_owned(), value);
                self.finish(|fields| time.unwrap_or_else(|| Value::Struct(fields.into_iter().map(owned).collect())))
            }
        }
    )*};
}

fields!(SerializeStruct, SerializeStructVariant);

impl ser::SerializeMap for Parts<'_, Vec<(Value, Value)>> {
    type Ok = ();
    type Error = Failure;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result {
        value_of(key).map(|key| self.parts.push((key, Value::Na)))
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result {
        let (_, slot) = self.parts.last_mut().ok_or_else(|| Error::invalid("a map has a value before any key"))?;
        value.serialize(Slot(slot))
    }

    fn end(self) -> Result {
        self.finish(Value::Map)
    }
}

/// A `SystemTime` or a `Duration` in the finest unit that holds it, if the struct is one.
fn time_value(name: &str, fields: &[(&str, Value)]) -> Option<Value> {
    let &[(first, Value::U64(seconds)), (second, Value::U32(nanos @ ..1_000_000_000))] = fields else { return None };
    let in_unit = |unit: TimeUnit| {
        let tick = TimeUnit::Nanosecond.per_second() / unit.per_second();
        let ticks =
            i64::try_from(seconds).ok()?.checked_mul(unit.per_second())?.checked_add(i64::from(nanos) / tick)?;
        (i64::from(nanos) % tick == 0).then_some((ticks, unit))
    };
    let units = [TimeUnit::Nanosecond, TimeUnit::Microsecond, TimeUnit::Millisecond, TimeUnit::Second];
    let (ticks, unit) = units.into_iter().find_map(in_unit)?;
    match (name, [first, second]) {
        SYSTEM_TIME => Some(Value::Timestamp(ticks, unit, Some("UTC".into()))),
        DURATION => Some(Value::Duration(ticks, unit)),
        _ => None,
    }
}

/// Whether other crates' types for these values, such as dates, write them as text.
pub(super) fn travels_as_text(dtype: &DType) -> bool {
    use DType::{Date, Decimal128, Decimal256, Duration, Interval, Time, Timestamp, Uuid};
    matches!(
        dtype,
        Date | Time(_) | Timestamp(..) | Duration(_) | Interval | Uuid | Decimal128 { .. } | Decimal256 { .. }
    )
}

/// Gives a value the shape of a type, where serde has several ways to say it. The cast that follows checks the rest.
pub(super) fn reshape(value: Value, dtype: &DType) -> Result<Value> {
    Ok(match (value, dtype) {
        (Value::I64(ticks), DType::Timestamp(unit, zone)) => Value::Timestamp(ticks, *unit, zone.clone()),
        (Value::Utf8(text), _) if travels_as_text(dtype) => Value::parse(&text, dtype)?,
        (name @ Value::Utf8(_), DType::Struct(fields)) if is_enum(fields) => {
            Value::Struct(vec![(VARIANT.to_owned(), name)])
        }
        (Value::Binary(bytes), _) if dtype.is_nested() => {
            reshape(Value::List(bytes.into_iter().map(Value::U8).collect()), dtype)?
        }
        (Value::List(items), DType::Binary | DType::FixedBinary(_)) if items.is_empty() => Value::Binary(Vec::new()),
        (Value::List(items), DType::Complex64 | DType::Complex128) => match items[..] {
            [Value::F32(re), Value::F32(im)] => Complex::new(re, im).into(),
            [Value::F64(re), Value::F64(im)] => Complex::new(re, im).into(),
            _ => Value::List(items),
        },
        (Value::List(items), DType::List(item) | DType::FixedList(item, _)) => {
            Value::List(items.into_iter().map(|value| reshape(value, item.dtype())).collect::<Result<_>>()?)
        }
        (Value::List(items), DType::Struct(fields)) if items.len() == fields.len() => {
            reshape_struct(fields.iter().map(|field| field.name().to_owned()).zip(items).collect(), fields)?
        }
        (Value::Struct(values), DType::Struct(fields)) => reshape_struct(values, fields)?,
        (Value::Map(entries), DType::Struct(fields)) => {
            let named = entries.into_iter().map(|(key, value)| Ok((String::try_from(key)?, value)));
            reshape_struct(named.collect::<Result<_>>()?, fields)?
        }
        (Value::Map(entries), DType::Map(keys, values)) => {
            let entry = |(key, value)| Ok((reshape(key, keys.dtype())?, reshape(value, values.dtype())?));
            Value::Map(entries.into_iter().map(entry).collect::<Result<_>>()?)
        }
        (value, _) => value,
    })
}

/// Flat fields are cast here already, so that an error can name them.
fn reshape_struct(mut values: Vec<(String, Value)>, fields: &[Field]) -> Result<Value> {
    for (name, value) in &mut values {
        let Some(dtype) = fields.iter().find(|field| field.name() == name).map(Field::dtype) else { continue };
        let cast = |value: Value| Ok(if dtype.is_nested() { value } else { value.into_type(dtype)? });
        *value = reshape(take(value), dtype).and_then(cast).map_err(|failure| failure.in_field(name))?;
    }
    Ok(Value::Struct(values))
}
