//! For a remote file, where each call is slow: a read lists the extents that it needs, and fetches them at once.

use std::sync::Arc;

use super::piece::Access;
use super::selection::Selection;
use super::{Blobs, Extent, Piece, PieceSource};
use crate::Result;
use crate::cache::Held;

/// The extents that a read needs, for each file.
#[derive(Default)]
pub(super) struct Wanted {
    files: Vec<(Arc<dyn Blobs>, Vec<Extent>)>,
}

impl Wanted {
    fn add(&mut self, blobs: &Arc<dyn Blobs>, extent: Extent) {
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

impl Piece {
    pub(super) fn is_remote(&self) -> bool {
        self.leaves().first().and_then(|leaf| leaf.stored_chunks().next()).is_some_and(|chunk| chunk.is_remote())
    }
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
