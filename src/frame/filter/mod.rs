//! Conditions on rows: how they are written, read against a schema, and tested.
//!
//! A [`Filter`] is a tree of tests on [`Expr`]s, as the caller wrote it. Binding it to a table gives a [`Predicate`], in
//! which a test of a stored column asks statistics and compressed chunks, and any other one evaluates a `Formula`.

mod arithmetic;
mod assignment;
mod bind;
mod columns;
mod compressed;
mod computed;
mod expr;
mod formula;
mod like;
mod literal;
mod look_up;
mod matcher;
mod parse;
mod parse_operand;
mod predicate;
mod print;
mod pushdown;
mod rounding;
mod tested;
mod tokens;
mod update;

use std::cmp::Ordering;
use std::ops::Not;

pub(crate) use assignment::Assignment;
use expr::Expr;
pub use expr::{Col, Operand, col, lit};
use like::Like;
pub(super) use look_up::LookUp;
pub(super) use predicate::Predicate;
pub use pushdown::{NanOrder, Pushdown};
pub(super) use rounding::rounded;
pub use update::Update;

use crate::limits::MAX_FILTER_DEPTH;
use crate::{Error, Result, Value};

/// A condition on the rows of a table. Start one with [`col`], or read one with [`Filter::parse`].
///
/// Logic is SQL's: a comparison with NA is neither true nor false, `not` leaves it so, and only true rows pass. NaN is
/// IEEE 754's: it differs from everything, and is neither less nor greater. Text is ordered by its bytes, and so
/// are labels, unless the field [has ordered labels](crate::Field::with_ordered_labels).
///
/// A literal is read as its column's type. It is rounded for a float column, and otherwise compared exactly, so
/// `x > 2.5` and `x < 1000` work on an `I8`.
///
/// A filter prints as text that parses to one with the same meaning. Serde carries it as such text, with the type and
/// the bits of every literal.
///
/// ```
/// use newchunk::{Filter, col};
///
/// let built = col("delay").gt(60).and(!col("origin").is_in(["JFK", "LGA"]));
/// let parsed = Filter::parse("delay > 60 and origin not in ('JFK', 'LGA')")?;
/// assert_eq!(built.to_string(), parsed.to_string());
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Filter {
    node: Node,
    depth: usize,
}

#[derive(Debug, Clone)]
enum Node {
    Test(Box<(Expr, Question)>),
    Not(Box<Filter>),
    Join(Join, Vec<Filter>),
    /// Stands for a filter past the depth limit, so that nothing recurses through one.
    TooDeep,
}

/// What a test asks of its subject.
#[derive(Debug, Clone)]
enum Question {
    Compare(Op, Expr),
    In(Vec<Value>),
    Like(Like),
    IsNull,
    IsNan,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Join {
    And,
    Or,
}

impl Join {
    /// The join that remains when a `not` around this one is moved to its parts.
    fn negated_if(self, negated: bool) -> Self {
        if (self == Self::And) != negated { Self::And } else { Self::Or }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Op {
    Eq,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Op {
    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    /// The comparison that means the same with its sides swapped.
    fn mirrored(self) -> Self {
        match self {
            Self::Eq => Self::Eq,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
        }
    }
}

fn check_depth(depth: usize) -> Result<()> {
    Error::check_limit("the depth of a filter", depth, MAX_FILTER_DEPTH)
}

impl Filter {
    fn new(node: Node, depth: usize) -> Self {
        Self { node: if depth > MAX_FILTER_DEPTH { Node::TooDeep } else { node }, depth }
    }

    fn test(subject: Expr, question: Question) -> Self {
        let depth = match &question {
            Question::Compare(_, other) => subject.depth.max(other.depth),
            _ => subject.depth,
        };
        Self::new(Node::Test(Box::new((subject, question))), depth + 1)
    }

    /// The side with a column becomes the subject.
    fn comparison(left: Expr, op: Op, right: Expr) -> Self {
        if left.has_column() {
            Self::test(left, Question::Compare(op, right))
        } else {
            Self::test(right, Question::Compare(op.mirrored(), left))
        }
    }

    /// True where both are.
    pub fn and(self, other: Self) -> Self {
        self.join(Join::And, other)
    }

    /// True where either is.
    pub fn or(self, other: Self) -> Self {
        self.join(Join::Or, other)
    }

    /// A chain of one operator stays flat, however long.
    fn join(self, join: Join, other: Self) -> Self {
        let parts = |filter: Self| match filter.node {
            Node::Join(inner, parts) if inner == join => (parts, filter.depth),
            node => (vec![Self { node, depth: filter.depth }], filter.depth + 1),
        };
        let (mut all, depth) = parts(self);
        let (more, other_depth) = parts(other);
        all.extend(more);
        Self::new(Node::Join(join, all), depth.max(other_depth))
    }
}

impl Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self { node: Node::Not(inner), .. } => *inner,
            Self { depth, .. } => Self::new(Node::Not(Box::new(self)), depth + 1),
        }
    }
}
