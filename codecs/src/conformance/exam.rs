//! The checks of one input.

use std::ops::Range;
use std::sync::Barrier;

use super::failure::{Failure, Fault, attempt, worst};
use super::item::{Input, Item};
use super::shapes::Dice;
use super::{damage, shrink};
use crate::{Error, Parser, Registry, Selector, Writer};

const LAGS: [usize; 2] = [3, 37];
const SCAN_STEP: usize = 2048;
const THREADS: usize = 4;
const READS_IN_A_THREAD: usize = 200;
/// What lies around a node in its buffer.
const PADDING: u8 = 0xa5;
/// Up to here every range of an input is read, and up to the next every row.
const FEW_ROWS: usize = 8;
const SOME_ROWS: usize = 130;
/// Beyond this an input gets few reads and sets, since a correct codec may decode all of it for each.
const MANY_ROWS: usize = 5000;
/// Beyond this it is encoded and decoded whole only once.
const MOST_ROWS: usize = 1 << 17;

/// How much is checked. Each depth includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// Decoding all the rows, and getting a few.
    RoundTrip,
    /// Estimates, a second encoding, every way to read, and sets.
    Operations,
    /// A few cuts and alterations of the bytes.
    SomeDamage,
    /// Many alterations of each byte that may be a header's.
    AllDamage,
}

/// The codec under test.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) registry: Registry,
    pub(super) codec: String,
    pub(super) watches_for_hangs: bool,
}

/// A buffer with a node in it, which has other bytes before it and sometimes after it, as in a chunk.
#[derive(Clone, PartialEq)]
pub(super) struct Encoded {
    pub(super) bytes: Vec<u8>,
    pub(super) node: Range<usize>,
}

impl Subject {
    pub(super) fn new(registry: &Registry, codec: &str, watches_for_hangs: bool) -> crate::Result<Self> {
        registry.named(codec)?;
        Ok(Self { registry: registry.clone(), codec: codec.into(), watches_for_hangs })
    }

    /// Examines an input, and shrinks it if it fails. Gives the size of the node, or `None` if the codec declines.
    pub(super) fn judge<T: Item>(
        &self,
        input: &Input<'_, T>,
        depth: Depth,
        origin: &dyn Fn() -> String,
    ) -> Result<Option<usize>, Failure> {
        self.examine(input, depth).map_err(|fault| {
            let (values, fault) = shrink::smallest(self, input, depth, fault);
            let origin = format!("{}; length {}, preset {}", origin(), input.values.len(), input.preset);
            Failure::new(&self.codec, &fault, T::sample(&values, input.hint), &origin)
        })
    }

    pub(super) fn examine<T: Item>(&self, input: &Input<'_, T>, depth: Depth) -> Result<Option<usize>, Fault> {
        let (len, is_thorough) = (input.values.len(), depth >= Depth::Operations);
        let encoded = self.encode(input)?;
        if let Some(encoded) = &encoded {
            let stream = self.open::<T>(encoded, len)?;
            let reader = Reader { stream: &stream, bytes: &encoded.bytes, input };
            reader.range(0..len)?;
            (0..len).rev().step_by(len.div_ceil(FEW_ROWS)).try_for_each(|row| reader.row(row))?;
            if is_thorough {
                reader.every_way(&mut Dice(len as u64))?;
                self.set_rows(input, encoded, &stream)?;
            }
        }
        // The selector asks for an estimate of what a codec then declines, too.
        if is_thorough && len <= MOST_ROWS {
            self.estimate(input)?;
            same_bytes(encoded.as_ref(), self.encode(input)?.as_ref())?;
        }
        let Some(encoded) = encoded else { return Ok(None) };
        if depth >= Depth::SomeDamage {
            damage::inflict(self, input, &encoded, depth == Depth::AllDamage)?;
        }
        Ok(Some(encoded.node.len()))
    }

