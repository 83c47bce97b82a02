//! Finding the longest token that text starts with.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::kernels::accelerated_on;

pub(super) const MAX_LEN: usize = 16;
/// Each byte is a token, and its own id.
pub(super) const SINGLES: usize = 256;

const FILTER_LOG: u32 = 15;
const SLOTS_LOG: u32 = 17;
const MULTIPLIERS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];

/// By length, the bytes of a token.
static MASKS: [u128; MAX_LEN + 1] = {
    let (mut masks, mut len) = ([0; MAX_LEN + 1], 1);
    while len <= MAX_LEN {
        masks[len] = u128::MAX >> (128 - 8 * len);
        len += 1;
    }
    masks
};

/// Up to 16 bytes, the first lowest, with zeros after them.
#[derive(Clone, Copy, Default)]
pub(super) struct Token {
    pub(super) bytes: u128,
    pub(super) len: usize,
}

impl Token {
    #[inline(always)]
    pub(super) fn new(bytes: u128, len: usize) -> Self {
        Self { bytes: bytes & MASKS[len], len }
    }

    #[inline(always)]
    pub(super) fn at(data: &[u8], at: usize, len: usize) -> Self {
        Self::new(window(data, at), len)
    }

    /// This, which must be shorter than [`MAX_LEN`], and then `next`.
    #[inline(always)]
    pub(super) fn join(self, next: Self) -> Self {
        Self { bytes: self.bytes | next.bytes << (8 * self.len), len: self.len + next.len }
    }

    pub(super) fn sort_key(self) -> (u128, usize) {
        (self.bytes.swap_bytes(), self.len)
    }

    #[inline(always)]
    fn slot(self) -> usize {
        let (low, high) = (self.bytes as u64, (self.bytes >> 64) as u64 ^ self.len as u64);
        (low.wrapping_mul(MULTIPLIERS[0]).wrapping_add(high.wrapping_mul(MULTIPLIERS[1])) >> (64 - SLOTS_LOG)) as usize
    }
}

/// The 16 bytes from `at`, with zeros past the end.
#[inline(always)]
fn window(data: &[u8], at: usize) -> u128 {
    match data[at..].first_chunk() {
        Some(bytes) => u128::from_le_bytes(*bytes),
        None => {
            std::hint::cold_path();
            data[at..].iter().rev().fold(0, |window, &byte| window << 8 | u128::from(byte))
        }
    }
}

/// Tokens are filed under their first 3, 5 or 8 bytes, whichever is the most that they have. With each are the lengths
/// that it is for, as bits from 1 up.
const PREFIXES: [(usize, u16); 3] = [(3, 0b1100), (5, 0b111_0000), (8, 0xff80)];

#[inline(always)]
fn filter_slot(bytes: u128, prefix: usize) -> usize {
    ((bytes as u64 & (u64::MAX >> (64 - 8 * prefix))).wrapping_mul(MULTIPLIERS[0]) >> (64 - FILTER_LOG)) as usize
}

fn free_slots<const N: usize>() -> Box<[u16; N]> {
    vec![0; N].try_into().expect("the vector has the length of the array")
}

/// A set of tokens. In its tables, an id of zero marks a free slot.
pub(super) struct Matcher {
    bytes: Vec<u128>,
    lens: Vec<u8>,
    /// The tokens of two bytes.
    pairs: Box<[u16; 1 << 16]>,
    /// For the hash of a prefix, the lengths of the tokens that start with it, so that few lengths are tried.
    filter: Box<[u16; 1 << FILTER_LOG]>,
    /// The longer tokens, by their hash.
    slots: Box<[u16; 1 << SLOTS_LOG]>,
}

