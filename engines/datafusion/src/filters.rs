//! DataFusion's predicates as filters. How much of one a scan may take over is for [`Scan::pushdown`] to say.

use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};
use newchunk::{Col, Filter, NanOrder, Pushdown, Scan, TimeUnit, Value, col};

/// DataFusion nests a chain of `or` as deep as it is long, and the stack is not to overflow for that.
const MAX_DEPTH: usize = 256;

pub fn pushdown(scan: &Scan, schema: &Schema, predicate: &Expr) -> Pushdown {
    scan.pushdown(&filter(predicate, schema, 0), NanOrder::BySign)
}

/// The scan without rows that fail the predicate, as far as it can tell, and whether it leaves no such row.
pub fn narrowed(scan: Scan, schema: &Schema, predicate: &Expr) -> (Scan, bool) {
    let Pushdown { filter, skip_by, is_exact, .. } = pushdown(&scan, schema, predicate);
    let scan = filter.into_iter().fold(scan, Scan::filter);
    (skip_by.into_iter().filter(|_| !is_exact).fold(scan, Scan::skip_by), is_exact)
}

fn filter(predicate: &Expr, schema: &Schema, depth: usize) -> Filter {
    let part = |part: &Expr| filter(part, schema, depth + 1);
    match predicate {
        _ if depth > MAX_DEPTH => Pushdown::unknown_test(),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => part(left).and(part(right)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => part(left).or(part(right)),
        Expr::Not(inner) => !part(inner),
        _ => test(predicate, schema).unwrap_or_else(Pushdown::unknown_test),
    }
}

fn test(predicate: &Expr, schema: &Schema) -> Option<Filter> {
    let signed = |filter: Filter, is_negated: &bool| if *is_negated { !filter } else { filter };
    Some(match predicate {
        Expr::Column(_) => column(predicate, schema).filter(|(_, kind)| **kind == DataType::Boolean)?.0.eq(true),
        Expr::IsNull(subject) => column(subject, schema)?.0.is_null(),
        Expr::IsNotNull(subject) => column(subject, schema)?.0.is_not_null(),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            comparison(left, *op, right, schema).or_else(|| comparison(right, op.swap()?, left, schema))?
        }
        Expr::Between(Between { expr, negated, low, high }) => {
            let (column, kind) = column(expr, schema)?;
            signed(column.between(literal(low, kind)?, literal(high, kind)?), negated)
        }
        Expr::InList(InList { expr, list, negated }) if !list.is_empty() => {
            let (column, kind) = column(expr, schema)?;
            signed(column.is_in(list.iter().map(|item| literal(item, kind)).collect::<Option<Vec<_>>>()?), negated)
        }
        Expr::Like(Like { negated, expr, pattern, escape_char: None, case_insensitive: false }) => {
            let (column, kind) = column(expr, schema)?;
            match literal(pattern, kind)? {
                // A backslash escapes by rules of DataFusion's own.
                Value::Utf8(pattern) if !pattern.contains('\\') => signed(column.like(pattern, None), negated),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn comparison(subject: &Expr, operator: Operator, other: &Expr, schema: &Schema) -> Option<Filter> {
    let (column, kind) = column(subject, schema)?;
    let value = literal(other, kind)?;
    Some(match operator {
        Operator::Eq => column.eq(value),
        Operator::NotEq => column.ne(value),
        Operator::Lt => column.lt(value),
        Operator::LtEq => column.le(value),
        Operator::Gt => column.gt(value),
        Operator::GtEq => column.ge(value),
        _ => return None,
    })
}

/// The flat column that an expression is, and the type of its values.
fn column<'a>(expression: &Expr, schema: &'a Schema) -> Option<(Col, &'a DataType)> {
    let (name, cast_to) = match expression {
        Expr::Cast(cast) => (&cast.expr.try_as_col()?.name, Some(cast.field.data_type())),
        _ => (&expression.try_as_col()?.name, None),
    };
    let kind = match schema.field_with_name(name).ok()?.data_type() {
        DataType::Dictionary(_, values) => values,
        kind => kind,
    };
    let keeps_values = cast_to.is_none_or(|other| other.is_string() && kind.is_string());
    (keeps_values && !kind.is_nested()).then(|| (col(name), kind))
}

/// The value of a literal that is not null, if DataFusion compares it with values of `kind` without a cast.
fn literal(expression: &Expr, kind: &DataType) -> Option<Value> {
    use ScalarValue as S;
    use TimeUnit::*;
    let scalar = match expression.as_literal()? {
        S::Dictionary(_, value) => value,
        scalar => scalar,
    };
    if scalar.data_type() != *kind && !(scalar.data_type().is_string() && kind.is_string()) {
        return None;
    }
    Some(match scalar.clone() {
        S::Boolean(value) => value?.into(),
        S::Int8(value) => value?.into(),
        S::Int16(value) => value?.into(),
        S::Int32(value) => value?.into(),
        S::Int64(value) => value?.into(),
        S::UInt8(value) => value?.into(),
        S::UInt16(value) => value?.into(),
        S::UInt32(value) => value?.into(),
        S::UInt64(value) => value?.into(),
        S::Float32(value) => value?.into(),
        S::Float64(value) => value?.into(),
        S::Decimal128(digits, _, scale) => Value::Decimal128(digits?, scale),
        S::Date32(days) => Value::Date(days?),
        S::Time32Second(ticks) => Value::Time(ticks?.into(), Second),
        S::Time32Millisecond(ticks) => Value::Time(ticks?.into(), Millisecond),
        S::Time64Microsecond(ticks) => Value::Time(ticks?, Microsecond),
        S::Time64Nanosecond(ticks) => Value::Time(ticks?, Nanosecond),
        S::TimestampSecond(ticks, zone) => Value::Timestamp(ticks?, Second, zone),
        S::TimestampMillisecond(ticks, zone) => Value::Timestamp(ticks?, Millisecond, zone),
        S::TimestampMicrosecond(ticks, zone) => Value::Timestamp(ticks?, Microsecond, zone),
        S::TimestampNanosecond(ticks, zone) => Value::Timestamp(ticks?, Nanosecond, zone),
        S::DurationSecond(ticks) => Value::Duration(ticks?, Second),
        S::DurationMillisecond(ticks) => Value::Duration(ticks?, Millisecond),
        S::DurationMicrosecond(ticks) => Value::Duration(ticks?, Microsecond),
        S::DurationNanosecond(ticks) => Value::Duration(ticks?, Nanosecond),
        S::Utf8(text) | S::LargeUtf8(text) | S::Utf8View(text) => Value::Utf8(text?),
        S::Binary(bytes) | S::LargeBinary(bytes) | S::BinaryView(bytes) | S::FixedSizeBinary(_, bytes) => {
            Value::Binary(bytes?)
        }
        _ => return None,
    })
}
