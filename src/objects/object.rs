//! One object: where it is, and the client that reaches it.

use std::sync::Arc;
use std::{fmt, io};

use object_store::ObjectStore;
use object_store::path::Path as Key;

use super::client::{Settings, is_host_name};
use super::{StorageOptions, failure};
use crate::{Error, Result, urls};

/// The place of an object, which need not exist. It prints as its URL, without secrets.
#[derive(Clone)]
pub(crate) struct Object {
    /// It retries by itself, so a conditional write whose reply was lost may come back as refused.
    pub client: Arc<dyn ObjectStore>,
    pub path: Key,
    /// The scheme, and the bucket or host.
    origin: Arc<str>,
    secrets: Arc<[String]>,
    pub(super) retries: usize,
}

impl Object {
    /// Makes no request. A bucket's keys are taken as they are written, and a web server's paths are percent-decoded.
    pub fn at(url: impl AsRef<std::path::Path>, options: &StorageOptions) -> Result<Self> {
        Self::parse(url.as_ref(), options).map_err(|error| error.in_file(url))
    }

    fn parse(url: &std::path::Path, options: &StorageOptions) -> Result<Self> {
        let (scheme, rest) = urls::split(url).ok_or_else(|| Error::invalid("this is not a URL"))?;
        if urls::host_start(rest) > 0 {
            return Err(Error::invalid("a URL cannot hold a user or a password; give keys as storage options"));
        }
        let (origin, query, path) = if scheme.starts_with("http") {
            let url = url::Url::parse(&format!("{scheme}://{rest}"));
            let url = url.map_err(|fault| Error::invalid(format_args!("this is not a URL: {fault}")))?;
            if url.domain().is_some_and(|domain| !is_host_name(domain)) {
                return Err(Error::invalid("the URL names no host"));
            }
            let query = url.query().map(|query| format!("/?{query}")).unwrap_or_default();
            (url[..url::Position::BeforePath].to_owned(), query, Key::from_url_path(url.path()))
        } else {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            if rest.contains('?') {
                return Err(Error::invalid("the URL of a bucket cannot hold a `?`; give settings as storage options"));
            }
            if !is_host_name(bucket) {
                return Err(Error::invalid(format_args!("the URL names no bucket; write {scheme}://BUCKET/KEY")));
            }
            (format!("{scheme}://{bucket}"), String::new(), Key::parse(key))
        };
        let path = path.map_err(|_| Error::invalid("a part of the URL's path is empty, `.`, `..` or not printable"))?;
        let settings = Settings::new(scheme, format!("{origin}{query}"), options)?;
        let secrets = settings.secrets();
        let client = options.client.clone().map_or_else(|| settings.client(), Ok).map_err(|error| {
            Error::invalid(format_args!("the storage options do not work: {}", failure::explain(&error, &secrets)))
        })?;
        Ok(Self { client, path, origin: origin.into(), secrets: secrets.into(), retries: settings.retries })
    }

    /// Another object of the same bucket or server.
    pub fn with_path(&self, path: Key) -> Self {
        Self { path, ..self.clone() }
    }

    /// Whether it lies on a web server, which is only read.
    pub fn is_on_web(&self) -> bool {
        self.origin.starts_with("http")
    }

    /// A failed request in plain words. A failed condition has the kind `StaleNetworkFileHandle`.
    pub fn io_error(&self, error: object_store::Error) -> io::Error {
        failure::explain(&error, &self.secrets)
    }

    /// As [`io_error`](Self::io_error), with the URL.
    #[cfg(feature = "arrow-60")]
    pub fn error(&self, error: object_store::Error) -> Error {
        Error::from(self.io_error(error)).in_file(self.to_string())
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.origin, self.path)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
