//! Memory that is about to be overwritten, and so need not be cleared first.

use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Word, accelerated_on};

/// Room for values, which may be uninitialised. Safe code can read it only through what filling all of it returns.
pub struct Room<'a, W> {
    /// Nothing uninitialised is ever written here, since these may be somebody's values.
    slots: &'a mut [MaybeUninit<W>],
    is_initialised: bool,
}

impl<'a, W: Pod> Room<'a, W> {
    /// The room that these values take.
    #[inline]
    pub fn over(values: &'a mut [W]) -> Self {
        // SAFETY: the two types have one layout, and a room is only ever given initialised values.
        Self { slots: unsafe { &mut *(std::ptr::from_mut(values) as *mut [MaybeUninit<W>]) }, is_initialised: true }
    }

    /// Appends `count` values to `out`, unless `fill` fails.
    ///
    /// # Panics
    /// If `fill` returns anything but its own room, filled.
    #[inline]
    pub fn append<E>(
        out: &mut Vec<W>,
        count: usize,
        fill: impl for<'r> FnOnce(Room<'r, W>) -> Result<&'r mut [W], E>,
    ) -> Result<(), E> {
        out.reserve(count);
        let slots = &mut out.spare_capacity_mut()[..count];
        let start = slots.as_ptr().cast::<W>();
        let filled = fill(Room { slots, is_initialised: false })?;
        assert!(filled.len() == count && (count == 0 || filled.as_ptr() == start), "a room was not filled");
        // SAFETY: the next `count` values were just seen as an initialised slice.
        unsafe { out.set_len(out.len() + count) };
        Ok(())
    }

    /// How many values fit.
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether none does.
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// The same bytes as room for another type, unless they do not suit its size and alignment.
    #[inline]
    pub fn cast<V: Pod>(self) -> Result<Room<'a, V>, Self> {
        let (start, bytes) = (self.slots.as_mut_ptr().cast::<MaybeUninit<V>>(), size_of_val(self.slots));
        if !start.is_aligned() || !bytes.is_multiple_of(size_of::<V>()) {
            return Err(self);
        }
        // SAFETY: these are the same bytes, aligned, and any initialised bytes are a value of either type.
        let slots = unsafe { std::slice::from_raw_parts_mut(start, bytes / size_of::<V>()) };
        Ok(Room { slots, is_initialised: self.is_initialised })
    }

    /// The same room, for bytes.
    #[inline]
    pub fn bytes(self) -> Room<'a, u8> {
        self.cast().ok().expect("any room suits bytes")
    }

    /// The room as arbitrary values, for code that needs a slice. It is cleared if it held none.
    #[inline]
    pub fn initialised(self) -> &'a mut [W] {
        // SAFETY: the slots held values already, or each is given one.
        unsafe {
            let is_initialised = self.is_initialised;
            self.written_by(|slots| {
                if !is_initialised {
                    slots.fill(MaybeUninit::zeroed());
                }
            })
        }
    }

    /// Fills the room with copies of one value.
    #[inline]
    pub fn filled(self, value: W) -> &'a mut [W] {
        // SAFETY: each slot is given the value.
        unsafe {
            self.written_by(|slots| {
                accelerated_on(
                    slots,
                    #[inline(always)]
                    |slots| slots.fill(MaybeUninit::new(value)),
                );
            })
        }
    }

    /// Fills the room with `convert` of each of `values`, of which there must be enough.
    #[inline(always)]
    pub fn mapped<T: Copy>(self, values: &[T], mut convert: impl FnMut(T) -> W) -> &'a mut [W] {
        let values = &values[..self.len()];
        // SAFETY: there is a value for each slot.
        unsafe { self.written_by(|slots| super::map_into(values, slots, |value| MaybeUninit::new(convert(value)))) }
    }

    /// Fills the room from as many bytes as it takes.
    #[inline]
    pub fn copied(self, bytes: &[u8]) -> &'a mut [W] {
        let bytes = &bytes[..size_of_val(self.slots)];
        // SAFETY: there is a byte for each byte of the room, which is borrowed alone, and any bytes are a value.
        unsafe {
            self.written_by(|slots| bytes.as_ptr().copy_to_nonoverlapping(slots.as_mut_ptr().cast(), bytes.len()))
        }
    }

    /// Fills the room with `parts`, end to end. They must be exactly enough.
    #[inline]
    pub fn joined<'p>(self, parts: impl Iterator<Item = &'p [W]>) -> &'a mut [W] {
        let write = |mut slots: &mut [MaybeUninit<W>]| {
            for part in parts {
                slots.split_off_mut(..part.len()).expect("the parts fit the room").write_copy_of_slice(part);
            }
            assert!(slots.is_empty(), "the parts fill the room");
        };
        // SAFETY: each slot is written, or this panics.
        unsafe { self.written_by(write) }
    }

    /// As [`Room::joined`], from the parts that `give` puts, and past the caches where the CPU can. That spares
    /// reading each line before it is overwritten, and suits output that would not stay in the caches anyway.
    pub fn streamed<E>(self, give: impl FnOnce(&mut dyn FnMut(&[W])) -> Result<(), E>) -> Result<&'a mut [W], E> {
        let (fence, mut rest) = (StoreFence, &mut *self.slots);
        give(&mut |part| {
            let slots = rest.split_off_mut(..part.len()).expect("the parts fit the room");
            // SAFETY: the slots are as many as the values, and nothing touches them again until `fence` is dropped.
            unsafe { copy_past_caches(bytemuck::cast_slice(part), slots.as_mut_ptr().cast()) };
        })?;
        assert!(rest.is_empty(), "the parts fill the room");
        drop(fence);
        // SAFETY: each slot has been written.
        Ok(unsafe { self.slots.assume_init_mut() })
    }

    /// # Safety
    /// `write` must leave each slot initialised, and write nothing uninitialised to any.
    #[inline(always)]
    pub unsafe fn written_by(self, write: impl FnOnce(&mut [MaybeUninit<W>])) -> &'a mut [W] {
        write(self.slots);
        // SAFETY: the caller promises this.
        unsafe { self.slots.assume_init_mut() }
    }
}

