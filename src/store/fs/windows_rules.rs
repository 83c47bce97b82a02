//! Keeps the promises of [`FileSystem`] on a disk that has the rules of Windows. This builds on every system, so that the
//! tests can put it over a simulated disk.
//!
//! Only NTFS renames over a file that is open. Elsewhere, as on exFAT and SMB, `NAME` is replaced in four steps:
//!
//! 1. The new file becomes `NAME.newchunk-new`.
//! 2. The old one becomes `NAME.newchunk-old`.
//! 3. The new one becomes `NAME`. This is the commit point.
//! 4. The old one is removed.
//!
//! Only between steps 2 and 3 do both those names exist without `NAME`. The old file is then *aside*, and stands for `NAME`.
//! So what a crash leaves at another step never brings back a store that has since been deleted.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::{File, FileIdentity, FileSystem, Ticket};

/// How often a name is looked for, since a replacement may move on between any two calls.
const LOOKS: usize = 3;

/// How many removed files of one folder can still be open.
const REMOVED_NAMES: usize = 4096;

/// The files of `F`, which has the rules of Windows.
pub struct WindowsRules<F>(pub F);

/// The names that files have while one replaces the other.
struct Steps {
    name: PathBuf,
    new: PathBuf,
    old: PathBuf,
}

impl Steps {
    fn of(name: PathBuf) -> Self {
        Self { new: name.with_added_extension("newchunk-new"), old: name.with_added_extension("newchunk-old"), name }
    }
}

/// `None` if there is no such file. There is none with a name that is too long.
fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => Ok(None),
        result => result.map(Some),
    }
}

impl<F: FileSystem> WindowsRules<F> {
    fn exists(&self, path: &Path) -> io::Result<bool> {
        Ok(found(self.0.identity(path))?.is_some())
    }

    /// Calls `reach` with the path, or with that of the file that is aside.
    fn find<T>(&self, path: &Path, reach: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        for _ in 1..LOOKS {
            match reach(path) {
                // A file that is just losing its name refuses to be opened.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => {}
                reached => return reached,
            }
            let steps = Steps::of(self.0.follow_links(path)?);
            if self.exists(&steps.new)?
                && let Some(reached) = found(reach(&steps.old))?
            {
                return Ok(reached);
            }
        }
        reach(path)
    }

    /// Gives its name back to a file that a dead process left aside. Returns whether a living one has it aside.
    fn put_back(&self, steps: &Steps) -> io::Result<bool> {
        let is_aside = || io::Result::Ok(!self.exists(&steps.name)? && self.exists(&steps.old)?);
        if !is_aside()? {
            return Ok(false);
        }
        let Some(new) = found(self.0.open(&steps.new, false))? else { return Ok(false) };
        // A new file is locked until it has its name.
        if !new.try_lock()? {
            return Ok(true);
        }
        let undo = || {
            if found(self.0.identity(&steps.new))? == Some(new.status()?.0) && is_aside()? {
                self.0.rename(&steps.old, &steps.name, false)?;
                self.remove(&steps.new)?;
            }
            Ok(false)
        };
        let undone = undo();
        new.unlock().and(undone)
    }

    fn replace_in_steps(&self, from: &Path, Steps { name, new, old }: &Steps) -> io::Result<()> {
        for left_behind in [new, old] {
            if self.exists(left_behind)? {
                self.remove(left_behind)?;
            }
        }
        self.0.rename(from, new, false)?;
        let failure = match self.0.rename(name, old, false) {
            Ok(()) => match self.0.rename(new, name, false) {
                Ok(()) => {
                    // If this fails, the next replacement removes it.
                    let _ = self.remove(old);
                    return Ok(());
                }
                Err(failure) => self.0.rename(old, name, false).map(|()| failure)?,
            },
            Err(failure) => failure,
        };
        self.0.rename(new, from, false).and(Err(failure))
    }
}

impl<F: FileSystem> FileSystem for WindowsRules<F> {
    fn locate(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.locate(path)
    }

    fn open(&self, path: &Path, writable: bool) -> io::Result<Box<dyn File>> {
        if writable {
            match self.0.open(path, true) {
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    self.put_back(&Steps::of(self.0.follow_links(path)?))?;
                }
                // The file may be just losing its name.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                opened => return opened,
            }
        }
        self.find(path, |path| self.0.open(path, writable))
    }

    fn create(&self, path: &Path, like: &Path) -> io::Result<Box<dyn File>> {
        self.0.create(path, like)
    }

    fn identity(&self, path: &Path) -> io::Result<FileIdentity> {
        self.find(path, |path| self.0.identity(path))
    }

    fn follow_links(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.follow_links(path)
    }

    /// One reader's map would stop every writer from cutting off an uncommitted end, and from replacing the file.
    fn may_map(&self) -> bool {
        false
    }

    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()> {
        let steps = Steps::of(to.to_owned());
        if self.put_back(&steps)? {
            return Err(if replace { ErrorKind::ResourceBusy } else { ErrorKind::AlreadyExists }.into());
        }
        match self.0.rename(from, to, replace) {
            Err(error) if replace && error.kind() == ErrorKind::PermissionDenied && self.exists(to)? => {
                self.replace_in_steps(from, &steps)
            }
            renamed => renamed,
        }
    }

    /// A removed file may keep its name until it is closed, so it first gets one that nobody wants.
    fn remove(&self, path: &Path) -> io::Result<()> {
        for number in 0..REMOVED_NAMES {
            let unwanted = path.with_file_name(format!(".newchunk-removed-{number}.tmp"));
            // This also removes what a crash left there.
            if matches!(found(self.0.remove(&unwanted)), Ok(None)) {
                match self.0.rename(path, &unwanted, false) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    renamed => return renamed.map(|()| drop(self.0.remove(&unwanted))),
                }
            }
        }
        self.0.remove(path)
    }

    /// A directory cannot be synced. A file's name is among what its own sync stores.
    fn sync_name(&self, _: &Path, file: &dyn File) -> io::Result<()> {
        file.sync_all()
    }

    fn join_queue(&self, path: &Path) -> io::Result<Box<dyn Ticket>> {
        self.0.join_queue(path)
    }
}
