//! An arithmetic sequence: a first value and a step.

use std::ops::Range;

use super::signed_len;
use crate::ask::Bounds;
use crate::kernels::{Room, Word, map_into};
use crate::stream::decode_at_every_width;
use crate::{Codec, Parser, Result, Selector, Traits, WordDecoder, Words, Writer};

pub(super) struct Sequence;

#[derive(Clone, Copy)]
struct Line {
    first: u64,
    step: u64,
}

impl Line {
    fn through(values: &[u64]) -> Option<Self> {
        let step = values.get(1).map_or(0, |second| second.wrapping_sub(values[0]));
        values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step).then_some(Self { first: values[0], step })
    }

    fn at(self, row: usize) -> u64 {
        self.first.wrapping_add(self.step.wrapping_mul(row as u64))
    }
}

impl Codec for Sequence {
    fn name(&self) -> &str {
        "sequence"
    }

    fn traits(&self) -> Traits {
        Traits::LEAF
    }

    fn decode_nanos(&self) -> f64 {
        0.0
    }

    fn estimate_words(&self, words: &Words<'_>, _: &Selector<'_>) -> Option<f64> {
        Line::through(words.values()).map(|line| signed_len(line.first) + signed_len(line.step))
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let line = Line::through(words.values())?;
        out.signed(line.first);
        out.signed(line.step);
        Some(())
    }

    fn open_words(&self, node: &mut Parser<'_>, _: usize) -> Result<Box<dyn WordDecoder>> {
        Ok(Box::new(Line { first: node.signed()?, step: node.signed()? }))
    }
}

impl Line {
    fn write_as<'a, W: Word>(&self, _: &[u8], start: usize, room: Room<'a, W>) -> Result<&'a mut [W]> {
        let (mut next, step) = (W::low(self.at(start)), W::low(self.step));
        let rows = vec![(); room.len()];
        Ok(room.mapped(&rows, move |()| {
            let word = next;
            next = next.plus(step);
            word
        }))
    }
}

impl WordDecoder for Line {
    decode_at_every_width!(write_as);

    fn gather(&self, _: &[u8], rows: &[u32], out: &mut [u64]) -> Result<bool> {
        map_into(rows, out, |row| self.at(row as usize));
        Ok(true)
    }

    fn get(&self, _: &[u8], row: usize) -> Result<u64> {
        Ok(self.at(row))
    }

    fn bounds(&self, rows: Range<usize>) -> Bounds {
        Bounds::above(0, rows.len() as u64 - 1).scaled(self.at(rows.start), self.step)
    }
}
