//! The set of codecs that may be written and read.

use std::fmt;
use std::sync::Arc;

use crate::builtin::{self, id};
use crate::limits::MAX_OUTSIDE_CODECS;
use crate::race_cell::RaceCell;
use crate::{Codec, Error, Result, Traits};

/// The id byte of a codec that is stored by name.
pub(crate) const NAMED: u8 = 255;

/// The id byte of a dependant's reference, whose kind is stored apart from the body.
pub(crate) const REFERENCE: u8 = 254;

/// Outside codecs take the slots from here on; a built-in codec's slot is its id.
const FIRST_OUTSIDE_SLOT: u8 = 32;

/// The codecs that the selector chooses from and that chunks are read with. Clones are cheap.
///
/// The default holds every built-in codec.
#[derive(Clone)]
pub struct Registry {
    entries: Arc<[Entry]>,
    left_out: Slots,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) slot: u8,
    pub(crate) codec: Arc<dyn Codec>,
    pub(crate) traits: Traits,
    pub(crate) is_trusted: bool,
}

impl Entry {
    fn new(slot: u8, codec: Arc<dyn Codec>, is_trusted: bool) -> Self {
        Self { slot, traits: codec.traits(), codec, is_trusted }
    }

    /// The bytes that name the codec at the start of a node.
    pub(crate) fn header_len(&self) -> usize {
        if self.is_builtin() { 1 } else { 2 + self.codec.name().len() }
    }

    pub(crate) fn is_leaf(&self) -> bool {
        self.traits.meet(Traits::LEAF)
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.slot < FIRST_OUTSIDE_SLOT
    }

    /// Whether format version 1 lacks the codec.
    pub(crate) fn is_newer(&self) -> bool {
        self.is_builtin() && self.slot > id::TOKENS
    }
}

/// A set of codecs, by slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slots(u64);

impl Slots {
    pub(crate) const ALL: Self = Self(u64::MAX);

    pub(crate) fn one(slot: u8) -> Self {
        Self(1 << slot)
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn has(self, slot: u8) -> bool {
        self.0 >> slot & 1 == 1
    }
}

impl Default for Registry {
    fn default() -> Self {
        static BUILTIN: RaceCell<Registry> = RaceCell::new();
        let builtin = BUILTIN.get_or_init(|| Registry {
            entries: builtin::all().into_iter().map(|(slot, codec)| Entry::new(slot, codec, true)).collect(),
            left_out: Slots::default(),
        });
        builtin.clone()
    }
}

impl Registry {
    /// These codecs and one more. Its name must be new, have a dot in it, and be at most 255 bytes long.
    ///
    /// The codec is not trusted: each chunk that it writes or changes is decoded and compared before it is used.
    pub fn with(&self, codec: impl Codec) -> Result<Self> {
        self.adding(Arc::new(codec), false)
    }

    /// As [`Registry::with`], without the comparison. That saves decoding the chunk after each write and each set in
    /// place, but a fault in the codec then loses values without an error.
    pub fn with_trusted(&self, codec: impl Codec) -> Result<Self> {
        self.adding(Arc::new(codec), true)
    }

    fn adding(&self, codec: Arc<dyn Codec>, is_trusted: bool) -> Result<Self> {
        let name = codec.name();
        // Names without a dot are kept for the built-in codecs of later releases.
        if !name.contains('.') || name.len() > 255 {
            let rule = "needs a dot, as in \"maker.codec\", and at most 255 bytes";
            return Err(Error::Registry(format!("the codec name {name:?} {rule}")));
        }
        if self.named(name).is_ok() {
            return Err(Error::Registry(format!("there is a codec named {name:?} already")));
        }
        let outside = self.entries.iter().filter(|entry| !entry.is_builtin()).count();
        crate::error::within("the number of outside codecs", outside + 1, MAX_OUTSIDE_CODECS)?;
        let entry = Entry::new(FIRST_OUTSIDE_SLOT + outside as u8, codec, is_trusted);
        Ok(Self { entries: self.entries.iter().cloned().chain([entry]).collect(), left_out: self.left_out })
    }

    /// These codecs, with one that the selector may no longer pick. Chunks that use it can still be read.
    pub fn without(&self, name: &str) -> Result<Self> {
        let slot = self.named(name)?.slot;
        if slot == id::RAW {
            return Err(Error::Registry("the raw codec is the fallback, and cannot be left out".into()));
        }
        Ok(Self { entries: self.entries.clone(), left_out: self.left_out.union(Slots::one(slot)) })
    }

    /// The names of the codecs that the selector may pick, in the order in which it tries them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.usable().map(|entry| entry.codec.name())
    }

    /// Whether a codec from outside this crate has been added.
    #[doc(hidden)]
    pub fn has_outside_codecs(&self) -> bool {
        self.entries.last().is_some_and(|entry| !entry.is_builtin())
    }

    pub(crate) fn usable(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !self.left_out.has(entry.slot))
    }

    /// The codecs that have any of `traits`.
    pub(crate) fn having(&self, traits: Traits) -> Slots {
        Slots(self.entries.iter().fold(0, |slots, entry| slots | u64::from(entry.traits.meet(traits)) << entry.slot))
    }

    pub(crate) fn named(&self, name: &str) -> Result<&Entry> {
        let found = self.entries.iter().find(|entry| entry.codec.name() == name);
        found.ok_or_else(|| Error::UnknownCodec(format!("{name:?}")))
    }

    pub(crate) fn builtin(&self, id: u8) -> Result<&Entry> {
        let found = self.entries.iter().find(|entry| entry.slot == id && entry.is_builtin());
        found.ok_or_else(|| Error::UnknownCodec(format!("with id {id}")))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
