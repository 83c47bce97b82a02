//! Derives a schema from a type, by asking its `Deserialize` what it wants.
//!
//! Each question is one run of it. A probe steers the run along a path to one part of the type, and ends it with an
//! error that says what was asked for there. So no field has to accept a made-up value, as a date would not.

use std::fmt;

use serde::Deserialize;
use serde::de::value::{MapDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, Visitor};

use super::sample::{Chosen, Sample};
use super::{DURATION, Failure, SYSTEM_TIME, VARIANT};
use crate::limits::MAX_NESTING;
use crate::{DType, Error, Field, Schema, TimeUnit};

type Names = &'static [&'static str];

/// What a type asks for at the end of a path.
#[derive(Debug, thiserror::Error)]
#[error("a probe of a type has ended")]
pub(super) enum Found {
    Flat(DType),
    Optional,
    List,
    Tuple(usize),
    Map,
    /// With their aliases.
    Struct(Names),
    Enum(Names),
    /// The run ended without asking, as for a variant without data.
    Nothing,
    /// The proper name of the field that was given twice.
    Repeated(&'static str),
    /// Why the type cannot be told.
    Unknown(String),
}

impl Found {
    pub(super) fn endless() -> Self {
        Self::Unknown("it contains itself, or is nested too deeply".to_owned())
    }
}

impl de::Error for Found {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Unknown(format!("a value before it refuses a sample ({message})"))
    }

    fn duplicate_field(name: &'static str) -> Self {
        Self::Repeated(name)
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    /// At each nested type, the position of the part to go on with.
    path: &'a [usize],
    /// A field to give twice to the struct at the end, which then complains under its proper name.
    repeat: Option<&'static str>,
}

impl Probe<'_> {
    fn run<'de, T: Deserialize<'de>>(self) -> Found {
        T::deserialize(self).err().unwrap_or(Found::Nothing)
    }

    /// The next step and the probe that goes on from there, or `here` at the end.
    fn step(self, here: Found) -> Result<(usize, Self), Found> {
        self.path.split_first().map(|(&step, path)| (step, Self { path, ..self })).ok_or(here)
    }
}

macro_rules! flat {
    ($($method:ident($($type:ty),*) => $dtype:expr),* $(,)?) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $type,)* _: V) -> Result<V::Value, Found> {
            Err(Found::Flat($dtype))
        }
    )*};
}

