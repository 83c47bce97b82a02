//! A set of rows: the NAs of a chunk, the starts of runs, or the rows that differ from a filler.

use crate::ask::uniform_mask;
use crate::error::ensure;
use crate::kernels::{
    accelerated_on, clear_tail, compact, count_ones, deposit_bits, edges, fill_between_edges, log2, map_into,
    mask_where, ones,
};
use crate::scratch::Scratch;
use crate::{Error, Hint, Parser, Preset, Result, Selector, Writer};

const BITMAP: u8 = 0;
const MEMBER_GAPS: u8 = 1;
const OTHER_GAPS: u8 = 2;
const EDGE_GAPS: u8 = 3;

/// A set stays a list while its rows are at least this far apart on average.
const LIST_SPACING: usize = 24;

/// A set of rows that answers "how many members come before this row?" quickly.
///
/// It is stored as a bitmap or as gaps, whichever suits it, and is decoded once, when it is parsed.
pub struct RowSet {
    len: usize,
    count: usize,
    form: Form,
}

enum Form {
    /// The few rows that are members or, if `inverted`, the few that are not.
    List { rows: Vec<u32>, inverted: bool },
    /// A bit for each row, and for each word the members before it.
    Bitmap { words: Vec<u64>, ranks: Vec<u32> },
}

impl RowSet {
    /// The rows that are not in `mask`.
    #[doc(hidden)]
    pub fn complement(mask: &[u64], len: usize) -> Scratch {
        let mut others = Scratch::mapped(mask, |word| !word);
        clear_tail(&mut others, len);
        others
    }

    /// The stored form with the fewest gaps, and their number.
    fn plan(mask: &[u64], len: usize) -> (u8, usize) {
        let count = count_ones(mask);
        let forms = [(MEMBER_GAPS, count), (OTHER_GAPS, len - count), (EDGE_GAPS, count_ones(&edges(mask, len)))];
        forms.into_iter().min_by_key(|&(_, gaps)| gaps).unwrap_or((MEMBER_GAPS, count))
    }

    /// Roughly the bytes that [`RowSet::write`] takes, and the cost of the time to spread values over the set.
    pub fn estimate(mask: &[u64], len: usize, selector: &Selector<'_>) -> f64 {
        let gaps = Self::plan(mask, len).1.max(1) as f64;
        let bits_per_gap = log2(len as f64 / gaps) + if selector.preset() == Preset::Fast { 2.0 } else { 1.3 };
        let bits = if selector.preset() == Preset::Fast && gaps * 12.0 > len as f64 {
            len as f64
        } else {
            gaps * bits_per_gap
        };
        bits.min(len as f64) / 8.0 + selector.time_cost(0.25, len.min(12 * gaps as usize))
    }

    /// Writes the set that `mask` marks among `len` rows. No bit may be set past them.
    pub fn write(mask: &[u64], len: usize, out: &mut Writer<'_>) {
        let (start, bitmap_len) = (out.mark(), len.div_ceil(8));
        let (form, gap_count) = Self::plan(mask, len);
        // Gaps take time to turn back into a set, so they must be clearly smaller.
        let (densest, margin) = if out.preset() == Preset::Fast { (12, 0.7) } else { (3, 0.97) };
        if gap_count * densest <= len {
            let marked = match form {
                MEMBER_GAPS => Scratch::mapped(mask, |word| word),
                OTHER_GAPS => Self::complement(mask, len),
                _ => edges(mask, len),
            };
            let (mut gaps, mut next) = (Scratch::new(gap_count), 0);
            for (gap, row) in gaps.iter_mut().zip(ones(&marked)) {
                (*gap, next) = ((row - next) as u64, row + 1);
            }
            out.byte(form);
            out.varint(gap_count as u64);
            out.words_by(out.selector().for_table(), &gaps, Hint::Integer);
            if ((out.len() - start.len) as f64) < bitmap_len as f64 * margin {
                return;
            }
            out.rewind(start);
        }
        out.byte(BITMAP);
        out.bytes(&bytemuck::cast_slice(mask)[..bitmap_len]);
    }

