//! What a caller can say about a text file.

use std::fmt;
use std::str::FromStr;

use super::DateOrder;
use crate::types::text::excerpt;
use crate::{DType, Error, Result, Schema};

/// How to read CSV, TSV and JSON Lines. Whatever is left as `None` is found out from the text.
///
/// Messages name each option by its command-line flag: `skip_lines` is `--skip-lines`. JSON Lines heeds only
/// `encoding`, `skip_lines`, `comment`, `types` and `skip_bad_rows`.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// The ASCII character between fields. A space stands for any run of spaces.
    pub delimiter: Option<char>,
    /// How fields are quoted.
    pub quoting: Option<Quoting>,
    /// The character encoding, by its WHATWG label: `utf-8`, `utf-16le`, `windows-1250`, `shift_jis`.
    pub encoding: Option<String>,
    /// Whether the first row holds the names of the columns.
    pub header: Option<bool>,
    /// How many lines lie above the table.
    pub skip_lines: Option<u64>,
    /// `.` or `,`. The other one may group thousands.
    pub decimal_mark: Option<char>,
    /// How to read `01/02/2024`. It also allows years of two digits, as 1969 to 2068.
    pub date_order: Option<DateOrder>,
    /// The words that mean NA, in place of the usual ones. These hold in columns of text too, unless quoted.
    pub na: Option<Vec<String>>,
    /// The types of columns, by name. A numeric one also reads `$5`, `(5)` as -5, and `5%` as 0.05.
    pub types: Vec<(String, DType)>,
    /// Whether to drop the blanks around text that is not quoted.
    pub trim: Option<bool>,
    /// Whether a row of nothing but delimiters is a row of NAs, rather than skipped.
    pub keep_empty_rows: Option<bool>,
    /// Takes the fields that a short row lacks as NA.
    pub fill_short_rows: bool,
    /// Skips and counts the rows that cannot be read.
    pub skip_bad_rows: bool,
    /// The ASCII character that begins a line of comment, anywhere in the file.
    pub comment: Option<char>,
    /// Types that columns have elsewhere. Unlike `types`, they are no leave to read `007` as 7.
    pub(crate) stored_types: Vec<(String, DType)>,
    /// Columns that get their types from their values, though the table that they are added to has them.
    pub(crate) inferred: Vec<String>,
    /// Whether the import widens columns where it can, so that advice need not suggest that.
    pub(crate) evolves: bool,
}

impl TextOptions {
    /// The type that a column must have: the caller's, or else the one that it has in the `known` table.
    pub(crate) fn given_type(&self, name: &str, known: Option<&Schema>) -> Option<DType> {
        if let Some(asked) = type_named(&self.types, name) {
            return Some(asked.clone());
        }
        let known = known.filter(|_| self.inferred.iter().all(|inferred| inferred != name));
        let in_table = || known.and_then(|known| Some(known.fields()[known.position(name)?].dtype()));
        let stored = type_named(&self.stored_types, name).or_else(in_table)?;
        // The table finds the labels for plain text by itself.
        Some(if *stored == DType::Categorical { DType::Utf8 } else { stored.clone() })
    }

    pub(super) fn asks_for_type(&self, name: &str) -> bool {
        type_named(&self.types, name).is_some()
    }

    /// Whether a code such as `007` is a bad value in this column. Only a type that the caller asks for overrides that.
    pub(super) fn refuses_codes(&self, name: &str, dtype: &DType) -> bool {
        (dtype.is_numeric() || dtype.is_nested()) && !self.asks_for_type(name)
    }

    pub(super) fn refused_code(&self, word: &str, name: &str, dtype: &DType) -> Error {
        let word = excerpt(word);
        let can_ask = type_named(&self.stored_types, name).is_none();
        let advice = if can_ask { ", or read it as a number with --type COLUMN=TYPE" } else { "" };
        let error = Error::parse(format_args!(
            "{word} is a code, whose leading zeros, sign or spaces {dtype} would drop; make the column utf8{advice}"
        ));
        error.in_column(name)
    }

    /// The way to keep a value that does not fit the type given for its column.
    pub(super) fn wider_type_advice(&self, name: &str) -> &'static str {
        if self.asks_for_type(name) || type_named(&self.stored_types, name).is_some() {
            "give the column a wider type"
        } else if self.evolves {
            "change the column's type with `newchunk column STORE cast COLUMN TYPE`"
        } else {
            "widen the column with `newchunk column STORE cast COLUMN TYPE` or --evolve"
        }
    }

    pub(super) fn comment_byte(&self) -> Result<Option<u8>> {
        match self.comment {
            Some(mark) if !mark.is_ascii_graphic() || mark == '"' || Some(mark) == self.delimiter => {
                Err(Error::invalid(format_args!(
                    "{mark:?} cannot begin a comment: it must be ASCII, and no blank, double quote or delimiter"
                )))
            }
            mark => Ok(mark.map(|mark| mark as u8)),
        }
    }

    /// Gives the label back if it names an encoding.
    #[cfg(feature = "cli")]
    pub(crate) fn encoding_label(label: &str) -> Result<String> {
        super::encoding::encoding_named(label).map(|_| label.to_owned())
    }
}

fn type_named<'a>(types: &'a [(String, DType)], name: &str) -> Option<&'a DType> {
    types.iter().rfind(|(column, _)| column == name).map(|(_, dtype)| dtype)
}

/// How to write CSV and TSV.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TextWriteOptions {
    /// The ASCII character between fields, in place of the format's comma or tab.
    pub delimiter: Option<char>,
    /// Leaves out the row of column names.
    pub no_header: bool,
    /// Puts an apostrophe before text that a spreadsheet would take for a formula.
    pub for_spreadsheet: bool,
}

/// The byte of a delimiter that a caller chose.
pub(super) fn delimiter_byte(delimiter: char) -> Result<u8> {
    if !delimiter.is_ascii() || matches!(delimiter, '"' | '\r' | '\n') {
        return Err(Error::invalid(format_args!(
            "{delimiter:?} cannot be the delimiter: it must be ASCII, and no double quote or line end"
        )));
    }
    Ok(delimiter as u8)
}

/// How the fields of a CSV file are quoted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Quoting {
    /// `"a ""b"""`, as in RFC 4180.
    Double,
    /// `'a ''b'''`.
    Single,
    /// `"a \"b\""`.
    Backslash,
    /// Quotes are ordinary characters.
    None,
}

impl FromStr for Quoting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Double, Self::Single, Self::Backslash, Self::None];
        all.into_iter().find(|quoting| quoting.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::parse(format_args!("{} is no kind of quoting; use double, single, backslash or none", excerpt(text)))
        })
    }
}

impl fmt::Display for Quoting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Double => "double",
            Self::Single => "single",
            Self::Backslash => "backslash",
            Self::None => "none",
        })
    }
}
