//! Why bytes could not be decoded, or a codec could not be used.

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why bytes could not be decoded, or a codec could not be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are truncated or altered.
    #[error("damaged data: {0}")]
    Corrupt(&'static str),
    /// One of the [`limits`](crate::limits) would be passed.
    #[error("{what} is {found}, over the limit of {limit}")]
    Limit {
        /// The quantity that is limited.
        what: &'static str,
        /// How large it is.
        found: u64,
        /// How large it may be.
        limit: u64,
    },
    /// The registry has no codec of this name or id.
    #[error("unknown codec {0}")]
    UnknownCodec(String),
    /// The forced codec of this name cannot hold the values.
    #[error("the codec {0} cannot hold these values")]
    Declined(String),
    /// The registry cannot be changed in this way.
    #[error("{0}")]
    Registry(String),
}

#[inline]
pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Corrupt(otherwise)) }
}

#[inline]
pub(crate) fn within(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found <= limit { Ok(()) } else { Err(Error::Limit { what, found: found as u64, limit: limit as u64 }) }
}
