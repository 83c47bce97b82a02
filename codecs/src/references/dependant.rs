//! A dependant's body: its valid rows, which may be a base's, and its first stream, which holds the reference.

use std::sync::Arc;

use super::base::{Aligned, Base};
use super::kinds::{self, Kind, Takes};
use super::plan::{MAX_BASES, Plan};
use crate::builtin::{Scale, id, write_dictionary_with};
use crate::error::ensure;
use crate::kernels::{count_ones, zip_in_place};
use crate::registry::REFERENCE;
use crate::row_set::RowSet;
use crate::scratch::Scratch;
use crate::{
    Codec, Error, Hint, Parser, Preset, Result, Selector, StringDecoder, Strings, Traits, WordDecoder, Writer,
};

/// The first byte of a body that takes its valid rows from a base. Lower ones are those of any chunk.
pub const FIRST_SHARED_NA_FORM: u8 = SAME_NAS;
const SAME_NAS: u8 = 3;
const SIMILAR_NAS: u8 = 4;

/// The rows that are in `mask` or valid in `base`, but not both.
fn differences(mask: &[u64], base: &RowSet, len: usize) -> Scratch {
    let mut differences = base.mask(0, len);
    zip_in_place(&mut differences, mask, |a, b| a ^ b);
    differences
}

fn aligned(bases: &[Arc<dyn Base>], valid: Option<&Arc<RowSet>>) -> Result<Vec<Aligned>> {
    bases.iter().map(|base| Aligned::new(base, valid)).collect()
}

/// Writes the parts of a body that a plan bears on. The stream's method returns the bits a row that were saved, or
/// `None` if the plan does not pay for these values, and what was written is of no use.
pub struct DependantWriter<'a> {
    plan: &'a Plan,
    bases: &'a [Arc<dyn Base>],
    len: usize,
    valid: Option<Arc<RowSet>>,
    /// The bytes that sharing NAs has saved.
    na_saving: f64,
}

impl<'a> DependantWriter<'a> {
    /// For a chunk of `len` rows, of which at least one is valid. `bases` are the columns that the plan names.
    pub fn new(plan: &'a Plan, bases: &'a [Arc<dyn Base>], len: usize) -> Self {
        Self { plan, bases, len, valid: None, na_saving: 0.0 }
    }

    /// Notes that only the rows of `mask` are valid. If a base's are like them, writes the start of the body and says so.
    pub fn share_nas(&mut self, mask: &[u64], out: &mut Writer<'_>) -> bool {
        self.valid = Some(Arc::new(RowSet::of_mask(mask, self.len)));
        let cost = |mask: &[u64]| RowSet::estimate(mask, self.len, &out.selector());
        let offers = self.bases.iter().zip(0..).filter_map(|(base, number)| {
            let valid = base.opened().ok()?.valid?;
            let differences = differences(mask, valid, self.len);
            let cost = if count_ones(&differences) == 0 { 0.0 } else { cost(&differences) };
            Some((cost, number, valid, differences))
        });
        let alone = cost(mask);
        let limit = if self.plan.bits_per_nano.is_some() { 0.8 * alone } else { f64::INFINITY };
        let Some((cost, number, valid, differences)) =
            offers.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 <= limit)
        else {
            return false;
        };
        if cost == 0.0 {
            out.bytes(&[SAME_NAS, number]);
            self.valid = Some(valid.clone());
        } else {
            out.bytes(&[SIMILAR_NAS, number]);
            RowSet::write(&differences, self.len, out);
        }
        self.na_saving = alone - cost;
        true
    }

    /// Writes the first stream, of the valid rows' words.
    pub fn words(&self, words: &[u64], hint: Hint, out: &mut Writer<'_>) -> Option<f64> {
        let (selector, start) = (out.selector(), out.mark());
        match (self.plan.kind.takes(), self.plan.places) {
            (Takes::Nothing, _) => return self.if_it_pays(0.0).inspect(|_| out.words(words, hint)),
            (Takes::Strings, _) => return None,
            (Takes::Numbers, Some(places)) if matches!(hint, Hint::F32 | Hint::F64) => {
                out.byte(id::DECIMAL);
                let scale = Scale::new(places, hint == Hint::F32);
                scale.write_with(words, out, |digits, out| self.reference(digits, Hint::Integer, out))?;
            }
            _ => self.reference(words, hint, out)?,
        }
        self.if_it_pays(saving(words, hint, selector, out.cost_since(start)))
    }

    /// Writes the stream of the valid rows' strings.
    pub fn strings(&self, strings: &Strings<'_>, out: &mut Writer<'_>) -> Option<f64> {
        match self.plan.kind.takes() {
            Takes::Nothing => self.if_it_pays(0.0).inspect(|_| out.strings(strings)),
            Takes::Strings => {
                out.byte(REFERENCE);
                let (bases, selector) =
                    (aligned(self.bases, self.valid.as_ref()).ok()?, out.selector().below_reference());
                out.within(selector, |out| self.plan.kind.write_strings(strings, &bases, self.plan, out))
            }
            // Unless the reference is forced, the strings must repeat.
            _ if self.plan.bits_per_nano.is_some() && strings.distinct().is_none() => None,
            Takes::Numbers | Takes::Words => {
                out.byte(id::DICT);
                let mut saved = None;
                out.within(out.selector().below_reference().banning(Traits::DICTIONARY), |out| {
                    write_dictionary_with(strings, out, |codes, selector, out| {
                        let start = out.mark();
                        self.reference(codes, Hint::Integer, out)?;
                        saved = self.if_it_pays(saving(codes, Hint::Integer, selector, out.cost_since(start)));
                        Some(())
                    })
                })?;
                saved
            }
        }
    }

    fn reference(&self, words: &[u64], hint: Hint, out: &mut Writer<'_>) -> Option<()> {
        out.byte(REFERENCE);
        let (bases, selector) = (aligned(self.bases, self.valid.as_ref()).ok()?, out.selector().below_reference());
        out.within(selector, |out| self.plan.kind.write_words(words, hint, &bases, self.plan, out))
    }

    /// The bits a row of `bytes` and of the shared NAs, if they are worth keeping now that they are written.
    fn if_it_pays(&self, bytes: f64) -> Option<f64> {
        let saved = 8.0 * (bytes + self.na_saving) / self.len as f64;
        (saved > self.plan.toll(self.plan.kind.decode_nanos(self.bases.len())) / 2.0).then_some(saved)
    }
}

