//! Lets a version use the chunks that an earlier one brought into a new file, though a version between them had none.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::frame::Packed;
use crate::store::file::Extent;
use crate::{Result, Transaction};

/// The chunks in the file, by a hash of their bytes and of all that gives those a meaning. An opened chunk is cached by
/// its place, so one place must never be read in two ways.
#[derive(Default)]
pub struct SharedChunks {
    places: HashMap<u64, Extent>,
    hasher: RandomState,
}

impl Transaction {
    /// Writes every chunk of some pieces, or finds it in the file.
    pub(in crate::store::write) fn place_chunks(&mut self, pieces: &[(usize, usize, Packed)]) -> Result<Vec<Extent>> {
        let Some(shared) = &mut self.shared else {
            let bodies = pieces.iter().flat_map(|(.., piece)| piece.leaves.iter().flatten());
            return self.writer.append(&bodies.map(|(_, body)| &body[..]).collect::<Vec<_>>());
        };
        let (table, mut extents) = (&self.state.table, Vec::new());
        let digest = |body: &[u8]| twox_hash::XxHash3_64::oneshot(body);
        for (column, _, piece) in pieces {
            let (field, fields) = (&table.schema.fields()[*column], table.schema.fields());
            let base = |&base: &usize| (fields[base].dtype(), digest(&pieces[base].2.leaves[0][0].1));
            let link = piece.link.as_ref().map(|link| (link.kind, Vec::from_iter(link.bases.iter().map(base))));
            for (leaf, chunks) in piece.leaves.iter().enumerate() {
                for (rows, body) in chunks {
                    let key =
                        shared.hasher.hash_one((table.id, field.id(), field.dtype(), &link, leaf, rows, digest(body)));
                    let extent = match shared.places.get(&key) {
                        Some(&extent) if self.writer.file.read(extent)?[..] == body[..] => extent,
                        _ => self.writer.append_one(body)?,
                    };
                    shared.places.insert(key, extent);
                    extents.push(extent);
                }
            }
        }
        Ok(extents)
    }
}
