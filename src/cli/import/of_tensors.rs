//! `newchunk import` of tensors.

use std::path::Path;

use super::Args;
use crate::cli::{Console, Failure, Outcome, flags};
use crate::interop::Format;
use crate::objects::Object;
use crate::terminal::{counted, size};
use crate::urls::shown;
use crate::{Error, Result, Schema, StoreOptions, TensorOptions, Transaction, is_url};

fn format_of(input: &Path, given: Option<Format>, console: &Console) -> Option<Format> {
    given.or_else(|| flags::input(input).peek_format(console.storage()))
}

/// An input is read once, which a map would not make quicker.
fn input_options(console: &Console) -> StoreOptions {
    StoreOptions::new().mapped(false).storage(console.storage().clone())
}

/// Whether an input is a file of tensors, or a store of them.
pub(super) fn is_tensor_input(input: &Path, given: Option<Format>, console: &Console) -> bool {
    match format_of(input, given, console) {
        Some(Format::Store) => {
            (input.is_file() || is_url(input))
                && input_options(console).open(input).is_ok_and(|store| store.snapshot().holds_tensors())
        }
        format => format.is_some_and(Format::is_tensor),
    }
}

pub(super) fn run(args: &Args, console: &Console) -> Outcome {
    if let Some(other) = args.inputs.iter().find(|input| !is_tensor_input(input, args.reading.format, console)) {
        if is_url(other) {
            Object::at(other, console.storage())?.download(1)?;
        } else if !flags::is_dash(other) {
            other.metadata().map_err(|error| Error::from(error).in_file(other))?;
        }
        let other = shown(other);
        return Err(Failure::usage(format_args!(
            "{other} holds no tensors; one import takes either a table or tensors"
        )));
    }
    if !args.sort_by.is_empty() || !args.upsert_on.is_empty() {
        return Err(Failure::usage("--sort-by and --upsert-on are for tables, not tensors"));
    }
    if !args.key.is_empty() || args.upsert || args.evolve {
        return Err(Failure::usage("--key, --upsert and --evolve are for tables, not tensors"));
    }
    if !args.coding.column_preset.is_empty() || args.coding.references.is_some() {
        return Err(Failure::usage("--column-preset and --references are for tables, not tensors"));
    }
    if console.table().is_some() {
        return Err(Failure::usage("--table is for tables; tensors are named by --tensor"));
    }
    let progress = console.progress("Importing");
    let mut options = progress.store_options().overwrite(args.force);
    if let Some(preset) = args.preset {
        options = options.preset(preset);
    }
    let mut names = Vec::new();
    let mut add_all = |tx: &mut Transaction| -> Result<()> {
        args.inputs.iter().try_for_each(|input| add(tx, input, args, console).map(|added| names.extend(added)))
    };
    if args.append && console.exists(&args.store) {
        let mut tx = options.open(&args.store)?.begin()?;
        let is_meant = args.beside_tables || args.tensor.is_some() || tx.tensor_names().next().is_some();
        if !is_meant && tx.table_names().next().is_some() {
            return Err(Failure::usage(format_args!(
                "{} holds a table, not tensors; --beside-tables adds them to it",
                shown(&args.store)
            )));
        }
        add_all(&mut tx)?;
        tx.commit()?;
    } else {
        options.create_with(&args.store, Schema::default(), add_all)?;
    }
    let what = match &names[..] {
        [name] => format!("the tensor {name:?}"),
        _ => counted(names.len() as u64, "tensor"),
    };
    let bytes = size(console.len_of(&args.store)?);
    progress.finish(format_args!("Imported {what} into {} ({bytes}).", shown(&args.store)));
    Ok(())
}

/// Adds the tensors of one input, and returns their names. One that the store has grows, unless that is not asked for.
fn add(tx: &mut Transaction, input: &Path, args: &Args, console: &Console) -> Result<Vec<String>> {
    if format_of(input, args.reading.format, console) == Some(Format::Store) {
        return add_store(tx, input, args, console).map_err(|error| error.in_file(input));
    }
    let mut file = flags::input(input).open_tensors(console.storage())?;
    if let Some(name) = &args.tensor {
        file = file.with_name(name);
    }
    if !args.tile_shape.is_empty() {
        file = file.with_options(TensorOptions::default().with_tile_shape(&args.tile_shape));
    }
    // One name for several inputs can only mean that they are to be joined.
    if args.append || args.tensor.is_some() { file.append(tx) } else { file.import(tx) }
}

/// Copies the tensors of another store. Parts of one name are joined along the first axis, as the rows of tables are.
fn add_store(tx: &mut Transaction, input: &Path, args: &Args, console: &Console) -> Result<Vec<String>> {
    let snapshot = input_options(console).registry(tx.compression().registry().clone()).open(input)?.snapshot();
    let all = || snapshot.tensor_names().map(str::to_owned).collect();
    let names: Vec<String> = args.tensor.clone().map_or_else(all, |name| vec![name]);
    for name in &names {
        let mut part = snapshot.tensor(name)?;
        if !args.tile_shape.is_empty() {
            part = part.retile(&args.tile_shape)?;
        }
        if args.preset.is_some_and(|preset| preset != snapshot.preset()) {
            part = part.compress_with(tx.compression())?;
        }
        if tx.has_tensor(name) {
            tx.update_tensor(name, |tensor| tensor.append(&part)).map_err(|error| error.in_tensor(name))?;
        } else {
            tx.put_tensor(name, &part)?;
        }
    }
    snapshot.metadata().iter().try_for_each(|(key, value)| tx.set_metadata(key, value))?;
    Ok(names)
}
