//! Other programs' descriptions of a table stay true of it.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema};
use newchunk::interop::arrow::frame_from_batches;
use newchunk::{CompressOptions, DType, Error, Frame, FrameBuilder, Scan, col};
use serde_json::{Value, json};

use crate::support::{Folder, arrow, numbers, read, rows, table};

fn frame(batch: RecordBatch) -> Frame {
    frame_from_batches(&batch.schema(), &[batch], &CompressOptions::default()).unwrap()
}

fn from_pandas(index: Value) -> RecordBatch {
    let column =
        json!({"name": "n", "field_name": "n", "pandas_type": "int64", "numpy_type": "Int64", "metadata": null});
    let description = json!({"index_columns": [index], "columns": [column]}).to_string();
    let batch = table([("n", numbers([9, 7, 5]))]);
    let schema = Arc::new(Schema::new_with_metadata(batch.schema().fields().clone(), [("pandas", description)]));
    RecordBatch::try_new_with_options(schema, batch.columns().to_vec(), &RecordBatchOptions::new()).unwrap()
}

fn range(name: Option<&str>) -> Value {
    json!({"kind": "range", "name": name, "start": 2001, "stop": 2004, "step": 1})
}

fn description(schema: &Schema) -> Value {
    serde_json::from_str(schema.metadata().get("pandas").unwrap()).unwrap()
}

fn index(scan: Scan) -> Value {
    description(arrow(scan).schema())["index_columns"].take()
}

#[test]
fn a_named_range_is_a_column_and_follows_edits() {
    let sorted = frame(from_pandas(range(Some("year")))).sort_by(&["n"]).unwrap();
    assert_eq!(rows(&arrow(sorted.scan()).read_all().unwrap()), ["5 2003", "7 2002", "9 2001"]);
    assert_eq!((index(sorted.scan()), index(sorted.scan().columns(["n"]))), (json!(["year"]), json!([])));

    let folder = Folder::new();
    let store = folder.store("t.nck", &[from_pandas(range(Some("year")))]);
    let mut tx = store.begin().unwrap();
    tx.rename_column("year", "when").unwrap();
    tx.cast_column("n", DType::U8).unwrap();
    tx.commit().unwrap();
    let after = description(&read(&store)[0].schema());
    assert_eq!((&after["index_columns"], &after["columns"][0]["numpy_type"]), (&json!(["when"]), &json!("UInt8")));
}

#[test]
fn an_unnamed_range_describes_only_the_rows_as_they_were_written() {
    let folder = Folder::new();
    let store = folder.store("t.nck", &[from_pandas(range(None))]);
    let whole = store.snapshot().scan();
    assert_eq!(index(whole.clone()), json!([range(None)]));
    assert_eq!(description(&arrow(whole.clone()).take(&[2, 1, 0]).unwrap()[0].schema())["index_columns"], json!([]));

    let mut tx = store.begin().unwrap();
    tx.delete(&[0]).unwrap();
    tx.push_row(&[1.into()]).unwrap();
    tx.commit().unwrap();
    let sorted = whole.to_frame().unwrap().sort_by(&["n"]).unwrap().scan();
    for scan in [whole.clone().take([2, 1, 0]), whole.filter(col("n").lt(9)), sorted, store.snapshot().scan()] {
        assert_eq!(index(scan), json!([]));
    }
}

#[test]
fn periods_of_another_frequency_are_refused() {
    let periods = |parameters: &str| {
        let extension = [("ARROW:extension:name", "pandas.period"), ("ARROW:extension:metadata", parameters)];
        let schema = Schema::new(vec![Field::new("p", DataType::Int64, true).with_metadata(extension)]);
        frame(RecordBatch::try_new(Arc::new(schema), vec![numbers([600])]).unwrap())
    };
    let (months, days) = (periods(r#"{"freq": "M"}"#), periods(r#"{"freq": "D"}"#));
    assert_eq!(Frame::concat(&[months.clone(), periods(r#"{"freq":"M"}"#)]).unwrap().len(), 2);
    let built = FrameBuilder::new(months.schema().clone()).append(&days).unwrap_err();
    for error in [built, Frame::concat(&[months, days]).unwrap_err()] {
        assert!(matches!(error, Error::WrongType { .. }) && error.place().column() == Some("p"), "{error}");
    }
}

#[cfg(feature = "object-store-0_14")]
#[test]
fn a_partition_at_a_url_is_described_by_the_rows_that_it_has() {
    use newchunk::object_store::memory::InMemory;
    use newchunk::{StorageOptions, StoreOptions};

    let column =
        json!({"name": "n", "field_name": "n", "pandas_type": "int64", "numpy_type": "int64", "metadata": null});
    let text = json!({"index_columns": [], "columns": [column]}).to_string();
    let schema = Schema::new_with_metadata(vec![Field::new("n", DataType::Int64, true)], [("pandas", text)]);
    let values = arrow_array::Int64Array::from(vec![Some(1), Some(2), None, Some(i64::MAX)]);
    let groups = frame(RecordBatch::try_new(Arc::new(schema), vec![Arc::new(values)]).unwrap()).rebalance(2).unwrap();
    let options = StoreOptions::new().storage(StorageOptions::new().client(Arc::new(InMemory::new())));
    let store = options.create_with("s3://bucket/t.nck", groups.schema().clone(), |tx| tx.append_groups(&groups));
    let whole = store.unwrap().snapshot().scan();

    for (range, dtype) in [(0..0, "int64"), (0..2, "int64"), (2..4, "Int64"), (0..4, "Int64")] {
        let bytes = whole.clone().rows(range.clone()).partitions(1).unwrap()[0].to_bytes().unwrap();
        let reader = arrow(options.open_partition(&bytes).unwrap().scan());
        assert_eq!(description(reader.schema())["columns"][0]["numpy_type"], dtype, "{range:?}");
        assert_eq!(rows(&reader.read_all().unwrap()).len() as u64, range.end - range.start);
    }
}

#[cfg(feature = "object-store-0_14")]
#[test]
fn a_partition_at_a_url_gives_a_dictionary_of_numbers() {
    use newchunk::object_store::memory::InMemory;
    use newchunk::{StorageOptions, StoreOptions};

    let coded = arrow_array::Int8DictionaryArray::new(vec![0i8, 1, 2, 0].into(), numbers([9, 7, 5]));
    let groups = frame(table([("n", Arc::new(coded) as _)])).rebalance(2).unwrap();
    let options = StoreOptions::new().storage(StorageOptions::new().client(Arc::new(InMemory::new())));
    let store = options.create_with("s3://bucket/t.nck", groups.schema().clone(), |tx| tx.append_groups(&groups));
    let whole = store.unwrap().snapshot().scan();

    for scan in [0..0, 0..2, 2..4].map(|range| whole.clone().rows(range)) {
        let bytes = scan.partitions(1).unwrap()[0].to_bytes().unwrap();
        let sent = arrow(options.open_partition(&bytes).unwrap().scan());
        assert_eq!(sent.read_all().unwrap(), arrow(scan).read_all().unwrap());
    }
}
