//! `newchunk info`.

mod of_tensors;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value as Json, json};

use super::{Console, Outcome, flags, index, show};
use crate::bench::dependences;
use crate::frame::Dependence;
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Grid, clip, count, counted, escape, figure, size};
use crate::threads::{Effort, try_map};
use crate::urls::shown;
use crate::{Column, Result, Rollups, Snapshot, Value};

const CELL_WIDTH: usize = 28;

const EXAMPLES: &str = "\
Examples:
  newchunk info weather.nck
  newchunk info weather.nck --columns temp --json";

/// Print a store's schema, sizes, codecs and rollups, and which columns lean on others
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store to read
    pub store: PathBuf,
    /// Only these columns
    #[arg(long, value_name = "A,B")]
    pub columns: Vec<String>,
    /// Print JSON, with every rollup, every codec tree and the metadata
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    at: flags::At,
}

/// What reading a whole column tells.
struct Facts {
    bytes: u64,
    /// Each codec tree with its number of chunks, the most common first.
    codecs: Vec<(String, u64)>,
    rollups: Rollups,
}

/// A column with its facts, unless it is damaged.
type Entry<'a> = (&'a Column, Result<Facts>);

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let snapshot = args.at.open(console.store_options(), &args.store)?;
    if snapshot.holds_tensors() {
        return of_tensors::run(&snapshot, args, console);
    }
    let columns: Vec<Column> = if args.columns.is_empty() {
        snapshot.columns()
    } else {
        flags::names(&args.columns).iter().map(|name| snapshot.column(name)).collect::<Result<_>>()?
    };

    let (progress, done) = (console.progress("Reading"), AtomicUsize::new(0));
    let read = |column| {
        progress.set(done.fetch_add(1, Ordering::Relaxed) as f64 / columns.len() as f64);
        Ok((column, facts(column)))
    };
    let entries = try_map(columns.iter(), Effort::Large, &read)?;
    let mut dependences = snapshot.dependences()?;
    dependences.retain(|dependence| columns.iter().any(|column| column.name() == dependence.column));
    let (tensors, tensors_json) = of_tensors::listing(&snapshot);
    progress.clear();

    if args.json {
        let mut json = json(&snapshot, &entries, &dependences);
        json["tensors"] = tensors_json;
        console.print(format_args!("{json:#}\n"))?;
    } else {
        let (rows, columns) = (counted(snapshot.len(), "row"), counted(snapshot.schema().len() as u64, "column"));
        let (path, bytes, preset) = (shown(&args.store), size(snapshot.file_len()), snapshot.preset());
        console.print(format_args!(
            "{}: {rows}, {columns}, {bytes}, preset {preset}\n{}{}\n{}",
            escape(&path),
            versions_and_tables(&snapshot),
            index::listing(&snapshot),
            grid(&entries)
        ))?;
        if !dependences.is_empty() {
            console.print(format_args!("\n{}", dependences::grid(&dependences)))?;
        }
        if snapshot.tensor_names().next().is_some() {
            console.print(format_args!("\n{tensors}"))?;
        }
    }
    Ok(entries.into_iter().try_for_each(|(_, facts)| facts.map(drop))?)
}

/// A line for the version, unless it is the first, and one for the tables, unless this is the only one and has no name of its own.
fn versions_and_tables(snapshot: &Snapshot) -> String {
    let (own, names) = (snapshot.table_name().ok(), Vec::from_iter(snapshot.table_names()));
    let marked =
        names.iter().map(|&name| format!("{}{}", escape(name), if Some(name) == own { " (this one)" } else { "" }));
    let version = (snapshot.version() > 1).then(|| format!("version: {}\n", snapshot.version()));
    let tables = (names != Vec::from_iter(own.filter(|&own| own == "main")))
        .then(|| format!("tables: {}\n", Vec::from_iter(marked).join(", ")));
    version.into_iter().chain(tables).collect()
}

fn facts(column: &Column) -> Result<Facts> {
    let mut counts = BTreeMap::new();
    for part in column.chunks() {
        for chunk in part?.leaves()? {
            *counts.entry(chunk.codec_tree()?.summary()).or_insert(0) += 1;
        }
    }
    Ok(Facts { bytes: column.byte_len()?, codecs: most_common_first(counts), rollups: column.rollups()? })
}

