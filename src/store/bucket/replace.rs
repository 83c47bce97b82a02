//! Replacing the head by a conditional write, and finding out what became of one that had no clear answer.

use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use futures_util::future::join;
use object_store::Error as Failure;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::head::HeadObject;
use super::name::Name;
use super::{Found, Site};
use crate::limits::DEFAULT_RETRIES;
use crate::objects::{block_on, was_sent_again};
use crate::{Error, Result};

/// A head that was seen longer ago is read again before the write. After so many commits of others that the list of
/// recent ids has no room for them, a refusal could not be told from a lost reply.
const HEAD_STAYS_FRESH: Duration = Duration::from_millis(250);

/// How often the same write is sent while the head stays as it was. At most one of them can take effect.
const SENDS: usize = 3;

/// How often a write that does not depend on what others committed may lose to them.
const RACES: usize = 64;

/// A probe's name lies this far in the future, so that no clean-up deletes it while it is in use.
const PROBE_LASTS_MILLIS: u64 = 3_600_000;

/// The clients whose servers have been seen to honour conditions.
static CHECKED: ArcSwapOption<Vec<Weak<dyn ObjectStore>>> = ArcSwapOption::const_empty();

fn is_refusal(failure: &Failure) -> bool {
    matches!(failure, Failure::Precondition { .. } | Failure::AlreadyExists { .. })
}

/// Whether the server said that it will not do such a thing at all.
fn is_denial(failure: &Failure) -> bool {
    use Failure::{NotFound, NotImplemented, NotSupported, PermissionDenied, Unauthenticated};
    matches!(
        failure,
        NotFound { .. }
            | NotImplemented { .. }
            | NotSupported { .. }
            | PermissionDenied { .. }
            | Unauthenticated { .. }
    )
}

impl Site {
    /// Writes the head that `next` makes from what the key holds, and asks it again whenever another writer was first.
    ///
    /// After any error but `CommitUnknown`, no head of `next` has been written or ever will be.
    pub(super) fn replace_head(&self, next: &dyn Fn(&Found) -> Result<HeadObject>) -> Result<Arc<HeadObject>> {
        let seen = self.seen.load_full().filter(|seen| seen.0.elapsed() < HEAD_STAYS_FRESH);
        let mut base = match seen.filter(|seen| next(&seen.1).is_ok()) {
            Some(seen) => seen.1.clone(),
            None => self.fetch()?,
        };
        for _ in 0..RACES {
            let head = Arc::new(next(&base)?);
            match self.put_head(&base, &head)? {
                None => return Ok(head),
                Some(winner) => base = winner,
            }
        }
        Err(Error::lost_race())
    }

    /// Returns what the key holds instead, if the write has lost for good.
    fn put_head(&self, base: &Found, head: &Arc<HeadObject>) -> Result<Option<Found>> {
        let (bytes, mode) = (Bytes::from(head.to_bytes()?), base.version().map_or(PutMode::Create, PutMode::Update));
        let (mut has_lost_a_reply, mut sends) = (false, 0);
        loop {
            let sent = Instant::now();
            let put = self.object.client.put_opts(&self.object.path, bytes.clone().into(), mode.clone().into());
            let failure = match block_on(put) {
                Ok(reply) => {
                    self.seen.store(Some(Arc::new((sent, Found::Head(reply.into(), head.clone())))));
                    return Ok(None);
                }
                Err(failure) => failure,
            };
            sends += 1;
            has_lost_a_reply |= was_sent_again(&failure) || !(is_refusal(&failure) || is_denial(&failure));
            let (is_denied, cause) = (is_denial(&failure), self.object.io_error(failure));
            // Even a refusal may answer the client's own second try, after a first that worked.
            let found = match self.fetch() {
                Ok(found) => found,
                Err(error) => return Err(unknown(format!("{cause}, and then reading the head failed: {error}"))),
            };
            if found.version() == base.version() {
                match (is_denied, has_lost_a_reply) {
                    (true, false) => return Err(cause.into()),
                    (false, _) if sends < SENDS => continue,
                    // A write may still be on its way.
                    _ => return Err(Error::commit_unknown(cause)),
                }
            }
            // The condition can never hold again, so the write has either happened or never will.
            let later = found.head().filter(|found| found.folder == head.folder && found.generation >= head.generation);
            return match later.map(|later| later.descends_from(head)) {
                Some(Some(true)) => Ok(None),
                Some(Some(false)) => Ok(Some(found)),
                Some(None) => Err(unknown(format!("{cause}, and too many commits have followed to tell"))),
                None if matches!(found, Found::BadHead(..)) => {
                    Err(unknown(format!("{cause}, and the head is damaged")))
                }
                None if has_lost_a_reply && base.head().is_some() => {
                    Err(unknown(format!("{cause}, and the store has since been removed or replaced")))
                }
                None => Ok(Some(found)),
            };
        }
    }

    /// Refuses a server that would let a write through whose condition is false. It is tried once for each client, on
    /// an object of its own.
    pub(super) fn check_conditions(&self, folder: u64) -> Result<()> {
        let client = Arc::downgrade(&self.object.client);
        if CHECKED.load().iter().flat_map(|checked| checked.iter()).any(|other| other.ptr_eq(&client)) {
            return Ok(());
        }
        let name = Name::new(0);
        let name = Name { millis: name.millis + PROBE_LASTS_MILLIS, ..name };
        let replies = block_on(self.probe(folder, name));
        // Clean-up removes a probe that stays.
        let _ = self.delete(folder, &[name]);
        for reply in replies.map_err(|failure| self.object.io_error(failure))? {
            match reply {
                Err(failure) if is_refusal(&failure) => {}
                Ok(()) | Err(Failure::NotImplemented { .. } | Failure::NotSupported { .. }) => {
                    return Err(Error::unsupported(
                        "the server does not honour conditional writes, so writers could undo each other's commits; \
                         write the store on a disk and upload the file instead",
                    ));
                }
                Err(failure) => return Err(self.object.io_error(failure).into()),
            }
        }
        CHECKED.rcu(|checked| {
            let alive = checked.iter().flat_map(|checked| checked.iter()).filter(|other| other.strong_count() > 0);
            Some(Arc::new(Vec::from_iter(alive.chain([&client]).cloned())))
        });
        Ok(())
    }

    /// The replies to two writes that must be refused: one to an object that exists, and one to its earlier version.
    async fn probe(&self, folder: u64, name: Name) -> object_store::Result<[object_store::Result<()>; 2]> {
        let (client, key) = (&self.object.client, self.data_object(folder, name).path);
        let earlier = UpdateVersion::from(client.put(&key, "1".into()).await?);
        client.put(&key, "2".into()).await?;
        let put = async |mode: PutMode| {
            let send = || client.put_opts(&key, "3".into(), mode.clone().into());
            let mut reply = send().await;
            // MinIO may refuse by closing the connection, and the client does not send such a write again.
            for _ in 0..DEFAULT_RETRIES {
                if reply.as_ref().is_err_and(|failure| !is_refusal(failure) && !is_denial(failure)) {
                    reply = send().await;
                }
            }
            reply.map(drop)
        };
        Ok(join(put(PutMode::Create), put(PutMode::Update(earlier))).await.into())
    }
}

fn unknown(message: String) -> Error {
    Error::commit_unknown(io::Error::other(message))
}