/// It holds every `i128` and `u128`.
const WIDE_INTEGER: DType = DType::Decimal256 { precision: 39, scale: 0 };

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Found;

    flat! {
        deserialize_bool() => DType::Bool, deserialize_f32() => DType::F32, deserialize_f64() => DType::F64,
        deserialize_i8() => DType::I8, deserialize_i16() => DType::I16, deserialize_i32() => DType::I32,
        deserialize_u8() => DType::U8, deserialize_u16() => DType::U16, deserialize_u32() => DType::U32,
        deserialize_i64() => DType::I64, deserialize_u64() => DType::U64,
        deserialize_i128() => WIDE_INTEGER, deserialize_u128() => WIDE_INTEGER,
        deserialize_char() => DType::Utf8, deserialize_str() => DType::Utf8, deserialize_string() => DType::Utf8,
        deserialize_identifier() => DType::Utf8,
        deserialize_bytes() => DType::Binary, deserialize_byte_buf() => DType::Binary,
        deserialize_unit() => DType::Null, deserialize_unit_struct(&'static str) => DType::Null,
        deserialize_ignored_any() => DType::Null,
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found::Unknown(
            "it takes whatever the data holds, as an untagged or internally tagged enum does".to_owned(),
        ))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        visitor.visit_some(self.step(Found::Optional)?.1)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Found> {
        match name {
            "f16" => Err(Found::Flat(DType::F16)),
            "bf16" => Err(Found::Flat(DType::BF16)),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        let (ahead, probe) = self.step(Found::List)?;
        visitor.visit_seq(Parts { ahead, probe, name: None })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Found> {
        let (ahead, probe) = self.step(Found::Tuple(len))?;
        visitor.visit_seq(Parts { ahead, probe, name: None })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Found> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Found> {
        let (ahead, probe) = self.step(Found::Map)?;
        visitor.visit_map(Parts { ahead, probe, name: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        let is = |(known, known_fields): (&str, [&str; 2])| name == known && fields == known_fields;
        match (self.path, self.repeat) {
            _ if is(SYSTEM_TIME) => Err(Found::Flat(DType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())))),
            _ if is(DURATION) => Err(Found::Flat(DType::Duration(TimeUnit::Nanosecond))),
            ([], Some(field)) => visitor.visit_map(MapDeserializer::new([(field, Sample::default()); 2].into_iter())),
            _ => {
                let (field, probe) = self.step(Found::Struct(fields))?;
                visitor.visit_map(Parts { ahead: 0, probe, name: fields.get(field).copied() })
            }
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: Names,
        visitor: V,
    ) -> Result<V::Value, Found> {
        let (variant, data) = self.step(Found::Enum(variants))?;
        visitor.visit_enum(Chosen { variant: variants.get(variant).copied().unwrap_or_default(), data })?;
        Err(Found::Nothing)
    }
}

/// Hands a probe to one part of a nested type, after samples for those `ahead` of it.
struct Parts<'a> {
    ahead: usize,
    probe: Probe<'a>,
    /// For a struct, which takes its fields in any order, the one to ask about.
    name: Option<&'static str>,
}

impl Parts<'_> {
    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Found> {
        if self.ahead == 0 {
            return seed.deserialize(self.probe).and(Err(Found::Nothing));
        }
        self.ahead -= 1;
        seed.deserialize(Sample::default())
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Found;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Found> {
        self.next(seed).map(Some)
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Found;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Found> {
        match self.name {
            Some(name) => seed.deserialize(StrDeserializer::new(name)).map(Some),
            None => self.next(seed).map(Some),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Found> {
        self.next(seed)
    }

    /// A map's key need not be made up in order to ask about its value.
    fn next_entry_seed<K: DeserializeSeed<'de>, V: DeserializeSeed<'de>>(
        &mut self,
        key: K,
        value: V,
    ) -> Result<Option<(K::Value, V::Value)>, Found> {
        if self.ahead == 0 { key.deserialize(self.probe).map(drop) } else { value.deserialize(self.probe).map(drop) }?;
        Err(Found::Nothing)
    }
}

/// The names under which a struct takes its fields, or `None` for another type.
pub(in crate::frame) fn field_names<'de, T: Deserialize<'de>>() -> Option<Names> {
    if let Found::Struct(names) = (Probe { path: &[], repeat: None }).run::<T>() { Some(names) } else { None }
}

/// Runs a probe on the type that is traced.
struct Tracer(fn(Probe<'_>) -> Found);

fn underivable(reason: &str) -> Failure {
    Error::invalid(format_args!("no schema can be derived from the type: {reason}; give the schema yourself")).into()
}

impl Tracer {
    fn ask(&self, path: &[usize]) -> Found {
        // An `Option` is a step without being a level.
        if path.len() > 2 * MAX_NESTING { Found::endless() } else { self.0(Probe { path, repeat: None }) }
    }

    /// The field for one part of the type at `path`.
    fn part(&self, name: &str, path: &[usize], position: usize) -> Result<Field, Failure> {
        let path = [path, &[position]].concat();
        let dtype = match self.ask(&path) {
            Found::Optional => return Ok(self.part(name, &path, 0)?.with_nullable(true)),
            Found::Flat(dtype) => dtype,
            Found::List => match self.part("item", &path, 0)? {
                item if is_byte(&item) => DType::Binary,
                item => DType::List(item.into()),
            },
            Found::Tuple(len) => self.tuple(&path, len)?,
            Found::Map => DType::Map(self.part("key", &path, 0)?.into(), self.part("value", &path, 1)?.into()),
            Found::Struct(names) => DType::Struct(self.fields(&path, names)?.into()),
            Found::Enum(names) => self.variants(&path, names)?,
            Found::Unknown(reason) => return Err(underivable(&reason)),
            Found::Nothing | Found::Repeated(_) => return Err(underivable("it reads no value")),
        };
        let is_nullable = dtype == DType::Null;
        Ok(Field::new(name, dtype).with_nullable(is_nullable))
    }

    fn named_part(&self, name: &str, path: &[usize], position: usize) -> Result<Field, Failure> {
        self.part(name, path, position).map_err(|failure| failure.in_field(name))
    }

    fn fields(&self, path: &[usize], names: Names) -> Result<Vec<Field>, Failure> {
        let is_alias = |name| matches!(self.0(Probe { path, repeat: Some(name) }), Found::Repeated(own) if own != name);
        let proper = names.iter().enumerate().filter(|(_, name)| !is_alias(name));
        proper.map(|(position, name)| self.named_part(name, path, position)).collect()
    }

    fn numbered_fields(&self, path: &[usize], len: usize) -> Result<Vec<Field>, Failure> {
        (0..len).map(|position| self.named_part(&position.to_string(), path, position)).collect()
    }

    /// Serde does not tell an array from a tuple.
    fn tuple(&self, path: &[usize], len: usize) -> Result<DType, Failure> {
        let fields = self.numbered_fields(path, len)?;
        let item = |field: &Field| field.clone().with_name("item");
        Ok(match fields.first().map(item).filter(|first| fields.iter().all(|field| item(field) == *first)) {
            Some(item) if is_byte(&item) => DType::FixedBinary(len as u32),
            Some(item) => DType::FixedList(item.into(), len as u32),
            None => DType::Struct(fields.into()),
        })
    }

    fn variants(&self, path: &[usize], names: Names) -> Result<DType, Failure> {
        let mut fields = vec![Field::new(VARIANT, DType::Categorical).with_nullable(false)];
        for (position, name) in names.iter().enumerate() {
            if !matches!(self.ask(&[path, &[position]].concat()), Found::Nothing) {
                fields.push(self.named_part(name, path, position)?.with_nullable(true));
            }
        }
        if fields[1..].iter().any(|field| field.name() == VARIANT) {
            return Err(underivable("a variant with data is named \"variant\""));
        }
        Ok(if fields.len() == 1 { DType::Categorical } else { DType::Struct(fields.into()) })
    }
}

fn is_byte(field: &Field) -> bool {
    *field.dtype() == DType::U8 && !field.is_nullable()
}

impl Schema {
    /// A column for each field of a struct, under the name that serde gives it. Only an `Option` is nullable.
    ///
    /// | Rust | `DType` |
    /// |---|---|
    /// | `bool`, integers, floats, [`f16`](struct@crate::f16), [`bf16`](crate::bf16) | the one of that name; `Decimal256` for 128 bits |
    /// | `String`, `&str`, `char`, and what is written as text | `Utf8` |
    /// | `Vec<u8>`, `[u8; N]` | `Binary`, `FixedBinary` |
    /// | `SystemTime`, `Duration` | `Timestamp` in UTC and `Duration`, in nanoseconds |
    /// | an enum without data | `Categorical` |
    /// | an enum with data | a `Struct` of `variant`, and of a field for each variant's data |
    /// | `Vec<T>` and sets, `[T; N]`, maps, structs and tuples | `List`, `FixedList`, `Map`, `Struct` |
    ///
    /// [`Schema::with_dtype`] chooses another type for a column. A struct with `#[serde(flatten)]` does not tell its
    /// fields: give it a schema of your own, under which it is written and read like any other.
    pub fn of<'de, T: Deserialize<'de>>() -> crate::Result<Self> {
        let tracer = Tracer(|probe| probe.run::<T>());
        Self::new(match tracer.ask(&[]) {
            Found::Struct(names) => tracer.fields(&[], names),
            Found::Tuple(len) => tracer.numbered_fields(&[], len),
            Found::Map => Err(underivable("it is a map, or has a flattened field")),
            Found::Unknown(reason) => Err(underivable(&reason)),
            _ => Err(underivable("a row is a struct or a tuple")),
        }?)
    }
}
