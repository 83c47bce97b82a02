//! Makes an input that fails as small as it can, in bounded time.

use super::exam::{Depth, Subject};
use super::failure::{Fault, Kind};
use super::item::{Input, Item};

/// The search stops after this many inputs, or after inputs of this many bytes.
const MOST_TRIES: usize = 400;
const MOST_BYTES: usize = 1 << 25;

struct Search<'a, T> {
    subject: &'a Subject,
    input: &'a Input<'a, T>,
    depth: Depth,
    values: Vec<T>,
    fault: Fault,
    tries: usize,
    bytes: usize,
}

/// The smallest values found that fail as `input` does, and their fault.
pub(super) fn smallest<T: Item>(
    subject: &Subject,
    input: &Input<'_, T>,
    depth: Depth,
    fault: Fault,
) -> (Vec<T>, Fault) {
    // Damage is tried only where it matters, since another fault could hang or abort the search.
    let depth = if fault.is_after_damage { Depth::AllDamage } else { depth.min(Depth::Operations) };
    let mut search = Search { subject, input, depth, values: input.values.to_vec(), fault, tries: 0, bytes: 0 };
    search.keep_few_rows();
    search.cut_end();
    search.drop_stretches();
    search.shorten_values();
    (search.values, search.fault)
}

impl<T: Item> Search<'_, T> {
    fn may_go_on(&self) -> bool {
        self.tries < MOST_TRIES && self.bytes < MOST_BYTES && self.fault.kind != Kind::Hang
    }

    /// Goes on with `values` if they fail in the same operation.
    fn adopts(&mut self, values: Vec<T>) -> bool {
        if values.is_empty() || !self.may_go_on() {
            return false;
        }
        self.tries += 1;
        self.bytes += values.iter().map(T::weight).sum::<usize>();
        let manner = |fault: &Fault| (fault.operation, fault.kind, fault.is_after_damage);
        match self.subject.examine(&Input { values: &values, ..*self.input }, self.depth) {
            Err(fault) if manner(&fault) == manner(&self.fault) => (self.values, self.fault) = (values, fault),
            Err(fault) if fault.kind == Kind::Hang => (self.values, self.fault) = (values, fault),
            _ => return false,
        }
        true
    }

    /// Most faults need only the wrong row, and perhaps one other.
    fn keep_few_rows(&mut self) {
        let Some(row) = self.fault.row.filter(|_| self.values.len() > 2) else { return };
        for rows in [vec![row], vec![row.saturating_sub(1), row], vec![0, row]] {
            if self.adopts(rows.into_iter().map(|row| self.values[row].clone()).collect()) {
                return;
            }
        }
    }

    /// Finds the length from which it fails, which is often just past the wrong row or a power of two.
    fn cut_end(&mut self) {
        let border = 1 << (self.values.len() - 1).max(1).ilog2();
        let mut guesses = self.fault.row.into_iter().chain([border]).flat_map(|len| [len + 1, len]);
        let mut passing = 0;
        while passing + 1 < self.values.len() && self.may_go_on() {
            let open = passing + 1..self.values.len();
            let len = guesses.find(|len| open.contains(len)).unwrap_or(passing.midpoint(open.end));
            if !self.adopts(self.values[..len].to_vec()) {
                passing = len;
            }
        }
    }

    fn drop_stretches(&mut self) {
        let mut stretch = self.values.len() / 2;
        while stretch > 0 {
            let mut start = 0;
            while start + stretch <= self.values.len() && self.may_go_on() {
                if !self.adopts([&self.values[..start], &self.values[start + stretch..]].concat()) {
                    start += stretch;
                }
            }
            stretch /= 2;
        }
    }

    fn shorten_values(&mut self) {
        for row in 0..self.values.len() {
            while self.may_go_on() {
                let is_shortened = self.values[row].shorter().into_iter().any(|value| {
                    let mut values = self.values.clone();
                    values[row] = value;
                    self.adopts(values)
                });
                if !is_shortened {
                    break;
                }
            }
        }
    }
}
