//! Drives the `newchunk` binary as a user would.

#![cfg(feature = "cli")]

mod bench;
mod codecs;
mod edit;
mod export;
mod import;
mod inspect;
mod keys;
#[cfg(unix)]
mod manual;
mod process;
mod references;
mod sandbox;
mod several_inputs;
mod versions;
