//! How the threads of one handle take turns at writing, and gather their transactions into one commit.
//!
//! A thread that commits while others want to write leaves its transaction as a *group*, and waits. The next thread's
//! transaction starts from the group's state, and joins the group at its own commit. Whoever completes the group writes
//! it. If nobody does soon, its first member does, so that no commit waits for another thread's transaction.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::file::{Lock, Writer};
use super::{Progress, Snapshot, StoreOptions, Transaction};
use crate::{Error, Place, Result};

/// A group waits for its next member as long as the last commit took, within these bounds.
const LEAST_PATIENCE: Duration = Duration::from_micros(50);
const MOST_PATIENCE: Duration = Duration::from_millis(20);

/// How often a thread that waits for its turn reports that.
const REPORT_EVERY: Duration = Duration::from_millis(10);

/// What became of a group.
pub(super) type Outcome = OnceLock<Result<Snapshot>>;

/// The writing threads of one handle in one process.
pub(super) struct Turns {
    /// In a forked child all this describes threads that do not exist, and the mutex may be locked for good.
    process: u32,
    state: Mutex<State>,
    /// Signals that the group is no longer claimed.
    unclaimed: Condvar,
    /// Whether there may be relaxed commits of this handle that are not synced.
    pub has_unsynced: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The threads that wait for a turn, in the order in which they came.
    queue: VecDeque<Thread>,
    is_taken: bool,
    group: Option<CommitGroup>,
    /// Whether some thread is adding to the group or writing it.
    is_claimed: bool,
    /// Whether another waits for that to end.
    is_awaited: bool,
    /// How many threads were writing at the time of the last commit, and are therefore likely to come again.
    expected: usize,
    last_commit_took: Duration,
    /// The file lock of the last relaxed commit, released but still open.
    spare_lock: Option<Lock>,
}

/// Transactions that wait to be written as one commit.
#[derive(Clone)]
pub(super) struct CommitGroup {
    /// All their changes.
    pub changes: Arc<Transaction>,
    pub outcome: Arc<Outcome>,
    members: usize,
    last_joined: Instant,
}

thread_local! {
    /// The groups from which this thread's open transactions started.
    static FOLLOWED: RefCell<Vec<(Weak<Turns>, Weak<Outcome>)>> = const { RefCell::new(Vec::new()) };
}

/// Writes the groups from which this thread's open transactions started.
///
/// A thread may read the store inside its transaction, by any handle, and write what follows from that. It must then see
/// every transaction before its own, and a reader sees only what is durable.
#[inline]
pub(super) fn write_followed_groups() {
    for (turns, outcome) in FOLLOWED.try_with(RefCell::take).unwrap_or_default() {
        if let Some((turns, outcome)) = turns.upgrade().filter(|turns| turns.is_ours()).zip(outcome.upgrade()) {
            turns.write_group(&outcome, false);
        }
    }
}

impl State {
    fn is_free(&self) -> bool {
        !self.is_taken && !self.is_claimed
    }
}

/// Unlocks the state, and wakes the thread whose turn it is now.
fn pass_on(state: MutexGuard<'_, State>) {
    let next = state.queue.front().filter(|_| state.is_free()).cloned();
    drop(state);
    next.iter().for_each(Thread::unpark);
}

impl Turns {
    pub fn new() -> Self {
        let (state, unclaimed, has_unsynced) = Default::default();
        Self { process: std::process::id(), state, unclaimed, has_unsynced }
    }

    pub fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits behind the threads that came earlier. Returns the group too, if there is one.
    pub fn take(self: Arc<Self>, options: &StoreOptions, started: Instant) -> Result<(Turn, Option<CommitGroup>)> {
        let mut state = self.state();
        if !state.is_free() || !state.queue.is_empty() {
            state.queue.push_back(thread::current());
            drop(state);
            state = self.wait_in_queue(options, started)?;
        }
        state.is_taken = true;
        let group = state.group.clone();
        drop(state);
        let follows = group.as_ref().map(|group| group.outcome.clone());
        if let Some(outcome) = &follows {
            let _ = FOLLOWED.try_with(|all| all.borrow_mut().push((Arc::downgrade(&self), Arc::downgrade(outcome))));
        }
        Ok((Turn { turns: self, follows, written_from: None, lock: None }, group))
    }

