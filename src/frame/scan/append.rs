//! The rows of a scan, on their way into a builder.

use std::ops::Range;
use std::sync::Arc;

use super::Scan;
use crate::frame::conform::source_columns;
use crate::frame::{Frame, FrameBuilder, PieceSource};
use crate::vector::Vector;
use crate::{Field, Result};

impl FrameBuilder {
    /// Appends the rows of a frame. Columns match by name and are cast without loss; a missing nullable one is NA.
    ///
    /// After an error, some of the frame's first rows may have been appended: [`FrameBuilder::len`] tells.
    pub fn append(&mut self, frame: &Frame) -> Result<()> {
        self.append_rows(frame.source(), 0..frame.len())
    }

    pub(crate) fn append_rows(&mut self, source: Arc<dyn PieceSource>, rows: Range<u64>) -> Result<()> {
        self.append_scan(&Scan::new(source).rows(rows))
    }

    pub(super) fn append_scan(&mut self, scan: &Scan) -> Result<()> {
        let sources = source_columns(self.schema(), &scan.schema()?)?;
        for batch in scan.batches(|cells| cells.read())? {
            let batch = batch?;
            let column = |(field, source): (&Field, &Option<usize>)| match source {
                Some(source) => Ok(batch.columns[*source].view()),
                None => Vector::nas(field.dtype(), batch.len),
            };
            let vectors = self.schema().fields().iter().zip(&sources).map(column).collect::<Result<Vec<_>>>()?;
            self.extend(&vectors)?;
        }
        Ok(())
    }
}
