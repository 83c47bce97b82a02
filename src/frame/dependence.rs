//! Which columns of a table lean on which, and what that saves.

use super::group::Bases;
use super::{Access, Frame, Piece};
use crate::threads::{Effort, try_map};
use crate::{Error, Result};

/// One way in which a column is coded against others, in some of the row groups.
#[derive(Debug, Clone)]
pub(crate) struct Dependence {
    pub(crate) column: String,
    pub(crate) kind: &'static str,
    /// `None` stands for a column that has since been dropped or written again.
    pub(crate) bases: Vec<Option<String>>,
    pub(crate) groups: usize,
    pub(crate) bytes: u64,
    /// What those groups would take without the reference, judged by encoding the first of them.
    pub(crate) bytes_alone: u64,
}

/// A dependence in the making.
struct Found {
    column: usize,
    dependence: Dependence,
    rows: u64,
    first: crate::Chunk,
}

impl Frame {
    /// Every dependence, in the order of the columns. Chunks that cannot be read are left out.
    pub(crate) fn dependences(&self) -> Result<Vec<Dependence>> {
        let (source, fields) = (self.as_source(), self.schema().fields());
        let mut found: Vec<Vec<Found>> = fields.iter().map(|_| Vec::new()).collect();
        for group in 0..self.layout().groups().len() {
            let pieces: Vec<_> = (0..fields.len()).map(|column| source.piece(column, group).ok()).collect();
            if !pieces.iter().flatten().any(|piece| piece.is_dependant()) {
                continue;
            }
            let open = |piece: &Option<Piece>| piece.as_ref()?.base_chunk(Access::PASS).ok()?;
            let chunks = try_map(pieces.iter(), Effort::Unknown, &|piece| Ok::<_, Error>(open(piece)))?;
            let bases = Bases::new(chunks.iter().map(Option::as_deref));
            for (column, chunk) in chunks.iter().enumerate() {
                let Some((chunk, reference)) = chunk.as_deref().and_then(|chunk| Some((chunk, chunk.reference()?)))
                else {
                    continue;
                };
                let name = |base| bases.column_of(base).map(|column| fields[column].name().to_owned());
                let (kind, bases) = (reference.name(), Vec::from_iter(reference.bases.iter().map(name)));
                let known = &mut found[column];
                let at =
                    known.iter().position(|known| (known.dependence.kind, &known.dependence.bases) == (kind, &bases));
                let at = at.unwrap_or_else(|| {
                    let name = fields[column].name().to_owned();
                    let dependence = Dependence { column: name, kind, bases, groups: 0, bytes: 0, bytes_alone: 0 };
                    known.push(Found { column, dependence, rows: 0, first: chunk.clone() });
                    known.len() - 1
                });
                known[at].dependence.groups += 1;
                known[at].dependence.bytes += chunk.byte_len() as u64;
                known[at].rows += chunk.len() as u64;
            }
        }
        let found: Vec<Found> = found.into_iter().flatten().collect();
        try_map(found.into_iter(), Effort::Large, &|Found { column, dependence, rows, first }| {
            let alone = first.alone().map_err(|error| source.locate_error(error.in_column(fields[column].name())))?;
            Ok(Dependence { bytes_alone: alone.byte_len() as u64 * rows / first.len().max(1) as u64, ..dependence })
        })
    }
}