    /// Reads what [`RowSet::write`] wrote for `len` rows. `role` labels it in the codec tree.
    pub fn parse(parser: &mut Parser<'_>, role: &'static str, len: usize) -> Result<Self> {
        parser.reserve_table(len / 32)?;
        let start = parser.position();
        let form = parser.byte()?;
        let name = if form == BITMAP { "bitmap" } else { "gaps" };
        parser.aside(|parser| parser.describe(role, name, start, |parser| Self::parse_form(parser, form, len)))
    }

    fn parse_form(parser: &mut Parser<'_>, form: u8, len: usize) -> Result<Self> {
        if form == BITMAP {
            let stored = &parser.buffer()[parser.take(len.div_ceil(8))?];
            let mut words = vec![0; len.div_ceil(64)];
            bytemuck::cast_slice_mut(&mut words)[..stored.len()].copy_from_slice(stored);
            return Ok(Self::from_words(words, len));
        }
        ensure(form <= EDGE_GAPS, "a set of rows has an unknown form")?;
        let gap_count = parser.count(len)?;
        let mut rows = parser.table("gaps", gap_count)?;
        let mut next = 0;
        for row in &mut rows {
            if *row >= len as u64 - next {
                return Err(Error::Corrupt("a set of rows passes its end"));
            }
            *row += next;
            next = *row + 1;
        }
        if form != EDGE_GAPS && gap_count <= len / LIST_SPACING {
            let (rows, inverted) = (rows.iter().map(|&row| row as u32).collect(), form == OTHER_GAPS);
            let count = if inverted { len - gap_count } else { gap_count };
            return Ok(Self { len, count, form: Form::List { rows, inverted } });
        }
        let mut words = vec![0u64; len.div_ceil(64)];
        rows.iter().for_each(|&row| words[row as usize / 64] |= 1 << (row % 64));
        if form == OTHER_GAPS {
            words.iter_mut().for_each(|word| *word = !*word);
        } else if form == EDGE_GAPS {
            fill_between_edges(&mut words);
        }
        Ok(Self::from_words(words, len))
    }

    fn from_words(mut words: Vec<u64>, len: usize) -> Self {
        // Spare words let `locate` take the length, and `mask` read in pairs.
        words.resize(len / 64 + 2, 0);
        clear_tail(&mut words, len);
        let mut ranks = vec![0; words.len()];
        let count = accelerated_on(
            &mut ranks[..],
            #[inline(always)]
            |ranks| {
                ranks.iter_mut().zip(&words).fold(0, |before, (rank, word)| {
                    *rank = before;
                    before + word.count_ones()
                })
            },
        );
        Self { len, count: count as usize, form: Form::Bitmap { words, ranks } }
    }

    /// The set that `mask` marks among `len` rows.
    pub(crate) fn of_mask(mask: &[u64], len: usize) -> Self {
        Self::from_words(mask.to_vec(), len)
    }

    /// All of `len` rows, or none of them.
    #[doc(hidden)]
    pub fn uniform(len: usize, members: bool) -> Self {
        Self { len, count: if members { len } else { 0 }, form: Form::List { rows: Vec::new(), inverted: members } }
    }

