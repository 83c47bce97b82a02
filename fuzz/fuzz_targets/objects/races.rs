//! Two writers whose transactions overlap, with compactions, clean-ups and parts. Whatever the order, the store holds
//! the rows of exactly those commits that succeeded.

use std::ops::Range;
use std::time::Duration;

use newchunk::{Error, Result, Snapshot, Store, StoreOptions, Transaction};
use newchunk_fuzz::bucket::{Bucket, URL};
use newchunk_fuzz::support::{integers, numbers, numbers_schema};

const MOST_STEPS: usize = 16;

struct Writer {
    store: Store,
    /// An open transaction, and the ids that it has added.
    open: Option<(Transaction, Vec<i64>)>,
    /// Whether anything has happened since it began that lets it fail.
    is_disturbed: bool,
}

impl Writer {
    fn add(&mut self, ids: Range<i64>, add: impl FnOnce(&mut Transaction) -> Result<()>) {
        if self.open.is_none() {
            (self.open, self.is_disturbed) = (Some((self.store.begin().unwrap(), Vec::new())), false);
        }
        let (tx, added) = self.open.as_mut().unwrap();
        match add(tx) {
            Ok(()) => added.extend(ids),
            Err(error) => self.excuse(&error),
        }
    }

    /// The ids that the store has gained.
    fn commit(&mut self) -> Vec<i64> {
        let Some((tx, added)) = self.open.take() else { return Vec::new() };
        tx.commit().map(|_| added).inspect_err(|error| self.excuse(error)).unwrap_or_default()
    }

    fn excuse(&self, error: &Error) {
        assert!(
            self.is_disturbed && matches!(error, Error::Conflict { .. } | Error::SnapshotExpired { .. }),
            "{error}"
        );
    }
}

fn part_of(options: &StoreOptions, ids: Range<i64>) -> Snapshot {
    let mut tx = options.begin_part(&options.stage(URL).unwrap(), numbers_schema()).unwrap();
    tx.append(&numbers(ids)).unwrap();
    options.open_part(&tx.finish_part().unwrap()).unwrap()
}

/// A form, and then a byte for each step: its kind, its writer, and the number of its rows.
pub fn run(input: &[u8]) {
    let Some((&form, steps)) = input.split_first() else { return };
    let options = Bucket::default().options().auto_compact(false).object_bytes(40 << (form % 16));
    let keeper = options.create(URL, numbers_schema()).unwrap();
    let mut writers = [(); 2].map(|()| Writer { store: options.open(URL).unwrap(), open: None, is_disturbed: false });
    // Each part is kept with whether a clean-up has run since it was made.
    let (mut expected, mut parts) = (Vec::new(), Vec::new());
    for (nth, &step) in (0..).zip(steps.iter().take(MOST_STEPS)) {
        let (who, ids) = (usize::from(step / 8 % 2), nth * 100..nth * 100 + 1 + i64::from(step / 16) * 5);
        match step % 8 {
            0 | 1 => writers[who].add(ids.clone(), |tx| tx.append(&numbers(ids))),
            2 | 3 => expected.extend(writers[who].commit()),
            4 => parts.push((part_of(&options, ids.clone()), ids, false)),
            5 => {
                let Some((part, ids, is_stale)) = parts.pop() else { continue };
                writers[who].add(0..0, |_| Ok(()));
                writers[who].is_disturbed |= is_stale;
                writers[who].add(ids, |tx| tx.adopt_rows(&[part]));
            }
            6 => keeper.compact().unwrap(),
            _ => {
                keeper.clean_up(Duration::ZERO).unwrap();
                parts.iter_mut().for_each(|part| part.2 = true);
            }
        }
        if matches!(step % 8, 2 | 3 | 6 | 7) {
            writers.iter_mut().for_each(|writer| writer.is_disturbed = true);
        }
    }
    writers.iter_mut().for_each(|writer| writer.open = None);
    keeper.clean_up(Duration::ZERO).unwrap();
    assert_eq!(integers(&options.open(URL).unwrap().snapshot(), "id"), expected);
    keeper.verify().unwrap();
}
