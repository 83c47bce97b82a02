//! A store whose partitions are sent around.

use std::sync::LazyLock;

use newchunk::{DType, Snapshot, StoreOptions};

use crate::disk::{Disk, PATH};
use crate::support::{column, commit, frame, numbers};

/// The options that open the store, and its snapshot. Each of its two tables has an `id`, which is
/// twice the row's number in the first and the number itself in `other`.
pub static PARTITIONED: LazyLock<(StoreOptions, Snapshot)> = LazyLock::new(|| {
    let options = Disk::new(0).options();
    let labels = column("label", DType::Categorical, (0..30).map(|row| ["a", "b", "é"][row % 3]));
    let first = frame([column("id", DType::I64, (0..30).map(|row| 2 * row)), labels]).rebalance(3).unwrap();
    let store = options.create_with(PATH, first.schema().clone(), |tx| tx.append_groups(&first)).unwrap();
    commit(&store, |tx| {
        tx.create_index("id")?;
        tx.create_table("other", numbers(0..5).schema().clone())?;
        tx.table_named("other")?.append(&numbers(0..5))
    });
    (options, store.snapshot())
});

/// Turns the start of a partition's bytes, which names the snapshot, into zeros or back. The name is new in each
/// process, and a corpus must outlast that.
pub fn toggle_store(bytes: &[u8]) -> Vec<u8> {
    static START: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let bytes_of = |table: &Snapshot| table.scan().partitions(1).unwrap()[0].to_bytes().unwrap();
        let (first, other) = (bytes_of(&PARTITIONED.1), bytes_of(&PARTITIONED.1.table_named("other").unwrap()));
        first.into_iter().zip(other).map_while(|(a, b)| (a == b).then_some(a)).collect()
    });
    bytes.iter().zip(START.iter().chain(std::iter::repeat(&0))).map(|(byte, start)| byte ^ start).collect()
}