    fn wait_in_queue(&self, options: &StoreOptions, started: Instant) -> Result<MutexGuard<'_, State>> {
        /// Leaves the queue without a turn.
        struct GivingUp<'a>(&'a Turns);

        impl Drop for GivingUp<'_> {
            fn drop(&mut self) {
                let mut state = self.0.state();
                state.queue.retain(|waiter| waiter.id() != thread::current().id());
                pass_on(state);
            }
        }

        let (giving_up, own) = (GivingUp(self), thread::current().id());
        loop {
            let left = options.busy_timeout.saturating_sub(started.elapsed());
            if left.is_zero() {
                return Err(Error::Busy { place: Place::default() });
            }
            options.report(Progress::WAITING)?;
            thread::park_timeout(left.min(REPORT_EVERY));
            let mut state = self.state();
            if state.is_free() && state.queue.pop_front_if(|first| first.id() == own).is_some() {
                std::mem::forget(giving_up);
                return Ok(state);
            }
        }
    }

    /// Takes the group for this thread alone, unless it has been written. With `is_patient`, only once it has waited in
    /// vain for another member.
    pub fn claim(&self, outcome: &Outcome, is_patient: bool) -> Option<Claim<'_>> {
        let mut state = self.state();
        while outcome.get().is_none() {
            let group = state.group.as_ref()?;
            let patience = state.last_commit_took.clamp(LEAST_PATIENCE, MOST_PATIENCE);
            let left = patience.saturating_sub(group.last_joined.elapsed());
            if state.is_claimed && (!is_patient || left.is_zero()) {
                state.is_awaited = true;
                state = self.unclaimed.wait(state).unwrap_or_else(PoisonError::into_inner);
            } else if is_patient && !left.is_zero() {
                state = self.unclaimed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner).0;
            } else {
                let claim = Claim { turns: self, group: Some(group.clone()) };
                state.is_claimed = true;
                return Some(claim);
            }
        }
        None
    }

    /// Writes the group as it is, or waits for the thread that does.
    pub fn write_group(&self, outcome: &Outcome, is_patient: bool) {
        if let Some(claim) = self.claim(outcome, is_patient) {
            let started = Instant::now();
            let written = claim.group().changes.write_copy();
            self.note_commit(claim.members(), started);
            claim.settle(written);
        }
    }

    /// Whether a group of so many members does well to wait for more.
    pub fn expects_more_than(&self, members: usize) -> bool {
        let state = self.state();
        !state.queue.is_empty() || members < state.expected
    }

    pub fn note_commit(&self, members: usize, started: Instant) {
        let mut state = self.state();
        (state.expected, state.last_commit_took) = (members + state.queue.len(), started.elapsed());
    }

    /// Makes `changes` the group, in place of the claimed one that they include. Returns its outcome.
    pub fn leave_group(&self, changes: Transaction, claim: Option<Claim<'_>>) -> Arc<Outcome> {
        let earlier = claim.as_ref().map(Claim::group);
        let outcome = earlier.map(|group| group.outcome.clone()).unwrap_or_default();
        let members = 1 + earlier.map_or(0, |group| group.members);
        let group =
            CommitGroup { changes: changes.into(), outcome: outcome.clone(), members, last_joined: Instant::now() };
        let _earlier = self.state().group.replace(group);
        outcome
    }

    pub fn take_spare_lock(&self) -> Option<Lock> {
        self.state().spare_lock.take()
    }
}

/// The right to add to the group or to write it. Dropping it leaves the group to its other members.
pub(super) struct Claim<'a> {
    turns: &'a Turns,
    /// Absent once it is settled.
    group: Option<CommitGroup>,
}

impl Claim<'_> {
    pub fn group(&self) -> &CommitGroup {
        self.group.as_ref().expect("settling consumes the claim")
    }

    pub fn members(&self) -> usize {
        self.group().members
    }

    /// Tells the members what became of their commit.
    pub fn settle(mut self, written: Result<Snapshot>) {
        self.end_group(written);
    }

    fn end_group(&mut self, written: Result<Snapshot>) {
        let Some(CommitGroup { changes, outcome, .. }) = self.group.take() else { return };
        let mut state = self.turns.state();
        // These may hold the file's lock, which a member that goes on to another handle must find free.
        drop((changes, state.group.take()));
        let _ = outcome.set(written);
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.end_group(Err(Error::commit_unknown(io::Error::other("the thread that was writing it panicked"))));
        }
        self.group = None;
        let mut state = self.turns.state();
        state.is_claimed = false;
        // The first member sleeps on while others join.
        let wakes = std::mem::take(&mut state.is_awaited) || state.group.is_none();
        pass_on(state);
        if wakes {
            self.turns.unclaimed.notify_all();
        }
    }
}

/// The right to have a transaction open, until it is dropped.
pub(super) struct Turn {
    pub turns: Arc<Turns>,
    /// The group from which the transaction starts, if any.
    pub follows: Option<Arc<Outcome>>,
    /// The writer that it shares with that group, and where its own blobs start, until they are committed.
    pub written_from: Option<(Arc<Writer>, u64)>,
    /// A relaxed handle's file lock, whose descriptor goes from turn to turn.
    pub lock: Option<Arc<Lock>>,
}

impl Turn {
    /// From now on the thread's reads need not see the group. If the transaction has moved to another thread, the first
    /// one's next read does no more harm than to write that group early.
    pub fn end_reads(&self) {
        let is_other = |(turns, _): &(Weak<Turns>, _)| turns.as_ptr() != Arc::as_ptr(&self.turns);
        let _ = FOLLOWED.try_with(|all| all.borrow_mut().retain(is_other));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if !self.turns.is_ours() {
            return;
        }
        self.end_reads();
        if let Some((writer, position)) = self.written_from.take() {
            writer.take_back(position);
        }
        let spare_lock = self.lock.take().and_then(Arc::into_inner).and_then(Lock::pause);
        let mut state = self.turns.state();
        (state.is_taken, state.spare_lock) = (false, spare_lock);
        pass_on(state);
    }
}