    /// Reads what an input was encoded to long ago, and encodes it again on another thread.
    pub(super) fn revisit<T: Item>(&self, input: &Input<'_, T>, earlier: Option<&Encoded>) -> Result<(), Fault> {
        if let Some(earlier) = earlier {
            let stream = self.open::<T>(earlier, input.values.len())?;
            Reader { stream: &stream, bytes: &earlier.bytes, input }.range(0..input.values.len())?;
        }
        let again = std::thread::scope(|scope| scope.spawn(|| self.encode(input)).join());
        same_bytes(earlier, again.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?.as_ref())
    }

    /// Reads one open node on several threads, as scans do.
    pub(super) fn read_at_once<T: Item>(&self, input: &Input<'_, T>) -> Result<(), Fault> {
        let (len, Some(encoded)) = (input.values.len(), self.encode(input)?) else { return Ok(()) };
        let (stream, start) = (self.open::<T>(&encoded, len)?, Barrier::new(THREADS));
        let read = |seed: usize| {
            let (reader, mut dice) = (Reader { stream: &stream, bytes: &encoded.bytes, input }, Dice(seed as u64));
            start.wait();
            (0..READS_IN_A_THREAD.min(READS_IN_A_THREAD * MANY_ROWS / len).max(1)).try_for_each(|_| {
                reader.range(telling_range(len, &mut dice)).and_then(|()| reader.row(dice.below(len)))
            })
        };
        let outcomes = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..THREADS).map(|seed| scope.spawn(move || read(seed))));
            worst(threads.into_iter().map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
        });
        outcomes.map_err(|fault| fault.noting("while other threads read it too"))
    }

    fn estimate<T: Item>(&self, input: &Input<'_, T>) -> Result<(), Fault> {
        let once = || {
            let entry = self.registry.named(&self.codec)?;
            T::estimate(input, &*entry.codec, &Selector::new(&self.registry, input.preset, &LAGS).below(entry))
        };
        let (first, second) = (attempt("estimate", once)?, attempt("estimate", once)?);
        if let Some(size) = first.iter().flatten().find(|size| size.is_nan() || **size < 0.0) {
            return Err(Fault::new("estimate", format!("expected a number of bytes, found {size}")));
        }
        if first != second {
            return Err(Fault::new("estimate", format!("two estimates differ: {first:?}, and then {second:?}")));
        }
        Ok(())
    }

    pub(super) fn encode<T: Item>(&self, input: &Input<'_, T>) -> Result<Option<Encoded>, Fault> {
        attempt("encode", || {
            let mut out = Writer::new(Selector::new(&self.registry, input.preset, &LAGS));
            let place = input.values.len() + input.preset as usize;
            out.bytes(&[PADDING; 9][..1 + place % 7]);
            let start = out.len();
            match T::encode(input, Some(&self.codec), &mut out) {
                Err(Error::Declined(_)) => return Ok(None),
                outcome => outcome?,
            }
            let node = start..out.len();
            out.bytes(&[PADDING; 9][..9 * (place % 2)]);
            Ok(Some(Encoded { bytes: out.finish(), node }))
        })
    }

    pub(super) fn open<T: Item>(&self, encoded: &Encoded, len: usize) -> Result<T::Stream, Fault> {
        let mut parser = Parser::new(&encoded.bytes, &self.registry);
        let stream = attempt("open", || parser.take(encoded.node.start).and_then(|_| T::open(&mut parser, len)))?;
        let (written, read) = (encoded.node.len(), parser.position() - encoded.node.start);
        if written != read {
            return Err(Fault::new(
                "open",
                format!("expected it to take the {written} bytes of its node, found {read}"),
            ));
        }
        Ok(stream)
    }

    /// Sets rows in a copy of the bytes, and reads them with the open decoder and with a new one.
    fn set_rows<T: Item>(&self, input: &Input<'_, T>, original: &Encoded, stream: &T::Stream) -> Result<(), Fault> {
        let (len, mut dice) = (input.values.len(), Dice(!(input.values.len() as u64)));
        let (mut encoded, mut values, mut sets) = (original.clone(), input.values.to_vec(), 0);
        let mut before = encoded.bytes.clone();
        for _ in 0..if len > MANY_ROWS { 4 } else { 32 } {
            let row = telling_row(len, &mut dice);
            let value = T::to_set(input.values, row, input.hint, &mut dice);
            let note = |fault: Fault| {
                let noted = format!("setting row {row} to {} after {sets} other sets", value.show(input.hint));
                Fault { operation: "set", row: fault.row.or(Some(row)), ..fault }.noting(noted)
            };
            let is_set = attempt("set", || Ok(value.set(stream, &mut encoded.bytes, row))).map_err(note)?;
            let may_change = if is_set { encoded.node.clone() } else { 0..0 };
            let is_kept = |part: Range<usize>| before[part.clone()] == encoded.bytes[part];
            if !is_kept(0..may_change.start) || !is_kept(may_change.end..before.len()) {
                let problem =
                    if is_set { "it changed bytes outside its node" } else { "it refused, and changed bytes" };
                return Err(note(Fault::new("set", problem)));
            }
            if is_set {
                values[row] = value.clone();
                let reader = Reader { stream, bytes: &encoded.bytes, input: &Input { values: &values, ..*input } };
                let near = row.saturating_sub(SOME_ROWS)..len.min(row + SOME_ROWS);
                reader.range(near).and_then(|()| reader.row(row)).map_err(note)?;
                // Clones of a chunk share its decoders, and only the one that is set gets a copy of the bytes.
                let unchanged = Reader { stream, bytes: &original.bytes, input }.row(row);
                unchanged.map_err(|fault| note(fault.noting("in the bytes that were not set")))?;
                before.copy_from_slice(&encoded.bytes);
                sets += 1;
            }
        }
        if sets == 0 || len > MOST_ROWS {
            return Ok(());
        }
        let changed = Input { values: &values, ..*input };
        let blame = |note: &'static str| move |fault: Fault| Fault { operation: "set", ..fault }.noting(note);
        let reader = Reader { stream, bytes: &encoded.bytes, input: &changed };
        reader.range(0..len).map_err(blame("after sets of other rows"))?;
        let reopened = self.open::<T>(&encoded, len);
        let reopened = reopened.and_then(|stream| Reader { stream: &stream, ..reader }.range(0..len));
        reopened.map_err(blame("when the bytes are opened again after sets"))?;
        Reader { stream, bytes: &original.bytes, input }.range(0..len).map_err(blame("after sets in a copy"))?;
        reader.at_random(&mut dice).map_err(|fault| fault.noting("after sets"))
    }
}

