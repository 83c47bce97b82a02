//! Lends decoded cells to the caller's type. Text and bytes are borrowed from the vectors.

use std::ops::Range;

use half::{bf16, f16};
use serde::Deserialize;
use serde::de::value::{BorrowedStrDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::to_value::travels_as_text;
use super::{DURATION, Failure, SYSTEM_TIME, is_enum};
use crate::vector::{Data, Vector, scaled, span};
use crate::{DType, Element, Error, Field, TimeUnit, Value};

type Result<T> = std::result::Result<T, Failure>;

/// One row of a vector of structs, as a `T`.
pub(in crate::frame) fn read_row<'de, T: Deserialize<'de>>(rows: &'de Vector<'static>, row: usize) -> crate::Result<T> {
    Ok(T::deserialize(Cell { vector: rows, row })?)
}

#[derive(Clone, Copy)]
struct Cell<'de> {
    vector: &'de Vector<'static>,
    row: usize,
}

impl<'de> Cell<'de> {
    fn is_na(self) -> bool {
        self.vector.is_na(self.row)
    }

    fn dtype(self) -> &'de DType {
        &self.vector.dtype
    }

    fn value(self) -> Result<Value> {
        Ok(self.vector.value(self.row)?)
    }

    fn bytes(self) -> &'de [u8] {
        self.vector.bytes_at(self.row)
    }

    #[inline]
    fn number<T: Element>(self) -> Result<T> {
        let is_stored_so = T::reads(self.dtype()) && !matches!(self.dtype(), DType::Categorical) && !self.is_na();
        Ok(if is_stored_so { T::from_stored(self.bytes()) } else { self.value()?.into_element() }?)
    }

    fn wide_integer<T: TryFrom<ethnum::I256>>(self, name: &str) -> Result<T> {
        match self.value()?.into_type(&DType::Decimal256 { precision: 76, scale: 0 })? {
            Value::Decimal256(digits, _) => Ok(T::try_from(digits.wide()).map_err(|_| Error::lossy(digits, name))?),
            other => Err(Error::wrong_type(name, other.kind()).into()),
        }
    }

    /// The parts of a nested value.
    fn parts(self) -> Option<Parts<'de>> {
        let (items, children) = match &self.vector.data {
            Data::Lists { offsets, children } => (span(offsets, self.row..self.row + 1), children),
            Data::Records { repeat, children } => (scaled(self.row..self.row + 1, *repeat), children),
            Data::Fixed(_) | Data::Bytes { .. } => return None,
        };
        Some(match self.dtype() {
            DType::Struct(fields) => Parts::Fields { fields, children, row: self.row },
            _ => Parts::Items { items, children },
        })
    }
}

macro_rules! numbers {
    ($($method:ident => $visit:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.number()?)
        }
    )*};
}

