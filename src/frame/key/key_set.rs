//! Finds the rows of a table that have one of many keys.

use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;

use bitvec::vec::BitVec;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::frame::fetch_pieces;
use crate::frame::group::GroupRead;
use crate::frame::hashes_of;
use crate::frame::stats::Bounds;
use crate::frame::{Access, Filter, Frame, Piece, Stats, col};
use crate::threads::{Effort, groups_in_flight, try_map};
use crate::vector::keys::Keys;
use crate::vector::{Rows, Vector};
use crate::{DType, Error, Field, Result};

/// Up to this many keys also make a filter, which finds the candidates without decoding the other rows.
const MAX_FILTERED_KEYS: u64 = 1024;

/// With fewer keys, the filter is quicker than decoding a piece to search it by halving.
const MIN_BISECTED_KEYS: u64 = 16;

/// Keys are sorted, so that statistics can rule out row groups, if the table has this many rows for each.
const ROWS_PER_SORTED_KEY: u64 = 8;

/// A batch of keys, and a row of that.
type Place = (u32, u32);

/// Groups that have an index are quick to search, so they are taken this many at a time for each that has none.
const INDEXED_PER_SCANNED: usize = 16;

/// What becomes of rows that come with the same key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Duplicates {
    /// They are refused.
    #[default]
    Error,
    /// The first is taken, and the others are left out.
    First,
    /// The last is taken, and the others are left out.
    Last,
}

impl FromStr for Duplicates {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "error" => Ok(Self::Error),
            "first" => Ok(Self::First),
            "last" => Ok(Self::Last),
            _ => Err(Error::parse(format_args!("duplicates is \"error\", \"first\" or \"last\", not {text:?}"))),
        }
    }
}

/// Distinct keys, each of one or more columns, in a table's types and with its codes and labels.
pub(crate) struct KeySet {
    /// The first row of each batch, and its vectors.
    batches: Vec<(u64, Vec<Vector<'static>>)>,
    places: HashTable<Place>,
    /// Random, so that no input can be made to collide.
    seed: u64,
    /// The rows that were left out, since another has their key.
    left_out: Vec<Place>,
}

/// Two rows that have the same key, the earlier first.
#[derive(Clone, Copy)]
pub(crate) struct Repeated(pub u64, pub u64);

/// The rows of one group that have one of the keys.
pub(crate) struct Found {
    pub(crate) group: usize,
    /// Ascending.
    pub(crate) stored: Vec<u32>,
    /// For each, the row of its key.
    pub(crate) keys: Vec<u64>,
}

impl KeySet {
    /// From batches of a vector for each column.
    pub(crate) fn new(
        batches: impl Iterator<Item = Vec<Vector<'static>>>,
        duplicates: Duplicates,
    ) -> Result<Self, Repeated> {
        let keys = Self::keeping(batches, duplicates == Duplicates::Last);
        let refused = keys.repeats().next().filter(|_| duplicates == Duplicates::Error);
        match refused {
            Some((later, earlier)) => Err(Repeated(earlier, later)),
            None => Ok(keys),
        }
    }

    /// Of rows with the same key, it keeps the first.
    pub(super) fn distinct(columns: Vec<Vector<'static>>) -> Self {
        Self::keeping([columns].into_iter(), false)
    }

    fn keeping(batches: impl Iterator<Item = Vec<Vector<'static>>>, keeps_last: bool) -> Self {
        let mut len = 0;
        let batches = Vec::from_iter(batches.map(|columns| {
            len += columns[0].len;
            ((len - columns[0].len) as u64, columns)
        }));
        let keys =
            Self { batches, places: HashTable::new(), seed: RandomState::new().hash_one(()), left_out: Vec::new() };
        let (mut places, mut left_out) = (HashTable::with_capacity(len), Vec::new());
        for (batch, (_, columns)) in (0..).zip(&keys.batches) {
            for (row, hash) in keys.hashes(columns).into_iter().enumerate() {
                let place = (batch, row as u32);
                match places.entry(hash, |&other| keys.is_same(other, columns, row), |&other| keys.hash_at(other)) {
                    Entry::Occupied(mut earlier) if keeps_last => {
                        left_out.push(std::mem::replace(earlier.get_mut(), place))
                    }
                    Entry::Occupied(_) => left_out.push(place),
                    Entry::Vacant(free) => drop(free.insert(place)),
                }
            }
        }
        Self { places, left_out, ..keys }
    }

