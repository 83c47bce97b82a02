//! Stores at URLs. An *uploaded* one is a plain file in one object, and is only read. A *hosted* one is the same bytes in
//! immutable objects, and a small *head* that lists them, which each commit replaces by a conditional write.

mod clean;
mod contents;
mod head;
mod hosted;
mod name;
mod replace;
mod staging;
mod uploaded;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use bytes::Bytes;
use head::HeadObject;
use hosted::HostedFile;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, UpdateVersion};
use staging::Goal;
use uploaded::Uploaded;

use super::file::random_id;
use super::fs::{Cleaned, Existing, File, FileIdentity, FileSystem, HEAD_MAGIC, Host, Stage};
use crate::limits::MAX_HEAD_BYTES;
use crate::objects::{Object, block_on};
use crate::{Error, Place, Result, StoreOptions};

/// What the first request asks for. It holds the whole head of any store but one of many thousand objects.
const FIRST_READ_BYTES: u64 = 320 << 10;

/// The file system that holds only the store at one URL.
pub(super) struct Bucket(Arc<Site>);

/// What a handle and its files know of their URL.
struct Site {
    url: PathBuf,
    object: Object,
    /// Beside the head, with a folder for each store that has had its key.
    data: Key,
    object_bytes: u64,
    /// What the key held when it was last read or written, and when that was.
    seen: ArcSwapOption<(Instant, Found)>,
    /// The file that follows the head.
    current: ArcSwap<Weak<HostedFile>>,
    /// The process of the thread that is writing, or 0. A forked child does not inherit its turn.
    writer: AtomicU32,
}

/// What the store's key holds.
#[derive(Clone)]
enum Found {
    /// With the words for it, which tell a missing bucket from a missing object.
    Nothing(String),
    Head(UpdateVersion, Arc<HeadObject>),
    /// It starts like a head, but cannot be read.
    BadHead(ObjectMeta, Bytes),
    /// Any other object, and its first bytes.
    Plain(ObjectMeta, Bytes),
}

impl Found {
    fn version(&self) -> Option<UpdateVersion> {
        match self {
            Self::Nothing(_) => None,
            Self::Head(version, _) => Some(version.clone()),
            Self::BadHead(meta, _) | Self::Plain(meta, _) => Some(version_of(meta)),
        }
    }

    fn head(&self) -> Option<&Arc<HeadObject>> {
        if let Self::Head(_, head) = self { Some(head) } else { None }
    }

    /// The head, or why there is no store to write to.
    fn writable_head(&self) -> Result<Arc<HeadObject>> {
        match self {
            Self::Nothing(why) => Err(io::Error::new(ErrorKind::NotFound, why.clone()).into()),
            Self::Head(_, head) => Ok(head.clone()),
            Self::BadHead(meta, bytes) => {
                Error::check_limit("the size of a store's head", meta.size, MAX_HEAD_BYTES)?;
                HeadObject::parse(bytes).map(Arc::new)
            }
            Self::Plain(..) => Err(Error::read_only(
                "a file that was uploaded can only be read; a backup of it to another URL can be edited",
            )),
        }
    }
}

fn version_of(meta: &ObjectMeta) -> UpdateVersion {
    UpdateVersion { e_tag: meta.e_tag.clone(), version: meta.version.clone() }
}

impl Site {
    /// Reads the key afresh.
    fn fetch(&self) -> Result<Found> {
        let (asked, known) = (Instant::now(), self.seen.load_full());
        let known = known.as_ref().map(|seen| &seen.1);
        let found = match block_on(self.get(known)) {
            Err(error @ object_store::Error::NotFound { .. }) => {
                Found::Nothing(self.object.io_error(error).to_string())
            }
            found => found.map_err(|error| self.object.io_error(error))?,
        };
        self.seen.store(Some(Arc::new((asked, found.clone()))));
        Ok(found)
    }

    async fn get(&self, known: Option<&Found>) -> object_store::Result<Found> {
        let e_tag = known.and_then(|known| known.version()?.e_tag);
        let len = FIRST_READ_BYTES + known.and_then(Found::head).map_or(0, |head| head.table_bytes());
        let (mut meta, mut bytes) = match (self.object.get_start(len, e_tag).await, known) {
            (Err(object_store::Error::NotModified { .. }), Some(known)) => return Ok(known.clone()),
            (reply, _) => reply?,
        };
        // The whole head again and not its rest, since a busy store's may never stay the same for two requests.
        if bytes.starts_with(&HEAD_MAGIC) && (bytes.len() as u64) < meta.size && meta.size <= MAX_HEAD_BYTES as u64 {
            (meta, bytes) = self.object.get_start(MAX_HEAD_BYTES as u64, None).await?;
        }
        if !bytes.starts_with(&HEAD_MAGIC) {
            return Ok(Found::Plain(meta, bytes));
        }
        Ok(match HeadObject::parse(&bytes) {
            Ok(head) => Found::Head(version_of(&meta), head.into()),
            Err(_) => Found::BadHead(meta, bytes),
        })
    }

    /// The file at the key now.
    fn open(self: &Arc<Self>) -> Result<Arc<dyn File>> {
        let before = self.current.load().upgrade().map(|file| file.head());
        match self.fetch()? {
            Found::Plain(meta, start) => Ok(Arc::new(Uploaded::new(self.object.clone(), meta, start))),
            found => Ok(self.file_at(found.writable_head()?, before)),
        }
    }

