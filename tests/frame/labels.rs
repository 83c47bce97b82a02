//! The two orders of a categorical column.

use newchunk::{Column, DType, Field, Frame, Schema, Store, Value};

use crate::support::{column, frame, refused, rows_where};

fn sizes(ordered: bool) -> Frame {
    let field = Field::new("size", DType::Categorical).with_ordered_labels(ordered);
    let values = [Some("high"), Some("low"), None, Some("medium"), Some("low")];
    frame([Column::from_values(field, values).unwrap().with_labels(["none", "low", "medium", "high"]).unwrap()])
}

fn extremes(frame: &Frame) -> [String; 2] {
    let rollups = frame.column("size").unwrap().rollups().unwrap();
    assert_eq!((rollups.na_count(), rollups.zero_count(), rollups.sum()), (1, 0, None));
    [rollups.min(), rollups.max()].map(|value| value.unwrap().to_string())
}

#[test]
fn labels_are_ordered_by_their_text_unless_the_field_says_otherwise() {
    let (plain, ordered) = (sizes(false), sizes(true));
    assert_eq!(plain.sort_order(&["size"]).unwrap(), [0, 1, 4, 3, 2]);
    assert_eq!(ordered.sort_order(&["size"]).unwrap(), [1, 4, 3, 0, 2]);
    assert_eq!(rows_where(&plain, "size > 'low'"), [3]);
    assert_eq!(rows_where(&ordered, "size > 'low'"), [0, 3]);
    assert_eq!(rows_where(&ordered, "size not between 'none' and 'medium'"), [0]);
    assert_eq!(rows_where(&ordered, "size != 'huge'"), [0, 1, 3, 4]);
    assert_eq!(extremes(&plain), ["high", "medium"]);
    assert_eq!(extremes(&ordered), ["low", "high"]);
    refused!(ordered.column("size").unwrap().histogram(2), WrongType);
}

#[test]
fn what_has_no_place_among_ordered_labels_is_refused() {
    let both = sizes(true).with_column(column("text", "utf8", ["low"; 5])).unwrap();
    let count = |filter: &str| both.scan().filter(filter.parse().unwrap()).count();
    assert!(refused!(count("size < 'huge'"), Invalid).contains("\"huge\" is not a label"));
    refused!(count("text < size"), Invalid);
    assert_eq!(count("text = size").unwrap(), 2);
}

#[test]
fn a_store_keeps_the_order_and_puts_new_labels_last() {
    let folder = tempfile::tempdir().unwrap();
    let (path, given) = (folder.path().join("t.nck"), sizes(true));
    let mut tx = Store::create(&path, given.schema().clone()).unwrap().begin().unwrap();
    tx.append(&given).unwrap();
    tx.push_row(&["extreme".into()]).unwrap();
    tx.commit().unwrap();

    let store = Store::open(&path).unwrap();
    store.compact_with(&newchunk::CompactOptions::new().sort_by(["size"])).unwrap();
    let sorted = ["low", "low", "medium", "high", "extreme"].map(Value::from).into_iter().chain([Value::Na]);
    assert!(store.snapshot().column("size").unwrap().values().unwrap().into_iter().eq(sorted));

    let mut tx = store.begin().unwrap();
    tx.replace_column("size", &column("size", "categorical", ["b"; 6])).unwrap();
    assert!(!tx.schema().fields()[0].has_ordered_labels());
}

#[test]
fn the_order_is_a_flag_of_the_stored_field() {
    let stored = "[1,9,0,4,115,105,122,101,21,0]";
    assert_eq!(serde_json::to_string(sizes(true).schema()).unwrap(), stored);
    assert_eq!(&serde_json::from_str::<Schema>(stored).unwrap(), sizes(true).schema());
    assert!(!Field::new("n", DType::I8).with_ordered_labels(true).has_ordered_labels());
}
