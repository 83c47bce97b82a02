//! A hosted store as a file, which follows its head for as long as that only grows.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arc_swap::ArcSwap;
use bytes::Bytes;

use super::contents::{Contents, Source};
use super::head::HeadObject;
use super::staging::{Goal, Staging};
use super::{Site, unsupported};
use crate::objects::merged;
use crate::store::fs::{Catalog, File, FileIdentity, Hosted, Mapping, read_through_ranges};
use crate::{Error, Result};

pub(super) struct HostedFile {
    site: Arc<Site>,
    this: Weak<Self>,
    serial: u64,
    /// Not behind a lock, which a fork could leave held.
    view: ArcSwap<View>,
    /// Only while it is being written.
    staging: Mutex<Option<Staging>>,
}

struct View {
    head: Arc<HeadObject>,
    /// The bytes past its end are then a transaction's, so it cannot follow another writer's commit.
    is_being_written: bool,
}

impl HostedFile {
    pub fn new(site: Arc<Site>, head: Arc<HeadObject>) -> Arc<Self> {
        static FILES: AtomicU64 = AtomicU64::new(0);
        let (serial, view) =
            (FILES.fetch_add(1, SeqCst), ArcSwap::from_pointee(View { head, is_being_written: false }));
        Arc::new_cyclic(|this| Self { site, this: this.clone(), serial, view, staging: Mutex::default() })
    }

    pub fn head(&self) -> Arc<HeadObject> {
        self.view.load().head.clone()
    }

    /// No device has this number.
    pub fn identity(&self) -> FileIdentity {
        (u64::MAX - 1, self.serial)
    }

    /// Moves on to `head` if it can, and returns whether it now has that or a later one. It had `before` when `head` was
    /// asked for: a head that is older than that has been put back from a copy.
    pub fn follow(&self, head: &Arc<HeadObject>, before: Option<&Arc<HeadObject>>) -> bool {
        let mut follows = false;
        self.view.rcu(|view| {
            let (own, is_being_written) = (&view.head, view.is_being_written);
            let is_same_file = (own.folder, own.file) == (head.folder, head.file);
            let is_later = is_same_file
                && head.generation >= own.generation
                && head.descends_from(own).unwrap_or(head.len >= own.len)
                && (head.len == own.len || !is_being_written);
            let was_overtaken = before.is_some_and(|before| before.generation <= head.generation)
                && own.descends_from(head) == Some(true);
            follows = is_later || (is_same_file && was_overtaken);
            if is_later { Arc::new(View { head: head.clone(), is_being_written }) } else { view.clone() }
        });
        follows
    }

    /// Names new objects for `epoch`, or else for the head's. It fails if the file is being written already.
    pub fn start_writing(&self, goal: Goal, epoch: Option<u64>) -> bool {
        let before = self.view.rcu(|view| View { head: view.head.clone(), is_being_written: true });
        if !before.is_being_written {
            let epoch = epoch.unwrap_or(before.head.epoch);
            *self.staging() = Some(Staging::new(self.site.clone(), &before.head, goal, epoch));
        }
        !before.is_being_written
    }

    fn staging(&self) -> MutexGuard<'_, Option<Staging>> {
        self.staging.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn write<T>(&self, work: impl FnOnce(&mut Staging) -> Result<T>) -> Result<T> {
        work(self.staging().as_mut().ok_or_else(|| Error::invalid("the store is not being written"))?)
    }

    /// The folder, and where a range lies, whether it is committed or the transaction's.
    fn sources(&self, range: &Range<u64>) -> io::Result<(u64, Vec<Source>)> {
        let of = |head: &HeadObject| {
            let header = head.header.len() as u64;
            let start = head.header.slice(range.start.min(header) as usize..range.end.min(header) as usize);
            let mut sources = Vec::from_iter((!start.is_empty()).then_some(Source::Held(start)));
            sources.extend(head.contents.sources(range.start.max(header)..range.end)?);
            Ok((head.folder, sources))
        };
        let head = self.head();
        if range.end <= head.len {
            return of(&head);
        }
        if let Some(staging) = &*self.staging() {
            return of(staging.file());
        }
        // The transaction has just ended.
        of(Some(&*self.head()).filter(|head| range.end <= head.len).ok_or(ErrorKind::UnexpectedEof)?)
    }

