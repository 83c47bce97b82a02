//! Checks the sizes that a page claims, before the library allocates by them.

use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;

use super::thrift::{is_integer, next_field, skip_field, take_count};
use crate::Error;
use crate::limits::MAX_CHUNK_BYTES;
use crate::types::wire::{take, take_varint};

/// The most that zstd can expand, as a logarithm. Of the other compressions only brotli can pass it.
const MAX_EXPANSION_LOG: u32 = 15;
const TOO_MANY: &str = "a page claims more values than it has";

/// Refuses a page that claims to hold more than a value may, unless its stored bytes could.
pub(super) fn check_page_header(mut header: &[u8]) -> Result<()> {
    const PLAIN_SIZE: u64 = 2;
    const STORED_SIZE: u64 = 3;
    let (mut id, mut plain, mut stored) = (0, 0, 0);
    let mut read = || -> crate::Result<()> {
        while let Some(kind) = next_field(&mut header, &mut id)? {
            match id {
                PLAIN_SIZE if is_integer(kind) => plain = take_count(&mut header)?,
                STORED_SIZE if is_integer(kind) => stored = take_count(&mut header)?,
                _ => skip_field(&mut header, kind, 0)?,
            }
        }
        Ok(())
    };
    // The sizes come first, so it is no fault if long statistics run past the bytes at hand.
    let _ = read();
    if plain > MAX_CHUNK_BYTES as u64 && plain >> MAX_EXPANSION_LOG > stored {
        return Err(ParquetError::General(format!("a page of {stored} bytes claims to hold {plain}")));
    }
    Ok(())
}

/// Pages whose counts of values have been checked against their bytes.
pub(super) struct CheckedPages<P> {
    pages: P,
    column: ColumnDescPtr,
}

impl<P> CheckedPages<P> {
    pub(super) fn new(pages: P, column: ColumnDescPtr) -> Self {
        Self { pages, column }
    }

    fn check(&self, page: &Page) -> crate::Result<()> {
        let count = page.num_values() as usize;
        match page.encoding() {
            // An entry takes at least a byte, but for the one value of a type without width.
            _ if page.is_dictionary_page() && count > page.buffer().len().max(1) => Err(too_many()),
            Encoding::DELTA_LENGTH_BYTE_ARRAY => Deltas::read(&mut self.values(page)?, count).map(drop),
            // The lengths of the shared prefixes, and then those of the rest.
            Encoding::DELTA_BYTE_ARRAY => {
                let values = &mut self.values(page)?;
                Deltas::read(values, count)?.skip_blocks(values)?;
                Deltas::read(values, count).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The bytes of a data page after its levels.
    fn values<'a>(&self, page: &'a Page) -> crate::Result<&'a [u8]> {
        let mut bytes = &page.buffer()[..];
        match *page {
            Page::DataPage { num_values, rep_level_encoding, def_level_encoding, .. } => {
                let levels = [
                    (self.column.max_rep_level(), rep_level_encoding),
                    (self.column.max_def_level(), def_level_encoding),
                ];
                for (most, encoding) in levels.into_iter().filter(|(most, _)| *most > 0) {
                    let len = match encoding {
                        Encoding::RLE => bytemuck::pod_read_unaligned::<u32>(take(&mut bytes, 4)?) as usize,
                        _ => (num_values as usize * (most.ilog2() as usize + 1)).div_ceil(8),
                    };
                    take(&mut bytes, len)?;
                }
            }
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                take(&mut bytes, rep_levels_byte_len as usize + def_levels_byte_len as usize)?;
            }
            Page::DictionaryPage { .. } => {}
        }
        Ok(bytes)
    }
}

fn too_many() -> Error {
    Error::corrupt(TOO_MANY)
}

/// The header of a run of integers in Parquet's delta encoding.
#[derive(Default)]
struct Deltas {
    block_len: u32,
    miniblocks: u32,
    count: usize,
}

impl Deltas {
    fn read(input: &mut &[u8], most: usize) -> crate::Result<Self> {
        if input.is_empty() {
            return Ok(Self::default());
        }
        let deltas =
            Self { block_len: take_varint(input)?, miniblocks: take_varint(input)?, count: take_varint(input)? };
        let _first: u64 = take_varint(input)?;
        if deltas.count <= most.min(MAX_CHUNK_BYTES / size_of::<i32>()) { Ok(deltas) } else { Err(too_many()) }
    }

    /// Each block takes at least a byte, so no count can keep this going for longer than the input.
    fn skip_blocks(&self, input: &mut &[u8]) -> crate::Result<()> {
        let miniblock_len = self.block_len.checked_div(self.miniblocks).unwrap_or(0) as usize;
        let mut left = self.count.saturating_sub(1);
        while left > 0 {
            let _least: u64 = take_varint(input)?;
            for &width in take(input, self.miniblocks as usize)? {
                if left > 0 {
                    take(input, miniblock_len * usize::from(width) / 8)?;
                    left = left.saturating_sub(miniblock_len);
                }
            }
        }
        Ok(())
    }
}

impl<P: PageReader> PageReader for CheckedPages<P> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = self.pages.get_next_page()?;
        let checked = page.as_ref().map_or(Ok(()), |page| self.check(page));
        checked.map(|()| page).map_err(|_| ParquetError::General(TOO_MANY.into()))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl<P: PageReader> Iterator for CheckedPages<P> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
