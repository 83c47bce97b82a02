//! The flags that choose columns and rows.

use std::str::FromStr;

use super::condition::Condition;
use super::{Failure, Outcome, flags};
use crate::terminal::counted;
use crate::{Frame, Scan, Snapshot};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub(super) struct Select {
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B")]
    pub columns: Vec<String>,
    /// Only these rows, counted from 0: a range without its end (10..20, 10.., ..20) or a list (7,3,7)
    #[arg(long)]
    pub rows: Option<RowsArgument>,
    #[command(flatten)]
    pub condition: Condition,
    /// Only this tensor
    #[arg(long, value_name = "NAME")]
    pub tensor: Option<String>,
    /// Only this part of a tensor, as NumPy writes it: 10:20,:,3
    #[arg(long, allow_hyphen_values = true)]
    pub slice: Option<String>,
    #[command(flatten)]
    pub at: flags::At,
}

impl Select {
    /// The chosen columns, with all their rows.
    pub fn project(&self, table: &Frame) -> Scan {
        if self.columns.is_empty() { table.scan() } else { table.scan().columns(flags::names(&self.columns)) }
    }

    pub fn scan(&self, table: &Snapshot) -> Outcome<Scan> {
        table.table_name()?;
        let scan = self.condition.filter()?.into_iter().fold(self.project(table), Scan::filter);
        // A scan of no rows finds what is wrong with the call before any output is made.
        scan.schema().and_then(|_| scan.clone().rows(0..0).count()).map_err(Failure::of_arguments)?;
        let Some(rows) = &self.rows else { return Ok(scan) };
        rows.check(table.len())?;
        Ok(match rows {
            RowsArgument::Range(start, end) => scan.rows(*start..end.unwrap_or(table.len())),
            RowsArgument::List(rows) => scan.take(rows.iter().copied()),
        })
    }
}

/// Row numbers, as they are typed.
#[derive(Clone)]
pub(super) enum RowsArgument {
    Range(u64, Option<u64>),
    List(Vec<u64>),
}

impl RowsArgument {
    /// Refuses rows that a table of this length does not have.
    pub fn check(&self, len: u64) -> Outcome {
        let absent = match *self {
            Self::Range(start, end) => (end.unwrap_or(start) > len).then_some(start.max(len)),
            Self::List(ref rows) => rows.iter().copied().find(|&row| row >= len),
        };
        let Some(row) = absent else { return Ok(()) };
        Err(Failure::usage(format_args!(
            "there is no row {row}: the table has {}, counted from 0",
            counted(len, "row")
        )))
    }
}

impl FromStr for RowsArgument {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            text.trim().parse().map_err(|_| "expected a range such as 10..20, or row numbers such as 7,3,7")
        };
        let Some((start, end)) = text.split_once("..") else {
            return text.split(',').map(number).collect::<Result<_, _>>().map(Self::List);
        };
        let start = if start.is_empty() { 0 } else { number(start)? };
        if end.is_empty() {
            return Ok(Self::Range(start, None));
        }
        let end = number(end)?;
        if start <= end { Ok(Self::Range(start, Some(end))) } else { Err("the range ends before it starts") }
    }
}