    /// Each row that was left out, and the one that has its key.
    pub(super) fn repeats(&self) -> impl Iterator<Item = (u64, u64)> {
        self.left_out.iter().filter_map(|&place| {
            let (columns, row) = (&self.batches[place.0 as usize].1, place.1 as usize);
            let kept = self.places.find(self.hash_at(place), |&other| self.is_same(other, columns, row))?;
            Some((self.row_of(place), self.row_of(*kept)))
        })
    }

    /// A bit for each row, set unless it was left out.
    pub(crate) fn kept_rows(&self) -> BitVec<u64> {
        let mut kept = BitVec::repeat(true, self.places.len() + self.left_out.len());
        self.left_out.iter().for_each(|&place| kept.set(self.row_of(place) as usize, false));
        kept
    }

    fn hash_at(&self, (batch, row): Place) -> u64 {
        let one = self.batches[batch as usize].1.iter().map(|vector| vector.slice(row as usize..row as usize + 1));
        self.hashes(&Vec::from_iter(one))[0]
    }

    fn hashes(&self, columns: &[Vector<'_>]) -> Vec<u64> {
        let mut hashes = vec![self.seed; columns[0].len];
        columns.iter().for_each(|vector| vector.hash_into(&mut hashes));
        hashes
    }

    fn is_same(&self, (batch, own_row): Place, columns: &[Vector<'_>], row: usize) -> bool {
        let mut pairs = self.batches[batch as usize].1.iter().zip(columns);
        pairs.all(|(ours, theirs)| ours.is_same_row(own_row as usize, theirs, row))
    }

    fn row_of(&self, (batch, row): Place) -> u64 {
        self.batches[batch as usize].0 + u64::from(row)
    }

    fn column(&self, column: usize) -> impl Iterator<Item = &Vector<'static>> {
        self.batches.iter().map(move |(_, columns)| &columns[column])
    }

    /// The rows of `table` that have one of the keys in `columns`, by group. `report` gets each few rows that are passed.
    pub(crate) fn find_in(
        &self,
        table: &Frame,
        columns: &[usize],
        report: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Vec<Found>> {
        let (layout, mut found) = (table.layout(), Vec::new());
        let mut groups = Vec::from_iter((0..layout.groups().len()).filter(|&group| layout.groups()[group].live() > 0));
        if let Some((indexed, hashes)) = self.sought_in_index(table, columns)? {
            for wave in std::mem::take(&mut groups).chunks(INDEXED_PER_SCANNED * groups_in_flight(1)) {
                report(layout.start(wave[0]))?;
                let source = table.as_source();
                let _held = source.is_remote().then(|| source.fetch_candidates(indexed, wave, &hashes));
                let searched = try_map(wave.iter(), Effort::Unknown, &|&group| {
                    let candidates = table.as_source().candidates(indexed, group, &hashes);
                    candidates.map(|rows| self.find_among(table, columns, group, rows)).transpose()
                })?;
                groups.extend(wave.iter().zip(&searched).filter(|(_, rows)| rows.is_none()).map(|(group, _)| group));
                found.extend(searched.into_iter().flatten().filter(|rows| !rows.stored.is_empty()));
            }
        }
        let groups = self.not_ruled_out(table, columns, groups)?;
        if !groups.is_empty() {
            found.extend(self.find_by_scanning(table, columns, &groups, report)?);
            found.sort_unstable_by_key(|rows| rows.group);
        }
        Ok(found)
    }

    /// The columns of an index that can find the keys, and their hashes in it, ascending.
    fn sought_in_index<'a>(&self, table: &'a Frame, columns: &[usize]) -> Result<Option<(&'a [usize], Vec<u32>)>> {
        let places_of = |indexed: &'a [usize]| {
            let places = indexed.iter().map(|column| columns.iter().position(|given| given == column));
            Some((indexed, places.collect::<Option<Vec<_>>>()?))
        };
        let Some((indexed, places)) = table.as_source().indexes().iter().find_map(places_of) else { return Ok(None) };
        let mut hashes = Vec::with_capacity(self.places.len());
        for (_, vectors) in &self.batches {
            for hash in hashes_of(places.iter().map(|&place| &vectors[place]))? {
                // An index leaves out the NAs, and an NA matches them.
                let Some(hash) = hash else { return Ok(None) };
                hashes.push(hash);
            }
        }
        hashes.sort_unstable();
        Ok(Some((indexed, hashes)))
    }

