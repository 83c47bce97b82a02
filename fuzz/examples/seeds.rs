//! Writes every target's seeds into `corpus/`, beside this crate's manifest.

use std::path::Path;

fn main() -> std::io::Result<()> {
    newchunk_fuzz::seeds::write(&Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus"))
}
