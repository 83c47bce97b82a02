//! How values are compressed.

use std::sync::Arc;

use newchunk_codecs::{Preset, Registry, Selector};

/// The preset and the codecs with which values are compressed. Clones are cheap.
#[derive(Debug, Clone, Default)]
pub struct CompressOptions {
    preset: Preset,
    registry: Registry,
    codec: Option<Arc<str>>,
    lags: Option<Arc<[usize]>>,
}

impl CompressOptions {
    /// A preset, with the built-in codecs.
    pub fn new(preset: Preset) -> Self {
        Self { preset, ..Self::default() }
    }

    /// Plain storage, for results that are read once and dropped.
    pub(crate) fn uncompressed() -> Self {
        Self::default().with_codec("raw")
    }

    /// Another preset, with the same codecs.
    #[must_use]
    pub fn with_preset(self, preset: Preset) -> Self {
        Self { preset, ..self }
    }

    /// Chooses among the codecs of `registry`.
    #[must_use]
    pub fn with_registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Forces the codec at the root of the cascade. The selector still picks its children.
    #[must_use]
    pub fn with_codec(self, name: &str) -> Self {
        Self { codec: Some(name.into()), ..self }
    }

    /// Names distances at which rows resemble each other, such as the row length of a flattened grid.
    ///
    /// The selector then tries a delta at each. A point read of such a delta decodes up to 8,192 rows under `fast`,
    /// and all the rows before it under `small`.
    #[must_use]
    pub fn with_lags(self, lags: &[usize]) -> Self {
        Self { lags: Some(lags.into()), ..self }
    }

    /// The preset.
    pub fn preset(&self) -> Preset {
        self.preset
    }

    /// The codecs.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The name of the forced codec, if there is one.
    pub(crate) fn codec(&self) -> Option<&str> {
        self.codec.as_deref()
    }

    pub(crate) fn unforced(&self) -> Self {
        Self { codec: None, ..self.clone() }
    }

    pub(super) fn selector(&self) -> Selector<'_> {
        Selector::new(&self.registry, self.preset, self.lags.as_deref().unwrap_or_default())
    }
}

impl From<Preset> for CompressOptions {
    fn from(preset: Preset) -> Self {
        Self::new(preset)
    }
}
