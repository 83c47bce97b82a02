//! The models of a store's life, on a server that fails, delays and drops the reply of each request in turn.

use std::io::ErrorKind;
use std::time::Duration;

use newchunk::{Error, Result, Store, StoreOptions};

use super::server::{Fault, KEY, Server, URL, noise, noise_store};
use crate::faults::{Life, seeds};
use crate::history_model::History;
use crate::model::{self, Model};
use crate::support::{commit, refused};

/// With these, even small commits are several objects, or one, or stay in the head.
const OBJECT_BYTES: [usize; 3] = [300, 1 << 16, 1 << 24];

trait LifeAtUrl: Life {
    /// Creates or replaces the store.
    fn create(&mut self, options: &StoreOptions) -> Result<Store>;
    fn compact(&mut self, store: &Store) -> Result<()>;
    fn change(&mut self, store: &Store) -> Result<()>;
}

impl LifeAtUrl for Model {
    fn create(&mut self, options: &StoreOptions) -> Result<Store> {
        *self = Self::new(self.rng.bits(), 40);
        options.create_with(URL, self.schema(), |tx| self.change(tx))
    }

    fn compact(&mut self, store: &Store) -> Result<()> {
        store.compact_with(&self.compaction())
    }

    fn change(&mut self, store: &Store) -> Result<()> {
        let mut tx = store.begin()?;
        self.change(&mut tx).and_then(|()| tx.commit().map(drop))
    }
}

impl LifeAtUrl for History {
    fn create(&mut self, options: &StoreOptions) -> Result<Store> {
        *self = Self::start(self.rng.bits());
        options.backup(&self.create(&StoreOptions::new().in_memory())?.snapshot(), URL)
    }

    fn compact(&mut self, store: &Store) -> Result<()> {
        self.compact(store)
    }

    fn change(&mut self, store: &Store) -> Result<()> {
        self.commit(store, false)
    }
}

#[derive(Debug, Clone, Copy)]
enum Step {
    Create,
    Change,
    Open,
    Compact,
    CleanUp,
}

const STEPS: [Step; 9] = {
    use Step::{Change, CleanUp, Compact, Create, Open};
    [Create, Change, Open, Change, Compact, Change, CleanUp, Create, Change]
};

/// What a reader finds, or `None` for no store.
fn found<L: Life>(server: &Server) -> Option<L::Seen> {
    match server.direct().open(URL) {
        Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => None,
        store => Some(L::seen(&store.unwrap()).unwrap()),
    }
}

/// Runs a life in which one request is spoiled, up to two steps after that. Returns whether the life got so far, and
/// whether a commit's fate was unknown.
fn run<L: LifeAtUrl>(seed: u64, at: usize, fault: Fault, stays_down: bool) -> (bool, bool) {
    let (server, mut model, mut store) = (Server::default(), L::start(seed), None::<Store>);
    let options = server.options().object_bytes(OBJECT_BYTES[seed as usize % 3]);
    let (mut steps_after_fault, mut was_unknown) = (0, false);
    server.spoil(at, fault);
    server.state().stays_down = stays_down;
    for step in STEPS {
        let context = format!("seed {seed}, {step:?}, {fault:?} of request {at}, staying down: {stays_down}");
        let (before, existed) = (model.clone(), store.is_some());
        let result = match (step, store.clone()) {
            (Step::Create, _) | (_, None) => {
                model.create(&options.clone().overwrite(existed)).map(|created| store = Some(created))
            }
            (Step::Change, Some(store)) => model.change(&store),
            (Step::Open, _) => options.open(URL).map(|opened| store = Some(opened)),
            (Step::Compact, Some(store)) => model.compact(&store),
            (Step::CleanUp, Some(store)) => store.clean_up(Duration::ZERO).map(drop),
        };
        if server.state().requests.len() <= at {
            result.unwrap_or_else(|error| panic!("{context}: {error}"));
            continue;
        }
        server.recover();
        steps_after_fault += 1;
        let found = found::<L>(&server);
        match result {
            Ok(()) => {}
            Err(error) if steps_after_fault > 1 => panic!("{context}: {error}"),
            Err(Error::Io { .. }) => model = before,
            // One fault alone always leaves a way to tell.
            Err(Error::CommitUnknown { .. }) if stays_down => {
                (was_unknown, store) = (true, options.open(URL).ok());
                if found != Some(model.expected()) {
                    model = before;
                }
            }
            Err(other) => panic!("{context}: {other}"),
        }
        assert!(found == store.as_ref().map(|_| model.expected()), "{context}: a new reader");
        assert!(found == store.as_ref().map(|store| L::seen(store).unwrap()), "{context}: the writer");
        if steps_after_fault == 2 {
            break;
        }
    }
    server.recover();
    if let Some(store) = &store {
        store.clean_up(Duration::ZERO).and_then(|_| store.verify()).unwrap();
    }
    (steps_after_fault > 0, was_unknown)
}

