//! Text that is really numbers: identifiers, decimals, hex, UUIDs, addresses, dates and times.
//!
//! A template of fields spells each string, and only the fields' numbers are stored. Neighbouring fields may share one
//! word, as the digits of a mixed radix, so that a date or a time counts up as it does in the text. Strings that do not
//! fit the template go to a child.

mod decode;
mod field;
mod learn;
mod slots;

use field::Field;

use crate::kernels::{count_ones, map_in_place, zip_in_place};
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::select::{RUN_LEN, run_starts};
use crate::{Codec, Hint, Parser, Result, Selector, StringBuf, StringDecoder, Strings, Traits, Writer};

pub(super) struct Pattern;

const MAX_FIELDS: usize = 64;
/// The most children of words.
const MAX_LANES: usize = 16;
/// What spelling one field takes, beyond what the other codecs take for as much text.
const FIELD_NANOS: f64 = 2.0;
/// Fewer strings than this seldom pay for a template.
const MIN_LEN: usize = 24;
const SAMPLE_RUNS: usize = 8;

/// The numbers of one field, less the least of them.
struct Column {
    least: u64,
    /// The greatest of `numbers`. If it is zero, they are not stored.
    reach: u64,
    numbers: Scratch,
}

/// Some strings, taken apart.
struct Parsed {
    fields: Vec<Field>,
    columns: Vec<Column>,
    /// The rows that do not fit, and their strings.
    misfits: Scratch,
    exceptions: StringBuf,
}

impl Parsed {
    /// `None` if no string fits.
    fn new(mut fields: Vec<Field>, strings: &Strings<'_>) -> Option<Self> {
        let mut numbers: Vec<Scratch> = fields.iter().map(|_| Scratch::new(strings.len())).collect();
        let mut slices: Vec<&mut [u64]> = numbers.iter_mut().map(|numbers| &mut numbers[..]).collect();
        let (mut misfits, mut exceptions) = (Scratch::new(strings.len().div_ceil(64)), StringBuf::new());
        misfits.fill(0);
        for (row, string) in strings.iter().enumerate() {
            let (mut rest, at) = (string, row - exceptions.len());
            let mut pairs = fields.iter_mut().zip(&mut slices);
            if !pairs.all(|(field, numbers)| field.take(&mut rest).map(|n| numbers[at] = n).is_some())
                || !rest.is_empty()
            {
                misfits[row / 64] |= 1 << (row % 64);
                exceptions.push(string).ok()?;
            }
        }
        let column = |mut numbers: Scratch| {
            numbers.truncate(strings.len() - exceptions.len());
            let (least, most) = numbers.iter().fold((*numbers.first()?, 0), |all, &n| (n.min(all.0), n.max(all.1)));
            map_in_place(&mut numbers, move |number| number - least);
            Some(Column { least, reach: most - least, numbers })
        };
        Some(Self { fields, columns: numbers.into_iter().map(column).collect::<Option<_>>()?, misfits, exceptions })
    }

    /// The words to store, with the first field of each. With `is_joined`, each holds as many fields as fit.
    fn lanes(&self, is_joined: bool) -> Vec<(usize, Scratch)> {
        let (mut lanes, mut count) = (Vec::<(usize, Scratch)>::new(), 0u128);
        for (field, column) in self.columns.iter().enumerate().filter(|(_, column)| column.reach > 0) {
            let radix = u128::from(column.reach) + 1;
            match lanes.last_mut().filter(|_| is_joined && count.saturating_mul(radix) <= 1 << 63) {
                Some((_, words)) => {
                    zip_in_place(words, &column.numbers, move |word, number| word * radix as u64 + number);
                    count *= radix;
                }
                None => {
                    lanes.push((field, Scratch::mapped(&column.numbers, |number| number)));
                    count = radix;
                }
            }
        }
        lanes
    }

