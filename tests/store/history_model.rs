//! Random changes to several tables, with tags, restores and compactions, beside a plain copy of every kept version.

use std::collections::BTreeMap;

use newchunk::{CompactOptions, Result, Retention, Scan, Snapshot, Store, Transaction, Value};

use crate::disk::{Disk, PATH};
use crate::model::Model;
use crate::support::{Contents, Rng};

/// One version: its tables by name, and its tensors and metadata.
pub type Picture = (Vec<(String, Contents)>, Contents);

/// Every version that a store has, and its tags.
pub type Pictures = (BTreeMap<u64, Picture>, BTreeMap<String, u64>);

fn of_table(contents: Contents) -> Contents {
    Contents { metadata: BTreeMap::new(), tensors: Vec::new(), ..contents }
}

pub fn picture(snapshot: &Snapshot) -> Result<Picture> {
    let table = |name: &str| Ok((name.to_owned(), of_table(Contents::of(&snapshot.table_named(name)?)?)));
    let tables = snapshot.table_names().map(table).collect::<Result<_>>()?;
    let Contents { metadata, tensors, .. } = Contents::of(snapshot)?;
    Ok((tables, Contents { metadata, tensors, ..Contents::default() }))
}

pub fn pictures(store: &Store) -> Result<Pictures> {
    let (mut versions, mut tags) = Pictures::default();
    for commit in store.history()? {
        versions.insert(commit.version(), picture(&store.snapshot_at(commit.version())?)?);
        tags.extend(commit.tags().iter().map(|tag| (tag.clone(), commit.version())));
    }
    Ok((versions, tags))
}

#[derive(Clone, Default)]
struct Version {
    /// By id.
    tables: BTreeMap<usize, (String, Model)>,
    /// The tensors and the metadata.
    shared: Contents,
}

impl Version {
    fn picture(&self) -> Picture {
        let tables = self.tables.values().map(|(name, model)| (name.clone(), of_table(model.contents.clone())));
        (tables.collect(), self.shared.clone())
    }
}

#[derive(Clone)]
pub struct History {
    pub rng: Rng,
    scale: usize,
    now: Version,
    versions: BTreeMap<u64, Version>,
    tags: BTreeMap<String, u64>,
    kept_count: Option<u64>,
    names_given: usize,
}

impl History {
    pub fn new(seed: u64, scale: usize) -> Self {
        let (versions, tags, mut now) = <(_, _, Version)>::default();
        now.tables.insert(0, ("main".to_owned(), Model::new(seed, scale)));
        Self { rng: Rng(seed), scale, now, versions, tags, kept_count: None, names_given: 0 }
    }

    pub fn pictures(&self) -> Pictures {
        (self.versions.iter().map(|(&number, version)| (number, version.picture())).collect(), self.tags.clone())
    }

    /// What the store should hold at a version that it has.
    pub fn picture_at(&self, version: u64) -> Picture {
        self.versions[&version].picture()
    }

    pub fn last(&self) -> u64 {
        self.versions.keys().next_back().copied().unwrap_or(0)
    }

    fn any<T>(rng: &mut Rng, mut items: impl ExactSizeIterator<Item = T>) -> Option<T> {
        let nth = rng.below(items.len().max(1));
        items.nth(nth)
    }

    fn new_name(&mut self) -> String {
        self.names_given += 1;
        format!("name {}", self.names_given)
    }

    pub fn create(&mut self, options: &newchunk::StoreOptions) -> Result<Store> {
        let schema = self.now.tables[&0].1.schema();
        self.versions.insert(1, self.now.clone());
        options.create(PATH, schema)
    }

