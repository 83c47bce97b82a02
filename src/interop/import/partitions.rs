//! Columns that exist only in the names of folders, as in `sales/year=2024/part-0.parquet`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Component, Path};

use super::ImportOptions;
use super::inputs::InputFile;
use crate::interop::Event;
use crate::{DType, Field, Result, Schema, Value, is_url};

/// How Hive, Spark and Arrow spell a missing value.
const HIVE_MISSING: &str = "__HIVE_DEFAULT_PARTITION__";
/// How DuckDB has spelled one, and how any of them spells that text.
const NULL: &str = "NULL";

/// A folder called `key=text`.
pub(super) struct Partition {
    key: String,
    text: String,
    /// Whether the folder is the input itself or lies above it, so that it may have nothing to do with the table.
    is_outside: bool,
}

/// The partitions that `file` lies in, where `root` is the folder that was given, or else the file's own. Of two with
/// the same key, the first counts.
pub(super) fn of_file(root: &Path, file: &Path) -> Result<Vec<Partition>> {
    let partition = |folder: &OsStr, is_outside| {
        let (key, text) = folder.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty())?;
        Some(Partition { key: unescaped(key), text: unescaped(text), is_outside })
    };
    let inside = file.parent().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
    let mut partitions: Vec<_> = inside.iter().filter_map(|folder| partition(folder, false)).collect();

    // Links are not followed, since it is the link that bears the name.
    let root = if is_url(root) { root.to_owned() } else { std::path::absolute(Path::new(".").join(root))? };
    let mut above = Vec::new();
    for component in root.components() {
        match component {
            Component::Normal(folder) => above.push(folder),
            _ => drop(above.pop()),
        }
    }
    partitions.extend(above.into_iter().rev().filter_map(|folder| partition(folder, true)));
    Ok(partitions)
}

/// Turns the partitions of each file into its constants.
///
/// A key has the type that the caller asks for or the `store` has. Otherwise it is of integers or dates if all its
/// values print back as they were spelled, and of text if not.
pub(super) fn label(files: &mut [InputFile], store: Option<&Schema>, options: &ImportOptions) -> Result<()> {
    let mut notices = BTreeSet::new();
    for file in files.iter_mut() {
        let mut keys = BTreeSet::new();
        file.partitions.retain(|partition| keys.insert(partition.key.clone()));
        let is_foreign = |it: &mut Partition| it.is_outside && options.given_type(&it.key, store).is_none();
        for Partition { key, .. } in file.partitions.extract_if(.., is_foreign) {
            let remedy = if store.is_some() { "the store has no such column" } else { "--type KEY=TYPE adds it" };
            notices.insert(format!("took no column from the key {key:?} in the path of an input: {remedy}"));
        }
    }

    let all = || files.iter().flat_map(|file| &file.partitions);
    let has_hive_marker = all().any(|partition| partition.text == HIVE_MISSING);
    let is_missing = |text: &str| match options.na_words() {
        _ if text == HIVE_MISSING => true,
        Some(words) => words.iter().any(|word| word == text),
        None => text == NULL && !has_hive_marker,
    };
    let mut inferred = HashMap::new();
    for Partition { key, text, .. } in all() {
        let types = inferred.entry(key.clone()).or_insert_with(|| vec![DType::I64, DType::Date, DType::Utf8]);
        types.retain(|dtype| is_missing(text) || prints_back(text, dtype));
    }

    for file in files {
        for Partition { key, text, .. } in &file.partitions {
            let dtype = options.given_type(key, store).unwrap_or_else(|| inferred[key][0].clone());
            let is_text = matches!(dtype, DType::Utf8 | DType::Categorical | DType::Binary);
            if text == NULL && is_missing(text) && options.na_words().is_none() {
                notices.insert(format!("took the folder {key}={NULL} for missing values; --na \"\" keeps it as text"));
            }
            let value = if is_missing(text) || (!is_text && (text.is_empty() || text == NULL)) {
                Value::Na
            } else {
                Value::parse(text, &dtype).map_err(|error| error.in_column(key).in_file(&file.name))?
            };
            file.constants.push((Field::new(key, dtype), value));
        }
    }
    notices.iter().try_for_each(|notice| options.notify(Event::Notice(notice)))
}

fn prints_back(text: &str, dtype: &DType) -> bool {
    Value::parse(text, dtype).is_ok_and(|value| value.to_string() == text)
}

/// Undoes `%2F` and its like.
fn unescaped(text: &str) -> String {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, tail @ ..] = rest {
        let (byte, tail) = match (first, tail) {
            (b'%', [high, low, tail @ ..]) if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high * 16 + low) as u8, tail)
            }
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = tail;
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}
