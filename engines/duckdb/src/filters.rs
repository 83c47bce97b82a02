//! Reads the predicates that DuckDB shows a scan.
//!
//! None is ever accepted, so DuckDB tests the rows that are left again. It copies parts of a plan by binding them anew,
//! and a predicate that lived only in our state would be lost there.

use newchunk::{Col, DType, Field, Filter, Pushdown, TimeUnit, Uuid, Value, col};
use sys::DUCKDB_V2_EXPRESSION_TYPE::*;
use sys::DUCKDB_V2_LOGICAL_TYPE_ID::*;

use crate::api::{self, Owned, Result, get};
use crate::bind::Bound;
use crate::sys;

type Expression = sys::duckdb_v2_expression_handle;

pub unsafe extern "C" fn note(
    info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    _: sys::duckdb_v2_context_handle,
    error: *mut sys::duckdb_v2_error_info_handle,
) {
    // SAFETY: DuckDB's handles are valid during the callback, and the bind data is a `Bound`.
    unsafe {
        api::callback(error, || {
            let bound = &*get!(duckdb_v2_table_function_filter_pushdown_get_bind_data(info))?.cast::<Bound>();
            let mut known = bound.filters();
            for index in 0..get!(duckdb_v2_table_function_filter_pushdown_get_filter_count(info))? {
                let expression = get!(duckdb_v2_table_function_filter_pushdown_get_filter(info, index))?;
                let filter = Reader { info, bound }.filter(expression)?;
                // The optimizer comes by more than once.
                let printed = filter.to_string();
                if known.iter().all(|earlier| earlier.to_string() != printed) {
                    known.push(filter);
                }
            }
            Ok(())
        });
    }
}

/// Lives for one callback. Each method needs expressions of that callback.
struct Reader<'a> {
    info: sys::duckdb_v2_table_function_filter_pushdown_info_handle,
    bound: &'a Bound,
}

impl Reader<'_> {
    unsafe fn filter(&self, expression: Expression) -> Result<Filter> {
        // SAFETY: the children of a live expression are live. DuckDB limits how deep they go.
        unsafe {
            let children = 0..get!(duckdb_v2_expression_get_child_count(expression))?;
            let children = children.map(|index| get!(duckdb_v2_expression_get_child(expression, index)));
            let children = children.collect::<Result<Vec<_>>>()?;
            let parts = || children.iter().map(|&child| self.filter(child)).collect::<Result<Vec<_>>>();
            let filter = match get!(duckdb_v2_expression_get_type(expression))? {
                DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND => parts()?.into_iter().reduce(Filter::and),
                DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR => parts()?.into_iter().reduce(Filter::or),
                DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_NOT => parts()?.pop().map(|inner| !inner),
                DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF => {
                    let flag = self.column(expression)?.filter(|field| *field.dtype() == DType::Bool);
                    flag.map(|field| col(field.name()).eq(true))
                }
                _ => self.test(expression, &children)?,
            };
            Ok(filter.unwrap_or_else(Pushdown::unknown_test))
        }
    }

    /// A test of a column against constants. DuckDB has put the column first.
    unsafe fn test(&self, expression: Expression, children: &[Expression]) -> Result<Option<Filter>> {
        let Some((&subject, constants)) = children.split_first() else { return Ok(None) };
        // SAFETY: the expressions are the caller's.
        unsafe {
            let Some(field) = self.column(subject)? else { return Ok(None) };
            let values = constants.iter().map(|&each| constant(each, field.dtype()));
            let Some(values) = values.collect::<Result<Option<Vec<_>>>>()? else { return Ok(None) };
            let column = col(field.name());
            Ok(Some(match (get!(duckdb_v2_expression_get_type(expression))?, &values[..]) {
                (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NULL, []) => column.is_null(),
                (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NOT_NULL, []) => column.is_not_null(),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_EQUAL, [value]) => column.eq(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOTEQUAL, [value]) => column.ne(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN, [value]) => column.lt(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO, [value]) => column.le(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN, [value]) => column.gt(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO, [value]) => column.ge(value.clone()),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_IN, [_, ..]) => column.is_in(values),
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_IN, [_, ..]) => !column.is_in(values),
                // Either bound may be strict, which the interface does not show.
                (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_BETWEEN, [low, high]) => {
                    column.between(low.clone(), high.clone()).and(Pushdown::unknown_test())
                }
                (DUCKDB_V2_EXPRESSION_TYPE_BOUND_FUNCTION, arguments) => {
                    let name = api::string(get!(duckdb_v2_expression_function_get_name(expression))?);
                    return Ok(function(&name, column, arguments));
                }
                _ => return Ok(None),
            }))
        }
    }

    /// The flat column that an expression is, if it is one.
    unsafe fn column(&self, expression: Expression) -> Result<Option<&Field>> {
        // SAFETY: the expression is the caller's, and `info` is that of its callback.
        let declared = unsafe {
            if get!(duckdb_v2_expression_get_type(expression))? != DUCKDB_V2_EXPRESSION_TYPE_BOUND_COLUMN_REF {
                return Ok(None);
            }
            let index = get!(duckdb_v2_expression_column_ref_get_index(expression))?;
            get!(duckdb_v2_table_function_filter_pushdown_get_column_index(self.info, index))?
        };
        let Some(name) = self.bound.columns.get(declared as usize) else { return Ok(None) };
        let schema = self.bound.table.schema();
        Ok(Some(&schema.fields()[schema.index_of(name)?]).filter(|field| !field.dtype().is_nested()))
    }
}

