//! `newchunk info` of tensors.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{Args, codecs_cell, codecs_json, most_common_first, value_json};
use crate::cli::tensor::type_name;
use crate::cli::{Console, Failure, Outcome};
use crate::terminal::Align::{Left, Right};
use crate::terminal::{Grid, count, counted, escape, figure, size};
use crate::urls::shown;
use crate::{Result, Snapshot, Tensor};

/// What opening every tile of a tensor tells.
struct Facts {
    tensor: Tensor,
    bytes: u64,
    tiles: u64,
    codecs: Vec<(String, u64)>,
}

/// The tensors of a store that has tables too, as text and as JSON.
pub(super) fn listing(snapshot: &Snapshot) -> (Grid, Json) {
    let entries: Vec<_> = snapshot.tensor_names().map(|name| (name, snapshot.tensor(name).and_then(facts))).collect();
    (grid(&entries), entries.iter().map(tensor_json).collect())
}

pub(super) fn run(snapshot: &Snapshot, args: &Args, console: &Console) -> Outcome {
    if !args.columns.is_empty() {
        return Err(Failure::usage("--columns is for tables, and this store holds tensors"));
    }
    let progress = console.progress("Reading");
    let entries: Vec<_> = snapshot.tensor_names().map(|name| (name, snapshot.tensor(name).and_then(facts))).collect();
    progress.clear();

    if args.json {
        let json = json!({
            "bytes": snapshot.file_len(),
            "preset": snapshot.preset().to_string(),
            "snapshot_id": snapshot.id().to_string(),
            "version": snapshot.version(),
            "metadata": snapshot.metadata(),
            "tensors": Json::from_iter(entries.iter().map(tensor_json)),
        });
        console.print(format_args!("{json:#}\n"))?;
    } else {
        let (path, held) = (shown(&args.store), counted(entries.len() as u64, "tensor"));
        let (bytes, preset) = (size(snapshot.file_len()), snapshot.preset());
        console.print(format_args!("{}: {held}, {bytes}, preset {preset}\n\n{}", escape(&path), grid(&entries)))?;
    }
    Ok(entries.into_iter().try_for_each(|(_, facts)| facts.map(drop))?)
}

fn facts(tensor: Tensor) -> Result<Facts> {
    let mut counts = BTreeMap::new();
    for chunk in tensor.chunks()? {
        *counts.entry(chunk?.codec_tree()?.summary()).or_insert(0) += 1;
    }
    Ok(Facts { bytes: tensor.byte_len()?, tiles: counts.values().sum(), codecs: most_common_first(counts), tensor })
}

fn grid(entries: &[(&str, Result<Facts>)]) -> Grid {
    let words = ["tensor", "type", "shape", "tile"].map(|title| (title, Left));
    let figures = ["stored tiles", "size", "bits/element"].map(|title| (title, Right));
    let mut grid = Grid::new(&[&words[..], &figures[..], &[("codecs", Left)]].concat());
    for (name, facts) in entries {
        let Ok(Facts { tensor, bytes, tiles, codecs }) = facts else {
            grid.push([name, "unreadable"]);
            continue;
        };
        let sparse = if tensor.array_options().is_sparse() { ", sparse" } else { "" };
        let quantized = if tensor.quantization().is_some() { ", quantized" } else { "" };
        grid.push([
            (*name).to_owned(),
            format!("{}{sparse}{quantized}", type_name(tensor)),
            tensor.shape().to_string(),
            format!("{:?}", tensor.tile_shape()),
            count(*tiles),
            size(*bytes),
            figure(8.0 * *bytes as f64 / tensor.element_count() as f64),
            codecs_cell(codecs),
        ]);
    }
    grid
}

fn tensor_json((name, facts): &(&str, Result<Facts>)) -> Json {
    let Facts { tensor, bytes, tiles, codecs } = match facts {
        Ok(facts) => facts,
        Err(error) => return json!({ "name": name, "error": error.to_string() }),
    };
    json!({
        "name": name,
        "type": tensor.dtype().to_string(),
        "shape": tensor.dims(),
        "tile_shape": tensor.tile_shape(),
        "fill": value_json(tensor.fill()),
        "sparse": tensor.array_options().sparse_format().ok().map(|format| format!("{format:?}").to_lowercase()),
        "quantization": tensor.quantization().map(|q| json!({ "scale": q.scale(), "zero_point": q.zero_point() })),
        "metadata": tensor.metadata(),
        "stored_tiles": tiles,
        "bytes": bytes,
        "codecs": codecs_json(codecs),
    })
}
