//! From the fields of a column to an Arrow array.

use arrow_array::ArrayRef;
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, NullBufferBuilder, ToByteSlice};

use super::dialect::{Cell, Form};
use super::layout::Layout;
use crate::interop::text::TextOptions;
use crate::interop::text::arrays::{Values, flat_array};
use crate::interop::text::infer::numbers::{Plain, find_code};
use crate::interop::text::infer::{Evidence, Reading, words};
use crate::types::text::Refusal;
use crate::types::text::calendar::iso_days;
use crate::types::text::json::Json;
use crate::{DType, Error, Result, Value};

/// The text of a block, and the rules for what its fields mean.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub(super) text: &'a str,
    pub(super) layout: &'a Layout,
    pub(super) options: &'a TextOptions,
}

impl Fields<'_> {
    /// Whether a word is NA in a column that is not text.
    fn means_na(self, word: &str) -> bool {
        word.is_empty()
            || self.options.na.as_ref().map_or_else(|| words::is_na_word(word), |na| na.iter().any(|na| na == word))
    }

    #[inline]
    pub(super) fn observe(self, cell: Cell, evidence: &mut Evidence) {
        if self.options.na.is_none() && evidence.observe_quickly(&self.text.as_bytes()[cell.range()]) {
            return;
        }
        let word = cell.word(self.text);
        match cell.form {
            _ if !self.means_na(word) => evidence.observe(word),
            Form::Quoted | Form::Escaped => evidence.observe_text(),
            Form::Bare | Form::IdlyQuoted if word.is_empty() => {}
            Form::Bare | Form::IdlyQuoted => evidence.observe_na_word(),
        }
    }

    /// Calls `take` with the value of a field of text, unless it is NA.
    #[inline]
    fn with_text<T>(self, cell: Cell, take: impl FnOnce(&str) -> T) -> Option<T> {
        let field = match cell.form {
            Form::Escaped => return Some(take(&self.layout.dialect.unescape(self.text, cell))),
            Form::Bare if self.layout.trims => cell.word(self.text),
            _ => &self.text[cell.range()],
        };
        let is_named_na = || self.options.na.as_ref().is_some_and(|na| na.iter().any(|na| na == field.trim()));
        let is_na = (cell.form == Form::Bare && field.is_empty()) || (cell.form != Form::Quoted && is_named_na());
        (!is_na).then(|| take(field))
    }

    /// Reads a field in any spelling.
    pub(super) fn value(self, cell: Cell, reading: &Reading) -> Result<Value> {
        let (word, dtype) = (cell.word(self.text), &reading.dtype);
        if matches!(dtype, DType::Utf8 | DType::Categorical | DType::Binary | DType::FixedBinary(_)) {
            return self.with_text(cell, |text| Value::parse(text, dtype)).unwrap_or(Ok(Value::Na));
        }
        if self.means_na(word) && (reading.is_given || cell.form != Form::Quoted) {
            return Ok(Value::Na);
        }
        if dtype.is_nested() {
            let text = self.layout.dialect.unescape(self.text, cell);
            let json = Json::parse(&text)?;
            return match reading.refuses_codes.then(|| find_code(&json, dtype)).flatten() {
                Some((code, number)) => Err(Refusal::Loss.error(code, number)),
                None => json.to_value(dtype),
            };
        }
        reading.read(word, self.options).map_err(|refusal| refusal.error(word, dtype))
    }
}

/// A column that is being read. The common types go straight into Arrow's buffers.
pub(super) struct Column<'a> {
    reading: &'a Reading,
    validity: NullBufferBuilder,
    /// Values of a fixed width.
    fixed: MutableBuffer,
    offsets: Vec<i32>,
    text: Vec<u8>,
    /// Values of any other type.
    values: Values,
}

/// A field that cannot be read, and why.
pub(super) type Misfit = (Cell, Error);

impl<'a> Column<'a> {
    pub(super) fn new(reading: &'a Reading) -> Self {
        let (validity, fixed) = (NullBufferBuilder::new(0), MutableBuffer::new(0));
        Self { reading, validity, fixed, offsets: vec![0], text: Vec::new(), values: Values::new(&reading.dtype) }
    }

    /// Makes room for `factor` times what has been read.
    pub(super) fn reserve(&mut self, factor: usize) {
        self.fixed.reserve(self.fixed.len() * factor);
        self.offsets.reserve((self.offsets.len() - 1) * factor);
        self.text.reserve(self.text.len() * factor);
    }