/// How much more than `cost` `selector` expects `words` to cost without a reference, a little on the low side.
fn saving(words: &[u64], hint: Hint, selector: Selector<'_>, cost: f64) -> f64 {
    let by_sample = selector.estimate_words(selector.words(words, hint).sample(), words.len(), hint);
    // Some codecs of `small` show what they can do only in a trial, which is slow.
    let is_close = selector.preset() == Preset::Small && (0.6..1.0).contains(&(cost / by_sample));
    0.98 * if is_close { selector.least_cost(words, hint) } else { by_sample } - cost
}

/// Lets a parser read a dependant's body.
pub struct DependantReader {
    kind: &'static dyn Kind,
    bases: Vec<Arc<dyn Base>>,
    len: usize,
}

impl DependantReader {
    /// For a chunk of `len` rows, which each of `bases` must have too.
    pub fn new(kind: u8, bases: Vec<Arc<dyn Base>>, len: usize) -> Result<Self> {
        let kind = kinds::by_id(kind).ok_or_else(|| Error::UnknownCodec(format!("reference {kind}")))?;
        ensure((1..=MAX_BASES).contains(&bases.len()), "a dependant has too many bases, or none")?;
        Ok(Self { kind, bases, len })
    }

    /// Reads the valid rows of a body whose first byte, `form`, is at least [`FIRST_SHARED_NA_FORM`].
    pub fn shared_nas(&self, form: u8, parser: &mut Parser<'_>) -> Result<Arc<RowSet>> {
        ensure(form <= SIMILAR_NAS, "a chunk starts with an unknown NA form")?;
        let base = self.bases.get(usize::from(parser.byte()?)).map(|base| base.opened()).transpose()?;
        let valid = base.and_then(|base| base.valid).ok_or(Error::Corrupt("no base has the NAs that are shared"))?;
        if form == SAME_NAS {
            return Ok(valid.clone());
        }
        let listed = RowSet::parse(parser, "valid rows", self.len)?.mask(0, self.len);
        Ok(Arc::new(RowSet::of_mask(&differences(&listed, valid, self.len), self.len)))
    }

    /// Makes `parser` accept the reference in the streams of these valid rows.
    pub fn admit(&self, valid: Option<&Arc<RowSet>>, parser: &mut Parser<'_>) -> Result<()> {
        let len = valid.map_or(self.len, |valid| valid.count());
        parser.admit_reference(Box::new(Node { kind: self.kind, bases: aligned(&self.bases, valid)?, len }));
        Ok(())
    }
}

/// The reference, as the parser sees it.
struct Node {
    kind: &'static dyn Kind,
    bases: Vec<Aligned>,
    len: usize,
}

const MISPLACED: &str = "a reference does not hold one value for each valid row";

impl Codec for Node {
    fn name(&self) -> &str {
        self.kind.name()
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        ensure(len == self.len, MISPLACED)?;
        self.kind.open_words(node, &self.bases, len)
    }

    fn open_strings(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn StringDecoder>> {
        ensure(len == self.len, MISPLACED)?;
        self.kind.open_strings(node, &self.bases, len)
    }
}
