//! What a query engine may leave to a scan. This is the one place that knows where engines disagree with filters.

use super::expr::Term;
use super::literal::{as_float, float_literal};
use super::matcher::Matcher;
use super::{Col, Expr, Filter, Join, Node, Op, Predicate, Question, check_depth, lit};
use crate::frame::PieceSource;
use crate::{DType, Value};

/// How much of an engine's predicate a scan can take over, from [`Scan::pushdown`](crate::Scan::pushdown).
///
/// Engines have rules of their own for [NaN](NanOrder), arithmetic, letter case, the order of labels, and numbers of two
/// types.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Pushdown {
    /// For [`Scan::filter`](crate::Scan::filter). It keeps every row that the engine would.
    pub filter: Option<Filter>,
    /// For [`Scan::skip_by`](crate::Scan::skip_by): the predicate without the parts that the scan would refuse.
    pub skip_by: Option<Filter>,
    /// Whether `filter` keeps no other row, so that the engine need not test again.
    pub is_exact: bool,
}

/// Where an engine puts NaN when it compares floats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NanOrder {
    /// Neither below nor above any number, as in IEEE 754, a [`Filter`], pyarrow and pandas.
    Unordered,
    /// Above every number, as in DuckDB and Polars.
    Greatest,
    /// Below or above every number by its sign bit, as in DataFusion.
    BySign,
}

/// How an engine's answer to one test compares with a filter's.
enum Agreement {
    Exact,
    /// The same, except that the engine's test is true of NaN.
    AlsoNan,
    /// The same, except that the engine's test may be true or false of NaN.
    ButForNan,
    /// It may differ in any row, and only [`Scan::skip_by`](crate::Scan::skip_by) knows how far.
    Doubtful,
}

const NOTHING: Pushdown = Pushdown { filter: None, skip_by: None, is_exact: false };

impl Pushdown {
    /// Stands for a part of an engine's predicate that no [`Filter`] can say, so that the rest can still be used. A scan
    /// refuses it.
    pub fn unknown_test() -> Filter {
        lit(Value::Na).is_null()
    }

    pub(in crate::frame) fn of(filter: &Filter, nans: NanOrder, source: &dyn PieceSource) -> Self {
        let pushdown = Self::signed(filter, false, nans, source);
        // Moving `not` down to the tests can add a level.
        let is_shallow = |part: &Option<Filter>| part.as_ref().is_none_or(|part| check_depth(part.depth).is_ok());
        if is_shallow(&pushdown.filter) && is_shallow(&pushdown.skip_by) { pushdown } else { NOTHING }
    }

    fn signed(filter: &Filter, negated: bool, nans: NanOrder, source: &dyn PieceSource) -> Self {
        match &filter.node {
            Node::Not(inner) => Self::signed(inner, !negated, nans, source),
            Node::Join(join, parts) => {
                let join = join.negated_if(negated);
                let parts = parts.iter().map(|part| Self::signed(part, negated, nans, source));
                parts.reduce(|ours, theirs| ours.joined(join, theirs)).unwrap_or(NOTHING)
            }
            Node::Test(test) => {
                let Ok(bound) = Predicate::bind(filter, source) else { return NOTHING };
                let sign = |filter: Filter| if negated { !filter } else { filter };
                let or_nan = |filter: Filter| match bound {
                    Predicate::Test { column, .. } if !may_have_nan(column, source) => filter,
                    _ => filter.or(Col(test.0.clone()).is_nan()),
                };
                let signed = sign(filter.clone());
                let agreement = agreement(&bound, (&test.0, &test.1), nans, source);
                let kept = match agreement {
                    Agreement::Exact => Some(signed.clone()),
                    Agreement::AlsoNan => Some(sign(or_nan(filter.clone()))),
                    Agreement::ButForNan => Some(or_nan(signed.clone())),
                    Agreement::Doubtful => None,
                };
                let skip_by = match &test.1 {
                    Question::Like(like) if like.ignores_case => None,
                    _ => Some(signed),
                };
                Self { filter: kept, skip_by, is_exact: matches!(agreement, Agreement::Exact | Agreement::AlsoNan) }
            }
            Node::TooDeep => NOTHING,
        }
    }

    /// An absent part is true of every row, so it drops out of an `and` and takes over an `or`.
    fn joined(self, join: Join, other: Self) -> Self {
        let combine = |ours: Option<Filter>, theirs: Option<Filter>| match (ours, theirs) {
            (Some(ours), Some(theirs)) => Some(ours.join(join, theirs)),
            (ours, theirs) if join == Join::And => ours.or(theirs),
            _ => None,
        };
        Self {
            filter: combine(self.filter, other.filter),
            skip_by: combine(self.skip_by, other.skip_by),
            is_exact: self.is_exact && other.is_exact,
        }
    }
}

fn agreement(
    bound: &Predicate,
    (subject, question): (&Expr, &Question),
    nans: NanOrder,
    source: &dyn PieceSource,
) -> Agreement {
    let literals = match question {
        Question::Compare(_, Expr { term: Term::Literal(value), .. }) => std::slice::from_ref(value),
        Question::In(values) => values,
        Question::Compare(..) => return Agreement::Doubtful,
        Question::Like(like) if like.ignores_case => return Agreement::Doubtful,
        Question::Like(_) | Question::IsNull | Question::IsNan => &[],
    };
    let column = match bound {
        Predicate::Test { engines_differ: true, .. } | Predicate::Test { test: Matcher::Values(_), .. } => {
            return Agreement::Doubtful;
        }
        Predicate::Test { column, .. } => *column,
        _ if matches!(subject.term, Term::Name(_)) && !matches!(bound, Predicate::Computed(_)) => {
            return Agreement::Exact;
        }
        _ => return Agreement::Doubtful,
    };
    let dtype = source.schema().fields()[column].dtype();
    // The engine may widen the column, where a filter rounds the literal.
    let is_rounded = |value: &Value| float_literal(value, dtype).ok() != float_literal(value, &DType::F64).ok();
    if *dtype == DType::F32 && literals.iter().any(is_rounded) {
        return Agreement::Doubtful;
    }
    match (question, nans) {
        _ if !dtype.is_float() => Agreement::Exact,
        (Question::Compare(Op::Gt | Op::Ge, _), NanOrder::Greatest) => Agreement::AlsoNan,
        (Question::Compare(op, _), NanOrder::BySign) if *op != Op::Eq => Agreement::ButForNan,
        _ => Agreement::Exact,
    }
}

fn may_have_nan(column: usize, source: &dyn PieceSource) -> bool {
    let mut groups = 0..source.layout().groups().len();
    groups.any(|group| source.piece(column, group).map_or(true, |piece| piece.stats().nan_count > 0))
}

/// Engines differ on NaN, on the order of labels, and on how they compare floats with other numbers.
pub(super) fn engines_differ_on(dtype: &DType, literals: &[&Value], is_order: bool) -> bool {
    match dtype {
        DType::F16 | DType::BF16 => true,
        DType::F32 | DType::F64 => literals.iter().any(|value| float_literal(value, dtype).is_ok_and(f64::is_nan)),
        DType::Categorical => is_order,
        _ => literals.iter().filter_map(|value| as_float(value)).any(|float| {
            !dtype.is_integer() || float.is_nan() || float.abs() >= 2f64.powi(f64::MANTISSA_DIGITS as i32)
        }),
    }
}
