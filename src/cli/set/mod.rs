//! `newchunk set`.

mod of_tensors;

use std::path::PathBuf;

use super::condition::Condition;
use super::flags::DryRun;
use super::select::RowsArgument;
use super::{Console, Failure, Outcome};
use crate::terminal::counted;
use crate::{Field, Result, Value};

const EXAMPLES: &str = "\
Examples:
  newchunk set weather.nck temp 42 -3.5
  newchunk set weather.nck temp 10..20 --na
  newchunk set weather.nck sky --where \"rain > 0\" wet
  newchunk set weather.nck temp 7 -- -inf";

/// Change cells of one column, in one durable commit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "newchunk set <STORE> <COLUMN> (<ROW> | --where <EXPR>) (<VALUE> | --na)")]
pub(super) struct Args {
    /// The store to change
    pub store: PathBuf,
    /// The column, or the tensor, to change
    pub column: String,
    /// The row, counted from 0; or several, as 7,3 or 10..20. Of a tensor, an index or a slice, as 3,4 or 0:2,:
    #[arg(allow_negative_numbers = true)]
    row: Option<String>,
    /// The new value, read as the column's type; put -- before text that starts with a hyphen
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    #[command(flatten)]
    pub condition: Condition,
    /// Make the cells missing, in place of VALUE
    #[arg(long)]
    na: bool,
    #[command(flatten)]
    pub dry_run: DryRun,
}

impl Args {
    /// ROW, unless there is a filter, and VALUE, unless it is NA.
    pub fn row_and_value(&self) -> Outcome<(Option<&str>, Option<&str>)> {
        let mut words = [&self.row, &self.value].into_iter().flatten().map(String::as_str);
        let mut word_unless = |is_flagged| if is_flagged { Some(None) } else { words.next().map(Some) };
        match (word_unless(self.condition.is_given()), word_unless(self.na), words.next()) {
            (Some(row), Some(value), None) => Ok((row, value)),
            _ => Err(Failure::usage("after the column, give either ROW or --where, and either VALUE or --na")),
        }
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let (row, value) = args.row_and_value()?;
    let filter = args.condition.filter()?;
    let progress = console.progress("Setting");
    let store = progress.store_options().open(&args.store)?;
    let mut tx = store.begin()?;
    let is_tensor =
        tx.has_tensor(&args.column) && tx.schema().position(&args.column).is_none() && console.table().is_none();
    if is_tensor || store.snapshot().holds_tensors() {
        return of_tensors::run(tx, args, &progress);
    }
    store.snapshot().table_name()?;
    let means_na = value.is_some_and(|text| ["", "na", "null", "none"].contains(&&*text.to_lowercase()));
    let value = parse_value(value, tx.schema().field(&args.column)?).map_err(|error| {
        Failure::usage(format_args!("{error}{}", if means_na { "; --na makes a cell missing" } else { "" }))
    })?;
    let changed = match &filter {
        Some(filter) => tx.set_where(&args.column, filter, value),
        None => {
            let rows: RowsArgument = row.unwrap_or_default().parse().map_err(Failure::usage)?;
            let len = tx.table()?.len();
            rows.check(len)?;
            match rows {
                RowsArgument::Range(start, end) => {
                    let end = end.unwrap_or(len);
                    tx.set_range(&args.column, start..end, value).map(|()| end - start)
                }
                RowsArgument::List(rows) => tx.set_rows(&args.column, &rows, value).map(|()| rows.len() as u64),
            }
        }
    };
    let cells = counted(changed.map_err(Failure::of_arguments)?, "cell");
    args.dry_run.finish(tx, &progress, format_args!("Set {cells}."), format_args!("Would set {cells}."))
}

/// An argument as a value of the field's type, or NA if there is none.
pub(super) fn parse_value(text: Option<&str>, field: &Field) -> Result<Value> {
    let Some(text) = text else { return Ok(Value::Na) };
    Value::parse(text, field.dtype()).map_err(|error| error.in_column(field.name()))
}
