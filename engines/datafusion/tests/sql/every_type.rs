//! Random queries and edits on an edited table of every flat type.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType as A, IntervalMonthDayNano, TimeUnit::*};
use datafusion::common::ScalarValue;
use datafusion::datasource::MemTable;
use datafusion::prelude::*;
use newchunk::interop::arrow::{ArrowOptions, ToArrow, column_from_arrays};

use crate::{Fixture, GROUP, append};

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }
}

type Columns = Vec<(String, ArrayRef)>;

/// The few values of each column, so that bounds are often met exactly. The last is left for the edits.
fn columns() -> Columns {
    let signed: ArrayRef = Arc::new(Int32Array::from(vec![Some(-1), None, Some(0), Some(3), Some(100)]));
    let unsigned: ArrayRef = Arc::new(Int32Array::from(vec![Some(0), None, Some(3), Some(100)]));
    let floats = [0.0, -0.0, 0.1, 2.5, -7.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let floats: ArrayRef = Arc::new(Float64Array::from_iter([None].into_iter().chain(floats.map(Some))));
    let words = ["", "a", "ab", "o'clock", "é", r"50%_\", "a long value that no view holds inline"];
    let words: ArrayRef = Arc::new(StringArray::from_iter([None].into_iter().chain(words.map(Some))));
    let of = |values: &ArrayRef, kinds: Vec<A>| Vec::from_iter(kinds.iter().map(|kind| cast(values, kind).unwrap()));
    let wide = cast(&unsigned, &A::Int64).unwrap();
    let months = [None, Some(IntervalMonthDayNano::new(1, 0, 0)), Some(IntervalMonthDayNano::new(0, 30, 5))];
    let pairs = [None, Some(b"ab"), Some(b"\xff\0")].into_iter();
    let arrays = [
        of(&signed, vec![A::Boolean, A::Int8, A::Int16, A::Int32, A::Int64, A::Date32]),
        of(&signed, vec![A::Decimal128(9, 2), A::Decimal128(30, 4), A::Decimal256(50, 1)]),
        of(&unsigned, vec![A::UInt8, A::UInt16, A::UInt32, A::UInt64, A::Time32(Second)]),
        of(&wide, vec![A::Time64(Nanosecond), A::Duration(Millisecond), A::Timestamp(Microsecond, None), A::Date64]),
        of(
            &wide,
            vec![A::Timestamp(Second, Some("Europe/Oslo".into())), A::Timestamp(Nanosecond, Some("+05:30".into()))],
        ),
        of(&floats, vec![A::Float16, A::Float32, A::Float64]),
        of(&words, vec![A::Utf8, A::Binary, A::Dictionary(Box::new(A::Int8), Box::new(A::Utf8))]),
        vec![
            Arc::new(IntervalMonthDayNanoArray::from(months.to_vec())),
            Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(pairs, 2).unwrap()),
        ],
    ];
    arrays.into_iter().flatten().enumerate().map(|(index, values)| (format!("c{index}"), values)).collect()
}

/// Two row groups and a tail, with patches, new values and deleted rows. Its plain copy is registered as `own`.
fn edited(columns: &Columns, random: &mut Random) -> Fixture {
    let mut rows = |ids: std::ops::Range<i64>| {
        let id: ArrayRef = Arc::new(Int64Array::from_iter_values(ids.clone()));
        let others = columns.iter().map(|(name, values)| {
            let picks = UInt32Array::from_iter_values(ids.clone().map(|_| random.below(values.len() - 1) as u32));
            (name.as_str(), take(values, &picks, None).unwrap(), true)
        });
        RecordBatch::try_from_iter_with_nullable([("id", id, false)].into_iter().chain(others)).unwrap()
    };
    let fixture = Fixture::new(rows(0..GROUP + 1500));
    append(&fixture.store, rows(GROUP + 1500..GROUP + 1509));
    let mut transaction = fixture.store.begin().unwrap();
    transaction.delete_where(&newchunk::Filter::parse("id % 100 = 17 or id between 300 and 65400").unwrap()).unwrap();
    for (name, values) in columns {
        let field = datafusion::arrow::datatypes::Field::new(name, values.data_type().clone(), true);
        let new = column_from_arrays(&field, std::slice::from_ref(values), transaction.compression()).unwrap();
        let places = Vec::from_iter((0..values.len()).map(|_| random.below(1800) as u64));
        transaction.set_values(name, &places, &new).unwrap();
    }
    let plain =
        ToArrow::new(transaction.commit().unwrap().scan(), &ArrowOptions::default().with_string_view(true)).unwrap();
    let own = MemTable::try_new(plain.schema().clone(), vec![plain.read_all().unwrap()]).unwrap();
    fixture.context.register_table("own", Arc::new(own)).unwrap();
    fixture
}

fn condition(columns: &Columns, random: &mut Random, depth: usize) -> Expr {
    if depth > 0 && random.below(10) < 7 {
        let (left, right) = (condition(columns, random, depth - 1), condition(columns, random, depth - 1));
        return [left.clone().and(right.clone()), left.clone().or(right.clone()), !left.and(right)][random.below(3)]
            .clone();
    }
    // Floats and text have the most rules, and come last but for two.
    let index = if random.below(3) == 0 { columns.len() - 8 + random.below(6) } else { random.below(columns.len()) };
    let (name, values) = &columns[index];
    let mut value = || lit(ScalarValue::try_from_array(values, random.below(values.len())).unwrap());
    let (column, a, b, listed) = (col(name), value(), value(), vec![value(), value(), value(), value()]);
    let is_text = matches!(values.data_type(), A::Utf8 | A::Dictionary(..));
    match random.below(if is_text { 15 } else { 11 }) {
        0 => column.eq(a),
        1 => column.not_eq(a),
        2 => column.lt(a),
        3 => column.lt_eq(a),
        4 => a.lt(column),
        5 => column.gt_eq(a),
        6 => column.between(a, b),
        7 => column.clone().gt(a).and(column.lt(b)),
        8 => column.in_list(listed, random.below(2) == 0),
        9 => column.is_null(),
        10 => column.is_not_null(),
        kind => {
            let pattern = lit(["a%", "%o%k", "_", "A_", r"50\%%", "%"][random.below(6)]);
            [Expr::like, Expr::like, Expr::not_like, Expr::ilike][kind - 11](column, pattern)
        }
    }
}

/// Names the rows of a table that pass a condition, whose literals SQL could not all spell.
async fn view(fixture: &Fixture, table: &str, condition: &Expr) {
    let kept = fixture.context.table(table).await.unwrap().filter(condition.clone()).unwrap();
    fixture.context.deregister_table("kept").unwrap();
    fixture.context.register_table("kept", kept.into_view()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn random_queries_agree_with_the_plain_data() {
    let (columns, random) = (columns(), &mut Random(1));
    let (fixture, mut matched) = (edited(&columns, random), 0);
    for round in 0..400 {
        let condition = condition(&columns, random, [0, 0, 1, 2][round % 4]);
        let shown = &columns[random.below(columns.len())].0;
        let query = [
            format!("select id, {shown} from kept order by id"),
            format!("select count(*), count({shown}), sum(c6), min(id) from kept"),
            "select count(*) from (select id from kept limit 7)".to_owned(),
            "select c23, count(*) from kept group by 1 order by 1".to_owned(),
            format!("select a.id, b.{shown} from kept a join TABLE b on a.id = b.id + 1 order by 1"),
            "select a.id from kept a join own b on a.c23 = b.c23 where b.id < 3 order by 1".to_owned(),
        ][random.below(6)]
        .clone();
        view(&fixture, "own", &condition).await;
        let expected = fixture.rows(&query.replace("TABLE", "own")).await;
        view(&fixture, "t", &condition).await;
        assert!(fixture.rows(&query.replace("TABLE", "t")).await == expected, "{query} where {condition}");
        matched += usize::from(expected.len() > 1);
    }
    assert!(matched > 150, "{matched}");
}

#[tokio::test(flavor = "multi_thread")]
async fn every_type_survives_an_insert_and_an_update() {
    let columns = columns();
    let fixture = edited(&columns, &mut Random(2));
    let all = fixture.rows("select * from own order by id").await;
    fixture.rows("insert overwrite t select * from own").await;
    assert!(fixture.rows("select * from t order by id").await == all);

    let some_nulls = |name: &String| format!("case when id % 2 = 0 then {name} end");
    let assignments = Vec::from_iter(columns.iter().map(|(name, _)| format!("{name} = {}", some_nulls(name))));
    let (update, rule) = (format!("update t set {}", assignments.join(", ")), "common_sub_expression_eliminate");
    assert!(fixture.error(&update).await.contains(rule));
    assert!(fixture.context.remove_optimizer_rule(rule));
    fixture.rows(&update).await;
    let expected = Vec::from_iter(columns.iter().map(|(name, _)| format!("{} as {name}", some_nulls(name))));
    let expected = fixture.rows(&format!("select id, {} from own order by id", expected.join(", "))).await;
    assert!(fixture.rows("select * from t order by id").await == expected);
}
