//! A program runs the command with a codec of its own.

use newchunk::codecs::{self, Codec, Hint, Parser, WordDecoder, WordStream, Words, Writer};
use newchunk::{Registry, StoreOptions, cli};

/// Stores cubes as their roots.
struct Cubes;

impl Codec for Cubes {
    fn name(&self) -> &str {
        "test.cubes"
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let root = |&word: &u64| Some((word as f64).cbrt().round() as u64).filter(|root| root.wrapping_pow(3) == word);
        out.words(&words.values().iter().map(root).collect::<Option<Vec<_>>>()?, Hint::Integer);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> codecs::Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Roots(node.words("roots", len)?)))
    }
}

struct Roots(WordStream);

impl WordDecoder for Roots {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> codecs::Result<()> {
        self.0.decode(bytes, start, out)?;
        out.iter_mut().for_each(|root| *root = root.wrapping_pow(3));
        Ok(())
    }
}

#[test]
fn every_command_reads_and_writes_with_the_programs_registry() {
    let (folder, registry) = (tempfile::tempdir().unwrap(), Registry::default().with(Cubes).unwrap());
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let [input, store, copy, output] = ["in.csv", "a.nck", "b.nck", "out.csv"].map(path);
    let text: String = (0..5000u64).map(|row| format!("{}\n", (row * row * row % 100_003).pow(3))).collect();
    std::fs::write(&input, format!("volume\n{text}")).unwrap();

    let run = |args: &[&str]| cli::run_with([&["mine", "--quiet"], args].concat(), &registry);
    for args in [&["import", &input, &store][..], &["compact", &store], &["import", &store, &copy], &["verify", &copy]]
    {
        assert_eq!(run(args), 0, "{args:?}");
    }
    assert_eq!(run(&["export", &copy, &output]), 0);
    assert_eq!(std::fs::read(&output).unwrap(), std::fs::read(&input).unwrap());

    let error = StoreOptions::new().open(&copy).unwrap().verify().unwrap_err();
    assert!(error.to_string().contains("unknown codec \"test.cubes\""), "{error}");
}
