//! Frames and columns made from the rows and columns of others.

use std::ops::Range;
use std::sync::Arc;

use super::{Column, Filter, Frame, Group, Layout, col};
use crate::limits::MAX_CHUNK_ROWS;
use crate::threads::{Effort, try_map};
use crate::{Error, Result};

impl Frame {
    /// The named columns, in that order. They share this frame's chunks.
    pub fn select(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let schema = self.scan().columns(names).schema()?;
        let columns = schema.fields().iter().map(|field| self.column(field.name())).collect::<Result<_>>()?;
        Ok(Self::from_aligned(schema, self.layout().clone(), columns))
    }

    /// A range of rows. They share this frame's chunks, and nothing is decoded.
    pub fn slice(&self, rows: Range<u64>) -> Result<Self> {
        self.layout().check_range(&rows).map_err(|error| self.as_source().locate_error(error))?;
        let cut = |(index, live): (usize, Range<u32>)| match &self.layout().groups()[index] {
            group if live.len() == group.live() as usize => (index, group.clone()),
            group => (index, Group::without(!group.mask_of(live))),
        };
        let (groups, layout): (Vec<usize>, Vec<Group>) = self.layout().overlaps(rows).map(cut).unzip();
        let layout = Arc::new(Layout::from_iter(layout));
        let columns = self.columns().into_iter().map(|column| column.with_groups(layout.clone(), &groups));
        Ok(Self::from_aligned(self.schema().clone(), layout.clone(), columns.collect::<Result<_>>()?))
    }

    /// A copy of the given rows, in any order and with repeats.
    pub fn take(&self, rows: &[u64]) -> Result<Self> {
        self.scan().take(rows.iter().copied()).to_frame()
    }

    /// A copy of the rows for which the filter is true.
    pub fn filter(&self, filter: Filter) -> Result<Self> {
        self.scan().filter(filter).to_frame()
    }

    /// Whether a column has anything but NAs.
    pub(crate) fn has_value(&self, column: &str) -> Result<bool> {
        Ok(self.scan().filter(col(column).is_not_null()).limit(1).count()? > 0)
    }

    pub(crate) fn has_na(&self, column: &str) -> Result<bool> {
        Ok(self.scan().filter(col(column).is_null()).limit(1).count()? > 0)
    }

    /// The rows of all the frames, under the schema of the first.
    ///
    /// Columns match as in [`FrameBuilder::append`](super::FrameBuilder::append). Row groups stay as they are, and their
    /// chunks are shared where types and codes allow.
    pub fn concat(frames: &[Self]) -> Result<Self> {
        let first = frames.first().ok_or_else(|| Error::invalid("there are no frames to concatenate"))?;
        let (schema, options) = (first.schema(), first.as_source().options());
        let mut parts = vec![Self::empty(schema.clone())];
        for frame in frames {
            let previous = &parts[parts.len() - 1];
            parts.push(frame.conform(schema, &mut |column| previous.as_source().labels(column), &options)?);
        }
        let layout: Arc<Layout> = Arc::new(parts.iter().flat_map(|part| part.layout().groups()).cloned().collect());
        let join = |(index, last): (usize, Column)| {
            let pieces = parts.iter().map(|part| part.column_at(index).pieces()).collect::<Result<Vec<_>>>()?;
            let field = last.field().clone();
            Ok(Column::from_pieces(field, layout.clone(), pieces.concat(), last.own_labels()?, options.clone()))
        };
        let columns = parts[frames.len()].columns().into_iter().enumerate().map(join).collect::<Result<_>>()?;
        Ok(Self::from_aligned(schema.clone(), layout, columns))
    }

    /// The same rows in this many row groups, whose lengths differ by at most one. No group is empty, so a short frame
    /// gets fewer.
    pub fn rebalance(&self, groups: usize) -> Result<Self> {
        if groups == 0 {
            return Err(Error::invalid("a frame cannot be cut into 0 row groups"));
        }
        let (len, groups) = (self.len(), self.len().min(groups as u64));
        Error::check_limit("the number of rows in a row group", len.div_ceil(groups.max(1)), MAX_CHUNK_ROWS)?;
        let group = |index| Group::new((len / groups + u64::from(index < len % groups)) as u32);
        let layout: Arc<Layout> = Arc::new((0..groups).map(group).collect());
        let columns = try_map(0..self.schema().len(), Effort::Values(len as usize), &|index| {
            let column = self.column_at(index);
            column.aligned(&layout, &column.table_options())
        })?;
        Ok(Self::from_aligned(self.schema().clone(), layout, columns))
    }
}

impl Column {
    /// As [`Frame::slice`].
    pub fn slice(&self, rows: Range<u64>) -> Result<Self> {
        Ok(self.to_frame()?.slice(rows).map_err(|error| self.locate_error(error))?.column_at(0))
    }

    /// As [`Frame::take`].
    pub fn take(&self, rows: &[u64]) -> Result<Self> {
        Ok(self.to_frame()?.take(rows).map_err(|error| self.locate_error(error))?.column_at(0))
    }
}
