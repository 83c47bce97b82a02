//! Random Arrow types, and random arrays of them: sliced, with nulls, and with leftovers under the nulls.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryViewArray, RecordBatch, StringViewArray, make_array, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{DataType, Field, FieldRef, IntervalUnit, SchemaRef, TimeUnit, UnionFields, UnionMode};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

pub fn flat_types() -> Vec<DataType> {
    use DataType::*;
    use TimeUnit::*;
    let mut types =
        vec![Null, Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64];
    types.extend([Decimal32(9, 2), Decimal64(18, 0), Decimal128(38, 10), Decimal128(20, -3), Decimal256(76, 20)]);
    types.extend([Date32, Date64, Time32(Second), Time32(Millisecond), Time64(Microsecond), Time64(Nanosecond)]);
    types.extend([Timestamp(Second, None), Timestamp(Nanosecond, Some("Europe/Oslo".into())), Duration(Millisecond)]);
    types.extend([IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval));
    types.extend([Utf8, LargeUtf8, Utf8View, Binary, LargeBinary, BinaryView, FixedSizeBinary(0), FixedSizeBinary(5)]);
    for (keys, entries) in [(Int8, Utf8), (UInt32, Utf8View), (Int64, LargeUtf8), (UInt16, Binary), (Int32, Float64)] {
        types.push(Dictionary(keys.into(), entries.into()));
    }
    for (ends, values) in [(Int16, Int64), (Int32, Utf8), (Int64, Float32)] {
        types
            .push(RunEndEncoded(Field::new("run_ends", ends, false).into(), Field::new("values", values, true).into()));
    }
    types
}

fn field(name: &str, data_type: DataType, nullable: bool) -> FieldRef {
    let has_hidden_nulls = matches!(data_type, DataType::Null | DataType::RunEndEncoded(..) | DataType::Union(..));
    Field::new(name, data_type, nullable || has_hidden_nulls).into()
}

pub fn any_type() -> impl Strategy<Value = DataType> {
    use DataType::*;
    prop::sample::select(flat_types()).prop_recursive(4, 12, 3, |inner| {
        let child = (inner, prop::bool::weighted(0.7));
        (0..9, prop::collection::vec(child, 1..4), any::<bool>()).prop_map(|(kind, children, flag)| {
            let named = |name: &str, index: usize| field(name, children[index].0.clone(), children[index].1);
            let item = named(if flag { "item" } else { "element" }, 0);
            match kind {
                0 | 1 => List(item),
                2 => LargeList(item),
                3 if flag => ListView(item),
                3 => LargeListView(item),
                4 => FixedSizeList(item, children.len() as i32 - i32::from(flag)),
                5 => {
                    let pair =
                        Struct(vec![field("key", if flag { Utf8 } else { Int32 }, false), named("value", 0)].into());
                    Map(field(if flag { "entries" } else { "key_value" }, pair, false), flag)
                }
                _ => Struct((0..children.len()).map(|index| named(&format!("f{index}"), index)).collect()),
            }
        })
    })
}

pub fn union_type(mode: UnionMode) -> DataType {
    let list = DataType::List(field("item", DataType::Int16, true));
    let members = [field("n", DataType::Float64, true), field("s", DataType::Utf8, true), field("l", list, true)];
    DataType::Union(UnionFields::try_new([2, 7, 3], members).unwrap(), mode)
}

