//! Random edits of the key itself, made to a store and to plain rows alike. An edit must be refused exactly when it
//! would make two keys the same, and a power cut at any call must leave a table whose look-ups are right.

use std::collections::HashSet;

use newchunk::{
    CompactOptions, DType, Duplicates, Error, Frame, Result, Transaction, Update, UpsertOptions, Value, col,
};

use crate::disk::{Disk, PATH};
use crate::support::{Contents, Rng, column, commit, frame};

/// A label, a number and a value. The key is the number, or both it and the label.
type Row = (i64, i64, i64);

fn label(number: i64) -> Value {
    format!("label {number}").into()
}

fn frame_of(rows: &[Row]) -> Frame {
    frame([
        column("label", DType::Categorical, rows.iter().map(|row| label(row.0))),
        column("number", DType::I64, rows.iter().map(|row| row.1)),
        column("value", DType::I64, rows.iter().map(|row| row.2)),
    ])
}

struct Model {
    rows: Vec<Row>,
    has_label_in_key: bool,
    rng: Rng,
}

impl Model {
    fn key_of(&self, row: &Row) -> (i64, i64) {
        (if self.has_label_in_key { row.0 } else { 0 }, row.1)
    }

    /// Some rows, of which one may have a key that is taken.
    fn new_rows(&mut self) -> Vec<Row> {
        let count = 1 + [self.rng.below(3), self.rng.below(60)][self.rng.below(2)];
        let mut rows = Vec::from_iter(
            (0..count).map(|_| (self.rng.below(9) as i64, self.rng.below(1 << 20) as i64, self.rng.below(50) as i64)),
        );
        if self.rng.one_in(4) {
            let (place, other) = (self.rng.below(count), self.rows[self.rng.below(self.rows.len())]);
            (rows[place].0, rows[place].1) = (other.0, other.1);
        }
        rows
    }

    /// Tries one edit, and gives the rows that it should leave.
    fn edit(&mut self, tx: &mut Transaction) -> (Result<()>, Vec<Row>) {
        let (mut rows, new, value) = (self.rows.clone(), self.new_rows(), self.rng.below(50) as i64);
        let places = Vec::from_iter(new.iter().map(|_| self.rng.below(rows.len()) as u64));
        let outcome = match self.rng.below(9) {
            0 => {
                rows.push(new[0]);
                tx.push_row(&[label(new[0].0), new[0].1.into(), new[0].2.into()])
            }
            choice @ (1 | 2) => {
                rows.extend(&new);
                if choice == 1 { tx.append(&frame_of(&new)) } else { tx.append_groups(&frame_of(&new)) }
            }
            3 => {
                places.iter().zip(&new).for_each(|(&place, row)| rows[place as usize].1 = row.1);
                tx.set_values("number", &places, &frame_of(&new).columns()[1])
            }
            4 => {
                places.iter().for_each(|&place| rows[place as usize].0 = new[0].0);
                tx.set_rows("label", &places, label(new[0].0))
            }
            5 => {
                let modulus = [7, 1 << 20, 1 << 20][self.rng.below(3)];
                rows.iter_mut().filter(|row| row.2 <= value).for_each(|row| row.1 = (row.1 * 3 + 1) % modulus);
                tx.update(
                    &Update::new().set("number", (col("number") * 3 + 1) % modulus).filter(col("value").le(value)),
                )
                .map(drop)
            }
            6 => {
                let mut seen = HashSet::new();
                for row in new.iter().filter(|row| seen.insert(self.key_of(row))) {
                    match rows.iter().position(|other| self.key_of(other) == self.key_of(row)) {
                        Some(place) => rows[place] = *row,
                        None => rows.push(*row),
                    }
                }
                tx.upsert_with(&frame_of(&new), &[], &UpsertOptions::new().duplicates(Duplicates::First)).map(drop)
            }
            7 if rows.iter().any(|row| row.2 != value) => {
                rows.retain(|row| row.2 != value);
                tx.delete_where(&col("value").eq(value)).map(drop)
            }
            _ => {
                rows[places[0] as usize].1 = new[0].1;
                tx.replace_column("number", &frame_of(&rows).columns()[1])
            }
        };
        (outcome, rows)
    }
}

/// Takes a step for each of `steps`, which seeds it. Returns how many edits were refused.
pub fn run(seed: u64, steps: impl IntoIterator<Item = u64>) -> usize {
    let (disk, mut refusals) = (Disk::new(seed), 0);
    let mut model = Model { rows: vec![(0, 5, 0), (1, 3, 1)], has_label_in_key: seed % 2 == 1, rng: Rng(seed) };
    let options = if seed % 4 < 2 { disk.options().force_references() } else { disk.options().sort_memory(2048) };
    let first = frame_of(&model.rows);
    let store = options.create_with(PATH, first.schema().clone(), |tx| tx.append(&first)).unwrap();
    commit(&store, |tx| tx.set_key(&["label", "number"][usize::from(!model.has_label_in_key)..]));
    commit(&store, |tx| tx.create_index("value"));
    for step in steps {
        model.rng = Rng(step);
        let before = Contents::of(&store.snapshot()).unwrap();
        disk.state().power_cuts = (step % 4 == 0).then(Vec::new);
        if model.rng.one_in(12) {
            model.rows.sort_by_key(|row| row.2);
            store.compact_with(&CompactOptions::new().sort_by(["value"]).prune_labels(true)).unwrap();
        } else {
            let mut tx = store.begin().unwrap();
            for _ in 0..=model.rng.below(3) {
                let (outcome, rows) = model.edit(&mut tx);
                let is_unique = rows.iter().map(|row| model.key_of(row)).collect::<HashSet<_>>().len() == rows.len();
                match outcome {
                    Ok(()) if is_unique => model.rows = rows,
                    Err(Error::Invalid { .. }) if !is_unique => refusals += 1,
                    outcome => panic!("seed {seed}, step {step}: {outcome:?}"),
                }
            }
            tx.commit().unwrap();
        }
        let snapshot = options.open(PATH).unwrap().snapshot();
        assert!(*snapshot.table() == frame_of(&model.rows), "seed {seed}, step {step}");
        let allowed = [before, Contents::of(&snapshot).unwrap()];
        let images = disk.state().power_cuts.take().unwrap_or_default();
        for image in images {
            let survivor = Disk::holding(image.unwrap()).options().open(PATH).unwrap();
            assert!(allowed.contains(&Contents::of(&survivor.snapshot()).unwrap()), "seed {seed}, step {step}");
        }
    }
    store.verify().unwrap();
    refusals
}

#[test]
fn edits_of_the_key_follow_the_model() {
    let seeds = std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(4, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(|seed| assert!(run(seed, seed * 50..(seed + 1) * 50) > 2));
}
