//! Generated inputs from which each target starts.

#[cfg(feature = "files")]
mod arrow;
mod chunks;
#[cfg(feature = "files")]
mod files;
mod filters;
mod messages;
#[cfg(feature = "files")]
mod objects;
mod stores;

use std::path::Path;
use std::{fs, io};

type Seeds = Vec<Vec<u8>>;

/// Each target's name and seeds.
fn all() -> Vec<(&'static str, Seeds)> {
    vec![
        ("chunk_bytes", [chunks::bytes(), chunks::dependants()].concat()),
        ("chunk_values", chunks::values()),
        ("table_values", chunks::tables()),
        ("store_file", stores::files()),
        ("transactions", stores::steps()),
        ("keys", stores::steps()),
        ("messages", messages::seeds()),
        ("filter", filters::seeds()),
        #[cfg(feature = "files")]
        ("csv", files::tables()),
        #[cfg(feature = "files")]
        ("npy", files::arrays()),
        #[cfg(feature = "files")]
        ("arrow", arrow::seeds()),
        #[cfg(feature = "files")]
        ("objects", objects::seeds()),
    ]
}

/// Writes a folder of seeds for each target into `corpus`.
pub fn write(corpus: &Path) -> io::Result<()> {
    for (target, seeds) in all() {
        let folder = corpus.join(target);
        fs::create_dir_all(&folder)?;
        seeds.iter().enumerate().try_for_each(|(nth, seed)| fs::write(folder.join(format!("seed-{nth}")), seed))?;
    }
    Ok(())
}
