//! The bytes of an input, which can be read more than once: a file's, or an object's.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use super::Format;
#[cfg(feature = "object-store-0_14")]
use crate::objects::{Download, Object};
use crate::{Result, StorageOptions};

pub(crate) trait Readable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Readable for T {}

#[derive(Debug, Clone)]
pub(crate) enum Contents {
    File(PathBuf),
    /// With the format that its first bytes and its name suggest.
    #[cfg(feature = "object-store-0_14")]
    Object(Download, Format),
}

impl Contents {
    #[cfg(feature = "object-store-0_14")]
    pub(crate) fn at_url(url: &Path, storage: &StorageOptions) -> Result<Self> {
        let (download, head) = Object::at(url, storage)?.download(super::format::HEAD_BYTES)?;
        Ok(Self::Object(download, Format::of_head(&head, url)))
    }

    #[cfg(not(feature = "object-store-0_14"))]
    pub(crate) fn at_url(url: &Path, _: &StorageOptions) -> Result<Self> {
        Err(crate::objects::lacking_feature(url))
    }

    pub(crate) fn len(&self) -> io::Result<u64> {
        match self {
            Self::File(path) => Ok(path.metadata()?.len()),
            #[cfg(feature = "object-store-0_14")]
            Self::Object(download, _) => Ok(download.len()),
        }
    }

    pub(crate) fn open(&self) -> io::Result<Box<dyn Readable>> {
        match self {
            Self::File(path) => Ok(Box::new(File::open(path)?)),
            #[cfg(feature = "object-store-0_14")]
            Self::Object(download, _) => Ok(Box::new(download.reader(0..download.len()))),
        }
    }

    /// For an object, a reader of just this range, which is fetched beside those of other such readers.
    #[cfg(feature = "parquet")]
    pub(crate) fn fetch(&self, range: std::ops::Range<u64>) -> Option<Box<dyn Readable>> {
        match (self, range) {
            (Self::File(_), _) => None,
            #[cfg(feature = "object-store-0_14")]
            (Self::Object(download, _), range) => Some(Box::new(download.reader(range))),
        }
    }

    /// As [`Format::of_file`], if it is called `name`.
    pub(crate) fn format(&self, name: &Path) -> Result<Format> {
        match self {
            Self::File(path) => Format::of_file_named(path, name),
            #[cfg(feature = "object-store-0_14")]
            Self::Object(_, format) => Ok(*format),
        }
    }
}