    /// The cheaper of joined and separate lanes for `len` rows like these, and their cost.
    fn best_lanes(&self, len: usize, selector: Selector<'_>) -> Option<(Vec<(usize, Scratch)>, f64)> {
        let (joined, separate) = (self.lanes(true), self.lanes(false));
        let choices = if separate.len() > joined.len() { vec![joined, separate] } else { vec![joined] };
        let price = |(_, words): &(usize, Scratch)| {
            for_lanes(selector).estimate_words(selector.words(words, Hint::Integer).sample(), len, Hint::Integer)
        };
        let priced = choices.into_iter().filter(|lanes| lanes.len() <= MAX_LANES).map(|lanes| {
            let cost = lanes.iter().map(price).sum::<f64>();
            (lanes, cost)
        });
        priced.min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

fn for_lanes(selector: Selector<'_>) -> Selector<'_> {
    selector.allowing(Traits::DICTIONARY)
}

/// Exceptions may have a template of their own, as the addresses of two protocols do.
fn for_exceptions(selector: Selector<'_>) -> Selector<'_> {
    let selector = selector.with_lags(&[]);
    if selector.depth() <= 1 { selector.allowing(Traits::TEMPLATES) } else { selector }
}

/// Runs of neighbours, as in a sample of words.
fn sample(strings: &Strings<'_>) -> Option<StringBuf> {
    let mut sample = StringBuf::new();
    if strings.len() <= SAMPLE_RUNS * RUN_LEN {
        return sample.extend(strings).ok().map(|()| sample);
    }
    for start in run_starts(strings.len(), SAMPLE_RUNS) {
        sample.extend(&strings.slice(start, start + RUN_LEN)).ok()?;
    }
    Some(sample)
}

impl Codec for Pattern {
    fn name(&self) -> &str {
        "pattern"
    }

    fn traits(&self) -> Traits {
        Traits::TEMPLATES | Traits::MEASURED
    }

    fn decode_nanos(&self) -> f64 {
        2.0
    }

    fn estimate_strings(&self, strings: &Strings<'_>, selector: &Selector<'_>) -> Option<f64> {
        // Where few strings differ, a dictionary is as small and much quicker, and its entries come here in turn.
        if strings.len() < MIN_LEN || strings.distinct().is_some_and(|distinct| distinct.len() * 16 < strings.len()) {
            return None;
        }
        let fields = learn::template(strings)?;
        let sample = sample(strings)?;
        let (parsed, scale) = (Parsed::new(fields, &sample.as_strings())?, strings.len() as f64 / sample.len() as f64);
        let fitting = ((sample.len() - parsed.exceptions.len()) as f64 * scale) as usize;
        let varying = parsed.columns.iter().filter(|column| column.reach > 0).count();
        let exceptions = for_exceptions(*selector).estimate_strings(&parsed.exceptions.as_strings());
        Some(
            parsed.fields.iter().map(|field| field.stored_len() + 4).sum::<usize>() as f64
                + (RowSet::estimate(&parsed.misfits, sample.len(), selector) + exceptions) * scale
                + parsed.best_lanes(fitting, *selector)?.1
                + selector.time_cost(FIELD_NANOS * varying as f64, fitting),
        )
    }

    fn encode_strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (parsed, selector) = (Parsed::new(learn::template(strings)?, strings)?, out.selector());
        let lanes = parsed.best_lanes(strings.len() - count_ones(&parsed.misfits), selector)?.0;
        out.byte(parsed.fields.len() as u8);
        for (number, (field, column)) in parsed.fields.iter().zip(&parsed.columns).enumerate() {
            field.write(lanes.iter().any(|lane| lane.0 == number), out);
            out.varint(column.least);
            out.varint(column.reach);
        }
        RowSet::write(&parsed.misfits, strings.len(), out);
        // Dropping the exceptions moves rows, so the lags no longer hold.
        let for_lanes = for_lanes(if parsed.exceptions.is_empty() { selector } else { selector.with_lags(&[]) });
        lanes.iter().for_each(|(_, words)| out.words_by(for_lanes, words, Hint::Integer));
        out.strings_by(for_exceptions(selector), &parsed.exceptions.as_strings());
        out.has_nodes_to_spare().then_some(())
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        Ok(Box::new(decode::Decoder::parse(node, len)?))
    }
}
