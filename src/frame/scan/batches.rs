//! Runs a plan, and hands each column of each batch to whoever decodes it.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bitvec::prelude::*;

use super::{Plan, Scan};
use crate::chunk::{Chunk, Rows};
use crate::frame::parallel::{groups_in_flight, try_map_grid};
use crate::frame::selection::Selection;
use crate::frame::{Column, Frame, Group, Layout, Vector};
use crate::{DType, Field, Result};

/// One column of one batch, not yet decoded.
pub(crate) struct Cells<'a> {
    plan: &'a Plan,
    rows: &'a Selection,
    position: usize,
}

impl Cells<'_> {
    /// The column's position in the output.
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// The column's position in the source.
    pub(crate) fn column(&self) -> usize {
        self.plan.columns[self.position]
    }

    pub(crate) fn field(&self) -> &Field {
        &self.plan.source().schema().fields()[self.column()]
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len
    }

    /// Decodes the cells. A categorical comes with its labels, and every code has one.
    pub(crate) fn read(&self) -> Result<Vector<'static>> {
        let (source, dtype) = (self.plan.source(), self.field().dtype());
        let mut vector = self.rows.read(dtype, &|group| source.piece(self.column(), group))?;
        if matches!(dtype, DType::Categorical) {
            vector.labels = Some(source.labels(self.column())?);
            vector.check_codes()?;
        }
        Ok(vector)
    }

    /// The chunk and its rows, if the cells are simply rows of one chunk.
    pub(crate) fn plain_chunk(&self) -> Result<Option<(Chunk, Rows<'_>)>> {
        let ([(group, picked)], None) = (&self.rows.runs[..], &self.rows.order) else { return Ok(None) };
        let piece = self.plan.source().piece(self.column(), *group)?;
        Ok(piece.plain_chunk(self.rows.access)?.map(|chunk| (chunk.into_owned(), picked.rows())))
    }
}

/// Some rows of a scan, never none, with whatever each column was converted to.
pub(crate) struct Batch<T> {
    pub(crate) len: usize,
    pub(crate) columns: Vec<T>,
    rows: Selection,
    layout: Arc<Layout>,
}

impl<T> Batch<T> {
    pub(crate) fn row_numbers(&self) -> Vec<u64> {
        self.rows.row_numbers(&self.layout)
    }
}

type Convert<'a, T> = dyn Fn(&Cells<'_>) -> Result<T> + Send + Sync + 'a;

impl Plan {
    fn run<T: Send>(&self, steps: Range<usize>, convert: &Convert<'_, T>) -> Result<Vec<Batch<T>>> {
        let selections = self.map_steps(steps, &|rows| rows)?;
        if let Some(counter) = &self.scan.counter {
            for (group, _) in selections.iter().flat_map(|rows| &rows.runs) {
                for &column in &self.columns {
                    counter.add_chunks(self.source().piece(column, *group)?.chunk_count());
                }
            }
        }
        self.convert(selections, convert)
    }

    /// Converts each column of each selection as one task. Selections that are too large to decode are halved.
    fn convert<T: Send>(&self, selections: Vec<Selection>, convert: &Convert<'_, T>) -> Result<Vec<Batch<T>>> {
        let layout = self.source().layout();
        let values = selections.iter().map(|rows| rows.len).sum::<usize>() * self.columns.len();
        let converted = try_map_grid((selections.len(), self.columns.len()), values, &|batch, position| {
            let cells = Cells { plan: self, rows: &selections[batch], position };
            convert(&cells).map_err(|error| self.source().locate_error(error.in_column(cells.field().name())))
        });
        let smaller = match converted {
            Ok(converted) => {
                let batch =
                    |(rows, columns): (Selection, _)| Batch { len: rows.len, columns, rows, layout: layout.clone() };
                return Ok(selections.into_iter().zip(converted).map(batch).collect());
            }
            Err(error) if !Vector::is_overflow(&error) => return Err(error),
            Err(error) => match &selections[..] {
                [rows] if rows.len == 1 => return Err(error),
                [rows] => {
                    let halves = rows.row_numbers(layout);
                    let halves = halves.chunks(rows.len.div_ceil(2)).map(|half| Selection::of_rows(layout, half));
                    halves.collect::<Result<_>>()?
                }
                _ => selections,
            },
        };
        let mut batches = Vec::new();
        for rows in smaller {
            batches.extend(self.convert(vec![rows], convert)?);
        }
        Ok(batches)
    }
}

