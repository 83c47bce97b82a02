//! The rows of a scan as frames.

use std::fmt;
use std::sync::Arc;

use bitvec::prelude::*;

use super::Scan;
use super::batches::Batch;
use crate::Result;
use crate::frame::{Column, Frame, FrameBuilder, Group, Layout};
use crate::vector::Vector;

/// The frames of a [`Scan`]: one for each row group that has a match. It ends after an error.
///
/// They share the table's chunks, which are decoded only as far as they are read. Taken or reversed rows are copied.
pub struct Frames {
    scan: Scan,
    /// Absent until the first frame is asked for.
    parts: Option<Box<dyn Iterator<Item = Result<Frame>> + Send>>,
}

impl Scan {
    fn frames(&self) -> Result<Box<dyn Iterator<Item = Result<Frame>> + Send>> {
        let (schema, source) = (self.schema()?, self.source.clone());
        if self.spec.take.is_some() || self.spec.is_reversed {
            let frame = move |batch: Result<Batch<Vector<'static>>>| {
                FrameBuilder::new(schema.clone()).with_options(source.options()).finish_with(&batch?.columns)
            };
            return Ok(Box::new(self.batches(|cells| cells.read())?.map(frame)));
        }
        let columns: Vec<Column> =
            self.positions()?.into_iter().map(|at| Column::from_source(source.clone(), at)).collect();
        let frame = move |batch: Result<Batch<()>>| {
            let (group, rows) = &batch?.rows.groups[0];
            let mut unwanted = bitvec![u64, Lsb0; 1; source.layout().groups()[*group].stored() as usize];
            rows.runs().iter().for_each(|run| unwanted[run.clone()].fill(false));
            let layout = Arc::new(Layout::from_iter([Group::without(unwanted)]));
            let columns = columns.iter().map(|column| column.with_groups(layout.clone(), &[*group]));
            Ok(Frame::from_aligned(schema.clone(), layout.clone(), columns.collect::<Result<_>>()?))
        };
        Ok(Box::new(self.batches(|_| Ok(()))?.without_fetching().map(frame)))
    }
}

impl IntoIterator for Scan {
    type Item = Result<Frame>;
    type IntoIter = Frames;

    fn into_iter(self) -> Frames {
        Frames { scan: self, parts: None }
    }
}

impl Iterator for Frames {
    type Item = Result<Frame>;

    fn next(&mut self) -> Option<Result<Frame>> {
        let start = || self.scan.frames().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let next = self.scan.on_its_threads(|| self.parts.get_or_insert_with(start).next());
        if let Some(Err(_)) = next {
            self.parts = Some(Box::new(std::iter::empty()));
        }
        next
    }
}

impl fmt::Debug for Frames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Frames").field(&self.scan).finish()
    }
}