/// Dropping this makes what [`copy_past_caches`] wrote visible.
struct StoreFence;

impl Drop for StoreFence {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has SSE.
        unsafe {
            std::arch::x86_64::_mm_sfence()
        };
    }
}

/// # Safety
/// `target` must have room for `source`, and must not be touched again before a [`StoreFence`] is dropped.
unsafe fn copy_past_caches(source: &[u8], target: *mut u8) {
    let head = if cfg!(target_arch = "x86_64") { target.align_offset(16) } else { usize::MAX };
    let (head, body) = source.split_at(head.min(source.len()));
    let (vectors, tail) = body.as_chunks::<16>();
    // SAFETY: the three parts lie within the room, the vectors are aligned, and every x86-64 CPU has SSE2.
    unsafe {
        head.as_ptr().copy_to_nonoverlapping(target, head.len());
        #[cfg(target_arch = "x86_64")]
        for (index, &vector) in vectors.iter().enumerate() {
            std::arch::x86_64::_mm_stream_si128(target.add(head.len() + 16 * index).cast(), bytemuck::cast(vector));
        }
        tail.as_ptr().copy_to_nonoverlapping(target.add(head.len() + 16 * vectors.len()), tail.len());
    }
}

/// Room for words of any width, in a form that can pass through a trait object.
#[allow(missing_docs)]
pub enum AnyRoom<'a> {
    U8(Room<'a, u8>),
    U16(Room<'a, u16>),
    U32(Room<'a, u32>),
    U64(Room<'a, u64>),
}

impl<'a> AnyRoom<'a> {
    #[inline(always)]
    pub(crate) fn new<W: Word>(room: Room<'a, W>) -> Self {
        let any = match W::BITS {
            8 => room.cast().map(Self::U8),
            16 => room.cast().map(Self::U16),
            32 => room.cast().map(Self::U32),
            _ => room.cast().map(Self::U64),
        };
        any.ok().expect("a word is as wide as it says")
    }
}

/// Runs `$fill` with `$room` as the [`Room`] in an [`AnyRoom`], and gives the bytes of the words that it returns.
#[doc(hidden)]
#[macro_export]
macro_rules! at_its_width {
    ($any:expr, |$room:ident| $fill:expr) => {
        match $any {
            $crate::kernels::AnyRoom::U8($room) => $fill,
            $crate::kernels::AnyRoom::U16($room) => $fill.map($crate::internal::cast_slice_mut),
            $crate::kernels::AnyRoom::U32($room) => $fill.map($crate::internal::cast_slice_mut),
            $crate::kernels::AnyRoom::U64($room) => $fill.map($crate::internal::cast_slice_mut),
        }
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_appends_nothing_and_new_room_is_cleared_for_a_reader() {
        let mut out = vec![7u32; 4];
        out.truncate(1);
        assert_eq!(Room::append(&mut out, 3, |_| Err("no")), Err("no"));
        assert_eq!(Room::append(&mut out, 3, |room| Ok::<_, ()>(room.initialised())), Ok(()));
        assert_eq!(out, [7, 0, 0, 0]);
    }

    #[test]
    fn streamed_parts_arrive_whole_at_every_alignment() {
        let bytes = Vec::from_iter(0..=u8::MAX);
        for (start, part_len) in (0..17).flat_map(|start| [1, 15, 16, 70, 256].map(|len| (start, len))) {
            let mut out = vec![9; start];
            let give = |put: &mut dyn FnMut(&[u8])| {
                bytes.chunks(part_len).for_each(put);
                Ok::<_, ()>(())
            };
            Room::append(&mut out, bytes.len(), |room| room.streamed(give)).unwrap();
            assert_eq!(out, [&vec![9; start][..], &bytes].concat());
        }
    }

    #[test]
    #[should_panic(expected = "a room was not filled")]
    fn other_values_do_not_pass_for_the_room() {
        let _ = Room::append(&mut Vec::new(), 2, |_| Ok::<_, ()>(vec![1u8, 2].leak()));
    }
}
