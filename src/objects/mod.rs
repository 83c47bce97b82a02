//! Objects in S3, GCS, Azure or behind HTTP: clients, ranged reads and uploads. Nothing here knows what they hold.
#![allow(dead_code, unused_imports)]

#[cfg(feature = "object-store-0_14")]
mod client;
#[cfg(feature = "object-store-0_14")]
mod download;
#[cfg(feature = "object-store-0_14")]
mod failure;
#[cfg(feature = "object-store-0_14")]
mod object;
mod options;
#[cfg(feature = "object-store-0_14")]
mod read;
#[cfg(feature = "object-store-0_14")]
mod runtime;
#[cfg(feature = "object-store-0_14")]
mod upload;

pub use options::StorageOptions;
#[cfg(feature = "object-store-0_14")]
pub(crate) use {
    download::Download,
    object::Object,
    runtime::{Task, block_on, spawn},
    upload::Upload,
};

/// The error for a URL in a build that cannot open one.
#[cfg(not(feature = "object-store-0_14"))]
pub(crate) fn lacking_feature(url: &std::path::Path) -> crate::Error {
    crate::Error::unsupported("this build lacks the cargo feature `object-store-0_14`, which URLs need").in_file(url)
}
