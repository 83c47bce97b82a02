//! Frames as aligned text.

use std::fmt;

use super::{Column, Frame, Scan};
use crate::terminal::{Align, Grid, clip, counted};
use crate::{Result, Value};

/// The width to which a value is cut.
pub(crate) const CELL_WIDTH: usize = 40;

/// How many rows a long frame shows at each end, unless the format gives a precision.
const ROWS_AT_EACH_END: usize = 5;

/// How many columns a wide frame shows.
const SHOWN_COLUMNS: usize = 20;

/// A value, with quotes around text that could be taken for NA or for nothing.
pub(crate) fn cell_text(value: &Value, width: usize) -> String {
    match value {
        Value::Utf8(text) if text.trim().is_empty() || text == "NA" => clip(&format!("\"{text}\""), width),
        _ => clip(&value.to_string(), width),
    }
}

impl Scan {
    /// The columns' names and types, and under them these rows with their numbers.
    pub(crate) fn to_grid(&self, rows: &[u64], cell_width: usize) -> Result<Grid> {
        let schema = self.schema()?;
        let fields = schema.fields();
        let names: Vec<String> = fields.iter().map(|field| clip(field.name(), cell_width)).collect();
        let aligns = fields.iter().map(|field| if field.dtype().is_numeric() { Align::Right } else { Align::Left });
        let header: Vec<_> =
            [("row", Align::Right)].into_iter().chain(names.iter().map(String::as_str).zip(aligns)).collect();
        let mut grid = Grid::new(&header);
        let dtypes = fields.iter().map(|field| clip(&field.dtype().to_string(), cell_width));
        grid.push([String::new()].into_iter().chain(dtypes));
        self.push_to_grid(&mut grid, rows, cell_width).map(|()| grid)
    }

    fn push_to_grid(&self, grid: &mut Grid, rows: &[u64], cell_width: usize) -> Result<()> {
        for (row, values) in rows.iter().zip(self.clone().take(rows.iter().copied()).iter_rows()) {
            grid.push([row.to_string()].into_iter().chain(values?.iter().map(|value| cell_text(value, cell_width))));
        }
        Ok(())
    }
}

impl Frame {
    fn overview(&self, rows_at_each_end: u64, is_whole: bool) -> Result<Grid> {
        let (columns, width) = if is_whole { (usize::MAX, usize::MAX) } else { (SHOWN_COLUMNS, CELL_WIDTH) };
        let shown = self.scan().columns(self.schema().fields().iter().take(columns).map(|field| field.name()));
        let head = self.len().min(rows_at_each_end);
        let tail = self.len().saturating_sub(rows_at_each_end).max(head);
        let mut grid = shown.to_grid(&Vec::from_iter(0..head), width)?;
        if tail > head {
            grid.push(vec!["…"; 1 + self.schema().len().min(columns)]);
        }
        shown.push_to_grid(&mut grid, &Vec::from_iter(tail..self.len()), width).map(|()| grid)
    }
}

/// Prints the first and last five rows of the first 20 columns as an aligned table, and then the frame's size.
///
/// `{:.50}` shows 50 rows at each end, and `{:#}` every column and long values whole. Control characters are escaped.
/// If the rows cannot be read, the error stands in their place.
impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.overview(f.precision().unwrap_or(ROWS_AT_EACH_END) as u64, f.alternate()) {
            Ok(grid) => write!(f, "{grid}")?,
            Err(error) => writeln!(f, "{error}")?,
        }
        write!(f, "{}, {}", counted(self.len(), "row"), counted(self.schema().len() as u64, "column"))
    }
}

/// Prints as a frame of this one column.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_frame() {
            Ok(frame) => fmt::Display::fmt(&frame, f),
            Err(error) => error.fmt(f),
        }
    }
}
