//! Finding the type that holds every value of a column, and reading values by it.

mod evidence;
pub(super) mod numbers;
mod reading;
pub(super) mod words;

pub(super) use evidence::{Evidence, Locale};
pub(super) use reading::Reading;
