//! The `newchunk` command, as a function.

mod backup;
mod bench;
mod clean_up;
mod column;
mod compact;
mod completions;
mod condition;
mod console;
mod delete;
mod diff;
mod export;
mod failure;
mod flags;
mod import;
mod index;
mod info;
mod interrupt;
mod log;
mod races;
mod restore;
mod retention;
mod select;
mod set;
mod show;
mod table;
mod tag;
mod tensor;
mod update;
mod verify;

use std::ffi::OsString;
use std::path::PathBuf;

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
    /// A setting for s3://, gs://, az:// and https:// URLs, such as aws_region=eu-west-1; may be repeated. Keys are safer in the environment, as AWS_ACCESS_KEY_ID and its like
    #[arg(long, global = true, value_name = "KEY=VALUE", display_order = 102)]
    storage_option: Vec<String>,
    /// The table to read, change or import into [default: the store's first]
    #[arg(long, global = true, value_name = "NAME", display_order = 98)]
    table: Option<String>,
    /// A message for the commit, which `log` shows
    #[arg(short, long, global = true, value_name = "TEXT", display_order = 99)]
    message: Option<String>,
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
    Table(table::Args),
    Log(log::Args),
    Tag(tag::Args),
    Diff(diff::Args),
    Restore(restore::Args),
    Retention(retention::Args),
    Backup(backup::Args),
    Verify(verify::Args),
    Compact(compact::Args),
    CleanUp(clean_up::Args),
    Completions(completions::Args),
}

impl Command {
    /// The files whose values it puts into a store.
    fn inputs(&self) -> Vec<&PathBuf> {
        match self {
            Self::Import(args) => args.inputs.iter().collect(),
            Self::Column(args) => args.input().into_iter().collect(),
            _ => Vec::new(),
        }
    }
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
        Ok(cli) => flags::storage_options(&cli.storage_option).and_then(|storage| {
            let console = Console::new(cli.quiet, !cli.no_map, registry.clone(), storage);
            let console = console.with_target(cli.table, cli.message);
            races::retrying(&cli.command.inputs(), || dispatch(&cli.command, &console))
        }),
        Err(error) => Err(Failure::Arguments(error)),
    };
    interrupt::obey();
    outcome.map_or_else(Failure::report, |()| 0)
}

fn dispatch(command: &Command, console: &Console) -> Outcome {
    use Command::{Backup, Bench, CleanUp, Log, Retention, Table, Tag, Verify};
    if console.table().is_some()
        && matches!(command, Backup(_) | Bench(_) | CleanUp(_) | Log(_) | Retention(_) | Table(_) | Tag(_) | Verify(_))
    {
        return Err(Failure::usage("--table does not go with this command, which is about a whole file"));
    }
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
        Command::Table(args) => table::run(args, console),
        Command::Log(args) => log::run(args, console),
        Command::Tag(args) => tag::run(args, console),
        Command::Diff(args) => diff::run(args, console),
        Command::Restore(args) => restore::run(args, console),
        Command::Retention(args) => retention::run(args, console),
        Command::Backup(args) => backup::run(args, console),
        Command::Verify(args) => verify::run(args, console),
        Command::Compact(args) => compact::run(args, console),
        Command::CleanUp(args) => clean_up::run(args, console),
        Command::Completions(args) => completions::run(args, console),
    }
}
