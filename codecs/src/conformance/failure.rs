//! What went wrong, from one call of a codec to the report that its author reads.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use super::Sample;
use crate::Error;

/// What a codec got wrong. It prints the operation, the row, the bits expected and found, and an input that repeats it.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    operation: Option<&'static str>,
    row: Option<usize>,
    sample: Option<Sample>,
}

impl Failure {
    pub(super) fn untested(message: String) -> Self {
        Self { message, operation: None, row: None, sample: None }
    }

    /// `origin` says what the input was made from.
    pub(super) fn new(codec: &str, fault: &Fault, sample: Sample, origin: &str) -> Self {
        let Fault { operation, row, detail, .. } = fault;
        let place = row.map(|row| format!(" at row {row}")).unwrap_or_default();
        let message =
            format!("{codec} fails in `{operation}`{place}: {detail}\n  input: {sample:?}\n  from:  {origin}");
        Self { message, operation: Some(operation), row: *row, sample: Some(sample) }
    }

    /// The method that failed: `estimate`, `encode`, `open`, `decode`, `get`, `gather`, `set`, `bounds`, `test` or
    /// `totals`. `None` if the codec was not run.
    pub fn operation(&self) -> Option<&str> {
        self.operation
    }

    /// The row of [the sample](Failure::sample) that was wrong, if one was.
    pub fn row(&self) -> Option<usize> {
        self.row
    }

    /// The smallest input that was found to fail. [`check_with`](super::check_with) repeats the failure with it.
    pub fn sample(&self) -> Option<&Sample> {
        self.sample.as_ref()
    }
}

/// As it displays, since `unwrap` is how most authors see it.
impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::untested(error.to_string())
    }
}

/// A failure, before it is known which input shows it best.
pub(super) struct Fault {
    pub(super) operation: &'static str,
    pub(super) row: Option<usize>,
    pub(super) detail: String,
    pub(super) kind: Kind,
    /// Whether the bytes had been cut or altered.
    pub(super) is_after_damage: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// A wrong result or an error, either of which damaged bytes may give.
    Wrong,
    Panic,
    Hang,
}

impl Fault {
    pub(super) fn new(operation: &'static str, detail: impl Into<String>) -> Self {
        Self { operation, row: None, detail: detail.into(), kind: Kind::Wrong, is_after_damage: false }
    }

    pub(super) fn at(self, row: usize) -> Self {
        Self { row: Some(row), ..self }
    }

    /// Adds what was being asked, or what had gone before.
    pub(super) fn noting(self, note: impl fmt::Display) -> Self {
        Self { detail: format!("{}, {note}", self.detail), ..self }
    }
}

/// The first panic among `outcomes`, or else their first fault: on damaged bytes only a panic counts.
pub(super) fn worst(outcomes: impl IntoIterator<Item = Result<(), Fault>>) -> Result<(), Fault> {
    outcomes.into_iter().filter_map(Result::err).min_by_key(|fault| fault.kind == Kind::Wrong).map_or(Ok(()), Err)
}

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
    static PANIC_PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Calls a codec, and turns an error or a panic into a fault.
pub(super) fn attempt<T>(operation: &'static str, call: impl FnOnce() -> crate::Result<T>) -> Result<T, Fault> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| match IS_CATCHING.get() {
            true => PANIC_PLACE.set(info.location().map(ToString::to_string)),
            false => earlier(info),
        }));
    });
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(was_catching);
    let payload = match outcome {
        Ok(result) => return result.map_err(|error| Fault::new(operation, format!("it gives the error \"{error}\""))),
        Err(payload) => payload,
    };
    let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    let place = PANIC_PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
    let detail = format!("it panicked{place} with \"{}\"", text.unwrap_or_default());
    Err(Fault { kind: Kind::Panic, ..Fault::new(operation, detail) })
}
