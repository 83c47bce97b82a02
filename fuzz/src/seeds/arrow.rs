//! Parquet and Arrow IPC files, other programs' descriptions of a table, and folders.

use std::fs;

use newchunk::interop::arrow::ToArrow;
use newchunk::interop::{Compression, ExportOptions, Format, export};
use newchunk::{Column, Field, Frame, Value};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;

use super::Seeds;
use crate::support::frame;

/// A type and a value of it.
const COLUMNS: [[&str; 2]; 12] = [
    ["i16", "-7"],
    ["utf8", "é"],
    ["date", "1500-03-01"],
    ["timestamp(us, UTC)", "1500-03-01T00:00:00Z"],
    ["interval", "P1M2DT3S"],
    ["categorical", "a"],
    ["decimal(20, 2)", "1.25"],
    ["uuid", "123e4567-e89b-12d3-a456-426614174000"],
    ["list<f32>", "[1.5, null]"],
    ["struct<a: bool, b: binary>", r#"{"a": true}"#],
    ["map<utf8, i8>", r#"{"k": 1}"#],
    ["fixed_list<f16, 2>", "[1, 2]"],
];

/// Of a table with the columns `n` and `s`, as the `arrow` target reads them.
const DESCRIPTIONS: [&str; 7] = [
    concat!(
        "pandas\t",
        r#"{"index_columns": [{"kind": "range", "name": "year", "start": 2001, "stop": 2004, "step": 1}], "#,
        r#""column_indexes": [{"pandas_type": "int64"}], "attributes": {"x": NaN}, "columns": [{"name": "n", "#,
        r#""field_name": "n", "pandas_type": "int64", "numpy_type": "Int64", "metadata": null}]}"#
    ),
    concat!(
        "pandas\t",
        r#"{"index_columns": ["s", {"name": null, "start": 0, "stop": 3, "step": 1}], "creator": "fastparquet", "#,
        r#""column_indexes": [{"pandas_type": "unicode"}, {"pandas_type": "unicode"}], "#,
        r#""columns": [{"name": "s", "numpy_type": "object"}, {"name": "n", "numpy_type": "int64[pyarrow]"}]}"#
    ),
    concat!(
        "org.apache.spark.sql.parquet.row.metadata\t",
        r#"{"type": "struct", "fields": [{"name": "n", "type": "long", "nullable": false}, "#,
        r#"{"name": "s", "type": {"type": "udt", "sqlType": "string"}}]}"#
    ),
    "s\t_PL_ENUM_VALUES2\t1;b1;c1;a\ns\t_PL_CATEGORICAL2\t0;0;u8;",
    "n\tARROW:extension:name\tpandas.period\nn\tARROW:extension:metadata\t{\"freq\": \"M\"}\nn\tnewchunk.pandas_dtype\tInt64",
    "n\tARROW:extension:name\tpandas.interval\nn\tARROW:extension:metadata\t{\"subtype\": \"int64\", \"closed\": \"left\"}",
    "s\tnewchunk.extension:name\tarrow.bool8\ns\tnewchunk.first_name\tn\nn\tnewchunk.added\t",
];

const FOLDERS: [&str; 4] = ["/=2024", "/%20y=a%2Fb", "/=2024-02-29", "/=__HIVE_DEFAULT_PARTITION__"];

fn tables() -> impl Iterator<Item = Frame> {
    let column = |(name, [dtype, text]): (&str, &[&str; 2])| {
        let field = Field::new(name, dtype.parse().unwrap());
        let value = Value::parse(text, field.dtype()).unwrap();
        Column::from_values(field, [value.clone(), Value::Na, value]).unwrap()
    };
    COLUMNS.chunks(2).map(move |pair| frame(["a", "b"].into_iter().zip(pair).map(column)))
}

/// With no Arrow schema, and marked as the work of a Spark that counted days in the Julian calendar.
fn of_old_spark(table: &Frame) -> Option<Vec<u8>> {
    let (batch, mut bytes) = (&ToArrow::new(table.scan(), &Default::default()).ok()?.read_all().ok()?[0], Vec::new());
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new().with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(&mut bytes, batch.schema(), options).ok()?;
    writer.append_key_value_metadata(KeyValue::new("org.apache.spark.version".into(), "2.4.8".to_owned()));
    writer.write(batch).and_then(|()| writer.close()).ok()?;
    Some(bytes)
}

pub fn seeds() -> Seeds {
    let (folder, mut seeds) = (tempfile::tempdir().unwrap(), Seeds::from_iter(FOLDERS.map(Vec::from)));
    let (path, mut options) = (folder.path().join("table"), ExportOptions::default());
    (options.overwrite, options.compression) = (true, Some(Compression::None));
    for table in tables() {
        for format in [Format::Parquet, Format::ArrowFile, Format::ArrowStream] {
            options.format = Some(format);
            export(table.scan(), &(&path).into(), &options).unwrap();
            seeds.push(fs::read(&path).unwrap());
        }
        seeds.extend(of_old_spark(&table));
    }
    seeds.extend((0..6).flat_map(|edit| DESCRIPTIONS.map(|text| [&[edit], text.as_bytes()].concat())));
    seeds
}
