//! Visiting the same box of elements in two strided buffers.

use std::ops::Range;

use newchunk_codecs::kernels::map_into;

/// The order of elements in a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// The last axis varies fastest.
    C,
    /// The first axis varies fastest.
    Fortran,
}

impl Order {
    pub fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).map(move |nth| if self == Self::C { rank - 1 - nth } else { nth })
    }

    /// The steps between neighbours along each axis of a packed buffer.
    pub fn strides(self, dims: &[u64]) -> Vec<i64> {
        let mut strides = vec![0; dims.len()];
        let mut stride = 1;
        for axis in self.fastest_first(dims.len()) {
            strides[axis] = stride;
            stride *= dims[axis].max(1) as i64;
        }
        strides
    }
}

/// Where a box of elements lies in a buffer, counted in elements.
#[derive(Debug, Clone)]
pub(crate) struct Placement {
    pub first: i64,
    pub steps: Vec<i64>,
}

impl Placement {
    /// A box that fills its buffer.
    pub fn packed(counts: &[u64], order: Order) -> Self {
        Self { first: 0, steps: order.strides(counts) }
    }

    /// A box whose elements are all the buffer's first.
    pub fn repeated(rank: usize) -> Self {
        Self { first: 0, steps: vec![0; rank] }
    }

    /// The box that starts at `corner` within this one.
    pub fn shifted(&self, corner: impl Iterator<Item = u64>) -> Self {
        let shift: i64 = corner.zip(&self.steps).map(|(position, step)| position as i64 * step).sum();
        Self { first: self.first + shift, steps: self.steps.clone() }
    }

    /// The part of the buffer between the two ends of a box that is not empty.
    pub fn bounds(&self, counts: &[u64]) -> Range<usize> {
        let reaches = || counts.iter().zip(&self.steps).map(|(&count, step)| (count as i64 - 1) * step);
        let low = self.first + reaches().map(|reach| reach.min(0)).sum::<i64>();
        let high = self.first + reaches().map(|reach| reach.max(0)).sum::<i64>();
        low as usize..high as usize + 1
    }
}

/// One loop of a [`Walk`].
#[derive(Debug, Clone, Copy)]
struct Loop {
    count: i64,
    from_step: i64,
    to_step: i64,
}

/// Nested loops over a box that is not empty, with the axes that are contiguous in both buffers merged.
#[derive(Debug)]
pub(crate) struct Walk {
    outer: Vec<Loop>,
    inner: Loop,
}

impl Walk {
    pub fn new(counts: &[u64], from_steps: &[i64], to_steps: &[i64]) -> Self {
        let mut loops: Vec<Loop> = Vec::with_capacity(counts.len());
        for ((&count, &from_step), &to_step) in counts.iter().zip(from_steps).zip(to_steps) {
            let count = count as i64;
            match loops.last_mut() {
                _ if count == 1 => {}
                Some(last) if last.from_step == from_step * count && last.to_step == to_step * count => {
                    *last = Loop { count: last.count * count, from_step, to_step };
                }
                _ => loops.push(Loop { count, from_step, to_step }),
            }
        }
        let inner = loops.pop().unwrap_or(Loop { count: 1, from_step: 1, to_step: 1 });
        Self { outer: loops, inner }
    }

    /// Whether the box is one forward run in both buffers.
    pub fn is_contiguous(&self) -> bool {
        self.outer.is_empty() && (self.inner.from_step, self.inner.to_step) == (1, 1)
    }

    /// Calls `visit` with both positions of every element.
    pub fn for_each(&self, from: i64, to: i64, mut visit: impl FnMut(usize, usize)) {
        let Loop { count, from_step, to_step } = self.inner;
        for_each_run(&self.outer, from, to, &mut |from, to| {
            (0..count).for_each(|nth| visit((from + nth * from_step) as usize, (to + nth * to_step) as usize));
        });
    }

    /// Copies every element, of `width` bytes, from `source` to `target`.
    pub fn copy(&self, width: usize, source: &[u8], from: i64, target: &mut [u8], to: i64) {
        match width {
            1 => self.copy_as::<1>(source, from, target, to),
            2 => self.copy_as::<2>(source, from, target, to),
            4 => self.copy_as::<4>(source, from, target, to),
            8 => self.copy_as::<8>(source, from, target, to),
            16 => self.copy_as::<16>(source, from, target, to),
            _ => self.for_each(from, to, |from, to| {
                target[to * width..][..width].copy_from_slice(&source[from * width..][..width]);
            }),
        }
    }

    fn copy_as<const WIDTH: usize>(&self, source: &[u8], from: i64, target: &mut [u8], to: i64) {
        let (source, target) = (source.as_chunks::<WIDTH>().0, target.as_chunks_mut::<WIDTH>().0);
        let count = self.inner.count as usize;
        match (self.inner.from_step, self.inner.to_step) {
            (1, 1) => for_each_run(&self.outer, from, to, &mut |from, to| {
                target[to as usize..][..count].copy_from_slice(&source[from as usize..][..count]);
            }),
            (0, 1) => for_each_run(&self.outer, from, to, &mut |from, to| {
                target[to as usize..][..count].fill(source[from as usize]);
            }),
            (step @ 2.., 1) => for_each_run(&self.outer, from, to, &mut |from, to| {
                pick(&source[from as usize..], step as usize, &mut target[to as usize..][..count]);
            }),
            _ => self.for_each(from, to, |from, to| target[to] = source[from]),
        }
    }
}

/// Fills `target`, which is not empty, with every `step`th element of `source`.
fn pick<T: Copy>(source: &[T], step: usize, target: &mut [T]) {
    #[inline(always)]
    fn by<T: Copy, const STEP: usize>(source: &[T], target: &mut [T]) {
        map_into(source.as_chunks::<STEP>().0, target, |group| group[0]);
    }

    // Known steps, which are those of channels, become shuffles.
    match step {
        2 => by::<T, 2>(source, target),
        3 => by::<T, 3>(source, target),
        4 => by::<T, 4>(source, target),
        _ => target.iter_mut().zip(source.chunks_exact(step)).for_each(|(to, group)| *to = group[0]),
    }
    // A whole step need not follow the last element.
    target[target.len() - 1] = source[(target.len() - 1) * step];
}

fn for_each_run(loops: &[Loop], from: i64, to: i64, visit: &mut dyn FnMut(i64, i64)) {
    let Some((first, rest)) = loops.split_first() else { return visit(from, to) };
    for nth in 0..first.count {
        let (from, to) = (from + nth * first.from_step, to + nth * first.to_step);
        if rest.is_empty() { visit(from, to) } else { for_each_run(rest, from, to, visit) }
    }
}
