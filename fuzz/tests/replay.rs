//! Runs every target's program on its seeds.

use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
fn every_target_passes_its_seeds() {
    let corpus = tempfile::tempdir().unwrap();
    newchunk_fuzz::seeds::write(corpus.path()).unwrap();
    let paths_in = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    for source in paths_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz_targets")) {
        let target = source.file_stem().unwrap();
        let seeds = paths_in(&corpus.path().join(target));
        let program = Path::new(env!("CARGO_BIN_EXE_filter")).with_file_name(target);
        let output = Command::new(program).args(&seeds).current_dir(corpus.path()).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{target:?}: {log}");
        assert_eq!(log.lines().filter(|line| line.starts_with("Executed")).count(), seeds.len(), "{target:?}");
    }
}