    /// Reads every `step`th cell.
    pub(super) fn extend(&mut self, fields: Fields, cells: &[Cell], step: usize) -> Result<(), Misfit> {
        let (reading, cells) = (self.reading, cells.iter().step_by(step).copied());
        let mark = reading.mark;
        let integer = |text: &[u8]| Plain::scan(text, None).map(Plain::signed_digits);
        match reading.dtype {
            DType::I64 => self.extend_fixed(fields, cells, integer),
            DType::I32 => self.extend_fixed(fields, cells, |text| i32::try_from(integer(text)?).ok()),
            DType::F64 => self.extend_fixed(fields, cells, |text| Plain::scan(text, mark)?.float(text)),
            DType::Decimal128 { precision, scale } => {
                let bound = 10_u128.pow(precision.into());
                let digits = |text: &[u8]| Plain::scan(text, mark)?.scaled(scale);
                self.extend_fixed(fields, cells, |text| digits(text).filter(|digits| digits.unsigned_abs() < bound))
            }
            DType::Date => self.extend_fixed(fields, cells, |text| Some(iso_days(text.try_into().ok()?)? as i32)),
            DType::Timestamp(unit, ref zone) => self.extend_fixed(fields, cells, |text| {
                reading.moment(text, fields.options).ok()?.ticks(unit, zone.as_deref()).ok()
            }),
            DType::Utf8 => {
                self.extend_text(fields, cells);
                Ok(())
            }
            _ => cells.into_iter().try_for_each(|cell| {
                fields.value(cell, reading).and_then(|value| self.values.push(value)).map_err(|error| (cell, error))
            }),
        }
    }

    /// `quick` reads the usual spelling, and leaves any other to [`Fields::value`].
    #[inline(never)]
    fn extend_fixed<T: ArrowNativeType + ToByteSlice>(
        &mut self,
        fields: Fields,
        cells: impl ExactSizeIterator<Item = Cell>,
        quick: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<(), Misfit> {
        // The caller's words for NA may look like values.
        let (bytes, is_quick) = (fields.text.as_bytes(), fields.options.na.is_none());
        let rows = self.validity.len() + cells.len();
        self.fixed.reserve(cells.len() * size_of::<T>());
        for cell in cells {
            if is_quick && let Some(value) = quick(&bytes[cell.range()]) {
                self.fixed.push(value);
                continue;
            }
            match fields.value(cell, self.reading).map_err(|error| (cell, error))?.as_bytes() {
                Some(value) => self.fixed.extend_from_slice(value),
                None => {
                    self.mark_na(self.fixed.len() / size_of::<T>());
                    self.fixed.push(T::default());
                }
            }
        }
        self.validity.append_n_non_nulls(rows - self.validity.len());
        Ok(())
    }

    #[inline(never)]
    fn extend_text(&mut self, fields: Fields, cells: impl ExactSizeIterator<Item = Cell>) {
        const SHORT: usize = 32;
        let rows = self.validity.len() + cells.len();
        let (bytes, is_quick) = (fields.text.as_bytes(), fields.options.na.is_none() && !fields.layout.trims);
        for cell in cells {
            let (range, text) = (cell.range(), &mut self.text);
            if is_quick && cell.form != Form::Escaped && !range.is_empty() {
                // A copy of a fixed length needs no call.
                match bytes[range.start..].first_chunk::<SHORT>().filter(|_| range.len() <= SHORT) {
                    Some(enough) => {
                        text.extend_from_slice(enough);
                        text.truncate(text.len() - SHORT + range.len());
                    }
                    None => text.extend_from_slice(&bytes[range]),
                }
            } else if fields.with_text(cell, |value| text.extend_from_slice(value.as_bytes())).is_none() {
                self.mark_na(self.offsets.len() - 1);
            }
            self.offsets.push(self.text.len() as i32);
        }
        self.validity.append_n_non_nulls(rows - self.validity.len());
    }

    /// The rows that hold values are marked in runs, when the next NA comes.
    fn mark_na(&mut self, row: usize) {
        self.validity.append_n_non_nulls(row - self.validity.len());
        self.validity.append_null();
    }

    pub(super) fn finish(mut self) -> Result<ArrayRef> {
        let (dtype, len) = (&self.reading.dtype, self.validity.len());
        let buffers = match dtype {
            _ if len == 0 => return self.values.finish(),
            DType::Utf8 => vec![Buffer::from_vec(self.offsets), Buffer::from_vec(self.text)],
            _ => vec![self.fixed.into()],
        };
        flat_array(dtype, len, self.validity.finish(), buffers)
    }
}
