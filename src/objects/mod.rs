//! Objects in S3, GCS, Azure or behind HTTP: clients, ranged reads and uploads. Nothing here knows what they hold.

#[cfg(feature = "object-store-0_14")]
mod client;
#[cfg(all(feature = "object-store-0_14", feature = "arrow-60"))]
mod download;
#[cfg(feature = "object-store-0_14")]
mod failure;
#[cfg(feature = "object-store-0_14")]
mod object;
mod options;
mod ranges;
#[cfg(feature = "object-store-0_14")]
mod read;
#[cfg(feature = "object-store-0_14")]
mod runtime;
#[cfg(all(feature = "object-store-0_14", feature = "arrow-60"))]
mod upload;

pub use options::StorageOptions;
pub(crate) use ranges::merged;
#[cfg(all(feature = "object-store-0_14", feature = "arrow-60"))]
pub(crate) use {download::Download, upload::Upload};
#[cfg(feature = "object-store-0_14")]
pub(crate) use {
    failure::was_sent_again,
    object::Object,
    runtime::{Task, block_on, spawn},
};

/// The error for a URL in a build that cannot open one.
#[cfg(not(feature = "object-store-0_14"))]
pub(crate) fn lacking_feature(url: &std::path::Path) -> crate::Error {
    crate::Error::unsupported("this build lacks the cargo feature `object-store-0_14`, which URLs need").in_file(url)
}
