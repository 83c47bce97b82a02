//! `newchunk show`.

mod of_tensors;

use std::io;
use std::path::PathBuf;

use super::select::Select;
use super::{Console, Failure, Outcome, tensor};
use crate::Snapshot;
pub(super) use crate::frame::{CELL_WIDTH, cell_text as cell};
use crate::terminal::{count, counted};

pub(super) const DEFAULT_ROWS: u64 = 20;
/// Rows that are read and aligned together.
const PAGE_ROWS: usize = 4_096;

const EXAMPLES: &str = "\
Examples:
  newchunk show weather.nck
  newchunk show weather.nck --rows 100..110 --columns time,temp
  newchunk show weather.nck --where \"station = 'harbour' and temp is null\" --limit 5
  newchunk show weather.nck --reverse --limit 5";

/// Print rows as an aligned table, with their numbers
///
/// A missing value prints as NA. Text that is empty or spells NA is quoted, and control characters are escaped.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    pub store: PathBuf,
    /// Print at most this many rows [default: 20, or all that --rows names]
    #[arg(short = 'n', long, value_name = "N")]
    pub limit: Option<u64>,
    /// Start with the last row, so that --limit counts from the end
    #[arg(long)]
    pub reverse: bool,
    /// Print long values whole, and every column however narrow the terminal
    #[arg(long)]
    pub full: bool,
    #[command(flatten)]
    pub select: Select,
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let snapshot = args.select.at.open(console.store_options(), &args.store)?;
    if tensor::is_selected(&snapshot, &args.select) {
        if args.reverse {
            return Err(Failure::usage("--reverse is for a table; for a tensor, give --slice a negative step"));
        }
        return of_tensors::run(&snapshot, args, console);
    }
    let (rows, note) = choose_rows(args, &snapshot)?;

    let mut hidden_columns = 0;
    for page in rows.chunks(PAGE_ROWS).chain(rows.is_empty().then_some(&[][..])) {
        let mut grid = args.select.project(&snapshot).to_grid(page, if args.full { usize::MAX } else { CELL_WIDTH })?;
        if let Some(width) = terminal_width().filter(|_| !args.full) {
            hidden_columns = hidden_columns.max(grid.keep_within(width));
        }
        console.print(grid)?;
    }
    if let Some(note) = note {
        console.note(format_args!("{note}; --limit shows more."));
    }
    if hidden_columns > 0 {
        let hidden = counted(hidden_columns as u64, "more column");
        console.note(format_args!("No room for {hidden}; use --columns or --full."));
    }
    Ok(())
}

fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| usize::from(width.0))
}

/// The rows to print and, if the selection has more, how many these are.
fn choose_rows(args: &Args, table: &Snapshot) -> Outcome<(Vec<u64>, Option<String>)> {
    let scan = args.select.scan(table)?.reverse(args.reverse);
    let limit = args.limit.unwrap_or(if args.select.rows.is_some() { u64::MAX } else { DEFAULT_ROWS });
    let mut rows = scan.clone().limit(limit.saturating_add(1)).row_numbers()?;
    if rows.len() as u64 <= limit {
        return Ok((rows, None));
    }
    rows.pop();
    // Whoever gives a limit has not asked for the rest to be searched.
    let note = if args.limit.is_some() && args.select.condition.is_given() {
        format!("Stopped after {}", counted(limit, "row"))
    } else {
        format!("{} of {}", count(limit), counted(scan.count()?, "row"))
    };
    Ok((rows, Some(note)))
}
