//! The grammar of a filter's text form: its logic and its tests.

use std::str::FromStr;

use super::expr::Term;
use super::tokens::{Token, expected, split_at_closing, split_token};
use super::{Col, Expr, Filter, Like, Op, Question, check_depth};
use crate::{Error, Result, Value};

/// What can follow an operand, but not a condition.
const AFTER_OPERAND: [&str; 20] = [
    "=", "==", "!=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", ".", "is", "not", "in", "between", "like",
    "ilike",
];

impl Filter {
    /// Reads the text form.
    ///
    /// | Text | Meaning |
    /// |---|---|
    /// | `x`, `"a name"`, `point.x` | a column, or else a field of a struct; on its own, `x = true` |
    /// | `7`, `-2.5e3`, `true`, `null`, `'text'` | a literal; text is read as the column's type, as in `day >= '2013-06-01'` |
    /// | `+`, `-`, `*`, `/`, `%`, `round(x, 2)` | arithmetic, as on a [`Col`] |
    /// | `=`, `!=`, `<>`, `<`, `<=`, `>`, `>=` | a comparison, with a column on at least one side |
    /// | `x [not] in (1, 2)`, `x [not] between 1 and 2` | membership |
    /// | `x [not] like 'a%' [escape '\']`, `ilike` | a pattern, as in [`Col::like`] |
    /// | `x is [not] null`, `x is [not] nan` | NA and NaN |
    /// | `not`, `and`, `or`, `( )` | logic, from the tightest to the loosest |
    ///
    /// Keywords may be in any letter case. Inside quotes, write a quote twice.
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_with(text, &[])
    }

    /// As [`Filter::parse`], where each `?` stands for the next of `params`. They are never read as filter text, so they
    /// need no quoting. In `x in ?` the parameter is a list.
    ///
    /// ```
    /// use newchunk::Filter;
    ///
    /// let filter = Filter::parse_with("name = ? and age > ?", &["O'Neill".into(), 30.into()])?;
    /// assert_eq!(filter.to_string(), r#"("name" = 'O''Neill' and "age" > 30)"#);
    /// # Ok::<(), newchunk::Error>(())
    /// ```
    pub fn parse_with(text: &str, params: &[Value]) -> Result<Self> {
        let mut parser = Parser::new(text, params)?;
        let filter = parser.disjunction(0)?;
        if parser.token != Token::End {
            return Err(parser.expected("\"and\" or \"or\""));
        }
        if parser.params_used != params.len() {
            let (marks, given) = (parser.params_used, params.len());
            let message =
                format!("the filter needs a parameter for each ? outside quotes: it has {marks}, not {given}");
            return Err(Error::parse(message));
        }
        check_depth(filter.depth)?;
        Ok(filter)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

/// Each `depth` counts the parentheses that are open.
#[derive(Clone)]
pub(super) struct Parser<'a> {
    pub(super) token: Token<'a>,
    /// The text from the token on, and that after it.
    pub(super) here: &'a str,
    pub(super) after: &'a str,
    params: &'a [Value],
    params_used: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, params: &'a [Value]) -> Result<Self> {
        let mut parser = Self { token: Token::End, here: text, after: text, params, params_used: 0 };
        parser.advance()?;
        Ok(parser)
    }

    pub(super) fn advance(&mut self) -> Result<()> {
        self.resume_at(self.after)
    }

    pub(super) fn resume_at(&mut self, rest: &'a str) -> Result<()> {
        self.here = rest.trim_start();
        (self.token, self.after) = split_token(self.here)?;
        Ok(())
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        expected(what, self.here)
    }

    /// Passes over a keyword or symbol, if it comes next.
    pub(super) fn accept(&mut self, wanted: &str) -> Result<bool> {
        let found = self.token.is(wanted);
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    pub(super) fn require(&mut self, wanted: &str) -> Result<()> {
        if self.accept(wanted)? { Ok(()) } else { Err(self.expected(&format!("{wanted:?}"))) }
    }

    /// The value of the `?` that comes next.
    pub(super) fn parameter(&mut self) -> Result<Value> {
        let value = self.params.get(self.params_used).ok_or_else(|| self.expected("a parameter for the ?"))?;
        self.params_used += 1;
        self.advance()?;
        Ok(value.clone())
    }

    pub(super) fn unused_params(&self) -> &'a [Value] {
        &self.params[self.params_used..]
    }

    pub(super) fn disjunction(&mut self, depth: usize) -> Result<Filter> {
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
        if !self.opens_conditions() {
            return Ok(negate_if(negated, self.condition(depth)?));
        }
        self.advance()?;
        let filter = self.disjunction(depth + 1)?;
        self.require(")")?;
        Ok(negate_if(negated, filter))
    }

    /// Tells `(a or b)` from `(a + b) > 1`, by what follows the parentheses.
    fn opens_conditions(&self) -> bool {
        if !self.token.is("(") {
            return false;
        }
        match split_at_closing(self.after).map(|(_, rest)| split_token(rest.trim_start())) {
            Some(Ok((next, _))) => !AFTER_OPERAND.iter().any(|word| next.is(word)),
            _ => true,
        }
    }

    fn condition(&mut self, depth: usize) -> Result<Filter> {
        let start = self.here;
        let left = self.sum(depth)?;
        let compare = |left: Expr, op: Op, right: Expr| {
            if !left.has_column() && !right.has_column() {
                return Err(expected("a column on one side of the comparison", start));
            }
            Ok(Filter::comparison(left, op, right))
        };
        if let Some((op, negated)) = self.comparison() {
            self.advance()?;
            return Ok(negate_if(negated, compare(left, op, self.sum(depth)?)?));
        }
        let negated = self.accept("not")?;
        let filter = if self.accept("between")? {
            let low = self.sum(depth)?;
            self.require("and")?;
            compare(left.clone(), Op::Ge, low)?.and(compare(left, Op::Le, self.sum(depth)?)?)
        } else if left.has_column() {
            self.test_of(left, negated)?
        } else {
            return Err(expected("a column", start));
        };
        Ok(negate_if(negated, filter))
    }

    /// The comparison that comes next, and whether it is negated.
    pub(super) fn comparison(&self) -> Option<(Op, bool)> {
        match self.token {
            Token::Symbol("=" | "==") => Some((Op::Eq, false)),
            Token::Symbol("!=" | "<>") => Some((Op::Eq, true)),
            Token::Symbol("<") => Some((Op::Lt, false)),
            Token::Symbol("<=") => Some((Op::Le, false)),
            Token::Symbol(">") => Some((Op::Gt, false)),
            Token::Symbol(">=") => Some((Op::Ge, false)),
            _ => None,
        }
    }

    fn test_of(&mut self, subject: Expr, follows_not: bool) -> Result<Filter> {
        if self.accept("in")? {
            Ok(Filter::test(subject, Question::In(self.members()?)))
        } else if self.accept("like")? {
            self.like(subject, false)
        } else if self.accept("ilike")? {
            self.like(subject, true)
        } else if follows_not {
            Err(self.expected("\"in\", \"between\" or \"like\""))
        } else if self.accept("is")? {
            let negated = self.accept("not")?;
            let question = if self.accept("null")? {
                Question::IsNull
            } else if self.accept("nan")? {
                Question::IsNan
            } else {
                return Err(self.expected("\"null\" or \"nan\""));
            };
            Ok(negate_if(negated, Filter::test(subject, question)))
        } else if matches!(subject.term, Term::Chain(..) | Term::Round(..)) {
            Err(self.expected("a comparison"))
        } else {
            Ok(Col(subject).eq(true))
        }
    }

    fn members(&mut self) -> Result<Vec<Value>> {
        if self.accept("(")? {
            return self.separated(")", |parser| parser.literal(0));
        }
        let start = self.here;
        if !self.token.is("?") {
            return Err(self.expected("\"(\""));
        }
        match self.parameter()? {
            Value::List(values) => Ok(values),
            other => Err(expected(&format!("a list, not {}, as the parameter", other.kind()), start)),
        }
    }

    fn like(&mut self, subject: Expr, ignores_case: bool) -> Result<Filter> {
        let start = self.here;
        let pattern = self.literal(0)?;
        let escape = if self.accept("escape")? { self.escape()? } else { None };
        match pattern {
            Value::Utf8(pattern) => Ok(Filter::test(subject, Question::Like(Like { pattern, escape, ignores_case }))),
            Value::Na => Ok(Col(subject).eq(Value::Na)),
            _ => Err(expected("text as the pattern", start)),
        }
    }

    fn escape(&mut self) -> Result<Option<char>> {
        let start = self.here;
        match self.literal(0)? {
            Value::Utf8(text) if text.chars().count() <= 1 => Ok(text.chars().next()),
            _ => Err(expected("one character as the escape", start)),
        }
    }
}

fn negate_if(negated: bool, filter: Filter) -> Filter {
    if negated { !filter } else { filter }
}
