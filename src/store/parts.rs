//! Parts: small stores that workers upload beside a hosted store, and that one of its commits adopts without copying.
//!
//! A stage and a part travel as bytes: a tag, the URL, their fields, and a CRC-32C. They are passed on, never stored.

use std::path::Path;

use bytemuck::pod_read_unaligned;

use super::file::{Header, StoreFile, random_id};
use super::fs::{Existing, Stage};
use super::partition::{with_checksum, without_checksum};
use super::{Snapshot, Store, StoreOptions, Transaction};
use crate::chunk::References;
use crate::types::wire::{put_bytes, put_varint, take, take_byte, take_str, take_varint};
use crate::{Error, Preset, Result, Schema, is_url};

const STAGE: u8 = 1;
const PART: u8 = 2;

fn seal(tag: u8, url: &Path, fields: &[u8]) -> Vec<u8> {
    let mut out = vec![tag];
    put_bytes(&mut out, url.to_string_lossy().as_bytes());
    out.extend_from_slice(fields);
    with_checksum(out)
}

/// The URL and the fields.
fn unseal<'a>(tag: u8, what: &str, bytes: &'a [u8]) -> Result<(&'a Path, &'a [u8])> {
    let mut body = without_checksum(what, bytes)?;
    let (found, url) = (take_byte(&mut body)?, Path::new(take_str(&mut body)?));
    if found != tag || !is_url(url) {
        return Err(Error::invalid(format_args!("these bytes are not a {what} of this release")));
    }
    Ok((url, body))
}

impl StoreOptions {
    /// Prepares for other processes to write *parts* of the store at a URL, which need not exist yet.
    ///
    /// Each worker gives the result to [`begin_part`](Self::begin_part), and sends back what
    /// [`Transaction::finish_part`] gives. One transaction then [adopts](Transaction::adopt_rows) the parts, so only the
    /// workers move data. A part that is never adopted does no harm, and [`Store::clean_up`] deletes it.
    ///
    /// The bytes hold no storage option. Parts get these options' preset and references, or else the store's.
    ///
    /// ```
    /// # #[cfg(feature = "object-store-0_14")] {
    /// # use std::sync::Arc;
    /// # use newchunk::{Schema, StorageOptions, StoreOptions, object_store::memory::InMemory};
    /// let options = StoreOptions::new().storage(StorageOptions::new().client(Arc::new(InMemory::new())));
    /// let (url, schema) = ("s3://bucket/t.nck", Schema::of::<(i64,)>()?);
    /// let stage = options.stage(url)?;
    ///
    /// // On a worker:
    /// let mut tx = options.begin_part(&stage, schema.clone())?;
    /// tx.push(&(7i64,))?;
    /// let part = tx.finish_part()?;
    ///
    /// let parts = [options.open_part(&part)?];
    /// assert_eq!(options.create_with(url, schema, |tx| tx.adopt_rows(&parts))?.snapshot().len(), 1);
    /// # }
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn stage(&self, url: impl AsRef<Path>) -> Result<Vec<u8>> {
        let stage = || {
            let options = self.at(url.as_ref())?;
            options.check_writable()?;
            let host = options.file_system.host();
            let host = host.ok_or_else(|| Error::invalid("only a store at a URL has parts"))?;
            let Stage { folder, epoch } = host.stage()?;
            let keeps_store = epoch > 0 && (!self.overwrite || self.table.is_some());
            let store = keeps_store.then(|| StoreFile::open(host.url(), host.url(), &options)).transpose()?;
            let header = store.map(|(file, _)| file.header);
            let preset = self.preset.or(header.map(|header| header.preset)).unwrap_or_default();
            let references = self.references.map(|references| references != References::Never);
            let references = references.or(header.map(|header| header.references)).unwrap_or(true);
            let mut fields = folder.to_le_bytes().to_vec();
            put_varint(&mut fields, epoch);
            fields.extend([u8::from(preset == Preset::Small), references.into()]);
            Ok(seal(STAGE, host.url(), &fields))
        };
        stage().map_err(|error: Error| error.in_file(&url))
    }

    /// Starts a part for a [stage](Self::stage): a transaction on a new table of this schema, which may be empty for a
    /// tensor. It uploads as it is filled, and ends with [`Transaction::finish_part`].
    pub fn begin_part(&self, stage: &[u8], schema: Schema) -> Result<Transaction> {
        let (url, fields) = unseal(STAGE, "stage", stage)?;
        let begin = |mut fields: &[u8]| {
            let folder = pod_read_unaligned(take(&mut fields, 8)?);
            let stage = Stage { folder, epoch: take_varint::<u32>(&mut fields)?.into() };
            let preset = if take_byte(&mut fields)? == 0 { Preset::Fast } else { Preset::Small };
            let references = take_byte(&mut fields)? != 0;
            let header = Header { file_id: random_id(), store_id: random_id(), preset, references };
            let options = self.at(url)?.of_whole_file().auto_compact(false);
            let (_, mut transaction) = Store::start_file(url, &options, header, Existing::Ignore(stage), None)?;
            transaction.start_table(schema.with_presets(&self.column_presets)?);
            Ok(transaction)
        };
        begin(fields).map_err(|error: Error| error.in_file(url))
    }

    /// Opens what [`Transaction::finish_part`] gave, to be looked at or adopted. That takes no request unless the part
    /// has thousands of chunks.
    pub fn open_part(&self, part: &[u8]) -> Result<Snapshot> {
        let (url, excerpt) = unseal(PART, "part", part)?;
        let open = || {
            let file = StoreFile::open_excerpt(excerpt, url, &*self.at(url)?)?;
            let tip = file.tip(file.identity())?.filter(|_| file.is_part());
            Snapshot::load(&file, tip.ok_or_else(|| Error::corrupt("the bytes describe no part"))?.head)
        };
        open().map_err(|error| error.in_file(url))
    }
}

impl Transaction {
    /// Uploads the rest of a part from [`StoreOptions::begin_part`], and returns a few kilobytes that describe it for
    /// [`StoreOptions::open_part`]. The store does not change.
    pub fn finish_part(self) -> Result<Vec<u8>> {
        if !self.is_of_a_part() {
            return Err(Error::invalid("the transaction is not that of a part").in_file(self.store.path()));
        }
        let part = self.commit()?;
        let file = part.state().file();
        Ok(seal(PART, file.path(), &file.excerpt(&[])?))
    }
}
