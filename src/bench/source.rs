//! An input, cut into the leaves that are measured.

use std::slice;

use super::BenchOptions;
use super::leaf::{ChunkValues, Leaf};
use crate::frame::{self, leaf_paths, leaf_types};
use crate::interop::{self, Event, Format, ImportOptions, Input, Observer};
use crate::urls::{shown, without_secrets};
use crate::{Column, CompressOptions, DType, Frame, Result, StoreOptions, Tensor, is_url};

pub(super) struct Source {
    pub name: String,
    /// `None` for tensors.
    pub frame: Option<Frame>,
    pub parts: Vec<Subject>,
}

#[expect(clippy::large_enum_variant, reason = "there is one for each column, and it is never moved in bulk")]
pub(super) enum Subject {
    Column(Column),
    Tensor(String, Tensor),
}

impl Source {
    pub fn of_frame(name: &str, frame: &Frame) -> Self {
        Self {
            name: name.into(),
            frame: Some(frame.clone()),
            parts: frame.columns().into_iter().map(Subject::Column).collect(),
        }
    }

    pub fn rows(&self) -> Option<u64> {
        self.frame.as_ref().map(Frame::len)
    }

    pub fn read(input: &Input, options: &BenchOptions) -> Result<Self> {
        let name = match input {
            Input::Path(path) => {
                without_secrets(path).file_name().map_or_else(|| shown(path), |name| shown(name.as_ref()))
            }
            Input::Stdin => "standard input".into(),
        };
        if let Some(tensors) = read_tensors(input, options)? {
            let parts = tensors.into_iter().map(|(name, tensor)| Subject::Tensor(name, tensor)).collect();
            return Ok(Self { name, frame: None, parts });
        }
        // Held plain, so that a codec's fault cannot get into the values that it is checked against.
        let mut codecs = options.registry.names().filter(|name| *name != "raw");
        let only_raw = codecs.try_fold(options.registry.clone(), |registry, name| registry.without(name))?;
        let reading = ImportOptions {
            format: options.format,
            store: StoreOptions::new()
                .mapped(false)
                .registry(only_raw)
                .references(false)
                .storage(options.storage.clone()),
            text: options.text.clone(),
            observer: options.observer.clone().map(without_fractions),
            ..ImportOptions::default()
        };
        Ok(Self::of_frame(&name, &interop::read_frame(slice::from_ref(input), &reading)?))
    }
}

/// `None` if the input is a table.
fn read_tensors(input: &Input, options: &BenchOptions) -> Result<Option<Vec<(String, Tensor)>>> {
    match (input, options.format.or_else(|| input.peek_format(&options.storage))) {
        (Input::Path(path), Some(Format::Store)) if path.is_file() || is_url(path) => {
            let store = StoreOptions::new().mapped(false).storage(options.storage.clone());
            let snapshot = store.registry(options.registry.clone()).open(path)?.snapshot();
            let tensors = snapshot.tensor_names().map(|name| Ok((name.to_owned(), snapshot.tensor(name)?)));
            snapshot.holds_tensors().then(|| tensors.collect()).transpose()
        }
        (_, Some(format)) if format.is_tensor() => input.open_tensors(&options.storage)?.read().map(Some),
        _ => Ok(None),
    }
}

/// The share of one input that is read is not the share of the run that is done.
fn without_fractions(observer: Observer) -> Observer {
    Observer::new(move |event| match event {
        Event::Progress { rows, .. } => observer.notify(Event::Progress { rows, fraction: None }),
        notice => observer.notify(notice),
    })
}

impl Subject {
    pub fn leaves(&self) -> Result<Vec<Leaf>> {
        match self {
            Self::Column(column) => column_leaves(column),
            Self::Tensor(name, tensor) => {
                let tiles = tensor.chunks_with_lags()?.into_iter();
                let pieces = tiles.map(|(chunk, lags)| ChunkValues::of(&chunk, lags)).collect::<Result<_>>()?;
                Ok(vec![Leaf { name: name.clone(), dtype: tensor.dtype().clone(), pieces }])
            }
        }
    }
}

fn column_leaves(column: &Column) -> Result<Vec<Leaf>> {
    let leaf = |(path, dtype)| Leaf { name: format!("{}{path}", column.name()), dtype, pieces: Vec::new() };
    let mut leaves: Vec<Leaf> =
        leaf_paths(column.dtype()).into_iter().zip(leaf_types(column.dtype())).map(leaf).collect();
    let plain = CompressOptions::uncompressed();
    for group in column.chunks() {
        let shredded = frame::Piece::build(&column.read(group?.rows())?, &plain)?;
        for (stored, leaf) in shredded.chunks(&plain)?.iter().zip(&mut leaves) {
            for chunk in stored {
                leaf.pieces.push(ChunkValues::of(chunk, Vec::new())?);
            }
        }
    }
    if *column.dtype() == DType::Categorical {
        let labels = column.label_set()?.to_chunks(0, &plain)?;
        let pieces = labels.iter().map(|chunk| ChunkValues::of(chunk, Vec::new())).collect::<Result<_>>()?;
        leaves.push(Leaf { name: format!("{} (labels)", column.name()), dtype: DType::Utf8, pieces });
    }
    Ok(leaves)
}