/// `LIKE`, and the functions that DuckDB makes of its simple patterns.
fn function(name: &str, column: Col, arguments: &[Value]) -> Option<Filter> {
    let [Value::Utf8(text)] = arguments else { return None };
    let plain = text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    Some(match name {
        "~~" => column.like(text, None),
        "!~~" => !column.like(text, None),
        "prefix" | "starts_with" => column.like(format!("{plain}%"), Some('\\')),
        "suffix" | "ends_with" => column.like(format!("%{plain}"), Some('\\')),
        "contains" => column.like(format!("%{plain}%"), Some('\\')),
        _ => return None,
    })
}

/// The value of a constant, if DuckDB compares it with a column of `dtype` as a filter would.
unsafe fn constant(expression: Expression, dtype: &DType) -> Result<Option<Value>> {
    use TimeUnit::*;
    let wide = |number: sys::duckdb_v2_hugeint_t| i128::from(number.upper) << 64 | i128::from(number.lower);
    // SAFETY: the expression is the caller's, and the value is read while we own it.
    unsafe {
        if get!(duckdb_v2_expression_get_type(expression))? != DUCKDB_V2_EXPRESSION_TYPE_VALUE_CONSTANT {
            return Ok(None);
        }
        let owned =
            Owned::new(get!(duckdb_v2_expression_constant_get_value(expression))?, sys::duckdb_v2_value_destroy);
        let value = owned.handle;
        if get!(duckdb_v2_value_is_null(value))? {
            return Ok(None);
        }
        let kind = Owned::new(get!(duckdb_v2_value_get_logical_type(value))?, sys::duckdb_v2_logical_type_destroy);
        let mut id = DUCKDB_V2_LOGICAL_TYPE_ID_INVALID;
        api::call!(duckdb_v2_logical_type_get_id(kind.handle, &mut id))?;
        let moment = |ticks, unit| match dtype {
            DType::Timestamp(_, zone) => Value::Timestamp(ticks, unit, zone.clone()),
            _ => Value::Na,
        };
        Ok(Some(match (id, dtype) {
            (DUCKDB_V2_LOGICAL_TYPE_ID_BOOLEAN, DType::Bool) => get!(duckdb_v2_value_get_bool(value))?.into(),
            (DUCKDB_V2_LOGICAL_TYPE_ID_TINYINT, DType::I8)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_SMALLINT, DType::I16)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_INTEGER, DType::I32)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_BIGINT, DType::I64) => get!(duckdb_v2_value_get_bigint(value))?.into(),
            (DUCKDB_V2_LOGICAL_TYPE_ID_UTINYINT, DType::U8)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_USMALLINT, DType::U16)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_UINTEGER, DType::U32)
            | (DUCKDB_V2_LOGICAL_TYPE_ID_UBIGINT, DType::U64) => get!(duckdb_v2_value_get_ubigint(value))?.into(),
            (DUCKDB_V2_LOGICAL_TYPE_ID_FLOAT, DType::F32) => get!(duckdb_v2_value_get_float(value))?.into(),
            (DUCKDB_V2_LOGICAL_TYPE_ID_DOUBLE, DType::F64) => get!(duckdb_v2_value_get_double(value))?.into(),
            (DUCKDB_V2_LOGICAL_TYPE_ID_DECIMAL, DType::Decimal128 { .. }) => {
                let mut digits = sys::duckdb_v2_hugeint_t { lower: 0, upper: 0 };
                let scale = get!(duckdb_v2_value_get_decimal(value, &mut digits, &mut 0))?;
                Value::Decimal128(wide(digits), scale as i8)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_DATE, DType::Date) => Value::Date(get!(duckdb_v2_value_get_date(value))?),
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIME, DType::Time(Second | Millisecond | Microsecond)) => {
                Value::Time(get!(duckdb_v2_value_get_time(value))?, Microsecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIME_NS, DType::Time(Nanosecond)) => {
                Value::Time(get!(duckdb_v2_value_get_time_ns(value))?, Nanosecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_SEC, DType::Timestamp(Second, None)) => {
                moment(get!(duckdb_v2_value_get_timestamp_sec(value))?, Second)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_MS, DType::Timestamp(Millisecond, None)) => {
                moment(get!(duckdb_v2_value_get_timestamp_ms(value))?, Millisecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP, DType::Timestamp(Microsecond, None)) => {
                moment(get!(duckdb_v2_value_get_timestamp(value))?, Microsecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_NS, DType::Timestamp(Nanosecond, None)) => {
                moment(get!(duckdb_v2_value_get_timestamp_ns(value))?, Nanosecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ, DType::Timestamp(Second | Millisecond | Microsecond, Some(_))) => {
                moment(get!(duckdb_v2_value_get_timestamp_tz(value))?, Microsecond)
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_TIMESTAMP_TZ_NS, DType::Timestamp(Nanosecond, Some(_))) => {
                moment(get!(duckdb_v2_value_get_timestamp_tz_ns(value))?, Nanosecond)
            }
            // DuckDB flips the first bit, so that a UUID sorts as a signed number.
            (DUCKDB_V2_LOGICAL_TYPE_ID_UUID, DType::Uuid) => {
                Value::Uuid(Uuid((wide(get!(duckdb_v2_value_get_uuid(value))?) ^ i128::MIN).to_be_bytes()))
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_VARCHAR, DType::Utf8 | DType::Categorical) => {
                Value::Utf8(api::string(get!(duckdb_v2_value_get_varchar(value))?))
            }
            (DUCKDB_V2_LOGICAL_TYPE_ID_BLOB, DType::Binary | DType::FixedBinary(_)) => {
                Value::Binary(api::bytes(get!(duckdb_v2_value_get_blob(value))?))
            }
            _ => return Ok(None),
        }))
    }
}
