//! Commits that several transactions share. `turns` decides who writes when, and this says what is written.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Transaction;
use crate::store::Snapshot;
use crate::store::state::{FIRST_TABLE, Op};
use crate::store::turns::{Claim, Outcome, Turn, Turns};
use crate::{Error, Result};

/// A group with a longer log is written at once. Each member copies the log, and its syncs are then the lesser cost.
const MAX_GROUP_LOG_BYTES: usize = 1 << 16;

fn copy_of(outcome: &Result<Snapshot>) -> Result<Snapshot> {
    outcome.as_ref().cloned().map_err(Error::duplicate)
}

impl Transaction {
    /// A transaction with no changes of its own, which starts from these.
    pub(in crate::store) fn follower(&self) -> Self {
        let mut follower = Self::new(self.store.clone(), self.writer.clone(), self.base.clone(), None);
        follower.state = self.state.clone();
        follower
    }

    /// Gives the transaction its turn, which then lasts as long as it does.
    pub(in crate::store) fn in_turn(mut self, mut turn: Turn) -> Result<Self> {
        if turn.follows.is_some() {
            turn.written_from = Some((self.writer.clone(), self.writer.position()?));
        }
        turn.lock = self.store.0.options.relaxed.then(|| self.writer.lock.clone());
        self.turn = Some(turn);
        Ok(self)
    }

    /// The last commit that has been written. That of the group may have been since this transaction began.
    pub(super) fn last_commit(&self) -> &Snapshot {
        let outcome = self.turn.as_ref().and_then(|turn| turn.follows.as_ref()?.get()?.as_ref().ok());
        outcome.unwrap_or(&self.base)
    }

    /// Commits a group's changes, which other threads may be reading.
    pub(in crate::store) fn write_copy(&self) -> Result<Snapshot> {
        let mut copy = self.follower();
        copy.message.clone_from(&self.message);
        copy.has_complete_indexes = true;
        copy.take_in(self);
        copy.write_commit()
    }

    /// Puts the changes that this transaction started from ahead of its own.
    fn take_in(&mut self, earlier: &Self) {
        let mut log = earlier.log.clone();
        if self.log.is_empty() {
            self.logged_table = earlier.logged_table;
        } else if earlier.logged_table != FIRST_TABLE {
            Op::UseTable(FIRST_TABLE).write(&mut log);
        }
        log.append(&mut self.log);
        self.log = log;
        self.summary = earlier.summary.then(&self.summary);
    }

    /// Joins the group from which this transaction started or, failing that, goes on from that group's commit.
    fn join<'a>(&mut self, turns: &'a Turns, outcome: &Outcome) -> Result<Option<Claim<'a>>> {
        if let Some(claim) = turns.claim(outcome, false) {
            // A checkpoint may fail for reasons of its own, and a message speaks for a whole version.
            if !self.needs_checkpoint && self.message == claim.group().changes.message {
                self.take_in(&claim.group().changes);
                return Ok(Some(claim));
            }
            drop(claim);
            turns.write_group(outcome, false);
        }
        let base = outcome.wait().as_ref().map_err(|failure| {
            let message = format!("the commit before this one failed, so the change was not made: {failure}");
            if let Error::Conflict { .. } = failure { Error::lost_race() } else { io::Error::other(message).into() }
        })?;
        // A group is never left to wait with a checkpoint due, so writing it has changed no more than this.
        (self.state.log, self.state.stamp) = (base.state().log, base.state().stamp.clone());
        self.base = base.clone();
        Ok(None)
    }

    /// Commits with the transactions of the handle's other threads, where it can.
    pub(super) fn commit_in_turn(mut self) -> Result<Snapshot> {
        let Some(turn) = self.turn.as_ref().filter(|turn| turn.turns.is_ours()) else { return self.commit_alone() };
        turn.end_reads();
        let (turns, follows, is_relaxed) = (turn.turns.clone(), turn.follows.clone(), self.store.0.options.relaxed);
        let claim = match &follows {
            Some(outcome) => self.join(&turns, outcome).map_err(|error| self.in_file(error))?,
            None => None,
        };
        if self.log.is_empty() && !self.needs_checkpoint {
            return self.commit_alone();
        }
        if is_relaxed {
            // The release would not see relaxed commits, and would cut them off.
            self.require_format(2)?;
            turns.has_unsynced.store(true, Relaxed);
            return self.commit_alone();
        }
        // Writing a group must not change its state, since the next transaction may have started from that.
        self.complete_all_indexes().map_err(|error| self.in_file(error))?;
        self.has_complete_indexes = true;
        let members = 1 + claim.as_ref().map_or(0, Claim::members);
        // One that missed its group starts no other, or the handle might never let go of the file's lock.
        let may_wait = (claim.is_some() || follows.is_none()) && self.log.len() <= MAX_GROUP_LOG_BYTES;
        if may_wait && turns.expects_more_than(members) && !self.is_due_for_checkpoint() {
            return self.wait_in_group(&turns, claim);
        }
        let started = Instant::now();
        // After a failure the group's first member tries without this transaction, unless it was the file that failed.
        let snapshot = self.write_commit()?;
        turns.note_commit(members, started);
        if let Some(claim) = claim {
            claim.settle(Ok(snapshot.clone()));
        }
        Ok(self.store.compact_after_commit(snapshot))
    }

    fn wait_in_group(mut self, turns: &Turns, claim: Option<Claim<'_>>) -> Result<Snapshot> {
        let (mut turn, is_first) = (self.turn.take(), claim.is_none());
        turn.iter_mut().for_each(|turn| turn.written_from = None);
        let outcome = turns.leave_group(self, claim);
        drop(turn);
        if is_first {
            turns.write_group(&outcome, true);
        }
        copy_of(outcome.wait())
    }

    fn commit_alone(mut self) -> Result<Snapshot> {
        let committed = self.write_commit()?;
        let snapshot = self.store.compact_after_commit(committed.clone());
        if let Some(turn) = self.turn.as_mut().filter(|_| snapshot.id() != committed.id()) {
            turn.lock = None;
        }
        Ok(snapshot)
    }
}
