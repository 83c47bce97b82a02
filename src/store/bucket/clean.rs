//! Deleting the objects that no head refers to, or ever will.
//!
//! A writer may be about to commit any object that is not referred to yet. So clean-up first writes a head that
//! *condemns* those that it will delete. A commit that comes before that head is seen, and one that comes after it
//! refuses them.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::TryStreamExt;

use super::Site;
use super::head::HeadObject;
use super::name::Name;
use crate::objects::block_on;
use crate::store::fs::Cleaned;
use crate::store::state::now_millis;
use crate::{Error, Result};

/// An object's name and size.
type Listed = (Name, u64);

impl HeadObject {
    /// Those of the objects that have had no reference since the time `until`, and were made by then.
    fn unused(&self, listed: &[Listed], until: u64) -> Vec<Listed> {
        let used = BTreeSet::from_iter(self.contents.segments.values().map(|segment| segment.object));
        let was_used =
            |name: &Name| self.retired.iter().any(|old| old.millis > until && old.epochs.contains(&name.epoch));
        listed
            .iter()
            .copied()
            .filter(|(name, _)| name.millis <= until && !used.contains(name) && !was_used(name))
            .collect()
    }

    fn condemning(&self, unused: &[Listed], until: u64) -> Self {
        let mut head = self.after(Some(self));
        head.epoch = 1 + unused.iter().map(|(name, _)| name.epoch).fold(self.epoch, u64::max);
        head.swept_millis = unused.iter().map(|(name, _)| name.millis).fold(self.swept_millis, u64::max);
        head.retired.retain(|old| old.millis > until);
        head
    }
}

impl Site {
    pub(super) fn clean_up(&self, grace: Duration) -> Result<Cleaned> {
        let first = self.fetch()?.writable_head()?;
        let until = now_millis().saturating_sub(grace.as_millis().try_into().unwrap_or(u64::MAX));
        let listed = self.list(first.folder)?;
        if first.unused(&listed, until).is_empty() {
            return Ok(Cleaned::default());
        }
        self.check_conditions(first.folder)?;
        let unused = RefCell::default();
        let condemned = self.replace_head(&|found| {
            let head = found.head().filter(|head| head.folder == first.folder).ok_or_else(Error::lost_race)?;
            unused.replace(head.unused(&listed, until));
            Ok(head.condemning(&unused.borrow(), until))
        });
        if let Err(Error::CommitUnknown { cause, .. }) = condemned {
            // No data hangs on that head.
            return Err(cause.into());
        }
        let (names, sizes): (Vec<Name>, Vec<u64>) = condemned.map(|_| unused.into_inner())?.into_iter().unzip();
        self.delete(first.folder, &names)?;
        Ok(Cleaned { objects: names.len() as u64, bytes: sizes.iter().sum() })
    }

    /// The folder's objects, but for any that another program put there.
    fn list(&self, folder: u64) -> Result<Vec<Listed>> {
        let key = self.folder_key(folder);
        let own = async |meta: object_store::ObjectMeta| {
            let name = meta.location.filename().and_then(Name::parse);
            Ok(name.filter(|&name| self.data_object(folder, name).path == meta.location).map(|name| (name, meta.size)))
        };
        let listed = block_on(async { self.object.client.list(Some(&key)).try_filter_map(own).try_collect().await });
        Ok(listed.map_err(|error| self.object.io_error(error))?)
    }
}
