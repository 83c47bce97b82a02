//! Cuts and alters a node. It may then give errors or any values, but must not panic or hang.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::exam::{Encoded, Reader, Subject};
use super::failure::{Fault, Kind, attempt, worst};
use super::item::{Input, Item};
use super::shapes::Dice;
use crate::limits::MAX_ROWS;

/// Headers lie within this many bytes of a node's start, or within the next of its end. A short node may be all header.
const HEAD_BYTES: usize = 28;
const TAIL_BYTES: usize = 6;
/// Ten seconds, counted in steps so that a process that was suspended does not seem to hang.
const PATIENCE_STEP: Duration = Duration::from_millis(50);
const PATIENCE_STEPS: usize = 200;
/// Longer inputs are left alone: they have no other headers, and a slow codec would seem to hang.
const MOST_ROWS: usize = 5000;

/// Places count from the first byte that the codec itself wrote.
#[derive(Clone, Copy)]
enum Damage {
    Cut(usize),
    Byte(usize, u8),
    /// The largest varint takes the place of this byte.
    Huge(usize),
    /// The number of rows is stored apart from the node, and may be damaged as well.
    Length(usize),
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut(at) => write!(f, "on damaged bytes: cut after {at}"),
            Self::Byte(at, byte) => write!(f, "on damaged bytes: byte {at} set to {byte:#04x}"),
            Self::Huge(at) => write!(f, "on damaged bytes: byte {at} replaced by the largest varint"),
            Self::Length(len) => write!(f, "on damaged bytes: opened with a length of {len}"),
        }
    }
}

/// What to do to a codec's `own` bytes, which hold `len` rows.
fn damages(own: &[u8], len: usize, is_all: bool) -> Vec<Damage> {
    let (mut all, mut dice) = (Vec::new(), Dice(len as u64));
    let headers =
        (0..own.len()).filter(|at| own.len() <= 3 * HEAD_BYTES || *at < HEAD_BYTES || own.len() - at <= TAIL_BYTES);
    if is_all {
        // These come first: an unchecked count then panics, where a smaller one might exhaust the memory and abort.
        all.extend(headers.clone().map(Damage::Huge));
        for at in headers {
            let bytes = [0, 1, 64, 65, 0x7f, 0xff, own[at] ^ 0x80, own[at].wrapping_add(1), own[at].wrapping_sub(1)];
            all.extend(bytes.into_iter().filter(|&byte| byte != own[at]).map(|byte| Damage::Byte(at, byte)));
            all.push(Damage::Cut(at));
        }
        all.extend(
            [1, len - 1, len + 1, 2 * len + 64]
                .into_iter()
                .filter(|len| (1..=MAX_ROWS).contains(len))
                .map(Damage::Length),
        );
    }
    for _ in 0..if own.is_empty() { 0 } else { 12 } {
        let (near, any) = (dice.below(own.len().min(2 * HEAD_BYTES)), dice.below(own.len()));
        let at = dice.pick(&[near, own.len() - 1 - near, any]);
        all.extend([Damage::Byte(at, own[at] ^ 1 << dice.below(8)), Damage::Cut(any)]);
    }
    all
}