pub struct Generator(TestRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    pub fn batch(&mut self, schema: &SchemaRef, len: usize) -> RecordBatch {
        RecordBatch::try_new(schema.clone(), schema.fields().iter().map(|field| self.array(field, len)).collect())
            .unwrap()
    }

    fn array(&mut self, field: &Field, len: usize) -> ArrayRef {
        let skipped = self.below(3) * self.below(6);
        self.whole(field.data_type(), field.is_nullable(), skipped + len + 1).slice(skipped, len)
    }

    fn child(&mut self, field: &Field, len: usize) -> ArrayData {
        self.array(field, len).to_data()
    }

    fn whole(&mut self, data_type: &DataType, nullable: bool, len: usize) -> ArrayRef {
        use DataType::*;
        let one_in = [1, 2, 10, usize::MAX, usize::MAX][self.below(5)];
        let nulls = nullable.then(|| (0..len).map(|_| self.below(one_in) != 0).collect::<NullBuffer>());
        let data = ArrayData::builder(data_type.clone()).len(len).nulls(nulls.clone());
        let is_large = matches!(data_type, LargeUtf8 | LargeBinary | LargeList(_) | LargeListView(_));
        let offset_width = if is_large { 8 } else { 4 };
        let data = match data_type {
            Null => return new_null_array(data_type, len),
            Boolean => data.add_buffer((0..len).map(|_| self.below(2) == 0).collect::<BooleanBuffer>().into_inner()),
            Utf8View | BinaryView => {
                let (views, buffers, _) = StringViewArray::from_iter_values(self.words(len)).into_parts();
                return match data_type {
                    Utf8View => Arc::new(StringViewArray::new(views, buffers, nulls)),
                    _ => Arc::new(BinaryViewArray::new(views, buffers, nulls)),
                };
            }
            Utf8 | LargeUtf8 | Binary | LargeBinary => {
                let words = self.words(len);
                let offsets = running(words.iter().map(String::len));
                data.add_buffer(integers(&offsets, offset_width)).add_buffer(words.concat().into_bytes().into())
            }
            List(item) | LargeList(item) | Map(item, _) => {
                let offsets = running((0..len).map(|_| self.below(4)));
                data.add_buffer(integers(&offsets, offset_width)).add_child_data(self.child(item, offsets[len]))
            }
            ListView(item) | LargeListView(item) => {
                let [starts, sizes] = [len, 4].map(|bound| self.integers(len, bound, offset_width));
                data.add_buffer(starts).add_buffer(sizes).add_child_data(self.child(item, len + 3))
            }
            FixedSizeList(item, size) => data.add_child_data(self.child(item, len * *size as usize)),
            Struct(fields) => data.child_data(fields.iter().map(|field| self.child(field, len)).collect()),
            Dictionary(keys, entries) => {
                let entries = self.child(&Field::new("", (**entries).clone(), nullable && one_in == 2), 6);
                data.add_buffer(self.integers(len, 6, keys.primitive_width().unwrap())).add_child_data(entries)
            }
            RunEndEncoded(ends, values) => {
                let points: Vec<usize> = (1..=len).filter(|end| *end == len || self.below(4) == 0).collect();
                let buffer = integers(&points, ends.data_type().primitive_width().unwrap());
                let ends = ArrayData::builder(ends.data_type().clone()).len(points.len()).add_buffer(buffer);
                data.nulls(None).child_data(vec![ends.build().unwrap(), self.child(values, points.len())])
            }
            Union(members, mode) => self.union(data.nulls(None), members, *mode, len),
            Decimal32(digits, _) | Decimal64(digits, _) | Decimal128(digits, _) | Decimal256(digits, _) => {
                data.add_buffer(self.decimals(len, *digits, data_type.primitive_width().unwrap()))
            }
            FixedSizeBinary(width) => data.add_buffer(self.values(len, *width as usize)),
            other => data.add_buffer(self.values(len, other.primitive_width().unwrap())),
        };
        make_array(data.align_buffers(true).build().unwrap())
    }

    fn union(
        &mut self,
        data: ArrayDataBuilder,
        members: &UnionFields,
        mode: UnionMode,
        len: usize,
    ) -> ArrayDataBuilder {
        let ids: Vec<i8> = members.iter().map(|(id, _)| id).collect();
        let data = data.add_buffer(Buffer::from_iter((0..len).map(|_| ids[self.below(ids.len())])));
        let data = if mode == UnionMode::Dense { data.add_buffer(Buffer::from_iter(0..len as i32)) } else { data };
        data.child_data(members.iter().map(|(_, member)| self.child(member, len)).collect())
    }

    /// Any bits at all, or a few small values.
    fn values(&mut self, len: usize, width: usize) -> Buffer {
        if self.below(2) == 0 {
            return self.integers(len, 5, width);
        }
        Buffer::from_iter((0..len * width).map(|_| self.below(256) as u8))
    }

    /// Numbers of either sign that keep within the precision: a byte is less than two and a half digits.
    fn decimals(&mut self, len: usize, precision: u8, width: usize) -> Buffer {
        let used = usize::from(precision) * 2 / 5;
        let mut bytes = self.values(len, width).to_vec();
        bytes.chunks_mut(width).for_each(|number| number[used..].fill([0, 0xff][self.below(2)]));
        Buffer::from(bytes)
    }

    fn integers(&mut self, len: usize, bound: usize, width: usize) -> Buffer {
        integers(&(0..len).map(|_| self.below(bound)).collect::<Vec<_>>(), width)
    }

    /// Lengths on both sides of the 12 bytes that a view holds.
    fn words(&mut self, len: usize) -> Vec<String> {
        const PARTS: [&str; 6] = ["", "a", "é\0", "twelve bytes", "日本語", "longer than a view can hold"];
        let parts = 1 + self.below(3);
        (0..len).map(|_| (0..parts).map(|_| PARTS[self.below(PARTS.len())]).collect()).collect()
    }
}

fn running(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut total = 0;
    let ends = lengths.map(|length| {
        total += length;
        total
    });
    std::iter::once(0).chain(ends).collect()
}

fn integers(values: &[usize], width: usize) -> Buffer {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().chain(std::iter::repeat(0)).take(width)).collect()
}
