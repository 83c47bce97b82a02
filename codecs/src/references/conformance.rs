//! The checks that every kind of reference must pass, and the body of a fuzz target.
//!
//! A dependant is kept here with its bases as one *bundle*: `u8` kind, `varint` rows, `u8` number of columns, and for
//! each a `u8` type and `bytes` of its body. The last column is the dependant.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Base, DependantReader, DependantWriter, Opened, Plan, Sample, SampleRows, Values, forced_plans, kinds};
use crate::ask::StringTest;
use crate::conformance::{sample_strings, sample_words};
use crate::error::ensure;
use crate::kernels::{Word, mask_where};
use crate::row_set::RowSet;
use crate::{Error, Hint, Parser, Preset, Registry, Result, Selector, StringBuf, StringStream, WordStream, Writer};

/// The types of a bundle. `None` stands for strings.
const TYPES: [Option<Hint>; 4] = [Some(Hint::Integer), Some(Hint::F32), Some(Hint::F64), None];
const MAX_BUNDLE_ROWS: usize = 1 << 15;

/// A plain column.
#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// A word for each row that is not NA.
    Words(Vec<Option<u64>>, Hint),
    /// A string for each row that is not NA.
    Strings(Vec<Option<Vec<u8>>>),
}

impl Column {
    fn validity(&self) -> Vec<u8> {
        match self {
            Self::Words(words, _) => words.iter().map(|word| word.is_some().into()).collect(),
            Self::Strings(strings) => strings.iter().map(|string| string.is_some().into()).collect(),
        }
    }

    /// The column's sample, for a search.
    pub fn sample(&self, preset: Preset) -> Option<Sample> {
        let (rows, registry) = (SampleRows::new(self.validity().len(), 8, preset), Registry::default());
        match self {
            Self::Words(words, hint) => {
                Sample::of_words(&rows, |row| words[row], *hint, Selector::new(&registry, preset, &[]))
            }
            Self::Strings(strings) => Sample::of_strings(&rows, |row| strings[row].as_deref(), preset),
        }
    }

    /// The column's type and its body, as a chunk has it, unless the plan is declined.
    fn body(&self, preset: Preset, leaning: Option<(&Plan, &[Arc<dyn Base>])>) -> Option<(u8, Vec<u8>)> {
        let (registry, validity) = (Registry::default(), self.validity());
        let mut out = Writer::new(Selector::new(&registry, preset, &[]));
        let mut dependant = leaning.map(|(plan, bases)| DependantWriter::new(plan, bases, validity.len()));
        let mut valid = vec![0; validity.len().div_ceil(64)];
        mask_where(&validity, &mut valid, |is_valid| is_valid == 1);
        if !validity.contains(&0) {
            out.byte(0);
        } else if !dependant.as_mut().is_some_and(|dependant| dependant.share_nas(&valid, &mut out)) {
            out.byte(2);
            RowSet::write(&valid, validity.len(), &mut out);
        }
        let hint = match self {
            Self::Words(words, hint) => {
                let words = Vec::from_iter(words.iter().flatten().copied());
                match dependant {
                    Some(dependant) => _ = dependant.words(&words, *hint, &mut out)?,
                    None => out.words(&words, *hint),
                }
                Some(*hint)
            }
            Self::Strings(strings) => {
                let mut all = StringBuf::new();
                strings.iter().flatten().try_for_each(|string| all.push(string)).ok()?;
                match dependant {
                    Some(dependant) => _ = dependant.strings(&all.as_strings(), &mut out)?,
                    None => out.strings(&all.as_strings()),
                }
                None
            }
        };
        Some((TYPES.iter().position(|&other| other == hint)? as u8, out.finish()))
    }

    /// The bytes of the column's body when it stands alone.
    pub fn byte_len(&self, preset: Preset) -> usize {
        self.body(preset, None).map_or(0, |(_, body)| body.len())
    }
}

/// An opened body.
struct Chunk {
    bytes: Vec<u8>,
    len: usize,
    valid: Option<Arc<RowSet>>,
    values: Values<WordStream, StringStream>,
}

impl Base for Chunk {
    fn opened(&self) -> Result<Opened<'_>> {
        let values = match &self.values {
            Values::Words(stream, hint) => Values::Words(stream, *hint),
            Values::Strings(stream) => Values::Strings(stream),
        };
        Ok(Opened { bytes: &self.bytes, valid: self.valid.as_ref(), values })
    }
}

