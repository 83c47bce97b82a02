//! Arbitrary bytes as what one process sends another, with the checksum repaired: a frame, a tensor, a partition, or
//! the text of a type and a value. What is read must come back when it is sent on.

#![no_main]

use newchunk::{DType, Frame, Result, SnapshotId, Tensor, Value};
use newchunk_fuzz::partitioned::{PARTITIONED, toggle_store};
use newchunk_fuzz::reads::{cells, read_table, read_tensor};

fn sealed(content: &[u8]) -> Vec<u8> {
    [content, &crc32c::crc32c(content).to_le_bytes()].concat()
}

fn frame(content: &[u8], choice: usize) -> Result<()> {
    let frame = Frame::from_bytes(sealed(content))?;
    if !read_table(&frame, choice) {
        return Ok(());
    }
    let (expected, bytes) = (cells(&frame)?, frame.to_bytes()?);
    assert_eq!(cells(&Frame::from_bytes(bytes).unwrap()).unwrap(), expected);
    #[cfg(feature = "files")]
    for batch in newchunk::interop::arrow::ToArrow::new(frame.scan(), &Default::default())?.read_all()? {
        batch.columns().iter().for_each(|array| array.to_data().validate_full().unwrap());
    }
    Ok(())
}

fn tensor(content: &[u8]) -> Result<()> {
    let tensor = Tensor::from_bytes(&sealed(content))?;
    if read_tensor(&tensor) {
        let expected = tensor.read_values(&[])?;
        assert_eq!(Tensor::from_bytes(&tensor.to_bytes()?).unwrap().read_values(&[]).unwrap(), expected);
    }
    Ok(())
}

fn partition(content: &[u8]) -> Result<()> {
    let options = &PARTITIONED.0;
    let partition = options.open_partition(&sealed(&toggle_store(content)))?;
    let (scan, again) = (partition.scan(), options.open_partition(&partition.to_bytes()?).unwrap().scan());
    let rows = scan.row_numbers()?;
    assert_eq!(again.row_numbers().unwrap(), rows);
    assert_eq!(scan.count().unwrap(), rows.len() as u64);
    let parts = scan.partitions(3).unwrap();
    assert_eq!(Vec::from_iter(parts.iter().flat_map(|part| part.scan().row_numbers().unwrap())), rows);
    let ids = cells(&scan.columns(["id"]).to_frame().unwrap()).unwrap().remove(0).1;
    let are = |factor: i64| rows.iter().map(|&row| Value::I64(factor * row as i64)).eq(ids.iter().cloned());
    assert!(are(1) || are(2), "{rows:?} {ids:?}");
    Ok(())
}

/// A type on the first line, and a value of it after that.
fn text(text: &str) -> Result<()> {
    if let Ok(id) = text.parse::<SnapshotId>() {
        assert_eq!(id.to_string().parse::<SnapshotId>().unwrap(), id);
    }
    let (dtype, value) = text.split_once('\n').unwrap_or((text, ""));
    let dtype: DType = dtype.parse()?;
    assert_eq!(dtype.to_string().parse::<DType>().unwrap(), dtype);
    let value = Value::parse(value, &dtype)?;
    let printed = value.to_string();
    if !value.is_na() {
        assert_eq!(Value::parse(&printed, &dtype).unwrap().to_string(), printed);
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&kind, content)) = input.split_first() else { return };
    let _ = match kind % 4 {
        0 => frame(content, usize::from(kind / 4)),
        1 => tensor(content),
        // A URL would be fetched. The `objects` target tries those, in memory.
        2 if toggle_store(content).windows(3).any(|bytes| bytes == b"://") => Ok(()),
        2 => partition(content),
        _ => text(&String::from_utf8_lossy(content)),
    };
});