    /// A commit of a few changes of any kind, or of one small one.
    pub fn commit(&mut self, store: &Store, is_little: bool) -> Result<()> {
        let (mut tx, number) = (store.begin()?, self.last() + 1);
        for _ in 0..=if is_little { 0 } else { self.rng.below(3) } {
            match if is_little { u8::MAX.into() } else { self.rng.below(14) } {
                0 | 1 => self.change_tables(&mut tx),
                2 | 3 => self.change_what_is_kept(&mut tx),
                4 | 5 => self.restore(&mut tx),
                _ => self.edit(&mut tx, is_little),
            }?;
        }
        // So that there is a commit even if nothing else has changed.
        tx.set_metadata("version", &number.to_string())?;
        self.now.shared.metadata.insert("version".into(), number.to_string());
        self.versions.insert(number, self.now.clone());
        tx.commit().map(|snapshot| assert_eq!(snapshot.version(), number))
    }

    fn edit(&mut self, tx: &mut Transaction, is_little: bool) -> Result<()> {
        let Version { tables, shared } = &mut self.now;
        let Some((name, model)) = Self::any(&mut self.rng, tables.values_mut()) else { return Ok(()) };
        (model.contents.metadata, model.contents.tensors) = (shared.metadata.clone(), shared.tensors.clone());
        model.rng = Rng(self.rng.bits());
        let mut table = tx.table_named(name)?;
        if is_little { model.change_little(&mut table) } else { model.change(&mut table) }?;
        (shared.metadata, shared.tensors) = (model.contents.metadata.clone(), model.contents.tensors.clone());
        Ok(())
    }

    fn change_tables(&mut self, tx: &mut Transaction) -> Result<()> {
        let (name, tables) = (self.new_name(), &mut self.now.tables);
        match (self.rng.below(4), Self::any(&mut self.rng, tables.keys().copied())) {
            (0, Some(id)) => tx.drop_table(&tables.remove(&id).unwrap().0),
            (1, Some(id)) => {
                tx.rename_table(&std::mem::replace(&mut tables.get_mut(&id).unwrap().0, name.clone()), &name)
            }
            _ => {
                let model = Model::new(self.rng.bits(), self.scale);
                tx.create_table(&name, model.schema())?;
                tables.insert(self.names_given, (name, model));
                Ok(())
            }
        }
    }

    fn change_what_is_kept(&mut self, tx: &mut Transaction) -> Result<()> {
        match (self.rng.below(5), Self::any(&mut self.rng, self.tags.keys().cloned())) {
            (0, Some(tag)) => tx.drop_tag(&tag).map(|()| self.tags.retain(|name, _| *name != tag)),
            (1 | 2, _) => {
                self.kept_count = [None, Some(0), Some(3), Some(40), Some(500)][self.rng.below(5)];
                tx.set_retention(self.kept_count.into_iter().fold(Retention::new(), Retention::with_versions))
            }
            _ => {
                let (name, version) = (self.new_name(), *Self::any(&mut self.rng, self.versions.keys()).unwrap());
                tx.tag(&name, version).map(|()| self.tags.extend([(name, version)]))
            }
        }
    }

    fn restore(&mut self, tx: &mut Transaction) -> Result<()> {
        let (&number, old) = Self::any(&mut self.rng, self.versions.iter()).unwrap();
        let Some((&id, (old_name, model))) =
            Self::any(&mut self.rng, old.tables.iter()).filter(|_| !self.rng.one_in(6))
        else {
            self.now.shared.tensors = old.shared.tensors.clone();
            return tx.restore_tensors(number);
        };
        let name = self.now.tables.get(&id).map_or(old_name, |(name, _)| name).clone();
        tx.restore_table(&name, number)?;
        self.now.tables.insert(id, (name, model.clone()));
        Ok(())
    }

    /// Forgets what a compaction does not keep.
    fn let_go(&mut self) {
        let (last, count) = (self.last(), self.kept_count.unwrap_or(0));
        self.versions.retain(|number, _| last - number <= count || self.tags.values().any(|tagged| tagged == number));
    }

