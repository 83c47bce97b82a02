//! `newchunk log`.

use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::{Value as Json, json};

use super::{Console, Outcome};
use crate::terminal::Align::{Left, Right};
use crate::terminal::Grid;
use crate::{Commit, TimeUnit, Value};

const EXAMPLES: &str = "\
Examples:
  newchunk log weather.nck
  newchunk log weather.nck --limit 5 --json";

/// List the versions that a store holds, newest first
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    store: PathBuf,
    /// List at most this many
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let history = console.store_options().open(&args.store)?.history()?;
    let commits = history.iter().rev().take(args.limit.unwrap_or(usize::MAX));
    if args.json {
        return console.print(format_args!("{:#}\n", Json::from_iter(commits.map(to_json))));
    }
    let mut grid =
        Grid::new(&[("version", Right), ("time (UTC)", Left), ("tags", Left), ("summary", Left), ("message", Left)]);
    for commit in commits {
        let time = millis(commit).map(|millis| Value::Timestamp(millis / 1000, TimeUnit::Second, None).to_string());
        let (summary, message) = (commit.summary().to_owned(), commit.message().unwrap_or_default().to_owned());
        grid.push([
            commit.version().to_string(),
            time.unwrap_or("-".into()),
            commit.tags().join(", "),
            summary,
            message,
        ]);
    }
    console.print(grid)
}

fn millis(commit: &Commit) -> Option<i64> {
    commit.time()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_millis().try_into().ok()
}

fn to_json(commit: &Commit) -> Json {
    let text = |millis| format!("{}Z", Value::Timestamp(millis, TimeUnit::Millisecond, None)).replacen(' ', "T", 1);
    json!({
        "version": commit.version(),
        "time": millis(commit).map(text),
        "tags": commit.tags(),
        "summary": commit.summary(),
        "message": commit.message(),
    })
}
