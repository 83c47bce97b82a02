//! Arbitrary bytes as a chunk, with the checksum repaired, or as a dependant and its bases, through every read. Errors
//! are fine; panics are not.

#![no_main]

use newchunk::codecs::references::conformance::read_bundle;
use newchunk::{Chunk, Native, NewChunk};
use newchunk_fuzz::chunks::support::{resealed, value_of};

fn typed_reads<T: Native>(chunk: &Chunk, zero: T) {
    let rows = chunk.len() / 3..chunk.len().min(chunk.len() / 3 + 5000);
    let _ = chunk.get::<T>(rows.start);
    let _ = chunk.decode_into_or(rows.clone(), &mut vec![zero; rows.len()], zero);
    let _ = chunk.iter::<T>().map(|rows| rows.take(10).count());
    let _ = chunk.nonzero::<T>().map(Iterator::count);
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if !input.starts_with(b"NCc") {
        return drop(read_bundle(input));
    }
    let Ok(mut chunk) = Chunk::from_bytes(resealed([input, &[0; 4]].concat())) else { return };
    let (len, dtype) = (chunk.len(), chunk.dtype().clone());
    let _ = chunk.codec_tree().map(|tree| tree.to_string());
    let rows = [len.saturating_sub(1), 0, len / 2, 0];
    for row in rows {
        let _ = (chunk.value(row), chunk.is_na(row));
    }
    // Wide values times many rows are within the limits, but would leave no time for other inputs.
    let span = len.min(4096).min((1 << 20) / dtype.width().unwrap_or(1).max(1));
    let _ = chunk.na_mask(0..len);
    let _ = chunk.extract_rows(len - span..len, &mut NewChunk::new(dtype.clone()));
    let _ = chunk.extract_rows(&rows[..span.min(4)], &mut NewChunk::new(dtype.clone()));
    typed_reads(&chunk, 0u8);
    typed_reads(&chunk, 0i16);
    typed_reads(&chunk, 0i32);
    typed_reads(&chunk, 0f32);
    typed_reads(&chunk, 0i64);
    typed_reads(&chunk, 0f64);
    typed_reads(&chunk, false);
    if let Ok(value) = chunk.value(0) {
        let _ = chunk.try_set_in_place(len / 2, value);
    }
    if span == len && dtype.is_numeric() {
        let _ = chunk.set(len / 2, value_of(&dtype, 5));
    }
    let _ = Chunk::from_bytes(chunk.to_bytes());
});
