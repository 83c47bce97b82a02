//! Working buffers that are reused, so that neither encoding nor decoding allocates for each block.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

/// Longer buffers go back to the allocator, so that an idle thread keeps little.
const MAX_KEPT_WORDS: usize = 1 << 17;
const MAX_KEPT_BUFFERS: usize = 12;

thread_local! {
    static POOL: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// Words with arbitrary contents, borrowed from a pool of this thread.
pub struct Scratch {
    buffer: Vec<u64>,
    len: usize,
}

impl Scratch {
    /// `len` words, which the caller must overwrite before reading.
    #[inline]
    pub fn new(len: usize) -> Self {
        let mut buffer = POOL.try_with(|pool| pool.borrow_mut().pop()).ok().flatten().unwrap_or_default();
        if buffer.len() < len {
            // Rounding up keeps a buffer from being replaced for each slightly longer request.
            buffer = vec![0; if len <= MAX_KEPT_WORDS { len.next_power_of_two() } else { len }];
        }
        Self { buffer, len }
    }

    /// `convert` of each of `values`, in a loop that the compiler can vectorise.
    #[inline(always)]
    pub fn mapped<T: Copy>(values: &[T], mut convert: impl FnMut(T) -> u64) -> Self {
        let mut out = Self::new(values.len());
        crate::kernels::accelerated_on(
            &mut out[..],
            #[inline(always)]
            |out| out.iter_mut().zip(values).for_each(|(slot, &value)| *slot = convert(value)),
        );
        out
    }

    /// Keeps only the first `len` words.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl Deref for Scratch {
    type Target = [u64];

    #[inline]
    fn deref(&self) -> &[u64] {
        &self.buffer[..self.len]
    }
}

impl DerefMut for Scratch {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u64] {
        &mut self.buffer[..self.len]
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.buffer.len() <= MAX_KEPT_WORDS {
            // The pool is gone only while the thread exits, and then the buffer is simply freed.
            let _ = POOL.try_with(|pool| {
                let mut pool = pool.borrow_mut();
                if pool.len() < MAX_KEPT_BUFFERS {
                    pool.push(std::mem::take(&mut self.buffer));
                }
            });
        }
    }
}