/// Returns how often a commit's fate was unknown.
fn spoil_each_request<L: LifeAtUrl>(seed: u64, fault: Fault, stays_down: bool) -> usize {
    let runs = (0..).map(|at| run::<L>(seed, at, fault, stays_down));
    let runs = Vec::from_iter(runs.take_while(|(was_reached, _)| *was_reached));
    assert!(runs.len() > 15);
    runs.iter().filter(|(_, was_unknown)| *was_unknown).count()
}

#[test]
fn a_store_at_a_url_follows_the_model() {
    for seed in seeds(3).map(|seed| 300 + seed) {
        let options = Server::default().options().object_bytes(OBJECT_BYTES[seed as usize % 3]);
        model::run_at(URL, options, seed, 60, seed * 80..seed * 80 + 50);
    }
}

#[test]
fn any_request_may_fail_or_lose_its_reply() {
    for (seed, fault) in seeds(1).flat_map(|round| (3 * round..).zip([Fault::Fail, Fault::LoseReply, Fault::Resend])) {
        spoil_each_request::<Model>(seed, fault, false);
    }
}

#[test]
fn any_request_may_arrive_late() {
    for (seed, late) in seeds(1).flat_map(|round| (3 * round + 1..).zip([0, 1, 9])) {
        spoil_each_request::<Model>(seed, Fault::Delay(late), false);
    }
}

#[test]
fn the_server_may_go_down_at_any_request() {
    let faults = [Fault::LoseReply, Fault::Fail, Fault::Delay(99)];
    for (seed, fault) in seeds(1).flat_map(|round| (3 * round + 1..).zip(faults)) {
        assert!(spoil_each_request::<Model>(seed, fault, true) > 3);
    }
}

#[test]
fn any_request_may_be_spoiled_where_versions_are_kept() {
    for (seed, stays_down) in seeds(1).flat_map(|round| (3 * round + 1..).zip([false, true])) {
        spoil_each_request::<History>(seed, Fault::LoseReply, stays_down);
    }
}

#[test]
fn a_writer_whose_reply_is_lost_finds_its_commit_behind_others_or_says_that_it_cannot() {
    for (others, fault) in [(3, Fault::LoseReply), (3, Fault::Resend), (3, Fault::Fail), (200, Fault::LoseReply)] {
        let server = Server::default();
        let (store, rival) = (noise_store(&server.options(), 10), server.direct().open(URL).unwrap());
        let mut tx = store.begin().unwrap();
        tx.append(&noise(10..20_000)).unwrap();
        server.state().fault_of_head = Some(fault);
        server.state().before_reply =
            Some(Box::new(move || (0..others).for_each(|n| commit(&rival, |tx| tx.set("noise", 0, n)))));
        match (others, fault) {
            (_, Fault::Fail) => drop(refused!(tx.commit(), Conflict)),
            (3, _) => assert_eq!(tx.commit().unwrap().version(), 2),
            _ => assert!(refused!(tx.commit(), CommitUnknown).contains("too many commits")),
        }
        let (last, has_happened) = (store.refresh().unwrap(), fault != Fault::Fail);
        assert_eq!(last.len(), if has_happened { 20_000 } else { 10 });
        assert_eq!(last.version(), 1 + others + u64::from(has_happened));
        assert_eq!(server.keys().len(), 1 + usize::from(has_happened));
        store.verify().unwrap();
    }
}

