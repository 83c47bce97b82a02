//! Tensors in .npy, .npz and .safetensors files, which may be larger than memory.

mod array;
mod export;
mod npy;
mod npz;
mod safetensors;
mod shards;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

#[cfg(feature = "cli")]
pub(crate) use export::export_npz;
pub use export::export_tensors;

use self::array::{Array, Data, spooled};
use self::shards::Shards;
use super::Format;
use crate::tensor::region::Region;
use crate::{DType, Error, Result, Tensor, TensorOptions, Transaction};

/// The name of the tensor of a .npy array that has no file name.
const UNNAMED: &str = "array";

/// Takes an array's name, header and elements, and the size of all the file's arrays if that is known.
type Visit<'a> = dyn FnMut(&str, &Array, Data<'_>, Option<u64>) -> Result<()> + 'a;

/// A .npy, .npz or .safetensors file to read. Its content tells which it is.
///
/// ```no_run
/// # use newchunk::{Schema, StoreOptions, interop::TensorFile};
/// let file = TensorFile::open("model.safetensors")?;
/// StoreOptions::new().create_with("model.nck", Schema::default(), |tx| file.import(tx).map(drop))?;
/// # Ok::<(), newchunk::Error>(())
/// ```
#[derive(Debug)]
pub struct TensorFile {
    source: Source,
    path: Option<PathBuf>,
    name: Option<String>,
    options: TensorOptions,
}

#[derive(Debug)]
enum Source {
    File(File),
    Shards(Shards),
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Shards::in_folder(path).map(Self::Shards);
        }
        if Format::is_model_index(path) {
            return Shards::of_index(path).map(Self::Shards);
        }
        let file = File::open(path)?;
        if file.metadata()?.is_file() { Ok(Self::File(file)) } else { Self::copy_of(file) }
    }

    fn copy_of(mut reader: impl Read) -> Result<Self> {
        let start = first_bytes(&mut reader)?;
        // Checked first, so that an endless stream of something else is refused at once.
        format_of(&start)?;
        spooled(&mut start.chain(reader)).map(Self::File)
    }
}

impl TensorFile {
    /// Opens a file, or the .safetensors files of a model by their folder or their index. A pipe is first copied to a
    /// temporary file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let source = Source::open(path).map_err(|error| error.in_file(path))?;
        Ok(Self { path: Some(path.to_owned()), ..Self::new(source) })
    }

    /// Copies a stream to a temporary file, and opens that.
    pub fn from_reader(reader: impl Read) -> Result<Self> {
        Source::copy_of(reader).map(Self::new)
    }

    fn new(source: Source) -> Self {
        Self { source, path: None, name: None, options: TensorOptions::default() }
    }

    /// Names the tensor of a .npy file, in place of the file's stem. Of another file, reads only the tensor of this name.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets how new tensors are tiled, filled and compressed. In a store, the store's compression applies.
    #[must_use]
    pub fn with_options(self, options: TensorOptions) -> Self {
        Self { options, ..self }
    }

    /// Reads the tensors into memory, with their names.
    pub fn read(&self) -> Result<Vec<(String, Tensor)>> {
        let mut tensors = Vec::new();
        self.for_each(&mut |name, array, data, _| {
            let mut tensor = array.blank(&self.options)?;
            let (whole, tile) = (Region::whole(&array.dims), tensor.tile_shape().to_vec());
            array.read(data, &whole, &tile, &mut |block, cells, placement| {
                tensor.write_region(block, cells, placement)
            })?;
            tensors.push((name.to_owned(), tensor));
            Ok(())
        })?;
        Ok(tensors)
    }

    /// Adds the tensors to a store in bounded memory, and returns their names. A name that the store has is an error.
    /// The metadata of a .safetensors file becomes the store's. If the import fails, it changes nothing.
    pub fn import(&self, tx: &mut Transaction) -> Result<Vec<String>> {
        self.write_to(tx, false)
    }

    /// As [`TensorFile::import`], but a tensor that the store has grows along its first axis.
    pub fn append(&self, tx: &mut Transaction) -> Result<Vec<String>> {
        self.write_to(tx, true)
    }

    fn write_to(&self, tx: &mut Transaction, appends: bool) -> Result<Vec<String>> {
        tx.atomically(|tx| {
            let (mut names, mut done) = (Vec::new(), 0);
            let metadata = self.for_each(&mut |name, array, data, total| {
                let has_counts = tx.has_tensor(name) && *tx.tensor(name)?.dtype() == DType::I64;
                let array = &if has_counts { array.with_days_as_counts() } else { array.clone() };
                let target = self.make_room(tx, name, array, appends)?;
                let tile = tx.tensor(name)?.tile_shape().to_vec();
                array.read(data, &target, &tile, &mut |block, cells, placement| {
                    tx.edit_tensor(name, |tensor| tensor.write_region(block, cells, placement))?;
                    done += block.len() * array.encoding.width as u64;
                    tx.report(done, total.unwrap_or(done))
                })?;
                names.push(name.to_owned());
                Ok(())
            })?;
            metadata.into_iter().try_for_each(|(key, value)| tx.set_metadata(&key, &value))?;
            Ok(names)
        })
    }

    /// Creates or grows the tensor for an array, and returns where its elements go.
    fn make_room(&self, tx: &mut Transaction, name: &str, array: &Array, appends: bool) -> Result<Region> {
        let mut target = Region::whole(&array.dims);
        if !tx.has_tensor(name) {
            tx.replace_tensor(name, &array.blank(&self.options)?, false)?;
        } else if appends {
            tx.edit_tensor(name, |tensor| {
                let blank = array.blank(&TensorOptions::default())?;
                array.encoding.check_note(tensor)?;
                target = tensor.grow(&blank)?;
                Ok(())
            })?;
        } else {
            return Err(Error::invalid("the store already has a tensor of this name").in_tensor(name));
        }
        Ok(target)
    }

    /// Visits the chosen arrays, and returns the file's metadata.
    fn for_each(&self, visit: &mut Visit<'_>) -> Result<BTreeMap<String, String>> {
        let mut found = false;
        let visited = self.for_each_in_format(&mut |name, array, data, total| {
            found = true;
            if array.encoding.dtype != DType::Date {
                return visit(name, array, data, total);
            }
            // A tensor has no NAs, so days with a NaT among them stay counts.
            let copy;
            let (file, start) = match data {
                Data::File(file, start) => (file, start),
                Data::Stream(stream) => {
                    copy = spooled(&mut stream.take(array.byte_len()?))?;
                    (&copy, 0)
                }
            };
            let array = if array.has_only_dates(file, start)? { array.clone() } else { array.with_days_as_counts() };
            visit(name, &array, Data::File(file, start), total)
        });
        let checked = visited.and_then(|metadata| match &self.name {
            Some(name) if !found => Err(Error::invalid(format_args!("the file has no tensor named {name:?}"))),
            _ => Ok(metadata),
        });
        checked.map_err(|error| match &self.path {
            Some(path) => error.in_file(path),
            None => error,
        })
    }

    fn for_each_in_format(&self, visit: &mut Visit<'_>) -> Result<BTreeMap<String, String>> {
        let wanted = |name: &str| self.name.as_ref().is_none_or(|wanted| wanted == name);
        let mut file = match &self.source {
            Source::File(file) => file,
            Source::Shards(shards) => return shards.read(&wanted, visit),
        };
        file.rewind()?;
        let format = format_of(&first_bytes(&mut file)?)?;
        file.rewind()?;
        match format {
            Format::Npy => {
                let (array, header_len) = npy::read_header(&mut file)?;
                let data_len = file.metadata()?.len().saturating_sub(header_len);
                array.check_len(data_len)?;
                let stem = self.path.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy());
                let name = self.name.as_deref().or(stem.as_deref()).unwrap_or(UNNAMED);
                visit(name, &array, Data::File(file, header_len), Some(data_len))?;
            }
            Format::Npz => npz::read(file, &wanted, visit)?,
            _ => return safetensors::read(file, &wanted, visit),
        }
        Ok(BTreeMap::new())
    }
}