fn most_common_first(counts: BTreeMap<String, u64>) -> Vec<(String, u64)> {
    let mut codecs: Vec<_> = counts.into_iter().collect();
    codecs.sort_by_key(|(_, chunks)| Reverse(*chunks));
    codecs
}

fn codecs_cell(codecs: &[(String, u64)]) -> String {
    match codecs {
        [] => String::new(),
        [(tree, _)] => tree.clone(),
        [(tree, _), others @ ..] => format!("{tree} and {}", counted(others.len() as u64, "other")),
    }
}

fn codecs_json(codecs: &[(String, u64)]) -> Json {
    codecs.iter().map(|(tree, chunks)| json!({ "tree": tree, "chunks": chunks })).collect()
}

fn grid(entries: &[Entry<'_>]) -> Grid {
    let figures = ["size", "bits/row", "NAs", "min", "max", "mean"].map(|title| (title, Right));
    let mut grid = Grid::new(&[&[("column", Left), ("type", Left)], &figures[..], &[("codecs", Left)]].concat());
    for (column, facts) in entries {
        let mut cells = vec![column.name().to_owned(), clip(&column.dtype().to_string(), 2 * CELL_WIDTH)];
        let bound = |value: Option<&Value>| value.map_or("-".into(), |value| show::cell(value, CELL_WIDTH));
        match facts {
            Ok(Facts { bytes, codecs, rollups }) => cells.extend([
                size(*bytes),
                figure(8.0 * *bytes as f64 / column.len() as f64),
                count(rollups.na_count()),
                bound(rollups.min()),
                bound(rollups.max()),
                rollups.mean().map_or("-".into(), six_digits),
                codecs_cell(codecs),
            ]),
            Err(_) => cells.push("unreadable".into()),
        }
        grid.push(cells);
    }
    grid
}

fn six_digits(number: f64) -> String {
    Value::F64(format!("{number:.5e}").parse().unwrap_or(number)).to_string()
}

fn json(snapshot: &Snapshot, entries: &[Entry<'_>], dependences: &[Dependence]) -> Json {
    json!({
        "rows": snapshot.len(),
        "bytes": snapshot.file_len(),
        "preset": snapshot.preset().to_string(),
        "references": snapshot.references(),
        "format": snapshot.format_version(),
        "snapshot_id": snapshot.id().to_string(),
        "version": snapshot.version(),
        "table": snapshot.table_name().ok(),
        "tables": Vec::from_iter(snapshot.table_names()),
        "key": snapshot.key(),
        "indexes": snapshot.indexes(),
        "metadata": snapshot.metadata(),
        "columns": Json::from_iter(entries.iter().map(column_json)),
        "dependants": Json::from_iter(dependences.iter().map(dependences::to_json)),
    })
}

fn column_json((column, facts): &Entry<'_>) -> Json {
    let field = column.field();
    let mut json = json!({
        "name": field.name(),
        "type": field.dtype().to_string(),
        "preset": field.preset().map(|preset| preset.to_string()),
        "nullable": field.is_nullable(),
        "metadata": field.metadata(),
    });
    match facts {
        Ok(Facts { bytes, codecs, rollups }) => {
            json["bytes"] = json!(bytes);
            json["codecs"] = codecs_json(codecs);
            json["rollups"] = json!({
                "count": rollups.count(),
                "na_count": rollups.na_count(),
                "nan_count": rollups.nan_count(),
                "zero_count": rollups.zero_count(),
                "infinity_count": rollups.infinity_count(),
                "min": rollups.min().map(value_json),
                "max": rollups.max().map(value_json),
                "sum": rollups.integer_sum().and_then(serde_json::Number::from_i128).map_or(json!(rollups.sum()), Json::Number),
                "mean": rollups.mean(),
                "std_dev": rollups.std_dev(),
            });
        }
        Err(error) => json["error"] = json!(error.to_string()),
    }
    json
}

/// Booleans, integers and finite floats as themselves, and all else as its text.
fn value_json(value: &Value) -> Json {
    use Value::{BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let text = value.to_string();
    match value {
        Bool(_) | I8(_) | I16(_) | I32(_) | I64(_) | U8(_) | U16(_) | U32(_) | U64(_) | F16(_) | BF16(_) | F32(_)
        | F64(_) => serde_json::from_str(&text).unwrap_or(Json::String(text)),
        _ => Json::String(text),
    }
}
