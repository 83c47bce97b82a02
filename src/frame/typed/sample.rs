//! Makes up a value of any type, to get a probe past the parts that come before the one that it asks about.

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::trace::Found;
use crate::limits::MAX_NESTING;

type Result<T> = std::result::Result<T, Found>;

/// Ones, `None`s, empty lists and first variants.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    depth: usize,
}

impl Sample {
    fn inner(self) -> Result<Self> {
        if self.depth < MAX_NESTING { Ok(Self { depth: self.depth + 1 }) } else { Err(Found::endless()) }
    }
}

impl IntoDeserializer<'_, Found> for Sample {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! answer {
    ($($($method:ident($($type:ty),*))|+ => $visit:ident($($value:expr)?);)*) => {$(
        answer!(@each $visit($($value)?): $($method($($type),*))+);
    )*};
    (@each $visit:ident $arguments:tt: $($method:ident($($type:ty),*))+) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* visitor: V) -> Result<V::Value> {
            visitor.$visit $arguments
        }
    )+};
}

impl<'de> Deserializer<'de> for Sample {
    type Error = Found;

    forward_to_deserialize_any!(i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 identifier ignored_any);

    answer! {
        deserialize_any() => visit_u8(1);
        deserialize_bool() => visit_bool(true);
        deserialize_char() | deserialize_str() | deserialize_string() => visit_borrowed_str("1");
        deserialize_bytes() | deserialize_byte_buf() => visit_borrowed_bytes(b"");
        deserialize_option() => visit_none();
        deserialize_unit() | deserialize_unit_struct(&'static str) => visit_unit();
        deserialize_map() => visit_map(MapDeserializer::new(std::iter::empty::<(Self, Self)>()));
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self.inner()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self.inner()?, len)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(Chosen { variant: variants.first().copied().unwrap_or_default(), data: self.inner()? })
    }
}

/// One variant of an enum, whose data comes from a sample or a probe.
pub(super) struct Chosen<D> {
    pub variant: &'static str,
    pub data: D,
}

impl<'de, D: Deserializer<'de, Error = Found>> de::EnumAccess<'de> for Chosen<D> {
    type Error = Found;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        seed.deserialize(StrDeserializer::new(self.variant)).map(|variant| (variant, self))
    }
}

impl<'de, D: Deserializer<'de, Error = Found>> de::VariantAccess<'de> for Chosen<D> {
    type Error = Found;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.data)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.data.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.data.deserialize_struct("", fields, visitor)
    }
}
