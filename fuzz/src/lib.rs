//! What the fuzz targets share, and their seeds. The models and the disk in memory are those of the tests.

pub mod chunks;
#[path = "../../tests/store/disk.rs"]
pub mod disk;
#[path = "../../tests/store/model.rs"]
pub mod model;
pub mod seeds;
#[allow(unused_imports, unused_macros, clippy::len_without_is_empty, reason = "it was written for the tests")]
#[path = "../../tests/store/support.rs"]
pub mod support;
