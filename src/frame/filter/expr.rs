//! Expressions as the caller wrote them, and the calls that build filters from them.

use std::ops;

use super::{Filter, Like, Op, Question};
use crate::Value;
use crate::limits::MAX_FILTER_DEPTH;

/// Something that has a value in each row.
#[derive(Debug, Clone)]
pub(super) struct Expr {
    pub(super) term: Term,
    /// 0 for a name or a literal.
    pub(super) depth: usize,
}

#[derive(Debug, Clone)]
pub(super) enum Term {
    /// A column or, if none has this name, a path through structs.
    Name(String),
    Literal(Value),
    Field(Box<Expr>, String),
    /// Operators of one precedence, applied from the left. There is at least one.
    Chain(Box<Expr>, Vec<(Operator, Expr)>),
    Round(Box<Expr>, i8),
    /// Stands for an expression past the depth limit, so that nothing recurses through one.
    TooDeep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }

    pub(super) fn is_additive(self) -> bool {
        matches!(self, Self::Add | Self::Subtract)
    }
}

impl Expr {
    fn new(term: Term, depth: usize) -> Self {
        Self { term: if depth > MAX_FILTER_DEPTH { Term::TooDeep } else { term }, depth }
    }

    pub(super) fn name(name: String) -> Self {
        Self::new(Term::Name(name), 0)
    }

    pub(super) fn literal(value: Value) -> Self {
        Self::new(Term::Literal(value), 0)
    }

    pub(super) fn field(self, name: String) -> Self {
        let depth = self.depth + 1;
        Self::new(Term::Field(Box::new(self), name), depth)
    }

    pub(super) fn round(self, places: i8) -> Self {
        let depth = self.depth + 1;
        Self::new(Term::Round(Box::new(self), places), depth)
    }

    pub(super) fn negated(self) -> Self {
        Self::literal(Value::I64(-1)).apply(Operator::Multiply, self)
    }

    /// `self operator other`. A chain stays flat, however long.
    pub(super) fn apply(self, operator: Operator, other: Self) -> Self {
        match self.term {
            Term::Chain(first, mut rest) if rest[0].0.is_additive() == operator.is_additive() => {
                let depth = self.depth.max(other.depth + 1);
                rest.push((operator, other));
                Self::new(Term::Chain(first, rest), depth)
            }
            term => {
                let depth = self.depth.max(other.depth) + 1;
                let first = Self { term, depth: self.depth };
                Self::new(Term::Chain(Box::new(first), vec![(operator, other)]), depth)
            }
        }
    }

    pub(super) fn has_column(&self) -> bool {
        match &self.term {
            Term::Name(_) | Term::TooDeep => true,
            Term::Literal(_) => false,
            Term::Field(inner, _) | Term::Round(inner, _) => inner.has_column(),
            Term::Chain(first, rest) => first.has_column() || rest.iter().any(|(_, operand)| operand.has_column()),
        }
    }
}

/// Names a column in a [`Filter`]. If no column has the name, `a.b` is the field `b` of the struct `a`.
pub fn col(name: impl Into<String>) -> Col {
    Col(Expr::name(name.into()))
}

/// A value with which arithmetic starts, as in `lit(1) - col("discount")`.
pub fn lit(value: impl Into<Value>) -> Col {
    Col(Expr::literal(value.into()))
}

/// A column that a [`Filter`] is about to test: one of the table's, or one that `+`, `-`, `*`, `/` and `%` compute.
///
/// Integers and decimals stay exact, except that `/` gives an `f64`. An overflow or a division by zero is an error, but
/// only in a row that the rest of the filter leaves open.
///
/// ```
/// use newchunk::{Filter, col, lit};
///
/// let built = (col("price") * (lit(1) - col("discount"))).round(2).gt(100);
/// assert_eq!(built.to_string(), Filter::parse("round(price * (1 - discount), 2) > 100")?.to_string());
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Col(pub(super) Expr);

/// What a column is compared or combined with: anything that converts to a [`Value`], or another [`Col`].
#[derive(Debug, Clone)]
pub struct Operand(pub(super) Expr);

impl<T: Into<Value>> From<T> for Operand {
    fn from(value: T) -> Self {
        Self(Expr::literal(value.into()))
    }
}

impl From<Col> for Operand {
    fn from(column: Col) -> Self {
        Self(column.0)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Operand>> ops::$trait<T> for Col {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self(self.0.apply(Operator::$operator, other.into().0))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);

impl ops::Neg for Col {
    type Output = Self;

    fn neg(self) -> Self {
        Self(self.0.negated())
    }
}

impl Col {
    /// A field of this struct, which is NA where the struct is.
    pub fn field(self, name: impl Into<String>) -> Self {
        Self(self.0.field(name.into()))
    }

    /// The number rounded to `places` after the point, or before it if negative. Halves go away from zero.
    pub fn round(self, places: i8) -> Self {
        Self(self.0.round(places))
    }

    fn compare(self, op: Op, other: Operand) -> Filter {
        Filter::comparison(self.0, op, other.0)
    }

    /// `column = other`.
    pub fn eq(self, other: impl Into<Operand>) -> Filter {
        self.compare(Op::Eq, other.into())
    }

    /// `column != other`, which is true of NaN.
    pub fn ne(self, other: impl Into<Operand>) -> Filter {
        !self.eq(other)
    }

    /// `column < other`.
    pub fn lt(self, other: impl Into<Operand>) -> Filter {
        self.compare(Op::Lt, other.into())
    }

    /// `column <= other`.
    pub fn le(self, other: impl Into<Operand>) -> Filter {
        self.compare(Op::Le, other.into())
    }

    /// `column > other`.
    pub fn gt(self, other: impl Into<Operand>) -> Filter {
        self.compare(Op::Gt, other.into())
    }

    /// `column >= other`.
    pub fn ge(self, other: impl Into<Operand>) -> Filter {
        self.compare(Op::Ge, other.into())
    }

    /// `low <= column and column <= high`.
    pub fn between(self, low: impl Into<Operand>, high: impl Into<Operand>) -> Filter {
        self.clone().ge(low).and(self.le(high))
    }

    /// The column equals one of the values.
    pub fn is_in<V: Into<Value>>(self, values: impl IntoIterator<Item = V>) -> Filter {
        Filter::test(self.0, Question::In(values.into_iter().map(Into::into).collect()))
    }

    /// The whole text fits a pattern, in which `%` is any text and `_` is any one character. A character after `escape`
    /// stands for itself.
    pub fn like(self, pattern: impl Into<String>, escape: Option<char>) -> Filter {
        Filter::test(self.0, Question::Like(Like { pattern: pattern.into(), escape, ignores_case: false }))
    }

    /// As [`Col::like`], in any letter case.
    pub fn ilike(self, pattern: impl Into<String>, escape: Option<char>) -> Filter {
        Filter::test(self.0, Question::Like(Like { pattern: pattern.into(), escape, ignores_case: true }))
    }

    /// The column is NA.
    pub fn is_null(self) -> Filter {
        Filter::test(self.0, Question::IsNull)
    }

    /// The column is not NA.
    pub fn is_not_null(self) -> Filter {
        !self.is_null()
    }

    /// The column is NaN. Of NA, this is neither true nor false.
    pub fn is_nan(self) -> Filter {
        Filter::test(self.0, Question::IsNan)
    }
}
