//! An expression that has been read against a schema, and its evaluation on vectors.

use std::borrow::Cow;

use super::arithmetic::{Arithmetic, either_na, round_floats, scale_of};
use super::expr::{Operator, Term};
use super::literal::operand_literal;
use super::{Expr, check_depth};
use crate::vector::{Data, Vector};
use crate::{DType, Error, Field, Result, Schema, Value};

/// Gives a column's values in the rows at hand, with its labels.
pub(in crate::frame) type ReadColumn<'a> = dyn Fn(usize) -> Result<Vector<'static>> + 'a;

/// A start, and the steps that are applied to it in turn. It knows nothing of filters or row groups.
pub(in crate::frame) struct Formula {
    start: Start,
    steps: Vec<Step>,
    /// The type of the result, with the name of the first column that it comes from.
    field: Field,
}

enum Start {
    Column(usize),
    /// A literal, which gets its type from the first operator that it meets.
    Literal(Value),
    Constant(Value, DType),
}

enum Step {
    /// Takes the field at this position.
    Field(usize),
    Arithmetic(Box<(Arithmetic, Formula)>),
    RoundFloats(i8),
}

/// The struct among `fields` whose name starts a dotted `path`, and the rest of the path. The longest name wins.
pub(super) fn struct_on_path<'a>(fields: &[Field], path: &'a str) -> Option<(usize, &'a str)> {
    let structs = fields.iter().enumerate().filter(|(_, field)| matches!(field.dtype(), DType::Struct(_)));
    let on_path = structs.filter_map(|(at, field)| Some((at, path.strip_prefix(field.name())?.strip_prefix('.')?)));
    on_path.min_by_key(|(_, rest)| rest.len())
}

impl Formula {
    pub(super) fn bind(expr: &Expr, schema: &Schema) -> Result<Self> {
        check_depth(expr.depth)?;
        match &expr.term {
            Term::Name(name) => Self::named(name, schema),
            Term::Literal(value) => Ok(Self::literal(value.clone())),
            Term::Field(inner, name) => Self::bind(inner, schema)?.member(name),
            Term::Chain(first, rest) => Self::chain(first, rest, schema),
            Term::Round(inner, places) => Self::rounded(inner, *places, schema),
            Term::TooDeep => Err(Error::invalid("the expression is too deep")),
        }
    }

    fn literal(value: Value) -> Self {
        let field = Field::new("", value.flat_type().unwrap_or(DType::Null));
        Self { start: Start::Literal(value), steps: Vec::new(), field }
    }

    fn named(name: &str, schema: &Schema) -> Result<Self> {
        let column =
            |at: usize| Self { start: Start::Column(at), steps: Vec::new(), field: schema.fields()[at].clone() };
        if schema.position(name).is_none()
            && let Some((at, rest)) = struct_on_path(schema.fields(), name)
        {
            return column(at).member(rest);
        }
        schema.index_of(name).map(column)
    }

    /// The field with this name, or else at the end of this dotted path.
    fn member(mut self, path: &str) -> Result<Self> {
        let outer = self.field.clone();
        let DType::Struct(fields) = outer.dtype() else {
            return Err(self.locate(Error::wrong_type(format_args!("a struct with the field {path:?}"), outer.dtype())));
        };
        let (at, rest) = match (fields.iter().position(|field| field.name() == path), struct_on_path(fields, path)) {
            (Some(at), _) => (at, None),
            (None, Some((at, rest))) => (at, Some(rest)),
            (None, None) => {
                let name = format!("{}.{path}", outer.name());
                return Err(Error::UnknownColumn { place: Default::default(), name, nearest: None });
            }
        };
        let name = format!("{}.{}", outer.name(), fields[at].name());
        self.field = fields[at].clone().with_name(name);
        self.steps.push(Step::Field(at));
        match rest {
            Some(rest) => self.member(rest),
            None => Ok(self),
        }
    }

    fn chain(first: &Expr, rest: &[(Operator, Expr)], schema: &Schema) -> Result<Self> {
        let mut formula = Self::bind(first, schema)?;
        for (operator, operand) in rest {
            let (left, right) = formula.typed_with(Self::bind(operand, schema)?)?;
            let arithmetic = Arithmetic::new(left.dtype(), *operator, right.dtype());
            formula = left.then(arithmetic, right)?;
        }
        Ok(formula)
    }

