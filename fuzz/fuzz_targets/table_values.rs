//! Tests and aggregates of compressed columns, under a forced codec or forced references, against plain vectors.

#![no_main]

#[allow(dead_code, reason = "the rest is for the tests")]
#[path = "../../tests/frame/totals.rs"]
mod totals;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use newchunk::{Column, CompressOptions, DType, Error, Field, Filter, Frame, FrameBuilder, Schema, Value, col};
use newchunk_fuzz::chunks::support::value_of;
use newchunk_fuzz::chunks::{Case, type_of};
use newchunk_fuzz::support::Rng;

use crate::totals::{float, order};

const NAMES: [&str; 3] = ["x", "y", "z"];

struct Plain {
    dtype: DType,
    cells: Vec<Value>,
}

impl Plain {
    fn of(dtype: &DType, words: impl Iterator<Item = Option<u64>>) -> Self {
        let value = |word: u64| match dtype {
            DType::Categorical => value_of(&DType::Utf8, word),
            DType::Time(unit) => Value::Time((word % 86_400_000_000) as i64, *unit),
            _ => value_of(dtype, word),
        };
        Self { dtype: dtype.clone(), cells: words.map(|word| word.map_or(Value::Na, value)).collect() }
    }

    /// A test of this column with values of its own, and whether each row passes.
    fn test(&self, name: &str, rng: &mut Rng) -> (Filter, Vec<bool>) {
        let [a, b] = [(); 2].map(|()| &self.cells[rng.below(self.cells.len())]);
        let passing = |test: &dyn Fn(&Value) -> bool| self.cells.iter().map(|x| !x.is_na() && test(x)).collect();
        let is = |x: &Value, other: &Value, accepted: &[Ordering]| {
            let found = float(x).zip(float(other)).map_or(Some(order(&x, &other)), |(x, other)| x.partial_cmp(&other));
            found.is_some_and(|found| accepted.contains(&found))
        };
        let has_order = !matches!(self.dtype, DType::Interval | DType::Complex64 | DType::Complex128);
        let x = col(name);
        match (rng.below(8), a) {
            _ if a.is_na() || b.is_na() || !has_order => (x.is_not_null(), passing(&|_| true)),
            (0, _) => (x.eq(a), passing(&|x| is(x, a, &[Equal]))),
            (1, _) => (x.ne(a), passing(&|x| !is(x, a, &[Equal]))),
            (2, _) => (x.lt(a), passing(&|x| is(x, a, &[Less]))),
            (3, _) => (x.between(a, b), passing(&|x| is(x, a, &[Greater, Equal]) && is(x, b, &[Less, Equal]))),
            (4, _) => (x.is_in([a, b]), passing(&|x| is(x, a, &[Equal]) || is(x, b, &[Equal]))),
            (5, _) if self.dtype.is_float() => (x.is_nan(), passing(&|x| float(x).is_some_and(f64::is_nan))),
            (kind @ (5 | 6), Value::Utf8(text)) => {
                let part = String::from_iter(text.chars().skip(rng.below(3)).take(rng.below(12)));
                let escaped = part.replace('!', "!!").replace('%', "!%").replace('_', "!_");
                match kind {
                    5 => (x.like(format!("{escaped}%"), Some('!')), passing(&|x| x.to_string().starts_with(&part))),
                    _ => (x.like(format!("%{escaped}%"), Some('!')), passing(&|x| x.to_string().contains(&part))),
                }
            }
            _ => (x.ge(a), passing(&|x| is(x, a, &[Greater, Equal]))),
        }
    }
}

/// `None` if a forced codec declines.
fn compressed(columns: &[Plain], options: CompressOptions) -> Option<Frame> {
    let fields = NAMES.iter().zip(columns).map(|(name, plain)| Field::new(name, plain.dtype.clone()));
    let mut builder = FrameBuilder::new(Schema::new(fields).unwrap()).with_options(options);
    let row = |row: usize| Vec::from_iter(columns.iter().map(|plain| plain.cells[row].clone()));
    match (0..columns[0].cells.len()).try_for_each(|nth| builder.push_row(&row(nth))).and_then(|()| builder.finish()) {
        Err(Error::CodecDeclined { .. }) => None,
        frame => Some(frame.unwrap()),
    }
}

/// Tests one or two columns in a range of rows, and aggregates `x` there.
fn check_scan(frame: &Frame, columns: &[Plain], rng: &mut Rng) {
    let len = columns[0].cells.len();
    let range = if rng.one_in(2) { 0..len } else { rng.below(len / 2 + 1)..len - rng.below(len / 2 + 1) };
    let mut scan = frame.scan().rows(range.start as u64..range.end as u64).skipping(rng.one_in(3));
    let mut rows = Vec::from_iter(range);
    for _ in 0..rng.below(3) {
        let at = rng.below(columns.len());
        let (filter, passes) = columns[at].test(NAMES[at], rng);
        scan = scan.filter(filter);
        rows.retain(|&row| passes[row]);
    }
    assert!(scan.row_numbers().unwrap().into_iter().eq(rows.iter().map(|&row| row as u64)), "{scan:?}");
    totals::check(&scan, &columns[0].dtype, &Vec::from_iter(rows.iter().map(|&row| &columns[0].cells[row])));
}

fn assert_holds(frame: &Frame, columns: &[Plain]) {
    let holds = |(column, plain): (&Column, &Plain)| column.values().unwrap() == plain.cells;
    assert!(frame.columns().iter().zip(columns).all(holds));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[form, other], case)) = input.split_first_chunk() else { return };
    let Some(case) = Case::new(case).filter(|case| !case.words.is_empty()) else { return };
    let words = || case.words.iter().copied();
    let (mut columns, mut options) = (vec![Plain::of(&case.dtype, words())], case.options.clone());
    if form % 2 == 1 {
        // `y` nearly follows from `x`, and `z` from both.
        let near = |(word, next): (Option<u64>, Option<u64>)| Some((word? >> (form / 8 % 8)) ^ (next.unwrap_or(0) % 4));
        let y = Vec::from_iter(words().zip(words().cycle().skip(1)).map(near));
        let combine = if form & 2 == 0 { u64::wrapping_add } else { u64::wrapping_mul };
        let z = Plain::of(&case.dtype, words().zip(&y).map(|(x, &y)| Some(combine(x?, y?))));
        columns.extend([Plain::of(&if other < 128 { type_of(other) } else { case.dtype.clone() }, y.into_iter()), z]);
        columns.rotate_left(usize::from(form / 64) % 3);
        options = CompressOptions::new(options.preset()).with_forced_references();
    }
    let Some(mut frame) = compressed(&columns, options) else { return };
    let rng = &mut Rng(crc32c::crc32c(input).into());
    assert_holds(&frame, &columns);
    (0..4).for_each(|_| check_scan(&frame, &columns, rng));
    if form & 5 == 5 {
        let (at, row, from) = (rng.below(columns.len()), rng.below(case.words.len()), rng.below(case.words.len()));
        columns[at].cells[row] = columns[at].cells[from].clone();
        frame.set(NAMES[at], row as u64, &columns[at].cells[row]).unwrap();
        check_scan(&frame, &columns, rng);
        assert_holds(&frame, &columns);
        assert_holds(&Frame::from_bytes(frame.to_bytes().unwrap()).unwrap(), &columns);
    }
});