#[test]
fn a_transaction_goes_on_after_an_upload_has_failed() {
    let server = Server::default();
    let store = noise_store(&server.options().object_bytes(1000), 100);
    let mut tx = store.begin().unwrap();
    server.spoil(0, Fault::Fail);
    let rows = |nth: i64| noise(nth * 100..(nth + 1) * 100);
    let failures = (1..20).filter(|&nth| tx.append(&rows(nth)).is_err() && tx.append(&rows(nth)).is_ok()).count();
    assert_eq!((failures, tx.commit().unwrap().table()), (1, &noise(0..2000)));
    store.verify().unwrap();
}

#[test]
fn a_denied_write_is_an_error_that_leaves_no_doubt() {
    let server = Server::default();
    let store = noise_store(&server.options(), 10);
    server.state().fault_of_head = Some(Fault::Deny);
    assert!(refused!(store.transact(|tx| tx.set("noise", 0, 1)), Io).contains("denied"));
    assert_eq!(store.refresh().unwrap().version(), 1);
}

#[test]
fn a_write_that_is_denied_only_on_a_second_try_may_still_arrive_and_keeps_its_objects() {
    let server = Server::default();
    let store = noise_store(&server.options(), 10);
    let mut tx = store.begin().unwrap();
    tx.append(&noise(10..20_000)).unwrap();
    server.state().fault_of_head = Some(Fault::DenyRetry);
    refused!(tx.commit(), CommitUnknown);
    server.recover();
    assert_eq!(server.direct().open(URL).unwrap().snapshot().table(), &noise(0..20_000));
}

#[test]
fn a_server_that_ignores_conditions_is_read_and_never_written() {
    let server = Server::default();
    noise_store(&server.direct(), 20_000).compact().unwrap();
    let (keys, head, options) = (server.keys(), server.download(KEY), server.options());
    server.state().ignores_conditions = true;
    let store = options.open(URL).unwrap();
    assert_eq!(store.snapshot().table(), &noise(0..20_000));
    assert!(refused!(store.begin(), Unsupported).contains("conditional writes"));
    refused!(store.compact(), Unsupported);
    refused!(store.clean_up(Duration::ZERO), Unsupported);
    refused!(options.stage(URL), Unsupported);
    refused!(options.create("s3://bucket/new.nck", store.snapshot().schema().clone()), Unsupported);
    assert_eq!((server.keys(), server.download(KEY)), (keys, head));
}

#[test]
fn a_damaged_head_or_object_is_an_error() {
    let server = Server::default();
    let options = server.direct().cache_bytes(0);
    let (store, head) = (noise_store(&options, 20_000), server.download(KEY));
    for at in 8..head.len() {
        let mut flipped = head.clone();
        flipped[at] ^= 1 << (at % 8);
        for damaged in [flipped, head[..at].to_vec()] {
            server.upload(KEY, damaged);
            assert!(matches!(options.open(URL), Err(Error::Corrupt { .. } | Error::Unsupported { .. })), "byte {at}");
        }
    }
    refused!(store.begin(), Corrupt);
    refused!(store.clean_up(Duration::ZERO), Corrupt);
    assert!(refused!(Store::from_bytes(head.clone()), Unsupported).contains("open its URL"));

    server.upload(KEY, head);
    let key = server.keys().into_iter().find(|key| key != KEY).unwrap();
    server.upload(&key, vec![0; server.download(&key).len()]);
    refused!(store.snapshot().row(0), Corrupt);
    server.remove(&key);
    assert!(refused!(store.snapshot().row(0), Corrupt).contains("missing"));
}