pub(super) fn inflict<T: Item>(
    subject: &Subject,
    input: &Input<'_, T>,
    encoded: &Encoded,
    is_all: bool,
) -> Result<(), Fault> {
    let Input { values, hint, preset } = *input;
    if values.len() > MOST_ROWS {
        return Ok(());
    }
    let id_len = subject.registry.named(&subject.codec).map_or(0, |entry| entry.header_len());
    let first = encoded.node.start + id_len;
    let damages = damages(&encoded.bytes[first..encoded.node.end], values.len(), is_all);
    let blame = |fault: Fault, damage: &Damage| Fault { is_after_damage: true, ..fault }.noting(damage);
    if !subject.watches_for_hangs {
        let survives = |damage| survives(subject, input, encoded, first, damage).map_err(|fault| blame(fault, &damage));
        return damages.into_iter().try_for_each(survives);
    }

    // A thread that hangs cannot be stopped, so it owns all that it uses, and is left behind.
    let (sender, outcomes) = mpsc::channel();
    let (subject, values, encoded, queue) = (subject.clone(), values.to_vec(), encoded.clone(), damages.clone());
    thread::spawn(move || {
        for damage in queue {
            let outcome = survives(&subject, &Input { values: &values, hint, preset }, &encoded, first, damage);
            let has_failed = outcome.is_err();
            if sender.send(outcome).is_err() || has_failed {
                break;
            }
        }
    });
    damages.iter().try_for_each(|damage| {
        let mut steps = (0..PATIENCE_STEPS).map(|_| outcomes.recv_timeout(PATIENCE_STEP));
        let outcome = steps.find(|step| !matches!(step, Err(RecvTimeoutError::Timeout))).and_then(Result::ok);
        let hang =
            || Fault { kind: Kind::Hang, ..Fault::new("decode", "opening and reading did not end in ten seconds") };
        outcome.unwrap_or_else(|| Err(hang())).map_err(|fault| blame(fault, damage))
    })
}

/// Opens a damaged copy of the node, whose codec's own bytes start at `first`, and uses it in every way.
fn survives<T: Item>(
    subject: &Subject,
    input: &Input<'_, T>,
    encoded: &Encoded,
    first: usize,
    damage: Damage,
) -> Result<(), Fault> {
    let (mut damaged, mut len) = (encoded.clone(), input.values.len());
    match damage {
        Damage::Cut(at) => {
            damaged.bytes.truncate(first + at);
            damaged.node.end = first + at;
        }
        Damage::Byte(at, byte) => damaged.bytes[first + at] = byte,
        Damage::Huge(at) => {
            damaged.bytes.splice(first + at..=first + at, [0xff; 9].into_iter().chain([1]));
            damaged.node.end += 9;
        }
        Damage::Length(other) => len = other,
    }
    // In a chunk, a node that takes too few or too many bytes may be followed by one that makes up for it.
    let mut parser = crate::Parser::new(&damaged.bytes, &subject.registry);
    let opened = attempt("open", || parser.take(damaged.node.start).and_then(|_| T::open(&mut parser, len)));
    if let (Damage::Cut(_), Ok(stream)) = (damage, &opened)
        && parser.position() == damaged.bytes.len()
        && attempt("decode", || T::decode(stream, &damaged.bytes, 0..len)).is_ok()
    {
        return Err(Fault::new("open", "truncated bytes were accepted"));
    }
    let outcome = opened.and_then(|stream| {
        let resized: Vec<T>;
        let mut input = Input { ..*input };
        if len != input.values.len() {
            resized = input.values.iter().cycle().take(len).cloned().collect();
            input.values = &resized;
        }
        use_every_way(&stream, &damaged.bytes, &input)
    });
    match outcome {
        Err(fault) if fault.kind == Kind::Wrong => Ok(()),
        outcome => outcome,
    }
}

fn use_every_way<T: Item>(stream: &T::Stream, bytes: &[u8], input: &Input<'_, T>) -> Result<(), Fault> {
    let (len, reader, mut changed) = (input.values.len(), Reader { stream, bytes, input }, bytes.to_vec());
    let mut dice = Dice(bytes.iter().take(64).map(|&byte| u64::from(byte)).sum());
    let mut set = |row: usize| attempt("set", || Ok(input.values[len / 3].set(stream, &mut changed, row))).map(drop);
    worst([
        reader.range(0..len),
        reader.range(len / 3..len - len / 3),
        reader.row(0),
        reader.row(len - 1),
        reader.list(&Vec::from_iter((0..len as u32).step_by(len / 9 + 1))),
        T::ask(stream, bytes, len / 5..len, input, &mut dice),
        set(0),
        set(len / 2),
        set(len - 1),
    ])
}
