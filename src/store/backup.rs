//! Copies of a store in new files.

use std::path::Path;

use super::commit::commits;
use super::file::{Header, StoreFile, random_id};
use super::kept::Occasion;
use super::state::FIRST_TABLE;
use super::{CompactOptions, Retention, Snapshot, Store, StoreOptions};
use crate::urls::without_secrets;
use crate::{Error, Result, is_url};

impl Store {
    /// Copies this handle's snapshot to a new file, as [`StoreOptions::backup`] does with the handle's options. An
    /// existing file is [`Error::AlreadyExists`].
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<Store> {
        let options = self.0.options.clone().read_only(false).overwrite(false);
        let options = if self.0.location.is_absolute() { options } else { options.on_disk() };
        options.backup(&self.snapshot(), path)
    }
}

impl StoreOptions {
    /// Creates a store with all the tables and tensors of a snapshot. It takes no lock, so others go on writing.
    ///
    /// The copy is what [`Store::compact`] would leave: it has the tags, and the versions that they and the
    /// [`Retention`] name. That of a snapshot which was asked for by its version has that version alone. Every byte
    /// that is copied is checked, and the file gets its name only when it is whole and durable.
    pub fn backup(&self, snapshot: &Snapshot, path: impl AsRef<Path>) -> Result<Store> {
        let (options, path) = (&*self.at(path.as_ref())?, &*without_secrets(path.as_ref()));
        let mut state = snapshot.state().clone();
        let source = state.file().clone();
        let identity = |location: &Path| options.file_system.identity(location).ok();
        let is_source =
            |target| target == source.identity() || Some(target) == source.path_on_disk().and_then(identity);
        let is_itself = if is_url(path) { source.url() == Some(path) } else { identity(path).is_some_and(is_source) };
        if is_itself {
            return Err(Error::invalid("a copy cannot take the place of the store itself").in_file(path));
        }
        if snapshot.id().is_of_version() {
            (state.tags, state.retention) = (Default::default(), Retention::new());
        }
        state.use_table(FIRST_TABLE);
        let snapshot = Snapshot::new(state, snapshot.head());
        let kept = snapshot.kept_commits(Occasion::Explicit).map_err(|error| error.in_file(source.path()))?;
        let header = Header { file_id: random_id(), store_id: random_id(), ..source.header };
        let copy = || {
            let (store, mut transaction) =
                Store::draft_file(path, &options.of_whole_file(), header, source.path_on_disk())?;
            store.publish(transaction.copy_store(&snapshot, &kept, &CompactOptions::new())?);
            Ok(store)
        };
        copy().map_err(|error: Error| {
            let is_damage = matches!(error, Error::Corrupt { .. });
            error.in_file(if is_damage { source.path() } else { path })
        })
    }

    /// As [`backup`](Self::backup), of the last whole commit of a file that was cut short. That file stays as it is.
    ///
    /// Returns the new store, and how many later versions the damaged file's header knows of, which are lost.
    pub fn salvage(&self, damaged: impl AsRef<Path>, path: impl AsRef<Path>) -> Result<(Store, u64)> {
        let damaged = damaged.as_ref();
        let last_whole = || {
            let (options, damaged) = (self.at(damaged)?.into_owned().mapped(false), &*without_secrets(damaged));
            // Damage before the last checkpoint would end the walk, and loses nothing of the last commit.
            match options.of_whole_file().open(damaged) {
                Err(Error::Corrupt { .. }) => {}
                store => return Ok((store?.snapshot(), 0)),
            }
            let (file, len, claimed) =
                StoreFile::open_damaged(&options.file_system.locate(damaged)?, damaged, &options)?;
            let mut last = None;
            for commit in commits(&file, len) {
                match commit {
                    Err(Error::Corrupt { .. }) => break,
                    commit => last = Some(commit?.head),
                }
            }
            let head = last.ok_or_else(|| Error::corrupt("not even the file's first commit is whole"))?;
            let lost = claimed.map_or(0, |claimed| claimed.sequence.saturating_sub(head.sequence));
            Ok((Snapshot::load(&file, head)?, lost))
        };
        let (snapshot, lost) = last_whole().map_err(|error: Error| error.in_file(damaged))?;
        Ok((self.backup(&snapshot, path)?, lost))
    }
}
