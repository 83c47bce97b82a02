//! Computed changes of columns, as the caller wrote them.

use super::parse::Parser;
use super::tokens::{Token, split_token};
use super::{Filter, Operand};
use crate::{DType, Error, Result, Value};

/// New values for some columns, for [`Transaction::update`](crate::Transaction::update). Every expression reads the
/// row as it was before.
///
/// ```
/// use newchunk::{Update, col};
///
/// let built = Update::new().set("price", (col("price") * 1.1).round(2)).filter(col("region").eq("north"));
/// let parsed = Update::parse(&["price = round(price * ?, 2)"], Some("region = ?"), &[1.1.into(), "north".into()])?;
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Update {
    pub(crate) assignments: Vec<(String, Assigned)>,
    pub(crate) filter: Option<Filter>,
    pub(crate) rounds_floats: bool,
    pub(crate) adds_columns: bool,
}

/// What a column is set to.
#[derive(Debug, Clone)]
pub(crate) enum Assigned {
    Value(Operand),
    Truth(Filter),
}

impl Update {
    /// An update of every row, which sets no column yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a column to a value, or to what a [`Col`](super::Col) computes. Text is read as the column's type.
    pub fn set(mut self, column: impl Into<String>, value: impl Into<Operand>) -> Self {
        self.assignments.push((column.into(), Assigned::Value(value.into())));
        self
    }

    /// Changes only the rows for which this filter, and every earlier one, is true.
    pub fn filter(self, filter: Filter) -> Self {
        Self { filter: self.filter.into_iter().chain([filter]).reduce(Filter::and), ..self }
    }

    /// Whether a column of floats, or of lists of them, takes the nearest value that it can hold, rather than refuse one that it cannot. A
    /// number beyond its range is refused either way.
    pub fn round_floats(self, rounds_floats: bool) -> Self {
        Self { rounds_floats, ..self }
    }

    /// Whether a name that no column has makes a new one, of the expression's type. It is NA in the other rows.
    pub fn add_columns(self, adds_columns: bool) -> Self {
        Self { adds_columns, ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn sets(&self, column: &str) -> bool {
        self.assignments.iter().any(|(name, _)| name == column)
    }

    /// Reads assignments such as `price = price * 1.1, late = delay > 60`, and a filter, in the language of
    /// [`Filter::parse`]. Each `?` stands for the next of `params`, in the assignments first.
    pub fn parse(assignments: &[impl AsRef<str>], filter: Option<&str>, params: &[Value]) -> Result<Self> {
        let (mut update, mut params) = (Self::new(), params);
        for text in assignments {
            let mut parser = Parser::new(text.as_ref(), params).map_err(in_update)?;
            update.assignments.extend(parser.assignments().map_err(in_update)?);
            params = parser.unused_params();
            refuse_overflowing_numbers(text.as_ref())?;
        }
        match filter {
            Some(filter) => Ok(update.filter(Filter::parse_with(filter, params)?)),
            None if params.is_empty() => Ok(update),
            None => Err(Error::parse("the update has more parameters than ? outside quotes")),
        }
    }
}

/// A filter reads `1e400` as an infinity, which compares the same but is another value.
fn refuse_overflowing_numbers(mut text: &str) -> Result<()> {
    loop {
        text = match split_token(text.trim_start())? {
            (Token::End, _) => return Ok(()),
            (Token::Literal(Value::F64(number)), rest) if number.is_infinite() => {
                return Err(Error::lossy(text[..text.len() - rest.len()].trim_start(), DType::F64));
            }
            (_, rest) => rest,
        };
    }
}

/// The parser speaks of filters.
fn in_update(error: Error) -> Error {
    match error {
        Error::Parse { message, .. } => Error::parse(message.replacen(" the filter", " the update", 1)),
        other => other,
    }
}

impl Parser<'_> {
    fn assignments(&mut self) -> Result<Vec<(String, Assigned)>> {
        let mut assignments = Vec::new();
        while assignments.is_empty() || self.accept(",")? {
            let column = self.name("the name of a column to set")?;
            self.require("=")?;
            assignments.push((column, self.assigned()?));
        }
        if self.token == Token::End { Ok(assignments) } else { Err(self.expected("an operator or \",\"")) }
    }

    /// An expression or, if there is more to it, a condition.
    fn assigned(&mut self) -> Result<Assigned> {
        let start = self.clone();
        match self.sum(0) {
            Ok(value) if !self.continues_condition() => Ok(Assigned::Value(Operand(value))),
            Err(error) if !start.token.is("not") && !start.token.is("(") => Err(error),
            _ => {
                *self = start;
                self.disjunction(0).map(Assigned::Truth)
            }
        }
    }

    fn continues_condition(&self) -> bool {
        let keywords = ["is", "not", "in", "between", "like", "ilike", "and", "or"];
        self.comparison().is_some() || keywords.iter().any(|word| self.token.is(word))
    }
}