/// The batches of a scan, made a few at a time. It ends after an error.
pub(crate) struct Batches<T> {
    plan: Plan,
    convert: Box<Convert<'static, T>>,
    steps: Range<usize>,
    ready: VecDeque<Batch<T>>,
}

impl<T: Send> Iterator for Batches<T> {
    type Item = Result<Batch<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !self.steps.is_empty() {
            let steps = self.plan.window(self.steps.clone());
            self.steps.start = steps.end;
            match self.plan.run(steps, &*self.convert) {
                Ok(batches) => self.ready = batches.into(),
                Err(error) => {
                    self.steps = 0..0;
                    return Some(Err(error));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl Plan {
    /// The first of `steps` that keep every thread busy.
    fn window(&self, steps: Range<usize>) -> Range<usize> {
        let count = if self.is_take() || steps.len() == 1 {
            1
        } else {
            // A filter is one task for each group, however many columns are read.
            let for_filter = if self.scan.filter.is_some() { rayon::current_num_threads() } else { 1 };
            groups_in_flight(self.columns.len()).min(2 * rayon::current_num_threads()).max(for_filter)
        };
        steps.start..steps.end.min(steps.start + count)
    }
}

impl Scan {
    /// Streams the result. `convert` runs once for each column of each batch, on any thread.
    pub(crate) fn batches<T: Send>(
        &self,
        convert: impl Fn(&Cells<'_>) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Batches<T>> {
        let plan = Plan::new(self)?;
        Ok(Batches { steps: 0..plan.steps(), plan, convert: Box::new(convert), ready: VecDeque::new() })
    }

    /// As [`Scan::batches`], all at once.
    pub(crate) fn all_batches<T: Send>(
        &self,
        convert: impl Fn(&Cells<'_>) -> Result<T> + Send + Sync,
    ) -> Result<Vec<Batch<T>>> {
        let plan = Plan::new(self)?;
        plan.run(0..plan.steps(), &convert)
    }
}

/// The frames of a [`Scan`]: one for each row group that has a match. It ends after an error.
///
/// They share the table's chunks, which are decoded only as far as they are read. Taken rows are copied.
pub struct Frames {
    scan: Scan,
    /// Absent until the first frame is asked for.
    parts: Option<Box<dyn Iterator<Item = Result<Frame>> + Send>>,
}

impl Scan {
    fn frames(&self) -> Result<Box<dyn Iterator<Item = Result<Frame>> + Send>> {
        let (schema, source) = (self.schema()?, self.source.clone());
        if self.take.is_some() {
            let frame = move |batch: Result<Batch<Vector<'static>>>| {
                crate::frame::FrameBuilder::new(schema.clone())
                    .with_options(source.options())
                    .finish_with(&batch?.columns)
            };
            return Ok(Box::new(self.batches(|cells| cells.read())?.map(frame)));
        }
        let columns: Vec<Column> =
            self.positions()?.into_iter().map(|at| Column::from_source(source.clone(), at)).collect();
        let frame = move |batch: Result<Batch<()>>| {
            let (group, picked) = &batch?.rows.runs[0];
            let mut unwanted = bitvec![u64, Lsb0; 1; source.layout().groups()[*group].stored() as usize];
            match picked.rows() {
                Rows::Range(range) => unwanted[range].fill(false),
                Rows::List(list) => list.iter().for_each(|&row| unwanted.set(row as usize, false)),
            }
            let layout = Arc::new(Layout::from_iter([Group::without(unwanted)]));
            let columns = columns.iter().map(|column| column.with_groups(layout.clone(), &[*group]));
            Ok(Frame::from_aligned(schema.clone(), layout.clone(), columns.collect::<Result<_>>()?))
        };
        Ok(Box::new(self.batches(|_| Ok(()))?.map(frame)))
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
        let next = self.parts.get_or_insert_with(start).next();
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