impl Matcher {
    pub(super) fn new() -> Self {
        Self {
            bytes: (0..SINGLES as u128).collect(),
            lens: vec![1; SINGLES],
            pairs: free_slots(),
            filter: free_slots(),
            slots: free_slots(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.lens.len()
    }

    #[inline(always)]
    pub(super) fn token(&self, id: u16) -> Token {
        Token { bytes: self.bytes[usize::from(id)], len: self.lens[usize::from(id)].into() }
    }

    /// Adds a token of at least two bytes and gives its id, unless its slot is taken.
    pub(super) fn insert(&mut self, token: Token) -> Option<u16> {
        let slot = if token.len == 2 { &mut self.pairs[token.bytes as usize] } else { &mut self.slots[token.slot()] };
        if *slot != 0 {
            return None;
        }
        *slot = self.lens.len() as u16;
        self.bytes.push(token.bytes);
        self.lens.push(token.len as u8);
        for (prefix, lengths) in PREFIXES {
            self.filter[filter_slot(token.bytes, prefix)] |= 1 << (token.len - 1) & lengths;
        }
        Some(*slot)
    }

    /// The id and length of the longest token that `data[at..end]`, which is not empty, starts with.
    #[inline(always)]
    pub(super) fn longest(&self, data: &[u8], at: usize, end: usize) -> (u16, usize) {
        let text = window(data, at);
        let mut lengths = self.filed_lengths(text, end - at);
        while lengths != 0 {
            if let (id, len, true) = self.try_longest(text, &mut lengths) {
                return (id, len);
            }
        }
        self.short(text, end - at)
    }

    /// The lengths, as bits from 1 up, of the tokens of three bytes or more that `room` bytes of `text` may start with.
    #[inline(always)]
    fn filed_lengths(&self, text: u128, room: usize) -> u32 {
        let filed =
            PREFIXES.iter().fold(0, |all, &(prefix, lengths)| all | self.filter[filter_slot(text, prefix)] & lengths);
        u32::from(filed) & ((1 << room.min(MAX_LEN)) - 1)
    }

    /// Takes the longest out of `lengths`. Gives an id, that length, and whether `text` starts with such a token.
    #[inline(always)]
    fn try_longest(&self, text: u128, lengths: &mut u32) -> (u16, usize, bool) {
        let wanted = Token::new(text, (*lengths as u16 | 1).ilog2() as usize + 1);
        let id = self.slots[wanted.slot()];
        let found = self.token(id);
        *lengths ^= 1 << (wanted.len - 1);
        (id, wanted.len, (found.bytes == wanted.bytes) & (found.len == wanted.len))
    }

    /// The token of two bytes that `text` starts with, or else that of one.
    #[inline(always)]
    fn short(&self, text: u128, room: usize) -> (u16, usize) {
        let pair = self.pairs[usize::from(text as u16)];
        select_unpredictable((pair != 0) & (room > 1), (pair, 2), (u16::from(text as u8), 1))
    }

    /// Cuts each span of `data` into the longest tokens, from its start, and hands `each` their ids.
    pub(super) fn split(&self, data: &[u8], spans: impl Iterator<Item = Range<usize>>, mut each: impl FnMut(&[u16])) {
        let (mut spans, mut ids) = (spans.peekable(), Vec::new());
        while spans.peek().is_some() {
            let (mut cursors, mut firsts, mut bytes) = (Vec::with_capacity(TOGETHER), Vec::with_capacity(TOGETHER), 0);
            for span in spans.by_ref().take(TOGETHER) {
                cursors.push(Cursor { at: span.start, end: span.end, next_id: bytes });
                firsts.push(bytes);
                bytes += span.len();
            }
            ids.resize(bytes.max(ids.len()), 0);
            accelerated_on(
                &mut cursors[..],
                #[inline(always)]
                |cursors| self.split_together(data, cursors, &mut ids),
            );
            cursors.iter().zip(firsts).for_each(|(cursor, first)| each(&ids[first..cursor.next_id]));
        }
    }

    /// Takes a token from each span in turn, with no branch on the text. One span alone waits on three loads in a row
    /// for each token, and then on a branch that cannot be predicted.
    #[inline(always)]
    fn split_together(&self, data: &[u8], cursors: &mut [Cursor], ids: &mut [u16]) {
        let (mut open, mut unsure) = (Numbers::default(), Numbers::default());
        (0..=u8::MAX).zip(&*cursors).for_each(|(number, cursor)| open.push_if(number, cursor.at < cursor.end));
        let (mut texts, mut lengths, mut found) = ([0; TOGETHER], [0; TOGETHER], [(0, 0); TOGETHER]);
        while open.len > 0 {
            for number in open.all() {
                let (Cursor { at, end, .. }, slot) = (cursors[usize::from(number)], usize::from(number));
                let text = window(data, at);
                (texts[slot], found[slot]) = (text, self.short(text, end - at));
                lengths[slot] = self.filed_lengths(text, end - at);
                unsure.push_if(number, lengths[slot] != 0);
            }
            while unsure.len > 0 {
                unsure.retain(|slot| {
                    let (id, len, is_found) = self.try_longest(texts[slot], &mut lengths[slot]);
                    found[slot] = select_unpredictable(is_found, (id, len), found[slot]);
                    !is_found & (lengths[slot] != 0)
                });
            }
            open.retain(|slot| {
                let (cursor, (id, len)) = (&mut cursors[slot], found[slot]);
                ids[cursor.next_id] = id;
                (cursor.at, cursor.next_id) = (cursor.at + len, cursor.next_id + 1);
                cursor.at < cursor.end
            });
        }
    }
}

/// Spans that are cut into tokens at the same time. A byte numbers them.
const TOGETHER: usize = 256;

/// What is left of a span, and where its next id goes.
#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    end: usize,
    next_id: usize,
}

/// Some of the spans, in a list that grows and shrinks without a branch.
struct Numbers {
    numbers: [u8; TOGETHER],
    len: usize,
}

impl Default for Numbers {
    fn default() -> Self {
        Self { numbers: [0; TOGETHER], len: 0 }
    }
}

impl Numbers {
    #[inline(always)]
    fn all(&self) -> impl Iterator<Item = u8> {
        self.numbers[..self.len].iter().copied()
    }

    #[inline(always)]
    fn push_if(&mut self, number: u8, is_wanted: bool) {
        self.numbers[self.len % TOGETHER] = number;
        self.len += usize::from(is_wanted);
    }

    #[inline(always)]
    fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for index in 0..std::mem::take(&mut self.len) {
            let number = self.numbers[index % TOGETHER];
            self.push_if(number, keep(number.into()));
        }
    }
}