    fn find_among(&self, table: &Frame, columns: &[usize], group: usize, mut rows: Vec<u32>) -> Result<Found> {
        if let Some(deleted) = table.layout().groups()[group].deleted() {
            rows.retain(|&row| !deleted[row as usize]);
        }
        if rows.is_empty() {
            return Ok(Found { group, stored: rows, keys: Vec::new() });
        }
        rows.sort_unstable();
        rows.dedup();
        let source = table.as_source();
        let reader = GroupRead { source, group, access: Access::POINT, skipping: true, counter: None };
        let values = columns.iter().map(|&column| reader.read(column, &Rows::list(&rows))).collect::<Result<Vec<_>>>();
        let found = self.find(&values.map_err(|error| source.locate_error(error))?);
        let (stored, keys) = found.into_iter().map(|(place, key)| (rows[place], key)).unzip();
        Ok(Found { group, stored, keys })
    }

    fn find_by_scanning(
        &self,
        table: &Frame,
        columns: &[usize],
        groups: &[usize],
        report: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Vec<Found>> {
        let (layout, scan, mut all) = (table.layout(), table.scan().columns(table.names_of(columns)), Vec::new());
        let scan = self
            .filter(&table.schema().fields()[columns[0]])?
            .into_iter()
            .fold(scan, |scan, filter| scan.filter(filter));
        let numbers = self.numbers_to_bisect(table, columns)?;
        let search = |&group: &usize| {
            if let Some(numbers) = &numbers
                && let Some(rows) = bisect(&table.as_source().piece(columns[0], group)?, numbers)
            {
                return self
                    .find_among(table, columns, group, rows)
                    .map(|found| (!found.stored.is_empty()).then_some(found));
            }
            let (mut stored, mut keys, start) = (Vec::new(), Vec::new(), layout.start(group));
            for batch in scan.clone().rows(layout.rows(group)).all_batches(|cells| cells.read())? {
                let found = self.find(&batch.columns);
                let rows = if found.is_empty() { Vec::new() } else { batch.row_numbers() };
                stored.extend(
                    found.iter().map(|&(place, _)| layout.groups()[group].stored_row((rows[place] - start) as u32)),
                );
                keys.extend(found.iter().map(|&(_, key)| key));
            }
            Ok((!stored.is_empty()).then_some(Found { group, stored, keys }))
        };
        for wave in groups.chunks(groups_in_flight(1)) {
            report(layout.start(wave[0]))?;
            let _held = fetch_pieces(table.as_source(), columns, wave);
            all.extend(try_map(wave.iter(), Effort::Unknown, &search)?.into_iter().flatten());
        }
        Ok(all)
    }

    /// The keys, sorted, if they are whole numbers of an indexed column. Its groups that have no index tend to ascend.
    fn numbers_to_bisect(&self, table: &Frame, columns: &[usize]) -> Result<Option<Vec<i128>>> {
        let is_indexed = columns.len() == 1 && table.as_source().indexes().iter().any(|indexed| indexed == columns);
        if !is_indexed || !(MIN_BISECTED_KEYS..=table.len() / ROWS_PER_SORTED_KEY).contains(&(self.places.len() as u64))
        {
            return Ok(None);
        }
        let keys = SortedKeys::of(self.column(0))?;
        Ok((keys.strings.is_empty() && !keys.has_na && !keys.has_others).then_some(keys.integers))
    }

    /// Those of some row groups whose statistics allow a match.
    fn not_ruled_out(&self, table: &Frame, columns: &[usize], mut groups: Vec<usize>) -> Result<Vec<usize>> {
        let rows: u64 = groups.iter().map(|&group| u64::from(table.layout().groups()[group].live())).sum();
        if self.places.len() as u64 * ROWS_PER_SORTED_KEY > rows {
            return Ok(groups);
        }
        for (position, &column) in columns.iter().enumerate() {
            let (keys, mut kept) = (SortedKeys::of(self.column(position))?, Vec::new());
            for group in groups {
                if keys.may_be_in(table.as_source().piece(column, group)?.stats()) {
                    kept.push(group);
                }
            }
            groups = kept;
        }
        Ok(groups)
    }

    /// A filter on the keys' first column that every match passes, if one is worth having.
    fn filter(&self, field: &Field) -> Result<Option<Filter>> {
        // Only for these types is a filter's equality that of keys.
        let compares_by_bits =
            field.dtype().is_integer() || matches!(field.dtype(), DType::Utf8 | DType::Date | DType::Timestamp(..));
        let is_few = (self.places.len() + self.left_out.len()) as u64 <= MAX_FILTERED_KEYS;
        if !compares_by_bits || !is_few || self.column(0).any(|vector| vector.na_count() > 0) {
            return Ok(None);
        }
        let values = self.column(0).map(Vector::values).collect::<Result<Vec<_>>>()?;
        Ok(Some(col(field.name()).is_in(values.concat())))
    }

    /// Each row of some vectors that has one of the keys, and the row of that key.
    fn find(&self, columns: &[Vector<'_>]) -> Vec<(usize, u64)> {
        let find = |(row, hash)| {
            let place = self.places.find(hash, |&place| self.is_same(place, columns, row))?;
            Some((row, self.row_of(*place)))
        };
        self.hashes(columns).into_iter().enumerate().filter_map(find).collect()
    }
}

/// The rows of a piece that have one of `sought`, if its values are whole numbers that ascend and can be read.
fn bisect(piece: &Piece, sought: &[i128]) -> Option<Vec<u32>> {
    let values = piece.read_all().ok().filter(|values| values.na_count() == 0)?;
    let Ok(Some(Keys::Narrow(numbers))) = Keys::of(&values) else { return None };
    let (least, greatest) = (i128::from(*numbers.first()?), i128::from(*numbers.last()?));
    let within = sought[sought.partition_point(|&key| key < least)..].iter().take_while(|&&key| key <= greatest);
    let rows_with = |&key: &i128| {
        let first = numbers.partition_point(|&number| i128::from(number) < key);
        first as u32..(first + numbers[first..].iter().take_while(|&&number| i128::from(number) == key).count()) as u32
    };
    numbers.is_sorted().then(|| within.flat_map(rows_with).collect())
}

/// One column of the keys, in the forms that statistics have.
#[derive(Default)]
struct SortedKeys<'a> {
    integers: Vec<i128>,
    strings: Vec<&'a [u8]>,
    has_na: bool,
    /// Whether some are in neither list.
    has_others: bool,
}

impl<'a> SortedKeys<'a> {
    fn of(vectors: impl Iterator<Item = &'a Vector<'static>>) -> Result<Self> {
        let mut sorted = Self::default();
        for vector in vectors {
            sorted.has_na |= vector.na_count() > 0;
            let present = (0..vector.len).filter(|&row| !vector.is_na(row));
            match if vector.dtype == DType::Categorical { Some(Keys::of_codes(vector)) } else { Keys::of(vector)? } {
                Some(Keys::Bytes(strings)) => sorted.strings.extend(present.map(|row| strings[row])),
                Some(keys) => present.for_each(|row| match keys.integer(row).map(i128::try_from) {
                    Some(Ok(integer)) => sorted.integers.push(integer),
                    _ => sorted.has_others = true,
                }),
                None => sorted.has_others = true,
            }
        }
        sorted.integers.sort_unstable();
        sorted.strings.sort_unstable();
        Ok(sorted)
    }

    fn may_be_in(&self, stats: &Stats) -> bool {
        let is_within = match &stats.bounds {
            Bounds::Empty => false,
            Bounds::Integers(min, max) => {
                self.integers.get(self.integers.partition_point(|key| key < min)).is_some_and(|key| key <= max)
            }
            Bounds::Bytes(min, max) => {
                let first = self.strings.get(self.strings.partition_point(|key| **key < **min));
                first.is_some_and(|key| key[..key.len().min(max.len())] <= **max)
            }
            _ => true,
        };
        is_within || self.has_others || (self.has_na && stats.na_count > 0)
    }
}
