//! Reports from long work.

use std::fmt;
use std::sync::Arc;

use crate::Result;

/// Something that an import or export has to report.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of the work is done. An import starts again from 0 if a late row changes the types that it guessed.
    #[non_exhaustive]
    Progress {
        /// Rows so far.
        rows: u64,
        /// The part done, from 0 to 1, if the whole is known.
        fraction: Option<f64>,
    },
    /// One line for the user, about something that was inferred, renamed or skipped.
    Notice(&'a str),
}

/// A callback for [`Event`]s, which is called on the thread that started the work.
///
/// If it returns an error, such as [`Error::cancelled`](crate::Error::cancelled), the work stops and changes nothing.
#[derive(Clone)]
pub struct Observer(Arc<Callback>);

type Callback = dyn Fn(Event<'_>) -> Result<()> + Send + Sync;

impl Observer {
    /// Wraps a callback.
    pub fn new(callback: impl Fn(Event<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(callback))
    }

    /// Calls the callback.
    pub fn notify(&self, event: Event<'_>) -> Result<()> {
        self.0(event)
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}