    /// The number of members.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many members come before `row`, and whether it is one. `row` may be the length.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, bool) {
        match &self.form {
            Form::Bitmap { words, ranks } => {
                let (word, bit) = (words[row / 64], row % 64);
                (ranks[row / 64] as usize + (word & ((1 << bit) - 1)).count_ones() as usize, word >> bit & 1 == 1)
            }
            Form::List { rows, inverted } => {
                let before = rows.partition_point(|&listed| (listed as usize) < row);
                let listed = rows.get(before) == Some(&(row as u32));
                if *inverted { (row - before, !listed) } else { (before, listed) }
            }
        }
    }

    /// As [`RowSet::locate`] for each of `rows`: twice the members before it, plus one if it is one.
    pub(crate) fn locate_all(&self, rows: &[u32]) -> Scratch<u32> {
        let (mut places, place) =
            (Scratch::of(rows.len()), |(before, is_member)| 2 * before as u32 + u32::from(is_member));
        match &self.form {
            Form::List { rows: listed, inverted } if listed.len() < 8 * rows.len() && rows.is_sorted() => {
                let mut before = 0;
                for (slot, &row) in places.iter_mut().zip(rows) {
                    while listed.get(before).is_some_and(|&listed| listed < row) {
                        before += 1;
                    }
                    let is_listed = listed.get(before) == Some(&row);
                    *slot = place(if *inverted { (row as usize - before, !is_listed) } else { (before, is_listed) });
                }
            }
            _ => map_into(
                rows,
                &mut places,
                #[inline(always)]
                |row| place(self.locate(row as usize)),
            ),
        }
        places
    }

    /// Which of `rows` are members, and how many members come before each of those.
    #[doc(hidden)]
    pub fn members_among(&self, rows: &[u32]) -> (Scratch, Vec<u32>) {
        let (places, mut mask) = (self.locate_all(rows), Scratch::new(rows.len().div_ceil(64)));
        mask_where(&places, &mut mask, |place| place % 2 == 1);
        let ranks = compact(&places, &mask).iter().map(|place| place / 2).collect();
        (mask, ranks)
    }

    /// The row of the member that has `rank` members before it, which must exist.
    pub fn select(&self, rank: usize) -> usize {
        match &self.form {
            Form::List { rows, inverted: false } => rows[rank] as usize,
            Form::List { rows, inverted: true } => {
                let (mut low, mut high) = (0, rows.len());
                while low < high {
                    let middle = (low + high) / 2;
                    (low, high) =
                        if rows[middle] as usize - middle <= rank { (middle + 1, high) } else { (low, middle) };
                }
                rank + low
            }
            Form::Bitmap { words, ranks } => {
                let index = ranks.partition_point(|&before| before as usize <= rank) - 1;
                let word = (ranks[index] as usize..rank).fold(words[index], |word, _| word & word.wrapping_sub(1));
                index * 64 + word.trailing_zeros() as usize
            }
        }
    }

    /// The members from the one with `rank` before it on, if they are kept as a list.
    pub(crate) fn listed(&self, rank: usize) -> Option<&[u32]> {
        match &self.form {
            Form::List { rows, inverted: false } => Some(&rows[rank..]),
            _ => None,
        }
    }

    /// A mask of the members among `count` rows from `start`.
    pub fn mask(&self, start: usize, count: usize) -> Scratch {
        debug_assert!(start + count <= self.len);
        let mut mask = Scratch::new(count.div_ceil(64));
        match &self.form {
            Form::Bitmap { words, .. } => {
                let (words, shift) = (&words[start / 64..], start as u32 % 64);
                for (slot, pair) in mask.iter_mut().zip(words.windows(2)) {
                    *slot = pair[0] >> shift | pair[1] << 1 << (63 - shift);
                }
            }
            Form::List { rows, inverted } => {
                mask.fill(if *inverted { u64::MAX } else { 0 });
                let later = &rows[rows.partition_point(|&row| (row as usize) < start)..];
                for row in later.iter().map(|&row| row as usize - start).take_while(|&row| row < count) {
                    mask[row / 64] ^= 1 << (row % 64);
                }
            }
        }
        clear_tail(&mut mask, count);
        mask
    }

    /// Turns a mask of the members among `count` rows from `start` into one of those rows. The rest get `others`.
    pub fn spread(&self, start: usize, count: usize, members: &[u64], others: bool) -> Vec<u64> {
        let mut mask = uniform_mask(count, others);
        let mut differing = Scratch::mapped(members, |word| if others { !word } else { word });
        let (first, end) = (self.locate(start).0, self.locate(start + count).0);
        clear_tail(&mut differing, end - first);
        if let Some(rows) = self.listed(first) {
            ones(&differing).map(|rank| rows[rank] as usize - start).for_each(|row| mask[row / 64] ^= 1 << (row % 64));
        } else if count_ones(&differing) > 0 {
            let mut places = self.mask(start, count);
            deposit_bits(&differing, &mut places);
            mask.iter_mut().zip(&*places).for_each(|(word, differs)| *word ^= differs);
        }
        mask
    }
}
