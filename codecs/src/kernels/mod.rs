//! The inner loops. Each has a portable form, and forms for AVX2 and AVX-512 that give the same result.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod bits;
mod compare;
mod cpu;
mod entries;
mod expand;
mod groups;
mod map;
mod masks;
mod move_bits;
mod pack;
mod room;
mod sums;
mod text;
mod unpack;
#[cfg(target_arch = "x86_64")]
mod unpack_avx2;
mod word;

pub(crate) use bits::{as_double, load_word, log2, low_mask, rounded};
pub use bits::{bit_width, read_bits, unzigzag, write_bits, zigzag};
pub use compare::mask_where;
pub(crate) use compare::{byte_set_mask, range_mask};
pub(crate) use cpu::{Level, accelerated_at_level};
pub use cpu::{accelerated, accelerated_on, uses_avx2, uses_avx512};
pub(crate) use entries::Entries;
pub use expand::{SCATTER_SLACK, repeat_runs, scatter, scatter_into};
pub(crate) use expand::{fill_runs, repeat_runs_into};
pub(crate) use groups::{ByteTable, GROUP_LEN, Group, Groups, TABLE_LEN, first};
pub(crate) use map::{look_up, look_up_all, look_up_words, zip_in_place};
pub use map::{look_up_into, map_in_place, map_into};
pub(crate) use masks::{change_mask, clear_tail, count_in, equal_mask, fill_between_edges, retain_bits};
pub use masks::{compact, count_ones, edges, fill_bits, ones, stretches};
pub use move_bits::{deposit_bits, extract_bits};
pub(crate) use pack::BitWriter;
pub use pack::pack;
pub use room::{AnyRoom, Room};
pub(crate) use sums::accumulate;
pub use text::{SLACK, append_short};
pub(crate) use text::{copy_short, copy_within_short, split_terminated};
pub use unpack::unpack;
pub(crate) use unpack::{Block, range_mask_blocks, unpack_blocks, unpack_into};
pub use word::Word;

pub use crate::at_its_width;