impl Chunk {
    fn open((type_tag, bytes): (u8, Vec<u8>), len: usize, dependant: Option<DependantReader>) -> Result<Self> {
        let registry = Registry::default();
        let mut parser = Parser::new(&bytes, &registry);
        let valid = match (parser.byte()?, &dependant) {
            (0, _) => None,
            (2, _) => Some(Arc::new(RowSet::parse(&mut parser, "", len)?)),
            (form @ super::FIRST_SHARED_NA_FORM.., Some(dependant)) => Some(dependant.shared_nas(form, &mut parser)?),
            _ => return Err(Error::Corrupt("a chunk starts with an unknown NA form")),
        };
        dependant.map(|dependant| dependant.admit(valid.as_ref(), &mut parser)).transpose()?;
        let count = valid.as_ref().map_or(len, |valid| valid.count());
        let values = match TYPES[usize::from(type_tag) % TYPES.len()] {
            Some(hint) => Values::Words(parser.words("", count)?, hint),
            None => Values::Strings(parser.strings("", count)?),
        };
        parser.finish()?;
        Ok(Self { bytes, len, valid, values })
    }

    fn of_bundle(bundle: &[u8]) -> Result<Self> {
        let registry = Registry::default();
        let mut parser = Parser::new(bundle, &registry);
        let (kind, len, count) = (parser.byte()?, parser.count(MAX_BUNDLE_ROWS)?, parser.byte()?);
        let mut body =
            || Ok((parser.byte()?, bundle[parser.count(usize::MAX).and_then(|size| parser.take(size))?].to_vec()));
        let bases =
            (1..count.min(8)).map(|_| Ok(Arc::new(Self::open(body()?, len, None)?) as _)).collect::<Result<_>>()?;
        Self::open(body()?, len, Some(DependantReader::new(kind, bases, len)?))
    }

    /// Reads by every route, and returns the column with whether all the routes agree.
    fn read(&self) -> Result<(Column, bool)> {
        let count = self.valid.as_ref().map_or(self.len, |valid| valid.count());
        let (bytes, mut agree) = (&self.bytes[..], true);
        let ranges =
            [0..count.min(1), count / 3..count, count / 2..count / 2 + count / 50, count * 9 / 10..count * 9 / 10];
        let lists =
            [2, 29, 301].map(|step| Vec::from_iter((0..count as u32).step_by(step).flat_map(|row| [row, row / 2])));
        let position =
            |row| Some(self.valid.as_ref().map_or((row, true), |valid| valid.locate(row))).filter(|found| found.1);
        let positions = (0..self.len).map(|row| position(row).map(|found| found.0));
        let column = match &self.values {
            Values::Words(stream, hint) => {
                let all = stream.read::<u64>(bytes, 0, count)?.to_vec();
                for range in ranges {
                    let routes =
                        [low_bits_agree::<u8>, low_bits_agree::<u16>, low_bits_agree::<u32>, low_bits_agree::<u64>];
                    for route in routes {
                        agree &= route(stream, bytes, range.start, &all[range.clone()])?;
                    }
                }
                for rows in &lists {
                    agree &= stream.gathered(bytes, rows)?.iter().eq(rows.iter().map(|&row| &all[row as usize]));
                }
                for row in (0..count).rev().step_by(count / 40 + 1) {
                    agree &= stream.get(bytes, row)? == all[row];
                }
                Column::Words(positions.map(|position| Some(all[position?])).collect(), *hint)
            }
            Values::Strings(stream) => {
                let (mut all, mut some) = (StringBuf::new(), StringBuf::new());
                stream.decode(bytes, 0, count, &mut all)?;
                ranges.iter().try_for_each(|range| stream.decode(bytes, range.start, range.len(), &mut some))?;
                lists.iter().try_for_each(|rows| stream.gather(bytes, rows, &mut some))?;
                let rows = ranges.into_iter().flatten().chain(lists.iter().flatten().map(|&row| row as usize));
                agree &= some.as_strings().iter().eq(rows.map(|row| all.get(row)));
                for point in (0..count).step_by(count / 8 + 1).map(|row| [all.get(row).to_vec()]) {
                    for test in [StringTest::Set(&point), StringTest::Prefix(&point[0][..point[0].len() / 2])] {
                        let passed = stream.test(bytes, count / 3..count, &test)?;
                        agree &= passed == test.mask_of(&all.offsets[count / 3..], &all.data);
                    }
                }
                Column::Strings(positions.map(|position| Some(all.get(position?).to_vec())).collect())
            }
        };
        Ok((column, agree))
    }
}

