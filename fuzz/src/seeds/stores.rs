//! Stores, and the steps that change one.

use super::Seeds;
use crate::disk::Disk;
use crate::history_model::History;
use crate::model;

/// Between them they have every kind of record and reference.
const GOLDEN: [&[u8]; 5] = [
    include_bytes!("../../../tests/store/golden/records.nck"),
    include_bytes!("../../../tests/store/golden/references.nck"),
    include_bytes!("../../../tests/store/golden/keys.nck"),
    include_bytes!("../../../tests/store/golden/relaxed.nck"),
    include_bytes!("../../../tests/store/golden/versions.nck"),
];

/// With tags and several tables. The file is taken while its last relaxed commits are named by no slot.
fn with_history(seed: u64) -> Vec<u8> {
    let (disk, mut history) = (Disk::new(seed), History::new(seed, 6));
    let options = disk.options().relaxed(seed.is_multiple_of(2));
    let store = history.create(&if seed % 4 < 2 { options.force_references() } else { options }).unwrap();
    for step in 0..2 + seed % 5 {
        if step == 3 { history.compact(&store) } else { history.commit(&store, false) }.unwrap();
    }
    disk.state().bytes()
}

/// Small stores, some of them cut short.
pub fn files() -> Seeds {
    let grown = (0..32).map(|seed| model::run(seed, 6, seed * 8..seed * 8 + 2 + seed % 6).state().bytes());
    let cut = (0..4).map(with_history).map(|bytes| bytes[..bytes.len() - 20].to_vec());
    grown.chain((0..32).map(with_history)).chain(cut).chain(GOLDEN.map(<[u8]>::to_vec)).collect()
}

/// Three steps each. To `transactions` they are two commits and a step of each kind.
pub fn steps() -> Seeds {
    (0..64).map(|seed| vec![seed * 4 + seed / 16, 0, seed, 16, seed, seed, 0]).collect()
}
