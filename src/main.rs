//! The `newchunk` command.

use std::process::ExitCode;

// Scans allocate and free large buffers all the time, and the system's allocator faults each one in anew.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What the main thread has on Linux and macOS. On Windows it has 1 MiB.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let run = || ExitCode::from(newchunk::cli::run(std::env::args_os()));
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run)
    {
        return thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
    run()
}