macro_rules! same_as {
    ($other:ident: $($method:ident($($type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value> {
            self.$other(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Failure;

    numbers!(deserialize_bool => visit_bool, deserialize_f32 => visit_f32, deserialize_f64 => visit_f64);
    numbers!(deserialize_i8 => visit_i8, deserialize_i16 => visit_i16, deserialize_i32 => visit_i32);
    numbers!(deserialize_u8 => visit_u8, deserialize_u16 => visit_u16, deserialize_u32 => visit_u32);
    numbers!(deserialize_i64 => visit_i64, deserialize_u64 => visit_u64);
    same_as!(deserialize_any: deserialize_unit(), deserialize_unit_struct(&'static str), deserialize_map());
    same_as!(deserialize_str: deserialize_string(), deserialize_char(), deserialize_identifier());
    same_as!(deserialize_bytes: deserialize_byte_buf());
    same_as!(deserialize_seq: deserialize_tuple(usize), deserialize_tuple_struct(&'static str, usize));

    /// The value in the form that is nearest to its column's type. A visitor that wants another one refuses it.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.dtype(), self.parts()) {
            _ if self.is_na() => visitor.visit_unit(),
            (DType::Struct(_) | DType::Map(..), Some(parts)) => visitor.visit_map(parts),
            (DType::Bool, _) => self.deserialize_bool(visitor),
            (DType::F16 | DType::BF16 | DType::F32, _) => self.deserialize_f32(visitor),
            (DType::F64, _) => self.deserialize_f64(visitor),
            (DType::U64, _) => self.deserialize_u64(visitor),
            (DType::Date | DType::Time(_) | DType::Timestamp(..) | DType::Duration(_), _) => {
                self.deserialize_i64(visitor)
            }
            (dtype, _) if dtype.is_integer() => self.deserialize_i64(visitor),
            (DType::Utf8 | DType::Categorical, _) => visitor.visit_borrowed_str(self.vector.text_at(self.row)?),
            (DType::Binary | DType::FixedBinary(_), _) => visitor.visit_borrowed_bytes(self.bytes()),
            (DType::List(_) | DType::FixedList(..) | DType::Complex64 | DType::Complex128, _) => {
                self.deserialize_seq(visitor)
            }
            _ => visitor.visit_string(self.value()?.to_string()),
        }
    }

    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_i128(self.wide_integer("i128")?)
    }

    fn deserialize_u128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_u128(self.wide_integer("u128")?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.dtype() {
            _ if self.is_na() => visitor.visit_unit(),
            // Other crates' parsers all take RFC 3339.
            DType::Timestamp(..) => visitor.visit_string(self.value()?.to_string().replacen(' ', "T", 1)),
            dtype if travels_as_text(dtype) => visitor.visit_string(self.value()?.to_string()),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.dtype() {
            DType::Uuid if !self.is_na() => visitor.visit_borrowed_bytes(self.bytes()),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_na() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match name {
            "f16" => visitor.visit_newtype_struct(self.number::<f16>()?.to_bits().into_deserializer()),
            "bf16" => visitor.visit_newtype_struct(self.number::<bf16>()?.to_bits().into_deserializer()),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (self.dtype(), self.parts()) {
            _ if self.is_na() => visitor.visit_unit(),
            (DType::List(_) | DType::FixedList(..) | DType::Struct(_), Some(mut parts)) => {
                let (len, read) = (parts.len(), visitor.visit_seq(&mut parts)?);
                match len - parts.len() {
                    taken if taken < len => Err(Error::wrong_type(format_args!("{taken} values"), len).into()),
                    _ => Ok(read),
                }
            }
            (DType::Binary | DType::FixedBinary(_) | DType::Uuid, _) => {
                visit_all(self.bytes().iter().copied(), visitor)
            }
            _ => match self.value()? {
                Value::Complex64(z) => visit_all([z.re, z.im], visitor),
                Value::Complex128(z) => visit_all([z.re, z.im], visitor),
                _ => self.deserialize_any(visitor),
            },
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let is = |(known, known_fields): (&str, [&str; 2])| name == known && fields == known_fields;
        match *self.dtype() {
            _ if self.is_na() => visitor.visit_unit(),
            DType::Timestamp(unit, Some(_)) if is(SYSTEM_TIME) => {
                visit_all(self.seconds_and_nanos(unit, name)?, visitor)
            }
            DType::Duration(unit) if is(DURATION) => visit_all(self.seconds_and_nanos(unit, name)?, visitor),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match (self.dtype(), self.parts()) {
            _ if self.is_na() => visitor.visit_unit(),
            (DType::Utf8 | DType::Categorical, _) => {
                visitor.visit_enum(BorrowedStrDeserializer::new(self.vector.text_at(self.row)?))
            }
            (_, Some(Parts::Fields { fields, children, row })) if is_enum(fields) => {
                let name = <&str>::deserialize(Cell { vector: &children[0], row })?;
                let data = fields.iter().zip(children).skip(1).find(|(field, _)| field.name() == name);
                match data {
                    Some((_, vector)) => visitor.visit_enum(Variant { name, data: Cell { vector, row } }),
                    None => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
                }
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }
}

impl Cell<'_> {
    fn seconds_and_nanos(self, unit: TimeUnit, name: &str) -> Result<[u64; 2]> {
        let Ok(ticks) = u64::try_from(self.number::<i64>()?) else {
            return Err(Error::lossy(self.value()?, name).into());
        };
        let per_second = unit.per_second() as u64;
        Ok([ticks / per_second, ticks % per_second * (1_000_000_000 / per_second)])
    }
}

fn visit_all<'de, V: Visitor<'de>>(
    items: impl IntoIterator<Item: IntoDeserializer<'de, Failure>>,
    visitor: V,
) -> Result<V::Value> {
    SeqDeserializer::new(items.into_iter()).deserialize_any(visitor)
}

/// What is left to read of a nested value.
enum Parts<'de> {
    /// Of a list, which has one child, or of a map, which has two.
    Items {
        items: Range<usize>,
        children: &'de [Vector<'static>],
    },
    Fields {
        fields: &'de [Field],
        children: &'de [Vector<'static>],
        row: usize,
    },
}

impl<'de> Parts<'de> {
    fn len(&self) -> usize {
        match self {
            Self::Items { items, .. } => items.len(),
            Self::Fields { fields, .. } => fields.len(),
        }
    }

    /// The next item of a list, or value of a map or a struct.
    #[inline]
    fn next_value<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match self {
            Self::Items { items, children } => {
                let cell = items.next().zip(children.last()).map(|(row, vector)| Cell { vector, row });
                cell.map(|cell| seed.deserialize(cell)).transpose()
            }
            Self::Fields { fields, children, row } => {
                let Some((field, vector)) = fields.split_off_first().zip(children.split_off_first()) else {
                    return Ok(None);
                };
                seed.deserialize(Cell { vector, row: *row }).map(Some).map_err(|failure| failure.in_field(field.name()))
            }
        }
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'de> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        Parts::next_value(self, seed)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl<'de> de::MapAccess<'de> for Parts<'de> {
    type Error = Failure;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        match *self {
            _ if self.len() == 0 => Ok(None),
            Self::Items { ref items, children } => {
                seed.deserialize(Cell { vector: &children[0], row: items.start }).map(Some)
            }
            Self::Fields { fields, .. } => seed.deserialize(BorrowedStrDeserializer::new(fields[0].name())).map(Some),
        }
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        Parts::next_value(self, seed)?.ok_or_else(|| Error::invalid("the type asks for a value without a key").into())
    }
}

/// A variant of an enum that has data.
struct Variant<'de> {
    name: &'de str,
    data: Cell<'de>,
}

impl<'de> de::EnumAccess<'de> for Variant<'de> {
    type Error = Failure;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        seed.deserialize(BorrowedStrDeserializer::new(self.name)).map(|variant| (variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'de> {
    type Error = Failure;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.data).map_err(|failure| failure.in_field(self.name))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.data.deserialize_seq(visitor).map_err(|failure| failure.in_field(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.data.deserialize_any(visitor).map_err(|failure| failure.in_field(self.name))
    }
}