    /// The current file if it can follow `head`, and so keep its cache, or else a new one. The current one was at
    /// `before` when the head was asked for.
    fn file_at(self: &Arc<Self>, head: Arc<HeadObject>, before: Option<Arc<HeadObject>>) -> Arc<HostedFile> {
        let current = self.current.load().upgrade();
        current.filter(|file| file.follow(&head, before.as_ref())).unwrap_or_else(|| self.new_current(head))
    }

    fn new_current(self: &Arc<Self>, head: Arc<HeadObject>) -> Arc<HostedFile> {
        let file = HostedFile::new(self.clone(), head);
        self.current.store(Arc::downgrade(&file).into());
        file
    }

    fn check_writable(&self) -> Result<()> {
        match self.object.is_on_web() {
            true => Err(Error::read_only("a store on a web server can only be read")),
            false => Ok(()),
        }
    }

    /// The caller has the turn.
    fn lock_current(self: &Arc<Self>) -> Result<Arc<HostedFile>> {
        self.check_writable()?;
        let head = self.fetch()?.writable_head()?;
        self.check_conditions(head.folder)?;
        let mut file = self.file_at(head.clone(), None);
        while !file.start_writing(Goal::Extend, None) {
            file = self.new_current(head.clone());
        }
        Ok(file)
    }

    /// Where a new file's or a part's objects go, given what the key holds.
    fn stage_after(&self, found: &Found) -> Result<Stage> {
        let stage = match found.head() {
            Some(head) => Stage { folder: head.folder, epoch: head.epoch },
            None => Stage { folder: random_id(), epoch: 0 },
        };
        self.check_conditions(stage.folder).map(|()| stage)
    }
}

impl Bucket {
    /// Makes no request.
    pub fn at(url: &Path, options: &StoreOptions) -> Result<Self> {
        let object = Object::at(url, &options.storage)?;
        let data = Key::parse(format!("{}.data", object.path)).ok().filter(|_| !object.path.as_ref().is_empty());
        let data = data.ok_or_else(|| Error::invalid("the URL names no object").in_file(url))?;
        let (url, (seen, current, writer)) = (crate::urls::without_secrets(url).into_owned(), Default::default());
        Ok(Self(Arc::new(Site { url, object, data, object_bytes: options.object_bytes as u64, seen, current, writer })))
    }
}

impl Host for Bucket {
    fn url(&self) -> &Path {
        &self.0.url
    }

    fn try_lock(&self) -> Result<Option<Arc<dyn File>>> {
        if self.0.writer.swap(std::process::id(), SeqCst) == std::process::id() {
            return Ok(None);
        }
        Ok(Some(self.0.lock_current().inspect_err(|_| self.0.writer.store(0, SeqCst))?))
    }

    fn create(&self, existing: Existing) -> Result<Arc<dyn File>> {
        let site = &self.0;
        site.check_writable()?;
        let (goal, stage) = match existing {
            Existing::Ignore(stage) => (Goal::Part, stage),
            Existing::Locked(identity) => {
                let file = site.current.load().upgrade().filter(|file| file.identity() == identity);
                let head = file.ok_or_else(Error::lost_race)?.head();
                (Goal::Supersede(head.header.clone()), Stage { folder: head.folder, epoch: head.epoch })
            }
            Existing::Replace => (Goal::Replace, site.stage_after(&site.fetch()?)?),
            Existing::Refuse => match site.fetch()? {
                nothing @ Found::Nothing(_) => (Goal::Create, site.stage_after(&nothing)?),
                _ => return Err(Error::AlreadyExists { place: Place::default() }),
            },
        };
        let file = HostedFile::new(site.clone(), HeadObject::unpublished(stage).into());
        // A file that takes another's place starts an epoch, so that the objects of the two can be told apart.
        let epoch = stage.epoch + u64::from(goal != Goal::Part);
        file.start_writing(goal, Some(epoch));
        Ok(file)
    }

    fn stage(&self) -> Result<Stage> {
        self.0.check_writable()?;
        self.0.stage_after(&self.0.fetch()?)
    }

    fn open_excerpt(&self, excerpt: &[u8]) -> Result<Arc<dyn File>> {
        Ok(match excerpt.starts_with(&HEAD_MAGIC) {
            true => HostedFile::new(self.0.clone(), HeadObject::parse(&Bytes::copy_from_slice(excerpt))?.into()),
            false => Arc::new(Uploaded::from_excerpt(self.0.object.clone(), excerpt)?),
        })
    }

    fn clean_up(&self, grace: Duration) -> Result<Cleaned> {
        self.0.check_writable().and_then(|()| self.0.clean_up(grace))
    }
}

fn unsupported<T>() -> io::Result<T> {
    Err(ErrorKind::Unsupported.into())
}

/// Only reading goes by names. Writing goes through [`Host`].
impl FileSystem for Bucket {
    fn host(&self) -> Option<&dyn Host> {
        Some(self)
    }

    fn locate(&self, _: &Path) -> io::Result<PathBuf> {
        Ok(self.0.url.clone())
    }

    fn open(&self, _: &Path, _: bool) -> io::Result<Box<dyn File>> {
        unsupported()
    }

    fn open_shared(&self, _: &Path) -> io::Result<Arc<dyn File>> {
        self.0.open().map_err(Error::into_io)
    }

    fn create(&self, _: &Path, _: &Path) -> io::Result<Box<dyn File>> {
        unsupported()
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        Ok(self.open_shared(path)?.status()?.0)
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }

    fn rename(&self, _: &Path, _: &Path, _: bool) -> io::Result<()> {
        unsupported()
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        unsupported()
    }

    fn sync_name(&self, _: &Path, _: &dyn File) -> io::Result<()> {
        Ok(())
    }
}
