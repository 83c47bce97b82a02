//! The `newchunk` command, as a function.

mod bench;
mod column;
mod compact;
mod completions;
mod condition;
mod console;
mod delete;
mod export;
mod failure;
mod flags;
mod import;
mod index;
mod info;
mod interrupt;
mod select;
mod set;
mod show;
mod tensor;
mod update;
mod verify;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

use self::console::Console;
use self::failure::{Failure, Outcome};
use crate::Registry;

const EXAMPLES: &str = "\
Examples:
  newchunk import weather.csv weather.nck
  newchunk show weather.nck --where \"temp > 30\"
  newchunk set weather.nck temp 42 21.5
  newchunk export weather.nck weather.parquet

Exit status: 0 for success, 1 for a fault in the data or the system, 2 for a wrong call.";

/// A compressed column store that you can edit
#[derive(Parser)]
#[command(name = "newchunk", bin_name = "newchunk", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print no progress and no messages but errors
    #[arg(short, long, global = true, display_order = 100)]
    quiet: bool,
    /// Copy a store's bytes instead of mapping them, as a network file system needs
    #[arg(long, global = true, display_order = 101)]
    no_map: bool,
}

#[derive(Subcommand)]
enum Command {
    Bench(bench::Args),
    Import(import::Args),
    Export(export::Args),
    Show(show::Args),
    Info(info::Args),
    Set(set::Args),
    Update(update::Args),
    Delete(delete::Args),
    Column(column::Args),
    Index(index::Args),
    Verify(verify::Args),
    Compact(compact::Args),
    Completions(completions::Args),
}

/// Runs a command line, whose first item is the program's name, and returns its exit status: 0 for success, 1 for a
/// fault in the data or the system, and 2 for a wrong call.
///
/// It is meant to be all that a process does: it takes over `SIGINT` and `SIGTERM`, to clean up before they end it,
/// and sets a panic hook.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    run_with(args, &Registry::default())
}

/// As [`run`], with the codecs of `registry` for every store that the command reads or writes, and for `bench`.
///
/// ```no_run
/// # struct MyCodec;
/// # impl newchunk::codecs::Codec for MyCodec { fn name(&self) -> &str { "my.codec" } }
/// fn main() -> Result<std::process::ExitCode, newchunk::codecs::Error> {
///     let registry = newchunk::Registry::default().with(MyCodec)?;
///     Ok(newchunk::cli::run_with(std::env::args_os(), &registry).into())
/// }
/// ```
pub fn run_with(args: impl IntoIterator<Item = impl Into<OsString>>, registry: &Registry) -> u8 {
    crate::interop::arrow::hide_guarded_panics();
    let outcome = match Cli::try_parse_from(args.into_iter().map(Into::<OsString>::into)) {
        Ok(cli) => dispatch(&cli.command, &Console::new(cli.quiet, !cli.no_map, registry.clone())),
        Err(error) => Err(Failure::Arguments(error)),
    };
    interrupt::obey();
    outcome.map_or_else(Failure::report, |()| 0)
}

fn dispatch(command: &Command, console: &Console) -> Outcome {
    match command {
        Command::Bench(args) => bench::run(args, console),
        Command::Import(args) => import::run(args, console),
        Command::Export(args) => export::run(args, console),
        Command::Show(args) => show::run(args, console),
        Command::Info(args) => info::run(args, console),
        Command::Set(args) => set::run(args, console),
        Command::Update(args) => update::run(args, console),
        Command::Delete(args) => delete::run(args, console),
        Command::Column(args) => column::run(args, console),
        Command::Index(args) => index::run(args, console),
        Command::Verify(args) => verify::run(args, console),
        Command::Compact(args) => compact::run(args, console),
        Command::Completions(args) => completions::run(args, console),
    }
}
