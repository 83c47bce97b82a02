//! The .safetensors format: the size of a JSON header, that header, and the elements of every array with no gaps.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::Visit;
use super::array::{Array, Data, Encoding, ends_early};
use super::export::Selection;
use crate::limits::MAX_SAFETENSORS_HEADER_BYTES;
use crate::tensor::walk::Order;
use crate::{DType, Error, Result, Tensor};

/// The bytes that give the size of the header.
pub(super) const SIZE_BYTES: usize = 8;

const METADATA_KEY: &str = "__metadata__";

/// The key in a tensor's metadata for an 8-bit float type, whose bits it holds as `u8`.
pub(super) const NOTE: &str = "safetensors.dtype";

const BYTE_FLOATS: [&str; 5] = ["F8_E4M3", "F8_E5M2", "F8_E8M0", "F8_E4M3FNUZ", "F8_E5M2FNUZ"];

const TYPES: [(&str, DType); 14] = [
    ("BOOL", DType::Bool),
    ("I8", DType::I8),
    ("I16", DType::I16),
    ("I32", DType::I32),
    ("I64", DType::I64),
    ("U8", DType::U8),
    ("U16", DType::U16),
    ("U32", DType::U32),
    ("U64", DType::U64),
    ("F16", DType::F16),
    ("BF16", DType::BF16),
    ("F32", DType::F32),
    ("F64", DType::F64),
    ("C64", DType::Complex64),
];

#[derive(Serialize, Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: [u64; 2],
}

/// Visits each array that is `wanted`, in the order of their data, and returns the file's metadata.
pub(super) fn read(
    mut file: &File,
    wanted: &dyn Fn(&str) -> bool,
    visit: &mut Visit<'_>,
) -> Result<BTreeMap<String, String>> {
    let mut size = [0; SIZE_BYTES];
    file.read_exact(&mut size).map_err(ends_early)?;
    let size = u64::from_le_bytes(size);
    Error::check_limit("the size of a .safetensors header", size, MAX_SAFETENSORS_HEADER_BYTES)?;
    let data_start = SIZE_BYTES as u64 + size;
    let data_len = file.metadata()?.len().checked_sub(data_start).ok_or_else(|| Error::parse("the file ends early"))?;
    let mut header = vec![0; size as usize];
    file.read_exact(&mut header).map_err(ends_early)?;

    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(&header).map_err(bad_header)?;
    let metadata = fields.remove(METADATA_KEY).map_or("null", RawValue::get);
    let metadata: Option<BTreeMap<String, String>> = serde_json::from_str(metadata).map_err(bad_header)?;
    let mut entries = Vec::new();
    for (name, json) in fields {
        let entry: Entry = serde_json::from_str(json.get()).map_err(|error| bad_header(error).in_tensor(&name))?;
        entries.push((name, entry));
    }
    entries.sort_by_key(|(_, entry)| entry.data_offsets);
    let described = entries.iter().try_fold(0, |at, (name, Entry { data_offsets: [start, end], .. })| {
        let follows = Some(*end).filter(|_| *start == at && start <= end);
        follows.ok_or_else(|| Error::parse("its data does not start where the data before it ends").in_tensor(name))
    })?;
    if described != data_len {
        return Err(Error::parse(format_args!("the header describes {described} bytes, but the file has {data_len}")));
    }

    for (name, Entry { dtype, shape, data_offsets: [start, end] }) in
        entries.into_iter().filter(|(name, _)| wanted(name))
    {
        let visited = encoding_of(&dtype).and_then(|encoding| {
            let array = Array { encoding, dims: shape, order: Order::C };
            array.check_len(end - start)?;
            visit(&name, &array, Data::File(file, data_start + start), Some(data_len))
        });
        visited.map_err(|error| error.in_tensor(&name))?;
    }
    Ok(metadata.unwrap_or_default())
}

fn encoding_of(name: &str) -> Result<Encoding> {
    let (dtype, note) = match TYPES.into_iter().find(|(known, _)| *known == name) {
        Some((_, dtype)) => (dtype, None),
        None if BYTE_FLOATS.contains(&name) => (DType::U8, Some((NOTE, name.to_owned()))),
        None => return Err(Error::unsupported(format_args!("the .safetensors type {name:?} is not supported"))),
    };
    Ok(Encoding { width: dtype.width().unwrap_or(1), dtype, reversed: None, note })
}

fn type_of(tensor: &Tensor) -> Result<&str> {
    let dtype = tensor.dtype();
    let noted = tensor.metadata().get(NOTE).map(String::as_str);
    let noted = noted.filter(|name| *dtype == DType::U8 && BYTE_FLOATS.contains(name));
    let name = noted.or_else(|| TYPES.into_iter().find(|(_, known)| known == dtype).map(|(name, _)| name));
    name.ok_or_else(|| Error::unsupported(format_args!(".safetensors has no type for {dtype}; export to .npy or .npz")))
}

pub(super) fn write(
    out: &mut dyn Write,
    selections: &[Selection<'_>],
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    // With the widest elements first, every array is aligned for readers that map the file.
    let width = |selection: &Selection<'_>| selection.tensor.dtype().width().unwrap_or_default();
    let mut selections: Vec<&Selection<'_>> = selections.iter().collect();
    selections.sort_by_key(|selection| std::cmp::Reverse(width(selection)));

    let (mut fields, mut start) = (BTreeMap::new(), 0u64);
    if !metadata.is_empty() {
        fields.insert(METADATA_KEY, to_raw_value(metadata).map_err(bad_header)?);
    }
    for selection in &selections {
        let name = selection.name;
        if name == METADATA_KEY {
            return Err(Error::invalid(".safetensors reserves this name").in_tensor(name));
        }
        let dtype = type_of(selection.tensor).map_err(|error| error.in_tensor(name))?.to_owned();
        let end = selection.region.len().checked_mul(width(selection) as u64).and_then(|len| len.checked_add(start));
        let end = end.ok_or_else(|| Error::invalid("the size of the file overflows").in_tensor(name))?;
        let entry = Entry { dtype, shape: selection.dims.clone(), data_offsets: [start, end] };
        fields.insert(name, to_raw_value(&entry).map_err(bad_header)?);
        start = end;
    }
    let mut header = serde_json::to_vec(&fields).map_err(bad_header)?;
    header.resize(header.len().next_multiple_of(SIZE_BYTES), b' ');
    out.write_all(&(header.len() as u64).to_le_bytes())?;
    out.write_all(&header)?;
    selections.iter().try_for_each(|selection| selection.write_elements(out, width(selection)))
}

fn bad_header(error: serde_json::Error) -> Error {
    Error::parse(format_args!("the .safetensors header is not valid: {error}"))
}