    /// Clean-up deletes only what the head no longer refers to.
    fn explain_missing_object(&self) -> Error {
        match self.site.fetch() {
            Ok(found) if found.head().is_some_and(|head| head.file == self.head().file) => {
                Error::corrupt(format_args!("an object of the store is missing from {}", self.site.data))
            }
            Ok(_) => Error::expired("its objects have been cleaned up"),
            Err(error) => error,
        }
    }
}

impl Hosted for HostedFile {
    fn opening(&self) -> Vec<Range<u64>> {
        self.head().opening.clone()
    }

    fn is_part(&self) -> bool {
        let head = self.head();
        head.generation == 0 && (head.len > 0 || self.write(|staging| Ok(staging.goal == Goal::Part)).unwrap_or(false))
    }

    fn adopt(&self, excerpt: &[u8], range: Range<u64>, offset: u64) -> Result<()> {
        let part = HeadObject::parse(&Bytes::copy_from_slice(excerpt))?;
        self.write(|staging| staging.adopt(&part, range, offset))
    }

    fn publish(&self, header: &[u8], len: u64, catalog: Catalog) -> Result<()> {
        self.write(|staging| {
            let head = staging.publish(Bytes::copy_from_slice(header), len, catalog)?;
            self.view.store(Arc::new(View { head, is_being_written: true }));
            if staging.goal != Goal::Part {
                self.site.current.store(self.this.clone().into());
            }
            Ok(())
        })
    }
}

impl File for HostedFile {
    fn hosted(&self) -> Option<&dyn Hosted> {
        Some(self)
    }

    fn status(&self) -> io::Result<(FileIdentity, u64)> {
        Ok((self.identity(), self.view.load().head.len))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        read_through_ranges(self, buffer, offset)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Vec<u8>>> {
        let (folders, reads): (Vec<u64>, _) =
            ranges.iter().map(|range| self.sources(range)).collect::<io::Result<_>>()?;
        self.site.read(folders.last().copied().unwrap_or(0), reads).map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.explain_missing_object().into_io(),
            _ => error,
        })
    }

    /// A head that lists only these ranges.
    fn excerpt(&self, ranges: Vec<Range<u64>>) -> io::Result<Vec<u8>> {
        let head = self.head();
        if head.generation == 0 {
            return head.to_bytes().map_err(Error::into_io);
        }
        let mut contents = Contents::default();
        for range in merged(ranges, 0) {
            contents.insert(range.start, head.contents.stored_sources(range)?);
        }
        let HeadObject { folder, file, generation, len, .. } = *head;
        let header = head.header.clone();
        let excerpt = HeadObject { folder, file, generation, len, header, contents, ..HeadObject::default() };
        excerpt.to_bytes().map_err(Error::into_io)
    }

    fn map(&self, _: Range<usize>) -> io::Result<Mapping> {
        unsupported()
    }

    fn write_at(&self, parts: &[&[u8]], offset: u64) -> io::Result<()> {
        self.write(|staging| staging.write(parts.concat().into(), offset)).map_err(Error::into_io)
    }

    /// What was not published goes with the lock.
    fn truncate(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    /// What was published is durable.
    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn try_lock(&self) -> io::Result<bool> {
        unsupported()
    }

    fn unlock(&self) -> io::Result<()> {
        let Some(staging) = self.staging().take() else { return Ok(()) };
        self.view.rcu(|view| View { head: view.head.clone(), is_being_written: false });
        if staging.has_turn {
            self.site.writer.store(0, SeqCst);
        }
        staging.discard().map_err(Error::into_io)
    }
}
