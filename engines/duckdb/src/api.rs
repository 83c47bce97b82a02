//! The habits of DuckDB's C interface: errors, text, handles that must be destroyed, and state that it keeps for us.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use newchunk::Error;
use sys::DUCKDB_V2_ERROR as Code;

use crate::sys;

/// An error on its way to DuckDB, whose code chooses the kind that the user sees.
pub struct Failure {
    code: Code,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn invalid(message: impl ToString) -> Self {
        Self { code: Code::DUCKDB_V2_ERROR_INPUT_INVALID, message: message.to_string() }
    }

    pub fn forbidden(message: impl ToString) -> Self {
        Self { code: Code::DUCKDB_V2_ERROR_CONFIGURATION_PERMISSION, message: message.to_string() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Io { .. } | Error::Corrupt { .. } => {
                Self { code: Code::DUCKDB_V2_ERROR_IO_GENERAL, message: error.to_string() }
            }
            other => Self::invalid(other),
        }
    }
}

/// Calls a function of DuckDB's whose last parameter is for its error.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let mut error = std::ptr::null_mut();
        let code = $crate::sys::$function($($argument,)* &mut error);
        $crate::api::check(code, error)
    }};
}

/// As [`call`], and gives what the function leaves in the parameter before that.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = std::mem::zeroed();
        $crate::api::call!($function($($argument,)* &mut out)).map(|()| out)
    }};
}

pub(crate) use {call, get};

/// # Safety
/// `error` must be null, or what the call that gave `code` left.
pub unsafe fn check(code: Code, mut error: sys::duckdb_v2_error_info_handle) -> Result<()> {
    if code == Code::DUCKDB_V2_ERROR_NONE {
        return Ok(());
    }
    let mut message = text("");
    // SAFETY: both functions accept null, and the message is copied before its owner is destroyed.
    unsafe {
        sys::duckdb_v2_error_info_get_raw_text(error, &mut message);
        let message = string(message);
        sys::duckdb_v2_error_info_destroy(&mut error);
        Err(Failure { code, message })
    }
}

/// Runs the body of a callback, and reports its failure or panic through `error`.
///
/// # Safety
/// `error` must be the parameter that DuckDB passed to the callback.
pub unsafe fn callback(error: *mut sys::duckdb_v2_error_info_handle, body: impl FnOnce() -> Result<()>) {
    // DuckDB would shut the whole database after an internal error, though only this query is lost.
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Failure::invalid(format_args!("a bug in newchunk: {}", message.unwrap_or("no message"))))
    });
    if let Err(Failure { code, message }) = outcome {
        // SAFETY: DuckDB gives each callback a live error to fill in, and copies the text.
        unsafe {
            sys::duckdb_v2_error_info_set_code(*error, code);
            sys::duckdb_v2_error_info_set_text(*error, &text(&message));
        }
    }
}

/// Lends text to a call.
pub fn text(text: &str) -> sys::duckdb_v2_str {
    sys::duckdb_v2_str { ptr: text.as_ptr().cast(), len: text.len() as u64 }
}

/// # Safety
/// The owner of `view` must be alive.
pub unsafe fn bytes(view: sys::duckdb_v2_str) -> Vec<u8> {
    if view.len == 0 {
        return Vec::new();
    }
    // SAFETY: a view that is not empty points at `len` bytes.
    unsafe { std::slice::from_raw_parts(view.ptr.cast(), view.len as usize) }.to_vec()
}

/// # Safety
/// As for [`bytes`].
pub unsafe fn string(view: sys::duckdb_v2_str) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(&unsafe { bytes(view) }).into_owned()
}

/// A handle that is destroyed when it is dropped.
pub struct Owned<T> {
    pub handle: *mut T,
    destroy: unsafe extern "C" fn(*mut *mut T) -> Code,
}

impl<T> Owned<T> {
    /// # Safety
    /// Nothing else may destroy `handle`, and `destroy` must be the function for its type.
    pub unsafe fn new(handle: *mut T, destroy: unsafe extern "C" fn(*mut *mut T) -> Code) -> Self {
        Self { handle, destroy }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the promise of `new`.
        unsafe { (self.destroy)(&mut self.handle) };
    }
}

/// State for DuckDB to keep, hand back to callbacks, and drop.
pub fn state<T>(value: T) -> sys::duckdb_v2_opaque {
    unsafe extern "C" fn destroy<T>(state: *mut c_void) {
        // SAFETY: DuckDB calls this once, with the pointer of the box below.
        let state = unsafe { Box::from_raw(state.cast::<T>()) };
        drop(catch_unwind(AssertUnwindSafe(|| drop(state))));
    }
    sys::duckdb_v2_opaque { ptr: Box::into_raw(Box::new(value)).cast(), destroy: Some(destroy::<T>), equals: None }
}
