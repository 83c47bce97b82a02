//! `newchunk completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Console, Outcome};

const EXAMPLES: &str = "\
Examples:
  newchunk completions bash > newchunk.bash

To complete in the current shell:
  source <(newchunk completions bash)";

/// Print a script by which a shell completes commands and flags
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    // The generator panics if a write fails, so it does not get standard output.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "newchunk", &mut script);
    console.print(String::from_utf8_lossy(&script))
}
