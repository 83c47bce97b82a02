//! Small files whose counts and sizes would have the Arrow libraries run out of memory or stack.

use std::fs::{self, File};
use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};

use crate::support::{Folder, export, numbers, read_file, rows, table, texts};

#[track_caller]
fn refusal(bytes: &[u8]) -> String {
    let folder = Folder::new();
    fs::write(folder.join("bad"), bytes).unwrap();
    read_file(&folder.join("bad")).unwrap_err().to_string()
}

/// A sound file of 300 strings, which is more than one block of the delta encodings.
fn parquet(properties: WriterPropertiesBuilder) -> Vec<u8> {
    let (folder, words) = (Folder::new(), ["north", "northwest", "south"].repeat(100));
    let (path, batch) = (folder.join("t.parquet"), [table([("s", texts(words))])]);
    let mut writer =
        ArrowWriter::try_new(File::create(&path).unwrap(), batch[0].schema(), Some(properties.build())).unwrap();
    writer.write(&batch[0]).unwrap();
    writer.close().unwrap();
    assert_eq!(rows(&read_file(&path).unwrap().read_all().unwrap()), rows(&batch));
    fs::read(path).unwrap()
}

fn positions(bytes: &[u8], pattern: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|at| bytes[*at..].starts_with(pattern)).collect()
}

/// A file without rows whose schema has nodes with these numbers of children, each as a Thrift integer.
fn with_schema(children: &[&[u8]]) -> Vec<u8> {
    let count = children.len();
    // The version, and the start of a list of structs.
    let mut footer = vec![0x15, 2, 0x19, 0xfc, count as u8 | 0x80, (count >> 7) as u8 | 0x80, (count >> 14) as u8];
    for node in children {
        // Required, called "g", and its children.
        footer.extend([&[0x35, 0, 0x18, 1, b'g', 0x15], *node, &[0]].concat());
    }
    footer.extend([0x16, 0, 0x19, 0x0c, 0]);
    [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()
}

const GREATEST_I32: [u8; 5] = [0xfe, 0xff, 0xff, 0xff, 0x0f];

#[test]
fn a_parquet_schema_is_bounded_before_it_is_built() {
    let deep = [vec![&[2u8][..]; 100_000], vec![&[0]]].concat();
    assert!(refusal(&with_schema(&deep)).contains("the nesting depth is 65"));
    assert!(refusal(&with_schema(&[&GREATEST_I32, &[0]])).contains("footer is malformed"));
}

#[test]
fn a_page_cannot_claim_more_bytes_than_it_could_hold() {
    let mut bytes = parquet(WriterProperties::builder().set_compression(Compression::SNAPPY));
    // The first header: its type, its plain size and its stored size.
    bytes.splice(4..14, [&[0x15, 4, 0x15], &GREATEST_I32[..], &[0x15, 20]].concat());
    assert!(refusal(&bytes).contains("a page of 10 bytes claims to hold 2147483647"));
}

#[test]
fn a_dictionary_cannot_claim_more_entries_than_it_has_bytes() {
    let mut bytes = parquet(WriterProperties::builder());
    let count = positions(&bytes, &[0x4c, 0x15, 6])[0] + 2;
    bytes[count] = 126;
    assert!(refusal(&bytes).contains("claims more values"));
}

#[test]
fn lengths_cannot_outnumber_the_values_of_their_page() {
    for (encoding, runs) in [(Encoding::DELTA_LENGTH_BYTE_ARRAY, 1), (Encoding::DELTA_BYTE_ARRAY, 2)] {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            let properties = WriterProperties::builder().set_dictionary_enabled(false).set_writer_version(version);
            let sound = parquet(properties.set_encoding(encoding));
            // Blocks of 128 in 4 parts, and 300 values.
            let headers = positions(&sound, &[0x80, 1, 4, 0xac, 2]);
            assert_eq!(headers.len(), runs);
            for header in headers {
                let mut bytes = sound.clone();
                bytes[header + 4] = 0x7f;
                assert!(refusal(&bytes).contains("claims more values"), "{encoding} {version:?}");
            }
        }
    }
}

#[test]
fn an_arrow_footer_cannot_be_longer_than_its_file() {
    let folder = Folder::new();
    export(&folder.store("t.nck", &[table([("n", numbers([1]))])]), &folder.join("t.arrow")).unwrap();
    let mut bytes = fs::read(folder.join("t.arrow")).unwrap();
    let end = bytes.len() - "ARROW1".len();
    bytes[end - 4..end].copy_from_slice(&i32::MAX.to_le_bytes());
    assert!(refusal(&bytes).contains("no Arrow footer"));
}

#[test]
fn an_arrow_footer_cannot_put_a_batch_or_a_dictionary_outside_its_file() {
    let folder = Folder::new();
    let labels: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b"]));
    export(&folder.store("t.nck", &[table([("label", labels)])]), &folder.join("t.arrow")).unwrap();
    let sound = fs::read(folder.join("t.arrow")).unwrap();
    let end = sound.len() - 10;
    let start = end - u32::from_le_bytes(sound[end..end + 4].try_into().unwrap()) as usize;
    let footer = arrow_ipc::root_as_footer(&sound[start..end]).unwrap();
    for block in [footer.dictionaries().unwrap().get(0), footer.recordBatches().unwrap().get(0)] {
        // Its offset, the length of its metadata, and that of its body.
        for (field, claim) in [0, 8, 16].into_iter().flat_map(|field| [(field, i32::MAX), (field, -1)]) {
            let (mut bytes, at) = (sound.clone(), positions(&sound, &block.0)[0] + field);
            bytes[at..at + 4].copy_from_slice(&claim.to_le_bytes());
            assert!(refusal(&bytes).contains("outside the file"), "{claim} at {field}");
        }
    }
}
