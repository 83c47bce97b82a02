//! Pcodec, for what it finds that the cascades do not: higher-order deltas and look-back to earlier values.

use std::cell::RefCell;

use ::pco::metadata::DeltaEncoding;
use ::pco::wrapped::{ChunkDecompressor, FileCompressor, FileDecompressor};
use ::pco::{ChunkConfig, DecompressorScratch, FULL_BATCH_N, ModeSpec, PagingSpec};

use super::pages::Pages;
use crate::error::ensure;
use crate::scratch::Scratch;
use crate::{Codec, Error, Parser, Preset, Result, Selector, Traits, WordDecoder, Words, Writer};

pub(super) struct Pco;

const PAGE_LOG: u32 = 12;
const PAGE_LEN: usize = 1 << PAGE_LOG;
const DAMAGED: Error = Error::Corrupt("a pco page does not decode");
/// The largest look-back window that a page may ask for, as a logarithm.
const MAX_WINDOW_LOG: u32 = 15;
/// The version of pco's format. Another release of the library must neither write nor accept another here.
const FORMAT: [u8; 2] = [4, 1];

thread_local! {
    static SCRATCH: RefCell<DecompressorScratch> = RefCell::default();
}

/// Pco's header and chunk metadata, and then the pages.
fn compress(values: &[u64]) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    // The automatic choice of mode iterates over hash maps, so it could differ from run to run.
    let paging = PagingSpec::Exact(values.chunks(PAGE_LEN).map(<[u64]>::len).collect());
    let config = ChunkConfig::default().with_mode_spec(ModeSpec::Classic).with_paging_spec(paging);
    let file = FileCompressor::default();
    let mut chunk = file.chunk_compressor::<i64>(bytemuck::cast_slice(values), &config).ok()?;
    let head = chunk.write_meta(file.write_header(Vec::new()).ok()?).ok()?;
    let pages = (0..values.len().div_ceil(PAGE_LEN)).map(|page| chunk.write_page(page, Vec::new()).ok());
    head.starts_with(&FORMAT).then_some((head, pages.collect::<Option<_>>()?))
}

impl Codec for Pco {
    fn name(&self) -> &str {
        "pco"
    }

    fn traits(&self) -> Traits {
        Traits::SERIES | Traits::PAGED
    }

    fn suits(&self, preset: Preset) -> bool {
        preset == Preset::Small
    }

    fn decode_nanos(&self) -> f64 {
        5.0
    }

    fn estimate_words(&self, words: &Words<'_>, selector: &Selector<'_>) -> Option<f64> {
        // A trial is costly, and below a few bits a value there is nothing left that only pco would find.
        if selector.depth() > 2 || selector.best_so_far() * 8.0 < 3.0 * words.len() as f64 {
            return None;
        }
        let trial = words.stretch(PAGE_LEN / 2, selector)?;
        let (head, pages) = compress(trial)?;
        Some(
            head.len() as f64
                + pages.iter().map(Vec::len).sum::<usize>() as f64 * words.len() as f64 / trial.len() as f64,
        )
    }

    fn encode_words(&self, words: &Words<'_>, out: &mut Writer<'_>) -> Option<()> {
        let (head, pages) = compress(words.values())?;
        out.varint(head.len() as u64);
        out.bytes(&head);
        Pages::write(PAGE_LOG, pages.into_iter().map(Some), out)
    }

    fn open_words(&self, node: &mut Parser<'_>, len: usize) -> Result<Box<dyn WordDecoder>> {
        let head_len = node.count(usize::MAX)?;
        let head = &node.buffer()[node.take(head_len)?];
        ensure(head.starts_with(&FORMAT), "a pco chunk has another format version")?;
        let (file, meta) = FileDecompressor::new(head).map_err(|_| DAMAGED)?;
        // The mode comes first, and the dictionary mode would allocate whatever it claims.
        ensure(meta.first().is_some_and(|byte| byte & 15 == 0), "a pco chunk is not in classic mode")?;
        let chunk = file.chunk_decompressor::<i64, _>(meta).map_err(|_| DAMAGED)?.0;
        if let DeltaEncoding::Lookback { config, .. } = &chunk.meta().delta_encoding {
            ensure(config.window_n_log <= MAX_WINDOW_LOG, "a pco chunk looks back too far")?;
        }
        node.reserve_table(1 << 16)?;
        let pages = Pages::parse(node, len)?;
        // Each page clears a whole window, so short ones would multiply the time.
        ensure(pages.page_len() >= PAGE_LEN, "pco pages are too short")?;
        Ok(Box::new(Decoder { chunk, pages }))
    }
}

struct Decoder {
    chunk: ChunkDecompressor<i64>,
    pages: Pages,
}

impl WordDecoder for Decoder {
    fn decode(&self, bytes: &[u8], start: usize, out: &mut [u64]) -> Result<()> {
        self.pages.decode(start, out, |span, rows, out| {
            // Pco reads whole batches.
            let mut words = Scratch::new(out.len().next_multiple_of(FULL_BATCH_N).min(rows));
            let read = SCRATCH.with_borrow_mut(|scratch| {
                self.chunk
                    .page_decompressor_with_scratch(&bytes[span], rows, scratch)?
                    .read(bytemuck::cast_slice_mut(&mut words))
            });
            ensure(read.map_err(|_| DAMAGED)?.n_processed == words.len(), "a pco page ends early")?;
            out.copy_from_slice(&words[..out.len()]);
            Ok(())
        })
    }

    fn page_len(&self) -> usize {
        self.pages.page_len()
    }
}
