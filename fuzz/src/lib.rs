//! What the fuzz targets share, and their seeds. The models and the disk in memory are those of the tests.

#[cfg(feature = "files")]
pub mod bucket;
pub mod chunks;
#[path = "../../tests/store/disk.rs"]
pub mod disk;
#[path = "../../tests/store/history_model.rs"]
#[allow(dead_code, reason = "the rest is for the tests")]
pub mod history_model;
#[path = "../../tests/store/keyed_model.rs"]
pub mod keyed_model;
#[path = "../../tests/store/model.rs"]
pub mod model;
pub mod partitioned;
pub mod reads;
pub mod seeds;
pub mod stores;
#[allow(unused_imports, unused_macros, clippy::len_without_is_empty, reason = "it was written for the tests")]
#[path = "../../tests/store/support.rs"]
pub mod support;
