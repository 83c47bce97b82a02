//! Filters: from text and parameters, and from the predicates of query engines.

use newchunk::limits::MAX_FILTER_DEPTH;
use newchunk::{NanOrder, Pushdown, Value, col};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::OrRaise;
use crate::{value, work};

#[pyclass(frozen, module = "newchunk._native")]
pub struct Filter(pub newchunk::Filter);

#[pymethods]
impl Filter {
    #[new]
    fn new(text: &str, params: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let params = params.iter().map(|param| value::from_python(param, None)).collect::<PyResult<Vec<Value>>>()?;
        newchunk::Filter::parse_with(text, &params).or_raise().map(Self)
    }
}

/// What a scan takes over of a condition as `newchunk/_pushdown.py` builds it. `None` if no filter can say it.
pub fn pushdown(scan: &newchunk::Scan, condition: &Bound<'_, PyAny>, nans: NanOrder) -> PyResult<Option<Pushdown>> {
    let py = condition.py();
    match of_condition(condition, 0) {
        Ok(filter) => work::run(py, || Ok(Some(scan.pushdown(&filter, nans)))),
        Err(error) if error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyValueError>(py) => Ok(None),
        Err(error) => Err(error),
    }
}

fn of_condition(condition: &Bound<'_, PyAny>, depth: usize) -> PyResult<newchunk::Filter> {
    if depth > MAX_FILTER_DEPTH {
        return Err(PyValueError::new_err("the filter is nested too deeply"));
    }
    let (operator, left, right): (String, Bound<'_, PyAny>, Bound<'_, PyAny>) = condition.extract()?;
    let column = || left.extract::<String>().map(col);
    let literal = || value::from_python(&right, None);
    Ok(match operator.as_str() {
        "and" => of_condition(&left, depth + 1)?.and(of_condition(&right, depth + 1)?),
        "or" => of_condition(&left, depth + 1)?.or(of_condition(&right, depth + 1)?),
        "not" => !of_condition(&left, depth + 1)?,
        "=" => column()?.eq(literal()?),
        "!=" => column()?.ne(literal()?),
        "<" => column()?.lt(literal()?),
        "<=" => column()?.le(literal()?),
        ">" => column()?.gt(literal()?),
        ">=" => column()?.ge(literal()?),
        "is null" => column()?.is_null(),
        "is not null" => column()?.is_not_null(),
        "is nan" => column()?.is_nan(),
        "in" if let Ok(list) = right.cast::<PyList>() => {
            column()?.is_in(list.iter().map(|item| value::from_python(&item, None)).collect::<PyResult<Vec<_>>>()?)
        }
        "in" => column()?.is_in(value::all_from_arrow(&right)?),
        other => return Err(PyValueError::new_err(format!("a filter has no operator {other:?}"))),
    })
}

/// The metadata of a serialized Arrow schema, in order and with its repeated keys, which pyarrow does not give.
#[pyfunction]
pub fn ordered_metadata(message: &[u8]) -> Option<Vec<(String, String)>> {
    // A marker and a length come before the message.
    let schema = arrow_ipc::root_as_message(message.get(8..)?).ok()?.header_as_schema()?;
    schema.custom_metadata()?.iter().map(|entry| Some((entry.key()?.into(), entry.value()?.into()))).collect()
}
