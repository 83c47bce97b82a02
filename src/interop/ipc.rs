//! Arrow IPC files and streams.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_ipc::CompressionType;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::{Schema, SchemaRef};

use super::arrow::guarded;
use super::batch_source::BatchSource;
use super::{Compression, Format};
use crate::{Error, Result};

/// Reads either of the two formats, whatever the file is called.
pub(super) enum IpcReader {
    File { reader: FileReader<BufReader<File>>, batches_read: usize },
    Stream { reader: StreamReader<Messages>, len: u64 },
}

impl IpcReader {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut magic = Vec::new();
        (&mut file).take(6).read_to_end(&mut magic)?;
        file.rewind()?;
        if magic.starts_with(b"FEA1") {
            return Err(Error::unsupported("this is a Feather 1 file; save it again as Feather 2, which is Arrow IPC"));
        }
        if magic == b"ARROW1" {
            check_footer(&file)?;
        }
        guarded(|| {
            Ok(match &magic[..] {
                b"ARROW1" => Self::File { reader: FileReader::try_new_buffered(file, None)?, batches_read: 0 },
                _ => Self::Stream {
                    len: file.metadata()?.len(),
                    reader: StreamReader::try_new(Messages::new(file), None)?,
                },
            })
        })
        .map_err(|error| match error {
            Error::Corrupt { message, .. } if message.contains("Utf8Error") || message.contains("Utf8 error") => {
                Error::unsupported("a name or some metadata in the Arrow schema is not UTF-8")
            }
            other => other,
        })
    }
}

/// The bytes of a stream. The library takes a message that is cut within its first word for the end, so this tells.
pub(super) struct Messages {
    file: BufReader<File>,
    is_cut: bool,
}

impl Messages {
    fn new(file: File) -> Self {
        Self { file: BufReader::new(file), is_cut: false }
    }

    /// What follows the end of a stream, as in files that were joined, unless it is only padding.
    fn next_stream(&mut self) -> Result<Option<Self>> {
        if self.is_cut {
            return Err(Error::corrupt("the data ends early"));
        }
        let end = self.file.stream_position()?;
        if self.file.by_ref().bytes().find(|byte| !matches!(byte, Ok(0))).transpose()?.is_none() {
            return Ok(None);
        }
        let mut file = self.file.get_ref().try_clone()?;
        file.seek(SeekFrom::Start(end))?;
        let mut rest = Self::new(file);
        if !rest.file.fill_buf()?.starts_with(&[0xff; 4]) {
            return Err(Error::corrupt("other bytes follow the end of the Arrow stream"));
        }
        Ok(Some(rest))
    }
}

impl Read for Messages {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.file.read(out)
    }

    fn read_exact(&mut self, out: &mut [u8]) -> io::Result<()> {
        let has_more = !self.file.fill_buf()?.is_empty();
        self.file.read_exact(out).inspect_err(|_| self.is_cut |= has_more)
    }
}

/// The library allocates what the footer claims, for itself and for each batch, before it looks at the size of the file.
fn check_footer(file: &File) -> Result<()> {
    let (footer, file_len) = (read_footer(file)?, file.metadata()?.len());
    // The library says what is wrong with a footer that cannot be parsed.
    let Ok(footer) = arrow_ipc::root_as_footer(&footer) else { return Ok(()) };
    for block in [footer.dictionaries(), footer.recordBatches()].into_iter().flatten().flatten() {
        let lengths = [block.offset(), block.metaDataLength().into(), block.bodyLength()].map(i128::from);
        if lengths.iter().any(|len| *len < 0) || lengths.iter().sum::<i128>() > i128::from(file_len) {
            return Err(Error::corrupt("the Arrow footer puts a batch outside the file"));
        }
    }
    Ok(())
}

fn read_footer(mut file: &File) -> Result<Vec<u8>> {
    let missing = || Error::corrupt("the file has no Arrow footer: it is cut short, or is not Arrow");
    // The footer's length, and the magic bytes again.
    let mut tail = [0; 10];
    let end = file.metadata()?.len().checked_sub(tail.len() as u64).ok_or_else(missing)?;
    file.seek(SeekFrom::Start(end))?;
    file.read_exact(&mut tail)?;
    let [a, b, c, d, b'A', b'R', b'R', b'O', b'W', b'1'] = tail else { return Err(missing()) };
    let len = u32::from_le_bytes([a, b, c, d]);
    file.seek(SeekFrom::Start(end.checked_sub(len.into()).ok_or_else(missing)?))?;
    let mut footer = vec![0; len as usize];
    file.read_exact(&mut footer)?;
    file.rewind()?;
    Ok(footer)
}

impl BatchSource for IpcReader {
    fn schema(&self) -> SchemaRef {
        match self {
            Self::File { reader, .. } => reader.schema(),
            Self::Stream { reader, .. } => reader.schema(),
        }
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        guarded(|| match self {
            Self::File { reader, batches_read } => {
                *batches_read += 1;
                Ok(reader.next().transpose()?)
            }
            Self::Stream { reader, .. } => loop {
                if let Some(batch) = reader.next().transpose()? {
                    return Ok(Some(batch));
                }
                let Some(rest) = reader.get_mut().next_stream()? else { return Ok(None) };
                let next = StreamReader::try_new(rest, None)?;
                if next.schema().fields() != reader.schema().fields() {
                    return Err(Error::unsupported("the file holds several Arrow streams with different columns"));
                }
                *reader = next;
            },
        })
    }

    fn fraction(&self) -> Option<f64> {
        Some(match self {
            Self::File { reader, batches_read } => *batches_read as f64 / reader.num_batches().max(1) as f64,
            Self::Stream { reader, len } => {
                reader.get_ref().file.get_ref().stream_position().ok()? as f64 / *len as f64
            }
        })
    }
}

/// Writes `format`, which is `ArrowFile` or `ArrowStream`. The default is no compression, so that it can be mapped.
pub(super) fn write(
    out: &mut dyn Write,
    format: Format,
    compression: Option<Compression>,
    schema: &Schema,
    batches: &mut dyn Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let options = IpcWriteOptions::default().try_with_compression(match compression {
        None | Some(Compression::None) => None,
        Some(Compression::Lz4) => Some(CompressionType::LZ4_FRAME),
        Some(Compression::Zstd) => Some(CompressionType::ZSTD),
        Some(other) => return Err(other.refusal(format, "none, lz4 or zstd")),
    })?;
    if format == Format::ArrowFile {
        let mut writer = FileWriter::try_new_with_options(out, schema, options)?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    } else {
        let mut writer = StreamWriter::try_new_with_options(out, schema, options)?;
        for batch in batches {
            writer.write(&batch?)?;
        }
        Ok(writer.finish()?)
    }
}
