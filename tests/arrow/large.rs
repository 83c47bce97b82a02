//! More text than Arrow's 32-bit offsets reach.

use std::sync::Arc;

use arrow_array::StringViewArray;
use arrow_array::cast::AsArray;

use crate::support::{Folder, arrow, table, texts};

const MEBIBYTE: usize = 1 << 20;

#[test]
fn over_two_gibibytes_taken_together_come_in_several_batches() {
    let text = "0123456789abcdef".repeat(MEBIBYTE / 16);
    let store = Folder::new().store("t.nck", &[table([("s", texts([text.as_str()]))])]);
    let batches = arrow(store.snapshot().scan()).take(&[0; 2100]).unwrap();
    assert!(batches.len() > 1);
    let values = batches.iter().flat_map(|batch| batch.column(0).as_string::<i32>());
    assert_eq!(values.filter(|value| *value == Some(&text)).count(), 2100);
}

#[test]
fn over_two_gibibytes_in_one_batch_are_stored_and_read_back() {
    let text = "0123456789abcdef".repeat(MEBIBYTE / 16);
    let (view, buffers, _) = StringViewArray::from_iter_values([&text]).into_parts();
    let shared = StringViewArray::new(vec![view[0]; 2100].into(), buffers, None);
    let store = Folder::new().store("t.nck", &[table([("s", Arc::new(shared))])]);
    let mut matches = 0;
    for batch in arrow(store.snapshot().scan()).batches().unwrap() {
        matches += batch.unwrap().column(0).as_string_view().iter().filter(|value| *value == Some(&text)).count();
    }
    assert_eq!(matches, 2100);
}
