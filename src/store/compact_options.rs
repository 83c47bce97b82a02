//! What a compaction changes.

use crate::Preset;

/// Options for [`Store::compact_with`](super::Store::compact_with).
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct CompactOptions {
    pub(super) preset: Option<Preset>,
    pub(super) column_presets: Vec<(String, Preset)>,
    pub(super) references: Option<bool>,
    pub(super) sort_by: Vec<String>,
    pub(super) prune_labels: bool,
}

impl CompactOptions {
    /// Keeps the order of the rows, and copies the chunks that need no change.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses everything again with this preset, which becomes the store's. Columns keep presets of their own.
    pub fn preset(self, preset: Preset) -> Self {
        Self { preset: Some(preset), ..self }
    }

    /// Gives a column of the handle's table a preset of its own, and compresses that table again.
    pub fn column_preset(mut self, column: impl Into<String>, preset: Preset) -> Self {
        self.column_presets.push((column.into(), preset));
        self
    }

    /// Compresses every table again with or without [references](crate::CompressOptions::with_references) between its
    /// columns. That becomes the store's setting.
    pub fn references(self, references: bool) -> Self {
        Self { references: Some(references), ..self }
    }

    /// Sorts the rows of the handle's table by these columns, as [`Frame::sort_order`](crate::Frame::sort_order) does, but
    /// in bounded memory. That makes a new version.
    pub fn sort_by(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { sort_by: columns.into_iter().map(|name| name.as_ref().to_owned()).collect(), ..self }
    }

    /// Drops the categorical labels that no row has, in every table and kept version. The others keep their order, but
    /// not their codes.
    pub fn prune_labels(self, prune_labels: bool) -> Self {
        Self { prune_labels, ..self }
    }
}
