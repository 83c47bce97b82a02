//! Arbitrary bytes as a .npy, .npz or .safetensors file. What is read must come back from an export in that format.
//!
//! Bytes that start with a brace are also the index of a model that is cut into two files.

#![no_main]

use std::fs;

use newchunk::interop::{Format, TensorFile, export_tensors};
use newchunk::{DType, Result, Tensor, Value};

fn read(bytes: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let mut tensors = TensorFile::from_reader(bytes)?.read()?;
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(tensors)
}

/// Each file has the name of its one tensor, which holds the code of that letter.
fn read_index(index: &[u8]) {
    let (folder, value) = (tempfile::tempdir().unwrap(), |name: &str| [Value::U8(name.as_bytes()[0])]);
    for name in ["a", "b"] {
        let tensors = [(name.to_owned(), Tensor::from_values(DType::U8, [1], &value(name)).unwrap())];
        let mut bytes = Vec::new();
        export_tensors(&mut bytes, Format::Safetensors, &tensors, &[], &Default::default()).unwrap();
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let path = folder.path().join("model.safetensors.index.json");
    fs::write(&path, index).unwrap();
    for (name, tensor) in TensorFile::open(path).and_then(|model| model.read()).unwrap_or_default() {
        assert_eq!(tensor.read_values(&[]).unwrap(), value(&name));
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(b"{") {
        read_index(input);
    }
    let Ok(tensors) = read(input) else { return };
    let format = match input {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Format::Safetensors,
        _ => Format::Npz,
    };
    let mut bytes = Vec::new();
    if let Err(error) = export_tensors(&mut bytes, format, &tensors, &[], &Default::default()) {
        // An archive may have names that we would not write.
        return assert_eq!(format, Format::Npz, "{error}");
    }
    let again = read(&bytes).unwrap();
    assert_eq!(again.len(), tensors.len());
    for ((name, tensor), (other_name, other)) in tensors.iter().zip(&again) {
        assert_eq!((name, tensor.dtype(), tensor.dims()), (other_name, other.dtype(), other.dims()));
        assert_eq!(tensor.metadata(), other.metadata());
        assert_eq!(tensor.read_values(&[]).unwrap(), other.read_values(&[]).unwrap());
    }
});
