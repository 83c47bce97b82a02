//! Columns that exist only in the names of folders, as in `sales/year=2024/part-0.parquet`.

use std::collections::HashMap;
use std::path::Path;

use super::inputs::InputFile;
use crate::{DType, Field, Value};

/// The spellings of a missing value: Hive's, Spark's and Arrow's, then DuckDB's.
const MISSING: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

/// Gives each file the columns of its folders. A column is of integers or dates if all its values print back as they
/// were spelled, and of text otherwise.
pub(super) fn label(root: &Path, files: &mut [InputFile]) {
    let pairs: Vec<_> = files.iter().map(|file| pairs(root, &file.name)).collect();
    let mut candidates = HashMap::new();
    for (key, text) in pairs.iter().flatten() {
        let types = candidates.entry(key).or_insert_with(|| vec![DType::I64, DType::Date]);
        types.retain(|dtype| text.as_ref().is_none_or(|text| exactly(text, dtype).is_some()));
    }
    for (file, pairs) in files.iter_mut().zip(&pairs) {
        for (key, text) in pairs {
            let dtype = candidates[key].first().unwrap_or(&DType::Utf8);
            let value = text.as_ref().map(|text| exactly(text, dtype).unwrap_or_else(|| text.into()));
            file.constants.push((Field::new(key, dtype.clone()), value.into()));
        }
    }
}

fn exactly(text: &str, dtype: &DType) -> Option<Value> {
    Value::parse(text, dtype).ok().filter(|value| value.to_string() == text)
}

fn pairs(root: &Path, file: &Path) -> Vec<(String, Option<String>)> {
    let folders = file.parent().and_then(|folder| folder.strip_prefix(root).ok()).into_iter().flatten();
    let pairs = folders.filter_map(|folder| folder.to_str()?.split_once('=')).filter(|(key, _)| !key.is_empty());
    pairs.map(|(key, text)| (unescaped(key), (!MISSING.contains(&text)).then(|| unescaped(text)))).collect()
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
