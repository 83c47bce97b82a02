//! For a remote file, where each call is slow: a read lists the extents that it needs, and fetches them at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::piece::Access;
use super::selection::Selection;
use super::{Blobs, Extent, Piece, PieceSource};
use crate::Result;
use crate::cache::Held;
use crate::limits::READ_AHEAD_BYTES;
use crate::threads::is_alone;

/// Reading ahead has this many fetches under way, each of at most so many row groups.
const FETCHES_AHEAD: usize = 8;
const GROUPS_PER_FETCH: usize = 16;

/// The extents that a read needs, for each file.
#[derive(Default)]
pub(super) struct Wanted {
    files: Vec<(Arc<dyn Blobs>, Vec<Extent>)>,
    bytes: u64,
}

impl Wanted {
    fn add(&mut self, blobs: &Arc<dyn Blobs>, extent: Extent) {
        self.bytes += u64::from(extent.len);
        match self.files.iter_mut().find(|(known, _)| Arc::ptr_eq(known, blobs)) {
            Some((_, extents)) => extents.push(extent),
            None => self.files.push((blobs.clone(), vec![extent])),
        }
    }

    /// Adds what a read of so many rows of a piece opens. A piece that is damaged fails when it is read.
    pub(super) fn add_piece(&mut self, piece: Result<Piece>, rows: usize, access: Access<'_>) {
        let Ok(piece) = piece else { return };
        // A few rows need only a few of a long leaf's chunks, and which ones is not yet known.
        for leaf in piece.leaves().iter().filter(|leaf| leaf.chunk_count() <= rows) {
            leaf.stored_chunks()
                .for_each(|chunk| chunk.list_unopened(access, &mut |blobs, body| self.add(blobs, body)));
        }
    }

    pub(super) fn add_group(&mut self, source: &dyn PieceSource, columns: &[usize], group: usize) {
        columns.iter().for_each(|&column| self.add_piece(source.piece(column, group), usize::MAX, Access::PASS));
    }

    pub(super) fn add_selection(&mut self, rows: &Selection, piece: &dyn Fn(usize) -> Result<Piece>) {
        rows.groups.iter().for_each(|(group, stored)| self.add_piece(piece(*group), stored.len(), rows.access()));
    }

    /// Reads find the bytes for as long as the result is held.
    pub(super) fn fetch(self) -> Result<Vec<Held>> {
        self.files
            .iter()
            .map(|(blobs, extents)| blobs.fetch(extents).map_err(|error| blobs.locate_error(error)))
            .collect()
    }
}

/// Fetches, in the background, the row groups that a pass will come to next.
#[derive(Default)]
pub(crate) struct ReadAhead {
    /// Each with the step at which it ends, and its size.
    fetches: VecDeque<(usize, u64, Vec<Held>)>,
}

impl ReadAhead {
    /// For a pass over the groups of a source in their order, which has come to the first of `groups`.
    pub(crate) fn of_groups(&mut self, source: &dyn PieceSource, groups: Range<usize>) -> Result<()> {
        if !source.is_remote() {
            return Ok(());
        }
        self.of_steps(source, &Vec::from_iter(0..source.schema().len()), groups, &Some)
    }

    /// Lets go of the steps before these, and starts on as many of these as there is room for. Each reads some columns
    /// of one group, or nothing.
    pub(super) fn of_steps(
        &mut self,
        source: &dyn PieceSource,
        columns: &[usize],
        steps: Range<usize>,
        group_of: &dyn Fn(usize) -> Option<usize>,
    ) -> Result<()> {
        self.fetches.retain(|(end, ..)| *end > steps.start);
        let mut next = self.fetches.back().map_or(steps.start, |(end, ..)| *end);
        if columns.is_empty() || next >= steps.end {
            return Ok(());
        }
        source.open_columns(columns)?;
        let room = if is_alone() { READ_AHEAD_BYTES / 4 } else { READ_AHEAD_BYTES };
        let has_room = |fetches: &VecDeque<(_, u64, _)>| {
            fetches.len() < FETCHES_AHEAD && fetches.iter().map(|(_, bytes, _)| bytes).sum::<u64>() < room
        };
        while next < steps.end && has_room(&self.fetches) {
            let (mut wanted, mut groups) = (Wanted::default(), 0);
            while next < steps.end && groups < GROUPS_PER_FETCH && wanted.bytes < room / FETCHES_AHEAD as u64 {
                if let Some(group) = group_of(next) {
                    wanted.add_group(source, columns, group);
                    groups += 1;
                }
                next += 1;
            }
            let held = wanted.files.iter().map(|(blobs, extents)| blobs.fetch_ahead(extents)).collect();
            self.fetches.push_back((next, wanted.bytes, held));
        }
        Ok(())
    }
}

impl Piece {
    pub(super) fn is_remote(&self) -> bool {
        self.leaves().first().and_then(|leaf| leaf.stored_chunks().next()).is_some_and(|chunk| chunk.is_remote())
    }
}

/// Fetches whole pieces that are about to be read. If that fails, each read asks by itself and reports what goes wrong.
pub(crate) fn fetch_pieces(source: &dyn PieceSource, columns: &[usize], groups: &[usize]) -> Vec<Held> {
    let mut wanted = Wanted::default();
    for &group in groups.iter().filter(|_| source.is_remote()) {
        wanted.add_group(source, columns, group);
    }
    wanted.fetch().unwrap_or_default()
}

/// Fetches what reading these rows of these columns opens.
pub(super) fn fetch_rows(source: &dyn PieceSource, columns: &[usize], selections: &[Selection]) -> Result<Vec<Held>> {
    if !source.is_remote() || selections.is_empty() {
        return Ok(Vec::new());
    }
    source.open_columns(columns)?;
    let mut wanted = Wanted::default();
    for rows in selections {
        columns.iter().for_each(|&column| wanted.add_selection(rows, &|group| source.piece(column, group)));
    }
    wanted.fetch()
}