    pub fn compact(&mut self, store: &Store) -> Result<()> {
        let options = match self.rng.below(8) {
            0 if self.now.tables.contains_key(&0) => {
                // Ids are appended in order.
                self.versions.insert(self.last() + 1, self.now.clone());
                CompactOptions::new().sort_by(["id"])
            }
            1 => CompactOptions::new().preset(newchunk::Preset::Small),
            2 => CompactOptions::new().prune_labels(true),
            _ => CompactOptions::new(),
        };
        self.let_go();
        store.compact_with(&options)
    }

    /// Checks that the first table's diff leads from an earlier version to this one, and holds no row that stayed.
    pub fn check_diff(&mut self, store: &Store) {
        let (&number, old) = Self::any(&mut self.rng, self.versions.iter()).unwrap();
        let (Some((_, old)), Some((_, new))) = (old.tables.get(&0), self.now.tables.get(&0)) else { return };
        let fields = |model: &Model| {
            Vec::from_iter(model.contents.columns.iter().map(|(name, dtype, _)| (name.clone(), dtype.clone())))
        };
        let diff = store.diff(number).unwrap();
        if fields(old) != fields(new) {
            return;
        }
        let rows = |model: &Model| {
            let row = |row: usize| Vec::from_iter(model.contents.columns.iter().map(|(.., cells)| cells[row].clone()));
            Vec::from_iter((0..model.contents.len()).map(row))
        };
        let only_in = |rows: &[Vec<Value>], others: &[Vec<Value>]| {
            let others = std::collections::HashSet::<&Vec<Value>>::from_iter(others);
            Vec::from_iter((0..).zip(rows).filter(|(_, row)| !others.contains(row)).map(|(number, _)| number))
        };
        let numbers = |scans: [Scan; 2]| {
            let mut numbers: Vec<u64> = scans.iter().flat_map(|scan| scan.row_numbers().unwrap()).collect();
            numbers.sort_unstable();
            numbers
        };
        let (old, new) = (rows(old), rows(new));
        assert_eq!(numbers([diff.added(), diff.changed()]), only_in(&new, &old));
        assert_eq!(numbers([diff.removed(), diff.changed_from()]), only_in(&old, &new));
    }
}

fn run(seed: u64, scale: usize, steps: usize) {
    let (disk, mut history) = (Disk::new(seed), History::new(seed, scale));
    let options = disk.options().mapped(seed.is_multiple_of(2)).auto_compact(false);
    let options = if seed % 4 < 2 { options.force_references() } else { options };
    let mut store = history.create(&options).unwrap();
    let follower = options.open(PATH).unwrap();
    for step in 0..steps {
        match history.rng.below(12) {
            0 => store = options.open(PATH).unwrap(),
            1 => (0..history.rng.below(25)).for_each(|_| history.commit(&store, true).unwrap()),
            2 | 3 => {
                history.compact(&store).unwrap();
                assert!(pictures(&follower).unwrap() == history.pictures(), "seed {seed}, step {step}");
            }
            4 => history.check_diff(&store),
            _ => history.commit(&store, false).unwrap(),
        }
        let snapshot = if step % 2 == 0 { store.snapshot() } else { follower.refresh().unwrap() };
        assert!(picture(&snapshot).unwrap() == history.picture_at(history.last()), "seed {seed}, step {step}");
    }
    store.verify().unwrap();
    assert!(pictures(&options.open(PATH).unwrap()).unwrap() == history.pictures(), "seed {seed}");
    let copy = store.backup(PATH.replace("test", "copy")).unwrap();
    history.let_go();
    copy.verify().unwrap();
    assert!(pictures(&copy).unwrap() == history.pictures(), "seed {seed}: the backup");
}

#[test]
fn every_kept_version_of_small_tables_follows_the_model() {
    let seeds = std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(|seed| run(seed, 60, 60));
}

#[test]
fn every_kept_version_of_larger_tables_follows_the_model() {
    let seeds = std::env::var("NEWCHUNK_MODEL_SEEDS").map_or(10, |seeds| seeds.parse().unwrap()) / 5;
    (100..100 + seeds).for_each(|seed| run(seed, 6000, 25));
}
