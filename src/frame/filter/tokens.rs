//! Cuts the text of a filter into tokens.

use super::literal::parse_number;
use crate::{Error, Result, Value};

const SYMBOLS: [&str; 11] = ["<=", ">=", "<>", "!=", "==", "=", "<", ">", "(", ")", ","];

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token<'a> {
    /// A keyword, or a name without quotes.
    Word(&'a str),
    QuotedName(String),
    Literal(Value),
    Symbol(&'static str),
    End,
}

/// An error about the place in a filter where `rest` begins.
pub(super) fn expected(what: &str, rest: &str) -> Error {
    if rest.is_empty() {
        return Error::parse(format_args!("expected {what} at the end of the filter"));
    }
    Error::parse(format_args!("expected {what} in the filter at {:?}", rest.chars().take(24).collect::<String>()))
}

/// The token at the start of `text`, which has no leading space, and what follows it.
pub(super) fn split_token(text: &str) -> Result<(Token<'_>, &str)> {
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.');
    let Some(first) = text.chars().next() else { return Ok((Token::End, text)) };
    if let Some(symbol) = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        return Ok((Token::Symbol(symbol), &text[symbol.len()..]));
    }
    match first {
        '"' => split_quoted(text, first).map(|(name, rest)| (Token::QuotedName(name), rest)),
        '\'' => split_quoted(text, first).map(|(text, rest)| (Token::Literal(text.into()), rest)),
        '0'..='9' | '.' | '+' | '-' => {
            let end = text.find(|c| !is_word(c) && !matches!(c, '+' | '-')).unwrap_or(text.len());
            let hint = "a number (a date or other text goes in 'single quotes', a name in \"double quotes\")";
            Ok((Token::Literal(parse_number(&text[..end]).ok_or_else(|| expected(hint, text))?), &text[end..]))
        }
        _ if is_word(first) => {
            let (word, rest) = text.split_at(text.find(|c| !is_word(c)).unwrap_or(text.len()));
            Ok((Token::Word(word), rest))
        }
        _ => Err(expected("a name, a value, a comparison, \"and\" or \"or\"", text)),
    }
}

/// Inside quotes, a doubled quote stands for one.
fn split_quoted(text: &str, quote: char) -> Result<(String, &str)> {
    let (mut inside, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest.split_once(quote).ok_or_else(|| expected("a closing quote for the text", text))?;
        inside.push_str(part);
        let Some(after_pair) = after.strip_prefix(quote) else { return Ok((inside, after)) };
        inside.push(quote);
        rest = after_pair;
    }
}
