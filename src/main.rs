//! The `newchunk` command.

use std::process::ExitCode;

// Scans allocate and free large buffers all the time, and the system's allocator faults each one in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    newchunk::cli::run(std::env::args_os()).into()
}
