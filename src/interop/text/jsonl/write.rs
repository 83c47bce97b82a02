//! Writing a JSON object for each row.

use std::fmt;

use crate::Field;
use crate::interop::text::writer::Cell;
use crate::types::text::json::{Json, write_string};

pub(crate) struct JsonRows {
    /// What comes before each value.
    keys: Vec<String>,
}

impl JsonRows {
    pub(crate) fn new(fields: &[Field]) -> Self {
        let key = |(at, field): (usize, &Field)| {
            format!("{}{}:", if at == 0 { "" } else { "," }, Json::Text(field.name().into()))
        };
        Self { keys: fields.iter().enumerate().map(key).collect() }
    }

    pub(crate) fn write_row(&self, out: &mut String, row: &[Cell]) -> fmt::Result {
        out.push('{');
        for (key, cell) in self.keys.iter().zip(row) {
            out.push_str(key);
            match cell {
                Cell::Text(text) => write_string(out, text)?,
                Cell::Other(value) => value.write_json(out, ",", ":")?,
            }
        }
        out.push_str("}\n");
        Ok(())
    }
}
