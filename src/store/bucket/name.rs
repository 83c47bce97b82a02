//! The names of a hosted store's objects, and the requests that go by them.

use std::fmt;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;

use super::Site;
use crate::Result;
use crate::objects::{Object, block_on};
use crate::store::file::random_id;
use crate::store::state::now_millis;

/// No epoch, count or offset is larger, so that sums of them do not overflow.
pub(super) const MAX_NUMBER: u64 = 1 << 60;

/// An object's name says all that clean-up needs, so that a writer can tell without a request whether it may use it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub epoch: u64,
    /// When its upload began, by its writer's clock.
    pub millis: u64,
    pub random: u64,
}

impl Name {
    pub fn new(epoch: u64) -> Self {
        Self { epoch, millis: now_millis(), random: random_id() }
    }

    /// `None` for a name that this release does not give.
    pub fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split('-');
        let (epoch, millis) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let name = Self { epoch, millis, random: u64::from_str_radix(fields.next()?, 16).ok()? };
        (epoch.max(millis) < MAX_NUMBER / 2 && name.to_string() == text).then_some(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{:016x}", self.epoch, self.millis, self.random)
    }
}

impl Site {
    pub(super) fn folder_key(&self, folder: u64) -> Key {
        self.data.clone().join(format!("{folder:016x}"))
    }

    pub(super) fn data_object(&self, folder: u64, name: Name) -> Object {
        self.object.with_path(self.folder_key(folder).join(name.to_string()))
    }

    /// Those that are gone already are no failure.
    pub(super) fn delete(&self, folder: u64, names: &[Name]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let keys = Vec::from_iter(names.iter().map(|&name| Ok(self.data_object(folder, name).path)));
        let deleting = async {
            let replies = self.object.client.delete_stream(stream::iter(keys).boxed());
            let outcomes = replies.map(|reply| match reply {
                Err(object_store::Error::NotFound { .. }) => Ok(()),
                reply => reply.map(drop),
            });
            outcomes.try_collect::<()>().await
        };
        Ok(block_on(deleting).map_err(|error| self.object.io_error(error))?)
    }
}
