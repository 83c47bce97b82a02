//! Seeded values of every type, and short ways to make columns.

use std::sync::Arc;

use newchunk::{Column, ColumnBuilder, Complex, DType, Field, Frame, I256, Interval, TimeUnit, Uuid, Value, bf16, f16};

/// SplitMix64.
pub struct Rng(pub u64);

impl Rng {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn dtype(&mut self, depth: usize) -> DType {
        let kind = if depth == 0 { 4 } else { self.below(6) };
        let mut field = |name: &str| Field::new(name, self.dtype(depth - 1));
        match kind {
            0 => DType::List(Arc::new(field("item"))),
            1 => DType::FixedList(Arc::new(field("item")), self.below(4) as u32),
            2 => DType::Struct([field("a"), field("b")].into()),
            3 => DType::Map(Arc::new(field("key")), Arc::new(field("value"))),
            _ => self.pick(&flat_types()),
        }
    }

    /// A value of the type, or NA. Values repeat, and include the extremes.
    pub fn value(&mut self, dtype: &DType) -> Value {
        if self.below(6) == 0 {
            return Value::Na;
        }
        let whole = self.pick(&[0, 1, 2, 3, 5, 100, -1, -7, i64::MIN, i64::MAX]);
        let float = self.pick(&[0.0, -0.0, 0.1, 1.0, 2.5, -7.0, 1e300, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
        let long = "a long start that several values share, and then ";
        let text = self.pick(&["", "a", "ab", "b", "é", "z\0"]);
        let text = if self.below(3) == 0 { format!("{long}{text}") } else { text.to_owned() };
        match dtype {
            DType::Null => Value::Na,
            DType::Bool => (whole % 2 == 0).into(),
            DType::I8 => (whole as i8).into(),
            DType::I16 => (whole as i16).into(),
            DType::I32 => (whole as i32).into(),
            DType::I64 => whole.into(),
            DType::U8 => (whole as u8).into(),
            DType::U16 => (whole as u16).into(),
            DType::U32 => (whole as u32).into(),
            DType::U64 => (whole as u64).into(),
            DType::F16 => f16::from_f64(float).into(),
            DType::BF16 => bf16::from_f64(float).into(),
            DType::F32 => (float as f32).into(),
            DType::F64 => float.into(),
            DType::Complex64 => Complex::new(float as f32, 1.0).into(),
            DType::Complex128 => Complex::new(1.0, float).into(),
            DType::Decimal128 { scale, .. } => Value::Decimal128(i128::from(whole) * 1000, *scale),
            DType::Decimal256 { scale, .. } => Value::Decimal256(I256::from(i128::from(whole) << 40), *scale),
            DType::Date => Value::Date(whole as i32),
            DType::Time(unit) => Value::Time(whole.rem_euclid(86_400), *unit),
            DType::Timestamp(unit, zone) => Value::Timestamp(whole, *unit, zone.clone()),
            DType::Duration(unit) => Value::Duration(whole, *unit),
            DType::Interval => Interval { months: 1, days: -2, nanos: whole }.into(),
            DType::Uuid => Uuid(i128::from(whole).to_le_bytes()).into(),
            DType::Utf8 | DType::Categorical => text.into(),
            DType::Binary => text.into_bytes().into(),
            DType::FixedBinary(width) => whole.to_le_bytes()[..*width as usize].into(),
            DType::List(item) => Value::List((0..self.below(4)).map(|_| self.value(item.dtype())).collect()),
            DType::FixedList(item, len) => Value::List((0..*len).map(|_| self.value(item.dtype())).collect()),
            DType::Struct(fields) => {
                Value::Struct(fields.iter().map(|field| (field.name().to_owned(), self.value(field.dtype()))).collect())
            }
            DType::Map(key, value) => {
                Value::Map((0..self.below(3)).map(|_| (self.value(key.dtype()), self.value(value.dtype()))).collect())
            }
            other => panic!("no values for {other}"),
        }
    }
}

pub fn flat_types() -> Vec<DType> {
    let names = "null bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 complex64 complex128 date interval uuid \
                 utf8 binary categorical fixed_binary(3)";
    let with_parameters = [
        DType::Decimal128 { precision: 30, scale: 2 },
        DType::Decimal256 { precision: 60, scale: 5 },
        DType::Time(TimeUnit::Second),
        DType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DType::Duration(TimeUnit::Nanosecond),
    ];
    names.split_whitespace().map(dtype).chain(with_parameters).collect()
}

pub fn dtype(name: &str) -> DType {
    name.parse().unwrap()
}

/// A column named `x`, with a chunk for each slice of values.
pub fn chunked<V: Into<Value> + Clone>(dtype: DType, chunks: &[&[V]]) -> Column {
    let mut builder = ColumnBuilder::new(Field::new("x", dtype)).unwrap();
    for chunk in chunks {
        chunk.iter().for_each(|value| builder.push(value.clone()).unwrap());
        builder.end_group().unwrap();
    }
    builder.finish().unwrap()
}

pub fn column<V: Into<Value>>(name: &str, type_name: &str, values: impl IntoIterator<Item = V>) -> Column {
    Column::from_values(Field::new(name, dtype(type_name)), values).unwrap()
}

pub fn frame(columns: impl IntoIterator<Item = Column>) -> Frame {
    Frame::new(columns).unwrap()
}

pub fn values<V: Into<Value>>(values: impl IntoIterator<Item = V>) -> Vec<Value> {
    values.into_iter().map(Into::into).collect()
}

/// The rows that a filter's text gives, which must not depend on skipping.
#[track_caller]
pub fn rows_where(frame: &Frame, filter: &str) -> Vec<u64> {
    let scan = frame.scan().filter(filter.parse().unwrap());
    let rows = scan.row_numbers().unwrap();
    assert_eq!(rows, scan.skipping(false).row_numbers().unwrap(), "{filter}");
    rows
}

/// Asserts that a result is an error of the named variant, and returns its message.
macro_rules! refused {
    ($result:expr, $variant:ident) => {
        match $result {
            Err(error @ newchunk::Error::$variant { .. }) => error.to_string(),
            other => panic!("expected {}, got {:?}", stringify!($variant), other.map(drop)),
        }
    };
}
pub(crate) use refused;
