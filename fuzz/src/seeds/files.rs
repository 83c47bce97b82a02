//! Small files in other programs' formats.

use newchunk::interop::{Format, export_tensors};
use newchunk::{DType, Tensor};

use super::Seeds;
use crate::chunks::support::{flat_types, generated};

/// Columns of each kind that is inferred, as a name and two values.
const COLUMNS: [[&str; 3]; 14] = [
    ["n", "-12", "18446744073709551615"],
    ["x", "1.5e-3", "NaN"],
    ["grouped", "\"1,234.50\"", "(7)"],
    ["comma", "\"1.234,5\"", "\"0,25\""],
    ["code", "007", "+31"],
    ["flag", "true", "NA"],
    ["day", "2024-02-29", ""],
    ["local", "13/02/2024", "1/2/2024 3:04 PM"],
    ["moment", "2024-02-29T23:59:59.123+01:00", "2024-03-01 00:00:00Z"],
    ["clock", "23:59:59.5", "7:05"],
    ["text", "\"a \"\"b\"\"\nc\"", " é "],
    ["price", "$5", "12%"],
    ["id", "123e4567-e89b-12d3-a456-426614174000", "null"],
    ["wide", "123456789012345678901234567890.12", "0.1"],
];

const JSON_ROWS: [&str; 5] = [
    r#"{"n": 1, "x": -2.5e3, "s": "a\n\u00e9\ud83d\ude00", "b": true}"#,
    r#"{"n": 18446744073709551616, "s": null, "day": "2024-02-29"}"#,
    r#"{"list": [1, null, 2.5], "point": {"x": 1, "tags": ["a"]}}"#,
    r#"{"list": [], "point": {"y": {}}, "at": "2024-02-29T01:02:03Z"}"#,
    r#"{"list": [[1], {"a": 2}], "n": "007"}"#,
];

/// Three bytes of options, as the `csv` target reads them, and a table.
pub fn tables() -> Seeds {
    let mut seeds = Seeds::new();
    for (nth, columns) in COLUMNS.windows(3).enumerate() {
        let (delimiter, end) = ([",", ";", "\t", "|", " "][nth % 5], ["\n", "\r\n"][nth % 2]);
        let line = |row: usize| columns.iter().map(|column| column[row]).collect::<Vec<_>>().join(delimiter) + end;
        let text = [0, 1, 2, 1].map(line).concat();
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let titled = format!("sep={delimiter}\n# a title\n\n{text}").into_bytes();
        seeds.extend([text.clone().into_bytes(), utf16, titled].map(|text| [&[0, 0, 0], &text[..]].concat()));
        seeds.push([&[0, 0, 255], text.as_bytes()].concat());
        seeds.push([&[nth as u8 * 2, 1 << (nth % 8), nth as u8 * 3], text.as_bytes()].concat());
    }
    let lines = JSON_ROWS.windows(2).map(|rows| rows.join("\n"));
    seeds.extend(
        lines
            .chain([format!("[{}]", JSON_ROWS[0]), format!("[\n{}\n]", JSON_ROWS[1..4].join(",\n"))])
            .map(|text| [&[1, 0, 0], text.as_bytes()].concat()),
    );
    seeds
}

/// A tensor of each type in each format that can hold it, and the .npy forms that are read but never written.
pub fn arrays() -> Seeds {
    let mut seeds = Seeds::new();
    let metadata = [("key".to_owned(), "value".to_owned())].into();
    for dtype in flat_types().into_iter().filter(|dtype| *dtype != DType::Null) {
        let Ok(tensor) = Tensor::from_values(dtype.clone(), [2, 3], &generated(&dtype, 3, 6, 0, 1)) else { continue };
        let tensors = [("a".to_owned(), tensor.clone()), ("b".to_owned(), tensor)];
        for (format, count) in [(Format::Npy, 1), (Format::Npz, 2), (Format::Safetensors, 2)] {
            let mut bytes = Vec::new();
            if export_tensors(&mut bytes, format, &tensors[..count], &[], &metadata).is_ok() {
                seeds.push(bytes);
            }
        }
    }
    seeds.push(br#"{"metadata": {"total_size": 8}, "weight_map": {"a": "a", "b": "b"}}"#.to_vec());
    for (descr, shape) in [(">i2", "2L, 3L, 2L"), (">U2", "3,"), ("<M8[D]", "1, 3"), ("|V24", ""), (">c8", "3, 1")] {
        let text = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': ({shape})}}\n");
        let len = (text.len() as u32).to_le_bytes();
        seeds.push([b"\x93NUMPY\x02\x00", &len[..], text.as_bytes(), &[0, 0, 0, 65].repeat(6)].concat());
    }
    seeds
}
