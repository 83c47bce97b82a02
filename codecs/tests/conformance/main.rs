//! Every built-in codec passes the suite that outside codecs are offered, and the suite catches wrong ones.

mod flawed_strings;
mod flawed_words;
mod narrow;

use newchunk_codecs::conformance::{self, Failure};
use newchunk_codecs::{Codec, Error, Registry};

#[test]
fn every_builtin_codec_conforms() {
    let registry = Registry::default();
    let names: Vec<&str> = registry.names().collect();
    assert!(names.len() >= 24);
    std::thread::scope(|scope| {
        for names in names.chunks(6) {
            // This also fails for a codec that was never run.
            scope.spawn(|| names.iter().for_each(|name| conformance::check(&registry, name).unwrap()));
        }
    });
}

fn check(codec: impl Codec) -> Result<(), Failure> {
    let name = codec.name().to_owned();
    conformance::check(&Registry::default().with(codec).unwrap(), &name)
}

/// The suite fails `codec` in `operation`, with a message that has each of `clues`, and its sample repeats that.
#[track_caller]
fn assert_caught(codec: impl Codec + Copy + std::fmt::Debug, operation: &str, clues: &[&str]) {
    let failure = check(codec).expect_err(&format!("{codec:?} passes"));
    let message = failure.to_string();
    assert_eq!(failure.operation(), Some(operation), "{codec:?}: {message}");
    assert!(clues.iter().chain([&codec.name()]).all(|clue| message.contains(clue)), "{codec:?}: {message}");
    assert!(message.len() < 1000, "{codec:?}: {message}");

    let (registry, sample) = (Registry::default().with(codec).unwrap(), failure.sample().unwrap().clone());
    let again = conformance::check_with(&registry, codec.name(), &[sample]).unwrap_err();
    assert!(again.to_string().contains("from:  sample 0; length"), "{codec:?}: {again}");
}

#[test]
fn a_codec_that_is_never_run_does_not_pass() {
    let failure = check(Named("test.idle")).unwrap_err();
    assert!(failure.to_string().contains("declined every input") && failure.operation().is_none(), "{failure}");
    let failure = conformance::check(&Registry::default(), "test.absent").unwrap_err();
    assert!(failure.to_string().contains("unknown codec"), "{failure}");
}

#[test]
fn a_registry_refuses_clashes_and_keeps_its_fallback() {
    let registry = Registry::default().with(Named("test.named")).unwrap();
    assert!(matches!(registry.with(Named("test.named")), Err(Error::Registry(_))));
    assert!(matches!(registry.without("raw"), Err(Error::Registry(_))));
    assert!(matches!(registry.without("nothing"), Err(Error::UnknownCodec(_))));
    assert!(registry.without("dict").unwrap().names().all(|name| name != "dict"));
}

struct Named(&'static str);

impl Codec for Named {
    fn name(&self) -> &str {
        self.0
    }
}

#[test]
fn names_without_a_dot_are_kept_for_the_builtin_codecs() {
    let registry = Registry::default();
    assert!(registry.names().all(|name| !name.contains('.')));
    assert!(matches!(registry.with(Named("lz4")), Err(Error::Registry(_))));
    assert!(registry.with(Named("maker.lz4")).is_ok());
}