fn same_bytes(first: Option<&Encoded>, second: Option<&Encoded>) -> Result<(), Fault> {
    let difference = match (first, second) {
        _ if first == second => return Ok(()),
        (Some(first), Some(second)) => {
            let (first, second) = (&first.bytes[first.node.clone()], &second.bytes[second.node.clone()]);
            match first.iter().zip(second).position(|(ours, theirs)| ours != theirs) {
                Some(at) => format!("byte {at} is {:#04x}, and then {:#04x}", first[at], second[at]),
                None => format!("it has {} bytes, and then {}", first.len(), second.len()),
            }
        }
        _ => "it is accepted once and declined once".into(),
    };
    Err(Fault::new("encode", format!("two encodings differ for one input: {difference}")))
}

/// Any row, or as often one at an end or beside the border of a block.
fn telling_row(len: usize, dice: &mut Dice) -> usize {
    let (row, block) = (dice.below(len), 1 << dice.below(len.ilog2() as usize + 1));
    match dice.below(8) {
        0 => dice.pick(&[0, len - 1]),
        1..=3 => (row.next_multiple_of(block) + dice.below(3)).saturating_sub(1).min(len - 1),
        _ => row,
    }
}

fn telling_range(len: usize, dice: &mut Dice) -> Range<usize> {
    let start = telling_row(len, dice);
    let other = if dice.below(3) == 0 { (start + dice.below(70)).min(len - 1) } else { telling_row(len, dice) };
    start.min(other)..start.max(other) + 1
}

