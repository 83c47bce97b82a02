//! What one process sends another, each after a byte that says what it is, and without its checksum.

use newchunk::{CompressOptions, DType, Field, Filter, FrameBuilder, Schema, Tensor, TensorOptions, Value};

use super::{Seeds, chunks};
use crate::chunks::Case;
use crate::chunks::support::{flat_types, generated};
use crate::disk::PATH;
use crate::model;
use crate::partitioned::{PARTITIONED, toggle_store};

const TEXTS: [&str; 8] = [
    "list<struct<a: i8, \"b c\": utf8>>\n[{\"a\": -1, \"b c\": \"\\u00e9\"}, null]",
    "map<utf8, fixed_list<f32, 2>>\n{\"k\": [1e-3, 2]}",
    "timestamp(ms, Europe/Oslo)\n2024-02-29T23:59:59.123+01:00",
    "decimal(9, 2)\n-1234.5",
    "duration(ns)\n1h 30m",
    "interval\nP1M-2DT0.5S",
    "complex64\n1-2.5i",
    "1f-2-500-400-abc",
];

/// One column under each codec.
fn columns() -> impl Iterator<Item = Vec<u8>> {
    chunks::values().into_iter().step_by(3).filter_map(|input| {
        let case = Case::new(&input)?;
        let schema = Schema::new([Field::new("x", case.dtype.clone())]).ok()?;
        let mut builder = FrameBuilder::new(schema).with_options(case.options.clone());
        case.values().into_iter().try_for_each(|value| builder.push_row(&[value])).ok()?;
        builder.finish().ok()?.to_bytes().ok()
    })
}

/// Tables with nested columns, and with references.
fn tables() -> impl Iterator<Item = Vec<u8>> {
    (0..16).map(|seed| {
        let table = model::run(seed, 20, seed * 8..seed * 8 + 4).options().open(PATH).unwrap().snapshot();
        let options = CompressOptions::default().with_forced_references();
        let mut builder = FrameBuilder::new(table.schema().clone()).with_options(options);
        table.iter_rows().for_each(|row| builder.push_row(&row.unwrap()).unwrap());
        builder.finish().unwrap().to_bytes().unwrap()
    })
}

fn tensors() -> impl Iterator<Item = Vec<u8>> {
    flat_types().into_iter().filter(|dtype| *dtype != DType::Null).filter_map(|dtype| {
        let values: Vec<Value> = generated(&dtype, 3, 5, 0, 1);
        let mut tensor = Tensor::new(dtype, [5, 5], &TensorOptions::default().with_tile_shape(&[2, 3])).ok()?;
        (0..).zip(values).try_for_each(|(at, value)| tensor.set(&[at, at], value)).ok()?;
        tensor.to_bytes().ok()
    })
}

fn partitions() -> impl Iterator<Item = Vec<u8>> {
    let (first, filter) = (PARTITIONED.1.scan(), |text| Filter::parse(text).unwrap());
    let scans = [
        first.clone().columns(["label", "id"]).rows(3..25),
        first.clone().take([7, 2, 2, 29]).reverse(true),
        first.clone().filter(filter("id in (4, 40) or label like 'a%'")).limit(5),
        first.skip_by(filter("id * 2 > 50")).skipping(false),
        PARTITIONED.1.table_named("other").unwrap().scan().filter(filter("x < 1.5")),
    ];
    scans.into_iter().flat_map(|scan| scan.partitions(2).unwrap()).map(|part| toggle_store(&part.to_bytes().unwrap()))
}

pub fn seeds() -> Seeds {
    let of_kind = |kind: u8| move |bytes: Vec<u8>| [&[kind], &bytes[..bytes.len() - 4]].concat();
    let mut seeds = Seeds::from_iter(columns().chain(tables()).map(of_kind(0)));
    seeds.extend(tensors().map(of_kind(1)));
    seeds.extend(partitions().map(of_kind(2)));
    seeds.extend(TEXTS.map(|text| [&[3], text.as_bytes()].concat()));
    seeds
}
