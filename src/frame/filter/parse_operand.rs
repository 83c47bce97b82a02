//! The grammar of what a filter tests: arithmetic, names and literals.

use super::expr::Operator;
use super::parse::Parser;
use super::tokens::{Token, expected, split_at_closing, split_number};
use super::{Expr, check_depth};
use crate::limits::MAX_NESTING;
use crate::{DType, Error, Result, Value};

/// Any other word can name a column.
const RESERVED: [&str; 6] = ["and", "or", "not", "in", "is", "between"];

/// Reads text that is one literal and nothing else.
pub(super) fn parse_literal(text: &str) -> Option<Value> {
    let mut parser = Parser::new(text, &[]).ok()?;
    let value = parser.literal(0).ok()?;
    (parser.token == Token::End).then_some(value)
}

impl Parser<'_> {
    pub(super) fn sum(&mut self, depth: usize) -> Result<Expr> {
        check_depth(depth)?;
        let mut sum = self.product(depth)?;
        while let Some(operator) = self.operator(&[Operator::Add, Operator::Subtract])? {
            sum = sum.apply(operator, self.product(depth)?);
        }
        Ok(sum)
    }

    fn product(&mut self, depth: usize) -> Result<Expr> {
        let mut product = self.signed(depth)?;
        while let Some(operator) = self.operator(&[Operator::Multiply, Operator::Divide, Operator::Remainder])? {
            product = product.apply(operator, self.signed(depth)?);
        }
        Ok(product)
    }

    fn operator(&mut self, among: &[Operator]) -> Result<Option<Operator>> {
        let found = among.iter().copied().find(|operator| self.token.is(operator.symbol()));
        if found.is_some() {
            self.advance()?;
        }
        Ok(found)
    }

    fn signed(&mut self, depth: usize) -> Result<Expr> {
        let mut negated = false;
        // The sign of a number belongs to the literal.
        while (self.token.is("-") || self.token.is("+")) && split_number(self.here).is_none() {
            negated ^= self.token.is("-");
            self.advance()?;
        }
        let mut operand = self.operand(depth)?;
        while self.accept(".")? {
            operand = operand.field(self.name("the name of a field")?);
        }
        Ok(if negated { operand.negated() } else { operand })
    }

    fn operand(&mut self, depth: usize) -> Result<Expr> {
        if let Some(value) = self.literal_if_any(0)? {
            return Ok(Expr::literal(value));
        }
        if self.accept("(")? {
            let inner = self.sum(depth + 1)?;
            self.require(")")?;
            return Ok(inner);
        }
        if self.accept_before("round", '(')? {
            let inner = self.sum(depth + 1)?;
            let places = if self.accept(",")? { self.places()? } else { 0 };
            self.require(")")?;
            return Ok(inner.round(places));
        }
        let start = self.here;
        if RESERVED.iter().any(|keyword| self.token.is(keyword)) {
            return Err(self.expected("a column or a value"));
        }
        let name = self.name("a column or a value")?;
        if self.token.is("(") {
            return Err(expected("a column or a value (the only function is round)", start));
        }
        Ok(Expr::name(name))
    }

    /// Passes over a word and an opening bracket, if both come next. Without the bracket, the word names a column.
    fn accept_before(&mut self, word: &str, bracket: char) -> Result<bool> {
        match self.after.trim_start().strip_prefix(bracket) {
            Some(rest) if self.token.is(word) => self.resume_at(rest).map(|()| true),
            _ => Ok(false),
        }
    }

    pub(super) fn name(&mut self, what: &str) -> Result<String> {
        let name = match &self.token {
            Token::Word(word) => (*word).to_owned(),
            Token::QuotedName(name) => name.clone(),
            _ => return Err(self.expected(what)),
        };
        self.advance()?;
        Ok(name)
    }

    fn places(&mut self) -> Result<i8> {
        let start = self.here;
        match convert(self.literal(0)?, &DType::I8) {
            Ok(Value::I8(places)) => Ok(places),
            _ => Err(expected("a number of places from -128 to 127", start)),
        }
    }

    /// `nesting` counts the literals that this one is inside.
    pub(super) fn literal(&mut self, nesting: usize) -> Result<Value> {
        self.literal_if_any(nesting)?.ok_or_else(|| self.expected("a value (text goes in 'single quotes')"))
    }

    fn literal_if_any(&mut self, nesting: usize) -> Result<Option<Value>> {
        Error::check_limit("the nesting depth", nesting, MAX_NESTING)?;
        let value = if self.token.is("?") {
            self.parameter()?
        } else if self.accept_before("cast", '(')? {
            self.cast()?
        } else if self.accept("[")? {
            Value::List(self.separated("]", |parser| parser.literal(nesting + 1))?)
        } else if self.accept("{")? {
            Value::Struct(self.separated("}", |parser| parser.member(nesting + 1))?)
        } else if self.accept_before("map", '{')? {
            Value::Map(self.separated("}", |parser| parser.entry(nesting + 1))?)
        } else {
            return self.plain_literal();
        };
        Ok(Some(value))
    }

    fn plain_literal(&mut self) -> Result<Option<Value>> {
        let (value, rest) = match &self.token {
            Token::Literal(value) => (value.clone(), self.after),
            Token::Symbol("+" | "-") if let Some(number) = split_number(self.here) => number,
            word if word.is("null") => (Value::Na, self.after),
            word if word.is("true") || word.is("false") => (word.is("true").into(), self.after),
            _ => return Ok(None),
        };
        self.resume_at(rest)?;
        Ok(Some(value))
    }

    /// The rest of `cast('0.1' as f32)`, or of `cast(x'0100c07f' as f32)`, which gives the little-endian bytes.
    fn cast(&mut self) -> Result<Value> {
        let is_bytes = self.accept("x")?;
        let start = self.here;
        let value = if self.token.is("?") { Some(self.parameter()?) } else { self.plain_literal()? };
        let value = value.ok_or_else(|| self.expected("a value, since a column cannot be cast,"))?;
        if !self.token.is("as") {
            return Err(self.expected("\"as\""));
        }
        let (type_name, rest) = split_at_closing(self.after).ok_or_else(|| expected("\")\"", ""))?;
        let dtype: DType = type_name.trim().parse()?;
        self.resume_at(rest)?;
        if !is_bytes {
            return convert(value, &dtype);
        }
        let bytes = Value::parse(&format!("\\x{value}"), &DType::Binary)?;
        Value::from_bytes(&dtype, bytes.as_bytes().unwrap_or_default())
            .map_err(|_| expected(&format!("the bytes of one {dtype}"), start))
    }

    fn entry(&mut self, nesting: usize) -> Result<(Value, Value)> {
        let key = self.literal(nesting)?;
        self.require(":")?;
        Ok((key, self.literal(nesting)?))
    }

    fn member(&mut self, nesting: usize) -> Result<(String, Value)> {
        let start = self.here;
        match self.entry(nesting)? {
            (Value::Utf8(name), value) => Ok((name, value)),
            _ => Err(expected("the name of a field in 'single quotes'", start)),
        }
    }

    /// Items with commas between them, and then the `closing` bracket.
    pub(super) fn separated<T>(&mut self, closing: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(closing)? {
            if !items.is_empty() && !self.accept(",")? {
                return Err(self.expected(&format!("\",\" or {closing:?}")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn convert(value: Value, dtype: &DType) -> Result<Value> {
    match value {
        Value::Utf8(text) => Value::parse(&text, dtype),
        other => other.into_type(dtype),
    }
}