    fn rounded(inner: &Expr, places: i8, schema: &Schema) -> Result<Self> {
        // The quotient of exact numbers is rounded without going through a float.
        let one = || Self::literal(Value::I8(1));
        let (mut formula, divisor) = match &inner.term {
            Term::Chain(first, rest) if let [before @ .., (Operator::Divide, divisor)] = &rest[..] => {
                let (left, right) = Self::chain(first, before, schema)?.typed_with(Self::bind(divisor, schema)?)?;
                (left, Some(right))
            }
            _ => (Self::bind(inner, schema)?.typed_with(one())?.0, None),
        };
        if let Some(divisor) = divisor {
            if let Some(exact) = Arithmetic::rounded_quotient(formula.dtype(), divisor.dtype(), places) {
                return formula.then(exact, divisor);
            }
            let arithmetic = Arithmetic::new(formula.dtype(), Operator::Divide, divisor.dtype());
            formula = formula.then(arithmetic, divisor)?;
        }
        let dtype = formula.dtype().clone();
        if dtype == DType::Null || scale_of(&dtype).is_some_and(|scale| scale <= places.into()) {
            return Ok(formula);
        }
        if dtype.is_float() {
            formula.steps.push(Step::RoundFloats(places));
            formula.field = Field::new(formula.field.name(), DType::F64);
            return Ok(formula);
        }
        let exact = Arithmetic::rounded_quotient(&dtype, &DType::I64, places);
        let divisor = one().typed_beside(&DType::I64)?;
        formula.then(exact.unwrap_or_else(|| Err(Error::wrong_type("a number to round", dtype))), divisor)
    }

    /// Both operands of an operator, with a type for each that is a literal.
    fn typed_with(self, right: Self) -> Result<(Self, Self)> {
        // A float literal is exact until it meets a float, so it turns no other literal into one.
        let is_float_literal = matches!(right.start, Start::Literal(_)) && right.dtype().is_float();
        let beside = if is_float_literal { &DType::I64 } else { right.dtype() };
        let left = self.typed_beside(beside).map_err(|error| right.locate(error))?;
        let right = right.typed_beside(left.dtype()).map_err(|error| left.locate(error))?;
        Ok((left, right))
    }

    fn typed_beside(self, other: &DType) -> Result<Self> {
        let Start::Literal(value) = &self.start else { return Ok(self) };
        let (value, dtype) = operand_literal(value, other)?;
        Ok(Self { field: Field::new("", dtype.clone()), start: Start::Constant(value, dtype), steps: Vec::new() })
    }

    fn then(mut self, arithmetic: Result<Arithmetic>, right: Self) -> Result<Self> {
        let arithmetic = arithmetic.map_err(|error| right.locate(self.locate(error)))?;
        let name = if self.field.name().is_empty() { right.field.name() } else { self.field.name() };
        self.field = Field::new(name, arithmetic.result.clone());
        self.steps.push(Step::Arithmetic(Box::new((arithmetic, right))));
        Ok(self)
    }

    pub(super) fn field(&self) -> &Field {
        &self.field
    }

    pub(super) fn dtype(&self) -> &DType {
        match self.field.dtype() {
            // Only whole columns have labels.
            DType::Categorical if !self.steps.is_empty() => &DType::Utf8,
            dtype => dtype,
        }
    }

    /// Names the formula's first column in an error.
    pub(super) fn locate(&self, error: Error) -> Error {
        if self.field.name().is_empty() { error } else { error.in_column(self.field.name()) }
    }

    /// The position of the column, if the formula is nothing else.
    pub(super) fn as_column(&self) -> Option<usize> {
        match self.start {
            Start::Column(column) if self.steps.is_empty() => Some(column),
            _ => None,
        }
    }

    /// Whether some row could make it fail.
    pub(super) fn has_arithmetic(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Arithmetic(_)))
    }

    /// If arithmetic on floats gives the result, the most places after the point that it can have.
    pub(super) fn float_places(&self) -> Option<i8> {
        let places = if let Some(&Step::RoundFloats(places)) = self.steps.last() { places } else { i8::MAX };
        (self.dtype().is_float() && self.has_arithmetic()).then_some(places)
    }

    /// The value of a formula that reads no column.
    pub(super) fn constant(&self) -> Result<Value> {
        if let Start::Literal(value) = &self.start {
            return Ok(value.clone());
        }
        let values = self.evaluate(1, &|_| Err(Error::invalid("a constant has no column")));
        values.map_err(Error::without_row)?.value(0)
    }

    /// The value in each of `len` rows. An error's row is counted among those.
    pub(in crate::frame) fn evaluate(&self, len: usize, read: &ReadColumn<'_>) -> Result<Vector<'static>> {
        let repeated =
            |value: &Value, dtype| Vector::from_values(dtype, std::slice::from_ref(value))?.gather(&vec![0; len]);
        let mut vector = match &self.start {
            Start::Column(column) => read(*column)?,
            Start::Literal(value) => repeated(value, self.dtype())?,
            Start::Constant(value, dtype) => repeated(value, dtype)?,
        };
        for step in &self.steps {
            vector = match step {
                Step::Field(position) => field_of(vector, *position)?,
                Step::RoundFloats(places) => round_floats(&vector, *places)?,
                Step::Arithmetic(step) => {
                    let (arithmetic, right) = &**step;
                    arithmetic.apply(&vector, &right.evaluate(len, read)?).map_err(|error| self.locate(error))?
                }
            };
        }
        Ok(vector)
    }
}

fn field_of(mut records: Vector<'static>, position: usize) -> Result<Vector<'static>> {
    let Data::Records { children, .. } = &mut records.data else {
        return Err(Error::wrong_type("a struct", records.dtype));
    };
    let mut field = children.swap_remove(position);
    field.na = either_na(&records, &field).map(Cow::Owned);
    Ok(field)
}
