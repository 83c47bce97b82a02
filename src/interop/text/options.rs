//! What a caller can say about a text file.

use std::fmt;
use std::str::FromStr;

use super::DateOrder;
use crate::types::text::excerpt;
use crate::{DType, Error, Field, Result, Schema};

/// How to read CSV, TSV and JSON Lines. Whatever is left as `None` is found out from the text.
///
/// Messages name each option by its command-line flag: `skip_lines` is `--skip-lines`. JSON Lines heeds only
/// `encoding`, `skip_lines`, `types` and `skip_bad_rows`.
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
    /// The types of columns, by name.
    pub types: Vec<(String, DType)>,
    /// Whether to drop the blanks around text that is not quoted.
    pub trim: Option<bool>,
    /// Whether a row of nothing but delimiters is a row of NAs, rather than skipped.
    pub keep_empty_rows: Option<bool>,
    /// Takes the fields that a short row lacks as NA.
    pub fill_short_rows: bool,
    /// Skips and counts the rows that cannot be read.
    pub skip_bad_rows: bool,
    /// Whether `types` are those of a store's columns, and so no leave to read `007` as 7.
    pub(crate) types_are_stored: bool,
}

impl TextOptions {
    /// The type that a column must have: the caller's, or else the one that it has in the `known` table.
    pub(super) fn given_type(&self, name: &str, known: Option<&Schema>) -> Option<DType> {
        let asked = self.types.iter().rfind(|(column, _)| column == name).map(|(_, dtype)| dtype.clone());
        let stored = || known.and_then(|known| Some(known.fields()[known.position(name)?].dtype()));
        // The table finds the labels for plain text by itself.
        asked.or_else(|| stored().map(|dtype| if *dtype == DType::Categorical { DType::Utf8 } else { dtype.clone() }))
    }

    /// Whether a code such as `007` is a bad value in this column. Only a type that the caller asks for overrides that.
    pub(super) fn refuses_codes(&self, name: &str, dtype: &DType) -> bool {
        (dtype.is_numeric() || dtype.is_nested())
            && (self.types_are_stored || self.types.iter().all(|(column, _)| column != name))
    }

    pub(super) fn refused_code(&self, word: &str, name: &str, dtype: &DType) -> Error {
        let word = excerpt(word);
        let advice = if self.types_are_stored { "" } else { ", or read it as a number with --type COLUMN=TYPE" };
        let error = Error::parse(format_args!(
            "{word} is a code, whose leading zeros, sign or spaces {dtype} would drop; make the column utf8{advice}"
        ));
        error.in_column(name)
    }

    /// Gives the label back if it names an encoding.
    #[cfg(feature = "cli")]
    pub(crate) fn encoding_label(label: &str) -> Result<String> {
        super::encoding::encoding_named(label).map(|_| label.to_owned())
    }

    /// Refuses a type that is out of bounds, or is given for none of `fields`.
    pub(super) fn check_types(&self, fields: Vec<Field>) -> Result<()> {
        let schema = Schema::new(fields)?;
        self.types.iter().try_for_each(|(name, _)| schema.index_of(name).map(drop))
    }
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