#[cfg(feature = "bench")]
impl super::Input {
    /// The format, if it can be told without consuming the input.
    pub(crate) fn peek_format(&self, storage: &crate::StorageOptions) -> Option<Format> {
        match self {
            Self::Stdin => Format::of_content(std::io::BufRead::fill_buf(&mut std::io::stdin().lock()).ok()?),
            Self::Path(url) if crate::is_url(url) => {
                super::contents::Contents::at_url(url, storage).ok()?.format(url).ok()
            }
            Self::Path(path) if path.is_file() => Format::of_file(path).ok(),
            Self::Path(path) if Format::is_model_folder(path) => Some(Format::Safetensors),
            Self::Path(path) => Format::from_extension(path),
        }
    }

    pub(crate) fn open_tensors(&self, storage: &crate::StorageOptions) -> Result<TensorFile> {
        match self {
            Self::Stdin => TensorFile::from_reader(std::io::stdin()),
            Self::Path(url) if crate::is_url(url) => {
                let file = TensorFile::from_reader(super::contents::Contents::at_url(url, storage)?.open()?);
                let path = Some(crate::urls::without_secrets(url).into_owned());
                Ok(TensorFile { path, ..file.map_err(|error| error.in_file(url))? })
            }
            Self::Path(path) => TensorFile::open(path),
        }
    }
}

/// What the numbers of a tensor stand for, if its file had a type that is kept as bits or counts.
#[cfg(feature = "cli")]
pub(crate) fn type_in_file(tensor: &Tensor) -> Option<String> {
    match tensor.dtype() {
        DType::U8 => Some(format!("bits of {}", tensor.metadata().get(safetensors::NOTE)?)),
        DType::I64 => Some(format!("counts of {}", tensor.metadata().get(npy::NOTE)?)),
        _ => None,
    }
}

fn first_bytes(reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(safetensors::SIZE_BYTES as u64 + 1).read_to_end(&mut start)?;
    Ok(start)
}

/// Unlike [`Format::of_file`], this takes any ZIP archive for a .npz file, since the caller expects tensors.
fn format_of(start: &[u8]) -> Result<Format> {
    match start.get(4..) {
        _ if start.starts_with(npy::MAGIC) => Ok(Format::Npy),
        Some([0, 0, 0, 0, b'{']) => Ok(Format::Safetensors),
        _ if npz::MAGICS.iter().any(|magic| start.starts_with(magic)) => Ok(Format::Npz),
        _ => Err(Error::parse("not a .npy, .npz or .safetensors file")),
    }
}
