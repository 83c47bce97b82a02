//! Names of fields, kept so that a schema of thousands is quick to open: no allocation for each, and a small index.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Field;
use crate::{Error, Result};

/// As many bytes as fit beside a length in the space of a long name.
const SHORT: usize = 22;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Short(u8, [u8; SHORT]),
    Long(Arc<str>),
}

impl Name {
    #[inline]
    pub(super) fn new(name: &str) -> Self {
        let mut bytes = [0; SHORT];
        let Some(start) = bytes.get_mut(..name.len()) else { return Self::Long(name.into()) };
        start.copy_from_slice(name.as_bytes());
        Self::Short(name.len() as u8, bytes)
    }

    #[inline]
    pub(super) fn as_str(&self) -> &str {
        match self {
            // SAFETY: `new`, which alone makes a name, copied these bytes from a whole `str`.
            Self::Short(len, bytes) => unsafe { str::from_utf8_unchecked(&bytes[..usize::from(*len)]) },
            Self::Long(name) => name,
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// A hash table of the positions of fields, by name. It is at most half full.
#[derive(Default)]
pub(super) struct Positions {
    /// A position plus 1, or 0 where there is none.
    slots: Vec<u32>,
    /// Random, so that no file can be made to collide.
    seed: u64,
}

impl Positions {
    /// A repeated name is an error.
    pub(super) fn new(fields: &[Field]) -> Result<Self> {
        let slots = vec![0; (2 * fields.len()).next_power_of_two()];
        let mut table = Self { slots, seed: RandomState::new().hash_one(()) };
        for (number, field) in (1..).zip(fields) {
            let slot = table.slot(fields, field.name());
            if std::mem::replace(&mut table.slots[slot], number) != 0 {
                return Err(Error::invalid(format_args!("two columns are named {:?}", field.name())));
            }
        }
        Ok(table)
    }

    pub(super) fn get(&self, fields: &[Field], name: &str) -> Option<usize> {
        if fields.is_empty() { None } else { (self.slots[self.slot(fields, name)] as usize).checked_sub(1) }
    }

    /// The slot that has a name, or the free one where it belongs.
    #[inline]
    fn slot(&self, fields: &[Field], name: &str) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = xxh3_64_with_seed(name.as_bytes(), self.seed) as usize & mask;
        while self.slots[slot] != 0 && fields[self.slots[slot] as usize - 1].name() != name {
            slot = (slot + 1) & mask;
        }
        slot
    }
}
