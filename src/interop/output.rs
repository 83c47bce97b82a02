//! Output files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

#[cfg(feature = "object-store-0_14")]
use crate::objects::{Object, Upload};
use crate::store::NewFile;
use crate::store::fs::FileIdentity;
use crate::urls::{shown, without_secrets};
use crate::{Error, Place, Result, StorageOptions, is_url};

/// A buffered file that gets its name on [`AtomicFile::commit`]. Dropping it leaves nothing behind.
pub(crate) struct AtomicFile {
    destination: Destination,
    path: PathBuf,
    overwrite: bool,
}

enum Destination {
    File(BufWriter<NewFile>),
    /// A device or a pipe, which cannot be replaced and so is written to directly.
    Device(BufWriter<File>),
    #[cfg(feature = "object-store-0_14")]
    Object(Object, Box<Upload>),
}

impl AtomicFile {
    pub(crate) fn create(path: impl AsRef<Path>, overwrite: bool, storage: &StorageOptions) -> Result<Self> {
        let path = path.as_ref();
        let destination = if is_url(path) { upload(path, overwrite, storage) } else { open(path, overwrite) };
        let destination = destination.map_err(|error| error.in_file(path))?;
        Ok(Self { destination, path: path.to_owned(), overwrite })
    }

    #[cfg(feature = "cli")]
    pub(crate) fn can_seek(&self) -> bool {
        matches!(self.destination, Destination::File(_))
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        self.flush().map_err(|cause| Error::from(cause).in_file(&self.path))?;
        match self.destination {
            Destination::File(file) => {
                file.into_parts().0.publish(self.overwrite).map_err(|error| error.in_file(&self.path))
            }
            Destination::Device(_) => Ok(()),
            #[cfg(feature = "object-store-0_14")]
            Destination::Object(object, upload) => {
                // An upload in parts takes no condition, so the nearest thing is to look again.
                check_vacant(&object, self.overwrite)?;
                upload.finish().map(drop).map_err(|cause| Error::from(cause).in_file(&self.path))
            }
        }
    }
}

fn open(path: &Path, overwrite: bool) -> Result<Destination> {
    const BUFFER_BYTES: usize = 1 << 16;
    match fs::metadata(path) {
        Ok(existing) if !existing.is_file() => {
            Ok(Destination::Device(BufWriter::with_capacity(BUFFER_BYTES, File::options().write(true).open(path)?)))
        }
        Ok(_) if !overwrite => Err(Error::AlreadyExists { place: Place::default() }),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(Destination::File(BufWriter::with_capacity(BUFFER_BYTES, NewFile::create(path)?))),
    }
}

#[cfg(feature = "object-store-0_14")]
fn upload(url: &Path, overwrite: bool, storage: &StorageOptions) -> Result<Destination> {
    let object = Object::at(url, storage)?;
    if object.is_on_web() {
        return Err(Error::unsupported("a web server is only read; write to an s3://, gs:// or az:// URL"));
    }
    check_vacant(&object, overwrite)?;
    let upload = Box::new(object.upload());
    Ok(Destination::Object(object, upload))
}

#[cfg(not(feature = "object-store-0_14"))]
fn upload(url: &Path, _: bool, _: &StorageOptions) -> Result<Destination> {
    Err(crate::objects::lacking_feature(url))
}

#[cfg(feature = "object-store-0_14")]
fn check_vacant(object: &Object, overwrite: bool) -> Result<()> {
    if !overwrite && object.exists()? {
        return Err(Error::AlreadyExists { place: Place::default() }.in_file(object.to_string()));
    }
    Ok(())
}

/// Refuses an output that is the `source` itself, by whatever path, link or redirection. `None` is standard output.
pub(crate) fn refuse_source(source: &Path, output: Option<&Path>) -> Result<()> {
    if is_url(source) && output.is_some_and(|output| without_secrets(output) == without_secrets(source)) {
        return Err(Error::invalid(format_args!("the output is the input itself, {}; choose another", shown(source))));
    }
    if let (Ok(read), Ok(written)) = (identity(Some(source)), identity(output))
        && read == written
    {
        let source = source.display();
        return Err(Error::invalid(format_args!("the output is the same file as the input, {source}; choose another")));
    }
    Ok(())
}

#[cfg(unix)]
fn identity(path: Option<&Path>) -> io::Result<FileIdentity> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    let stdout = || File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata();
    path.map_or_else(stdout, fs::metadata).map(|metadata| (metadata.dev(), metadata.ino()))
}

/// On a drive that gives its files no ids, only their paths tell them apart.
#[cfg(windows)]
fn identity(path: Option<&Path>) -> io::Result<(FileIdentity, Option<PathBuf>)> {
    use std::os::windows::io::AsHandle;

    use crate::store::fs::{File as _, FileSystem, OS};

    let stdout = || Ok(File::from(io::stdout().as_handle().try_clone_to_owned()?).status()?.0);
    let identity = path.map_or_else(stdout, |path| OS.identity(path))?;
    Ok((identity, path.filter(|_| matches!(identity, (_, 0 | u64::MAX))).map(fs::canonicalize).transpose()?))
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.destination {
            Destination::File(file) => file.write(bytes),
            Destination::Device(device) => device.write(bytes),
            #[cfg(feature = "object-store-0_14")]
            Destination::Object(_, upload) => upload.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.destination {
            Destination::File(file) => file.flush(),
            Destination::Device(device) => device.flush(),
            #[cfg(feature = "object-store-0_14")]
            Destination::Object(..) => Ok(()),
        }
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match &mut self.destination {
            Destination::File(file) => file.seek(to),
            Destination::Device(device) => device.seek(to),
            #[cfg(feature = "object-store-0_14")]
            Destination::Object(..) => Err(ErrorKind::NotSeekable.into()),
        }
    }
}
