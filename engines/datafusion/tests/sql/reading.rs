//! What reaches the scan, snapshots, and errors.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use datafusion::arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use datafusion::logical_expr::TableProviderFilterPushDown::{Exact, Inexact, Unsupported};
use datafusion::prelude::{col, lit};
use newchunk::{DType, Field, Schema, StoreOptions};
use newchunk_datafusion::StoreTable;

use crate::{Fixture, GROUP};

#[tokio::test]
async fn filters_columns_and_limits_reach_the_scan() {
    let fixture = Fixture::counting(5 * GROUP);
    for (query, shown) in [
        ("select sum(n) from t where id < 10", "chunks_decoded=2, groups_skipped=4"),
        ("select n from t limit 5", "chunks_decoded=1, groups_skipped=0"),
        ("select sum(n) from t where id < 10 and id % 2 = 0", "groups_skipped=4"),
        ("select sum(n) from t", "partitions=2"),
    ] {
        let plan = fixture.rows(&format!("explain analyze {query}")).await.concat();
        assert!(plan.contains(shown), "{plan}");
    }
    assert!(!fixture.rows("explain select count(*) from t").await.concat().contains("newchunk="));
    assert_eq!(fixture.rows("select count(*), min(id) from t").await, [format!("{} 0", 5 * GROUP)]);

    let table = fixture.context.table_provider("t").await.unwrap();
    let (plain, computed) = (col("id").lt(lit(5i64)), (col("id") + col("n")).eq(lit(5i64)));
    let support = table.supports_filters_pushdown(&[&plain, &plain.clone().and(computed.clone()), &computed]).unwrap();
    assert_eq!(support, [Exact, Inexact, Unsupported]);
    let statistics = table.statistics().unwrap();
    assert_eq!(statistics.column_statistics[1].max_value, Precision::Inexact(ScalarValue::Int64(Some(9))));
}

#[tokio::test]
async fn bounds_that_edits_left_too_wide_give_no_answer() {
    let fixture = Fixture::counting(GROUP + 1);
    fixture.rows("delete from t where id = 0 or n = 9").await;
    fixture.rows("update t set n = null where id = 1").await;
    assert_eq!(fixture.rows("select min(id), max(n), count(*) - count(n) from t").await, ["1 8 1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_query_reads_one_snapshot_of_all_the_tables_of_a_handle() {
    let fixture = Fixture::counting(1);
    let mut transaction = fixture.store.begin().unwrap();
    transaction.create_table("other", Schema::new([Field::new("n", DType::I64)]).unwrap()).unwrap();
    transaction.table_named("other").unwrap().push_row(&[0i64.into()]).unwrap();
    transaction.commit().unwrap();
    let table = StoreTable::open(fixture.path()).unwrap();
    fixture.context.register_table("b", Arc::new(table.table_named("other").unwrap())).unwrap();
    fixture.context.register_table("a", Arc::new(table)).unwrap();

    let (store, stop) = (fixture.store.clone(), Arc::new(AtomicBool::new(false)));
    let is_stopped = stop.clone();
    let writer = std::thread::spawn(move || {
        for n in (1i64..).take_while(|_| !is_stopped.load(Relaxed)) {
            let mut transaction = store.begin().unwrap();
            transaction.set("n", 0, n).unwrap();
            transaction.table_named("other").unwrap().set("n", 0, n).unwrap();
            transaction.commit().unwrap();
        }
    });
    let (query, mut seen) = (["select n from a union select n from b"; 5].join(" union "), Vec::new());
    while seen.len() < 10 && !writer.is_finished() {
        let rows = fixture.rows(&query).await;
        assert_eq!(rows.len(), 1);
        seen.push(rows);
        seen.dedup();
    }
    stop.store(true, Relaxed);
    writer.join().unwrap();

    assert_eq!(fixture.rows("delete from b").await, ["1"]);
    assert_eq!(fixture.rows("select (select count(*) from a) as a, (select count(*) from b) as b").await, ["1 0"]);
}

#[tokio::test]
async fn an_earlier_version_can_be_read_and_not_written() {
    let fixture = Fixture::counting(10);
    let earlier = StoreOptions::new().version(fixture.version());
    fixture.rows("delete from t where id > 2").await;
    let old = StoreTable::new(earlier.open(fixture.path()).unwrap()).unwrap();
    fixture.context.register_table("old", Arc::new(old)).unwrap();
    assert_eq!(fixture.rows("select count(*) from old where id not in (select id from t)").await, ["7"]);
    assert!(fixture.error("delete from old").await.contains("t.nck"));
}

#[tokio::test]
async fn a_plan_outlives_a_compaction_and_changed_columns_are_named() {
    let fixture = Fixture::counting(10);
    let plan = fixture.context.sql("select id from t").await.unwrap().create_physical_plan().await.unwrap();
    fixture.rows("delete from t").await;
    fixture.store.compact().unwrap();
    let batches = datafusion::physical_plan::collect(plan, fixture.context.task_ctx()).await.unwrap();
    assert_eq!(batches[0].num_rows(), 10);

    let text = Schema::new([Field::new("id", DType::Utf8), Field::new("n", DType::I64)]).unwrap();
    StoreOptions::new().overwrite(true).create(fixture.path(), text).unwrap();
    for query in ["select id from t", "select count(*) from t where id = 1", "delete from t where id = 1"] {
        assert!(fixture.error(query).await.contains(r#"t.nck, column "id": its type has changed"#), "{query}");
    }
    assert_eq!(fixture.rows("select count(n) from t").await, ["0"]);
}

#[tokio::test]
async fn damage_is_named_and_only_where_it_is_read() {
    let noise = Vec::from_iter((0..20_000u64).flat_map(|n| (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 7).to_le_bytes()));
    let blobs: ArrayRef =
        Arc::new(BinaryArray::from_iter_values((0..GROUP).map(|row| if row == 0 { &noise[..] } else { &[] })));
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..GROUP));
    let fixture = Fixture::new(RecordBatch::try_from_iter([("id", ids), ("blob", blobs)]).unwrap());
    let mut bytes = std::fs::read(fixture.path()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    let damaged = fixture.folder.path().join("damaged.nck");
    std::fs::write(&damaged, bytes).unwrap();
    fixture.context.register_table("damaged", Arc::new(StoreTable::open(damaged).unwrap())).unwrap();
    assert_eq!(fixture.rows("select max(id) from damaged").await, [(GROUP - 1).to_string()]);
    let error = fixture.error("select max(blob) from damaged").await;
    assert!(error.contains(r#"damaged.nck, column "blob""#), "{error}");
    assert!(StoreTable::open("absent.nck").unwrap_err().to_string().contains("absent.nck"));
}

#[tokio::test]
async fn names_and_literals_stay_values() {
    let text: ArrayRef = Arc::new(StringArray::from(vec!["x' or 'a' = 'a", "x"]));
    let fixture = Fixture::new(RecordBatch::try_from_iter([(r#"it's "A".b"#, text)]).unwrap());
    assert_eq!(fixture.rows(r#"delete from t where "it's ""A"".b" = 'x'' or ''a'' = ''a'"#).await, ["1"]);
    assert_eq!(fixture.rows("select * from t").await, ["x"]);
}
