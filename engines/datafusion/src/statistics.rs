//! What is known of a table without reading it, for DataFusion's planner.

use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};
use newchunk::{Frame, GroupStatistics, Result, Value};

/// The figures of some columns. Bounds may be too wide, so they are never exact, and no query is answered from them.
pub fn of(table: &Frame, columns: &Schema) -> Result<Statistics> {
    let rows = table.len() as usize;
    let (mut row_bytes, mut column_statistics) = (0, Vec::new());
    for field in columns.fields() {
        let kind = field.data_type();
        let width = kind.primitive_width().unwrap_or(size_of::<u128>());
        row_bytes += width;
        let mut figures = ColumnStatistics::new_unknown().with_byte_size(Precision::Inexact(rows * width));
        if kind.is_primitive() {
            let groups = table.column(field.name())?.statistics()?;
            let bounds = |of: fn(&GroupStatistics) -> &Option<Value>| {
                let with_values = groups.iter().filter(|group| !(group.is_exact && group.min.is_none()));
                with_values.map(|group| scalar(of(group).as_ref()?, kind)).collect::<Option<Vec<_>>>()
            };
            let extreme = |bounds: Option<Vec<ScalarValue>>, is_better: fn(&ScalarValue, &ScalarValue) -> bool| {
                let best = bounds.into_iter().flatten().reduce(|a, b| if is_better(&a, &b) { a } else { b });
                best.map_or(Precision::Absent, Precision::Inexact)
            };
            figures.min_value = extreme(bounds(|group| &group.min), ScalarValue::lt);
            figures.max_value = extreme(bounds(|group| &group.max), ScalarValue::gt);
            figures.null_count = match groups.iter().map(|group| group.na_count as usize).sum() {
                0 => Precision::Exact(0),
                at_most => Precision::Inexact(at_most),
            };
        }
        column_statistics.push(figures);
    }
    let total_byte_size = Precision::Inexact(rows * row_bytes);
    Ok(Statistics { num_rows: Precision::Exact(rows), total_byte_size, column_statistics })
}

fn scalar(value: &Value, kind: &DataType) -> Option<ScalarValue> {
    use ScalarValue as S;
    let scalar = match (value, kind) {
        (&Value::I8(number), _) => number.into(),
        (&Value::I16(number), _) => number.into(),
        (&Value::I32(number), _) => number.into(),
        (&Value::I64(number), _) => number.into(),
        (&Value::U8(number), _) => number.into(),
        (&Value::U16(number), _) => number.into(),
        (&Value::U32(number), _) => number.into(),
        (&Value::U64(number), _) => number.into(),
        (&Value::F32(number), _) => number.into(),
        (&Value::F64(number), _) => number.into(),
        (&Value::Date(days), _) => S::Date32(Some(days)),
        (&Value::Decimal128(digits, scale), &DataType::Decimal128(precision, _)) => {
            S::Decimal128(Some(digits), precision, scale)
        }
        (&Value::Timestamp(ticks, ..), DataType::Timestamp(unit, zone)) => match unit {
            TimeUnit::Second => S::TimestampSecond(Some(ticks), zone.clone()),
            TimeUnit::Millisecond => S::TimestampMillisecond(Some(ticks), zone.clone()),
            TimeUnit::Microsecond => S::TimestampMicrosecond(Some(ticks), zone.clone()),
            TimeUnit::Nanosecond => S::TimestampNanosecond(Some(ticks), zone.clone()),
        },
        _ => return None,
    };
    (scalar.data_type() == *kind).then_some(scalar)
}
