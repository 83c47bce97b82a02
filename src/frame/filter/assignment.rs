//! What an update assigns to one column, read against a table and computed for its rows.

use std::sync::Arc;

use bitvec::prelude::*;

use super::Predicate;
use super::arithmetic::scale_of;
use super::formula::Formula;
use super::rounding::{rounded, rounded_value};
use super::update::Assigned;
use crate::frame::group::GroupRead;
use crate::frame::{Access, Column, Group, Layout, Piece, PieceSource};
use crate::threads::{Effort, try_map};
use crate::vector::keys::floats;
use crate::vector::keys::power_of_ten;
use crate::vector::{Rows, Vector};
use crate::{DType, Error, Field, Result, Value};

pub(crate) struct Assignment {
    source: Arc<dyn PieceSource>,
    computation: Computation,
    rounds_floats: bool,
    /// If arithmetic on floats gives the values, the most places after the point that they can have.
    float_places: Option<i8>,
}

enum Computation {
    Constant(Value),
    Formula(Formula),
    Truth { holds: Predicate, fails: Predicate },
}

impl Assignment {
    pub(crate) fn bind(assigned: &Assigned, source: Arc<dyn PieceSource>, rounds_floats: bool) -> Result<Self> {
        let mut float_places = None;
        let computation = match assigned {
            Assigned::Value(value) => {
                let formula = Formula::bind(&value.0, source.schema())?;
                float_places = formula.float_places();
                if value.0.has_column() {
                    Computation::Formula(formula)
                } else {
                    Computation::Constant(formula.constant()?)
                }
            }
            Assigned::Truth(filter) => Computation::Truth {
                holds: Predicate::bind(filter, &*source)?,
                fails: Predicate::bind(&!filter.clone(), &*source)?,
            },
        };
        Ok(Self { source, computation, rounds_floats, float_places })
    }

    /// A column that would hold the values as they are.
    pub(crate) fn own_field(&self, name: &str) -> Field {
        let dtype = match &self.computation {
            // A number with a point is read as a decimal of just its own digits, which would hold few others.
            Computation::Constant(Value::Decimal256(_, 1..)) => DType::F64,
            Computation::Constant(value) => value.flat_type().unwrap_or(DType::Null),
            Computation::Formula(formula) => {
                return Field::new(name, DType::Null).with_type_of(formula.field()).with_dtype(formula.dtype().clone());
            }
            Computation::Truth { .. } => DType::Bool,
        };
        Field::new(name, dtype)
    }

    /// Refuses a column that no value of this kind suits. A cast alone would take a number for days or ticks.
    pub(crate) fn check_target(&self, target: &Field) -> Result<()> {
        let own = self.own_field(target.name());
        let is_text_literal = matches!(self.computation, Computation::Constant(Value::Utf8(_)));
        let are_nested = own.dtype().is_nested() && target.dtype().is_nested();
        if !is_text_literal && !are_nested && own.dtype().widen(target.dtype()).is_none() {
            return Err(Error::wrong_type(target.dtype(), own.dtype()));
        }
        target.check_takes(&own)
    }

    /// The value of every row, if it does not depend on the row. It has yet to be cast.
    pub(crate) fn constant(&self, target: &DType) -> Result<Option<Value>> {
        let Computation::Constant(value) = &self.computation else { return Ok(None) };
        if let Value::F64(float) = value {
            self.check_digits(*float, target)?;
        }
        Ok(Some(match value {
            Value::Utf8(text) if !matches!(target, DType::Utf8 | DType::Categorical) => Value::parse(text, target)?,
            _ if self.rounds_floats => rounded_value(value, target)?,
            _ => value.clone(),
        }))
    }

    /// The values of some stored rows of some groups, uncompressed, and in the target's type unless that has labels.
    /// An error names its row in the table.
    pub(crate) fn values(&self, target: &Field, groups: &[(usize, Rows<'_>)]) -> Result<Column> {
        let own = self.own_field(target.name());
        let field = if *target.dtype() == DType::Categorical { own } else { own.with_dtype(target.dtype().clone()) };
        let count = groups.iter().map(|(_, rows)| rows.len()).sum();
        let vectors = try_map(groups.iter(), Effort::Values(count), &|(group, rows)| {
            let reader =
                GroupRead { source: &*self.source, group: *group, access: Access::PASS, skipping: true, counter: None };
            let values = self.evaluate(&reader, rows)?;
            self.converted(values, field.dtype()).map_err(|error| reader.in_table(rows, error))
        })?;
        let layout = Arc::new(Layout::from_iter(vectors.iter().map(|vector| Group::new(vector.len as u32))));
        let labels = vectors.first().and_then(|vector| vector.labels.clone());
        let pieces = vectors.into_iter().map(|vector| Piece::plain(Vector { labels: None, ..vector })).collect();
        Ok(Column::from_pieces(field, layout, pieces, labels, self.source.options()))
    }

    fn evaluate(&self, reader: &GroupRead<'_>, rows: &Rows<'_>) -> Result<Vector<'static>> {
        match &self.computation {
            Computation::Constant(value) => {
                Vector::from_values(self.own_field("").dtype(), std::slice::from_ref(value))?
                    .gather(&vec![0; rows.len()])
            }
            Computation::Formula(formula) => formula
                .evaluate(rows.len(), &|column| reader.read(column, rows))
                .map_err(|error| reader.in_table(rows, error)),
            Computation::Truth { holds, fails } => {
                let mut asked = bitvec![u64, Lsb0; 0; self.source.layout().groups()[reader.group].stored() as usize];
                rows.runs().iter().for_each(|run| asked[run.clone()].fill(true));
                let (holds, fails) = (holds.matching(reader, asked.clone())?, fails.matching(reader, asked)?);
                let answers = Vector::from_values(&DType::Bool, &[Value::Na, true.into(), false.into()])?;
                let answer = |row: u32| u32::from(holds[row as usize]) + 2 * u32::from(fails[row as usize]);
                answers.gather(&Vec::from_iter(rows.iter().map(answer)))
            }
        }
    }

    /// A large float fits an exact column, though the arithmetic has lost its last digits.
    fn check_digits(&self, float: f64, target: &DType) -> Result<()> {
        let (Some(places), Some(scale)) = (self.float_places, scale_of(target)) else { return Ok(()) };
        let step = float.abs().next_up() - float.abs();
        if float.is_finite() && step > power_of_ten(-scale.min(places.into())) {
            return Err(Error::invalid(format_args!(
                "about {float:e} was computed as an f64, which has too few digits for {target}; \
                 round(a / b, places) of integers and decimals is exact"
            )));
        }
        Ok(())
    }

    fn converted(&self, values: Vector<'static>, dtype: &DType) -> Result<Vector<'static>> {
        if values.dtype == *dtype {
            return Ok(values);
        }
        if self.float_places.is_some() && scale_of(dtype).is_some() {
            let computed = floats(&values).into_iter().flatten().enumerate().filter(|(row, _)| !values.is_na(*row));
            for (row, float) in computed {
                self.check_digits(float, dtype).map_err(|error| error.at_row(row as u64))?;
            }
        }
        let values = if self.rounds_floats { rounded(&values, dtype)? } else { values.view() };
        let mut converted = Vector::without_labels(dtype);
        converted.extend_data(&values.cast(dtype)?, 0..values.len).map(|()| converted)
    }
}