fn low_bits_agree<W: Word>(stream: &WordStream, bytes: &[u8], start: usize, words: &[u64]) -> Result<bool> {
    Ok(stream.read::<W>(bytes, start, words.len())?.iter().copied().eq(words.iter().map(|&word| W::low(word))))
}

/// The bundle of one of `columns` under `plan` and the bytes of its own body, unless the plan is declined.
pub fn bundle(columns: &[Column], column: usize, plan: &Plan, preset: Preset) -> Option<(Vec<u8>, usize)> {
    let len = columns[column].validity().len();
    let mut bodies = plan.bases().map(|base| columns[base].body(preset, None)).collect::<Option<Vec<_>>>()?;
    let open = |body: &(u8, Vec<u8>)| Some(Arc::new(Chunk::open(body.clone(), len, None).ok()?) as _);
    let bases: Vec<Arc<dyn Base>> = bodies.iter().map(open).collect::<Option<_>>()?;
    bodies.push(columns[column].body(preset, Some((plan, &bases)))?);
    let registry = Registry::default();
    let mut out = Writer::new(Selector::new(&registry, preset, &[]));
    out.byte(plan.kind());
    out.varint(len as u64);
    out.byte(bodies.len() as u8);
    for (type_tag, body) in &bodies {
        out.byte(*type_tag);
        out.varint(body.len() as u64);
        out.bytes(body);
    }
    Some((out.finish(), bodies[bodies.len() - 1].1.len()))
}

/// The dependant of a bundle. It is an error if two ways to read it disagree.
pub fn read_bundle(bundle: &[u8]) -> Result<Column> {
    let (column, agree) = Chunk::of_bundle(bundle)?.read()?;
    ensure(agree, "two ways to read a dependant disagree").map(|()| column)
}

/// Four columns of `len` rows, of the shapes and with the NAs that `seed` picks. Golden files depend on them.
pub fn table(len: usize, seed: u64) -> Vec<Column> {
    let dice = sample_words(2, 8, seed).0;
    let column = |number: usize| {
        let (words, hint) = sample_words((dice[number] >> 8) % 12, len, seed + number as u64 / 2);
        // Columns that miss as many rows miss the same ones, and a stricter one misses those too.
        let (rolls, missing) = (sample_words(2, len, seed).0, [0, 0, 3, 50, 52, 97][dice[number + 4] as usize % 6]);
        let is_valid = |row: usize| row == 0 || rolls[row] % 100 >= missing;
        if dice[number].is_multiple_of(3) {
            let strings = sample_strings(&words, (dice[number] >> 4) % 4).into_iter().enumerate();
            Column::Strings(strings.map(|(row, string)| is_valid(row).then_some(string)).collect())
        } else {
            Column::Words(
                words.into_iter().enumerate().map(|(row, word)| is_valid(row).then_some(word)).collect(),
                hint,
            )
        }
    };
    (0..4).map(column).collect()
}

/// Bundles of every kind that accepts a generated table, each with the column that it holds.
pub fn forced_bundles(len: usize, seed: u64) -> Vec<(Vec<u8>, Column)> {
    let (columns, preset) = (table(len, seed), if seed.is_multiple_of(3) { Preset::Small } else { Preset::Fast });
    let samples = Vec::from_iter(columns.iter().map(|column| column.sample(preset)));
    let plans = forced_plans(&samples, seed as usize).into_iter().enumerate();
    let cases = plans.flat_map(|(column, plans)| plans.into_iter().map(move |plan| (column, plan)));
    cases
        .filter_map(|(column, plan)| Some((bundle(&columns, column, &plan, preset)?.0, columns[column].clone())))
        .collect()
}

/// The ids of all the kinds.
pub fn kinds() -> BTreeSet<u8> {
    kinds::ALL.iter().map(|kind| kind.id()).collect()
}