/// An open stream, and the values that it must give.
pub(super) struct Reader<'a, T: Item> {
    pub(super) stream: &'a T::Stream,
    pub(super) bytes: &'a [u8],
    pub(super) input: &'a Input<'a, T>,
}

impl<T: Item> Reader<'_, T> {
    fn compare(
        &self,
        operation: &'static str,
        problem: &str,
        rows: impl Iterator<Item = usize>,
        read: impl FnOnce() -> crate::Result<Vec<T>>,
    ) -> Result<(), Fault> {
        let (found, Input { values, hint, .. }) = (attempt(operation, read)?, self.input);
        let Some((row, found)) = rows.zip(&found).find(|(row, found)| values[*row] != **found) else { return Ok(()) };
        Err(Fault::new(operation, format!("{problem}: {}", T::difference(&values[row], found, *hint))).at(row))
    }

    pub(super) fn range(&self, rows: Range<usize>) -> Result<(), Fault> {
        let read = || T::decode(self.stream, self.bytes, rows.clone());
        if rows.len() == self.input.values.len() {
            return self.compare("decode", &format!("decoding gives other {}", T::PLURAL), rows.clone(), read);
        }
        let compared = self.compare("decode", "a range differs", rows.clone(), read);
        compared.map_err(|fault| fault.noting(format_args!("decoding rows {rows:?}")))
    }

    pub(super) fn row(&self, row: usize) -> Result<(), Fault> {
        let read = || Ok(vec![T::get(self.stream, self.bytes, row)?]);
        self.compare(T::POINT_READ, "a point read differs", row..row + 1, read).map_err(|fault| fault.at(row))
    }

    pub(super) fn list(&self, rows: &[u32]) -> Result<(), Fault> {
        let read = || T::gather(self.stream, self.bytes, rows);
        let compared = self.compare("gather", "a gathered row differs", rows.iter().map(|&row| row as usize), read);
        let (shown, more) = (&rows[..rows.len().min(12)], if rows.len() > 12 { " and more" } else { "" });
        compared.map_err(|fault| fault.noting(format_args!("gathering rows {shown:?}{more}")))
    }

    fn every_way(&self, dice: &mut Dice) -> Result<(), Fault> {
        let len = self.input.values.len();
        if len <= FEW_ROWS {
            (0..len).try_for_each(|start| (start..len).try_for_each(|last| self.range(start..last + 1)))?;
        }
        if len <= SOME_ROWS {
            (0..len).try_for_each(|row| self.row(row))?;
        }
        // Across the first border of each size of block, and of the decoder's own pages.
        let borders = (3..20).map(|log| 1 << log).chain([10, 100, 1000, T::page_len(self.stream)]);
        for border in borders.filter(|border| (2..len).contains(border)) {
            self.range(border - 2..len.min(border + 2))?;
            self.row(border - 1).and_then(|()| self.row(border))?;
        }
        // As a scan reads.
        let steps = (0..len).step_by(SCAN_STEP).take(if len > SCAN_STEP { 4 } else { 0 });
        steps.map(|start| start..len.min(start + SCAN_STEP)).try_for_each(|rows| self.range(rows))?;
        self.at_random(dice)
    }

    fn at_random(&self, dice: &mut Dice) -> Result<(), Fault> {
        let len = self.input.values.len();
        let (rounds, most_listed) = if len <= MANY_ROWS { (6, 200) } else { (1, 8) };
        for round in 0..rounds {
            let rows = telling_range(len, dice);
            let rows = rows.start.max(rows.end.saturating_sub(MOST_ROWS))..rows.end;
            self.range(rows.clone())?;
            self.row(telling_row(len, dice))?;
            let mut list =
                Vec::from_iter((0..=dice.below(most_listed >> round | 3)).map(|_| telling_row(len, dice) as u32));
            list.push(list[0]);
            if round % 2 == 0 {
                list.sort_unstable();
            }
            self.list(&list)?;
            let is_whole = round % 3 == 0 && len <= MOST_ROWS;
            T::ask(self.stream, self.bytes, if is_whole { 0..len } else { rows }, self.input, dice)?;
        }
        Ok(())
    }
}
