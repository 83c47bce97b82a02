//! The grammar of a filter's text form.

use std::str::FromStr;

use super::tokens::{Token, expected, split_token};
use super::{Col, Filter, Op, Operand, Side};
use crate::limits::MAX_FILTER_DEPTH;
use crate::{Error, Result, Value};

const RESERVED: [&str; 6] = ["and", "or", "not", "in", "is", "between"];

pub(super) fn check_depth(depth: usize) -> Result<()> {
    Error::check_limit("the depth of a filter", depth, MAX_FILTER_DEPTH)
}

impl Filter {
    /// Reads the text form.
    ///
    /// | Text | Meaning |
    /// |---|---|
    /// | `x`, `"a name"` | a column; on its own, `x = true` |
    /// | `7`, `-2.5e3`, `true`, `null`, `'text'` | a literal; text is read as the column's type, as in `day >= '2013-06-01'` |
    /// | `=`, `!=`, `<>`, `<`, `<=`, `>`, `>=` | a comparison of a column with a literal or another column |
    /// | `x [not] in (1, 2)`, `x [not] between 1 and 2` | membership |
    /// | `x is [not] null`, `x is [not] nan` | NA and NaN |
    /// | `not`, `and`, `or`, `( )` | logic, from the tightest to the loosest |
    ///
    /// Keywords may be in any letter case. Inside quotes, write a quote twice.
    pub fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { token: Token::End, here: text, after: text };
        parser.advance()?;
        let filter = parser.disjunction(0)?;
        if parser.token != Token::End {
            return Err(parser.expected("\"and\" or \"or\""));
        }
        check_depth(filter.depth).map(|()| filter)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

struct Parser<'a> {
    token: Token<'a>,
    /// The text from the token on, and that after it.
    here: &'a str,
    after: &'a str,
}

impl Parser<'_> {
    fn advance(&mut self) -> Result<()> {
        self.here = self.after.trim_start();
        (self.token, self.after) = split_token(self.here)?;
        Ok(())
    }

    fn expected(&self, what: &str) -> Error {
        expected(what, self.here)
    }

    /// Passes over a keyword or symbol, if it comes next.
    fn accept(&mut self, wanted: &str) -> Result<bool> {
        let found = matches!(self.token, Token::Word(text) | Token::Symbol(text) if text.eq_ignore_ascii_case(wanted));
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn require(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted)? { Ok(()) } else { Err(self.expected(&format!("{wanted:?}"))) }
    }

    fn disjunction(&mut self, depth: usize) -> Result<Filter> {
        check_depth(depth)?;
        let mut filter = self.conjunction(depth)?;
        while self.accept("or")? {
            filter = filter.or(self.conjunction(depth)?);
        }
        Ok(filter)
    }

    fn conjunction(&mut self, depth: usize) -> Result<Filter> {
        let mut filter = self.negation(depth)?;
        while self.accept("and")? {
            filter = filter.and(self.negation(depth)?);
        }
        Ok(filter)
    }

    fn negation(&mut self, depth: usize) -> Result<Filter> {
        let mut negated = false;
        while self.accept("not")? {
            negated = !negated;
        }
        if !self.accept("(")? {
            return self.condition().map(|filter| negate_if(negated, filter));
        }
        let filter = self.disjunction(depth + 1)?;
        self.require(")").map(|()| negate_if(negated, filter))
    }

    fn condition(&mut self) -> Result<Filter> {
        let start = self.here;
        let left = self.operand()?.0;
        if let Some((op, mirrored)) = self.comparison() {
            let negated = matches!(self.token, Token::Symbol("!=" | "<>"));
            self.advance()?;
            let filter = match (left, self.operand()?.0) {
                (Side::Column(name), right) => Col(name).compare(op, Operand(right)),
                (left, Side::Column(name)) => Col(name).compare(mirrored, Operand(left)),
                _ => return Err(expected("a column on one side of the comparison", start)),
            };
            return Ok(negate_if(negated, filter));
        }
        let Side::Column(name) = left else { return Err(expected("a column", start)) };
        self.column_test(Col(name))
    }

    /// The comparison that comes next, and the one that means the same with its sides swapped.
    fn comparison(&self) -> Option<(Op, Op)> {
        match self.token {
            Token::Symbol("=" | "==" | "!=" | "<>") => Some((Op::Eq, Op::Eq)),
            Token::Symbol("<") => Some((Op::Lt, Op::Gt)),
            Token::Symbol("<=") => Some((Op::Le, Op::Ge)),
            Token::Symbol(">") => Some((Op::Gt, Op::Lt)),
            Token::Symbol(">=") => Some((Op::Ge, Op::Le)),
            _ => None,
        }
    }

    fn column_test(&mut self, column: Col) -> Result<Filter> {
        let is = self.accept("is")?;
        let negated = self.accept("not")?;
        let filter = if is && self.accept("null")? {
            column.is_null()
        } else if is && self.accept("nan")? {
            column.is_nan()
        } else if is {
            return Err(self.expected("\"null\" or \"nan\""));
        } else if self.accept("in")? {
            column.is_in(self.literals()?)
        } else if self.accept("between")? {
            let low = self.operand()?;
            self.require("and")?;
            column.between(low, self.operand()?)
        } else if negated {
            return Err(self.expected("\"in\" or \"between\""));
        } else {
            column.eq(true)
        };
        Ok(negate_if(negated, filter))
    }

    fn literals(&mut self) -> Result<Vec<Value>> {
        self.require("(")?;
        let mut values = Vec::new();
        while !self.accept(")")? {
            if !values.is_empty() && !self.accept(",")? {
                return Err(self.expected("\",\" or \")\""));
            }
            let start = self.here;
            let Side::Literal(value) = self.operand()?.0 else {
                return Err(expected("a value (text goes in 'single quotes')", start));
            };
            values.push(value);
        }
        Ok(values)
    }

    fn operand(&mut self) -> Result<Operand> {
        let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
        let side = match std::mem::replace(&mut self.token, Token::End) {
            Token::Word(word) if is(word, "null") => Side::Literal(Value::Na),
            Token::Word(word) if is(word, "true") || is(word, "false") => Side::Literal(is(word, "true").into()),
            Token::Word(word) if !RESERVED.iter().any(|keyword| is(word, keyword)) => Side::Column(word.to_owned()),
            Token::QuotedName(name) => Side::Column(name),
            Token::Literal(value) => Side::Literal(value),
            _ => return Err(self.expected("a column or a value")),
        };
        self.advance().map(|()| Operand(side))
    }
}

fn negate_if(negated: bool, filter: Filter) -> Filter {
    if negated { !filter } else { filter }
}
