//! `newchunk retention`.

use std::path::PathBuf;
use std::time::Duration;

use super::{Console, Outcome};
use crate::Retention;
use crate::terminal::counted;

const EXAMPLES: &str = "\
Examples:
  newchunk retention weather.nck --versions 100 --age 30d
  newchunk retention weather.nck
  newchunk retention weather.nck --default";

/// Each unit's letter, name and seconds.
const UNITS: [(&str, &str, u64); 4] =
    [("d", "day", 86_400), ("h", "hour", 3_600), ("m", "minute", 60), ("s", "second", 1)];

/// Show or set which earlier versions a compaction keeps, beside the tagged ones
///
/// The setting is in the file, and every writer obeys it. Each call replaces all of it, and a version is kept if either
/// flag says so.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Args {
    /// The store
    store: PathBuf,
    /// Keep this many versions before the last; with 0, not even the last change can be undone for sure
    #[arg(long, value_name = "N")]
    versions: Option<u64>,
    /// Keep every version that was the last one within this time, such as 30d, 12h, 10m or 45s
    #[arg(long, value_name = "TIME", value_parser = age)]
    age: Option<Duration>,
    /// Go back to the default
    #[arg(long, conflicts_with_all = ["versions", "age"])]
    default: bool,
}

pub(super) fn age(text: &str) -> Result<Duration, &'static str> {
    let seconds =
        |(letter, _, unit): (&str, _, u64)| text.strip_suffix(letter)?.trim().parse::<u64>().ok()?.checked_mul(unit);
    UNITS
        .into_iter()
        .find_map(seconds)
        .map(Duration::from_secs)
        .ok_or("expected a whole number and d, h, m or s, such as 30d")
}

fn describe(retention: Retention) -> String {
    let of_age = |age: Duration| {
        let whole = UNITS.into_iter().find(|(.., unit)| age.as_millis().is_multiple_of(1000 * u128::from(*unit)));
        let time = whole.map_or(format!("{age:?}"), |(_, name, unit)| counted(age.as_secs() / unit, name));
        format!("those of the last {time}")
    };
    let mut kept = vec!["the tagged versions".to_owned()];
    kept.extend(
        retention
            .versions()
            .filter(|&count| count > 0)
            .map(|count| format!("{} before the last", counted(count, "version"))),
    );
    kept.extend(retention.age().map(of_age));
    let undo = if retention.versions() == Some(0) {
        ""
    } else {
        " An automatic one also keeps the version before the last change of data."
    };
    format!("A compaction keeps {}.{undo}", kept.join(", and "))
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    let progress = console.progress("Setting");
    let store = progress.store_options().open(&args.store)?;
    if args.versions.is_none() && args.age.is_none() && !args.default {
        return progress.print(format_args!("{}\n", describe(store.snapshot().retention())));
    }
    let (retention, mut tx) =
        (args.versions.into_iter().fold(Retention::new(), Retention::with_versions), store.begin()?);
    tx.set_retention(args.age.into_iter().fold(retention, Retention::with_age))?;
    progress.finish(describe(tx.commit()?.retention()));
    Ok(())
}
