//! Arbitrary bytes as a .npy, .npz or .safetensors file. What is read must come back from an export in that format.

#![no_main]

use newchunk::interop::{Format, TensorFile, export_tensors};
use newchunk::{Result, Tensor};

fn read(bytes: &[u8]) -> Result<Vec<(String, Tensor)>> {
    let mut tensors = TensorFile::from_reader(bytes)?.read()?;
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(tensors)
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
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
