//! `newchunk export` of tensors.

use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use super::Args;
use crate::Snapshot;
use crate::cli::tensor::selection;
use crate::cli::{Console, Failure, Outcome, flags, interrupt};
use crate::interop::output::AtomicFile;
use crate::interop::{Format, export_npz, export_tensors};
use crate::terminal::counted;
use crate::urls::shown;

pub(super) fn run(snapshot: &Snapshot, format: Format, args: &Args, console: &Console) -> Outcome {
    let (tensors, slices) = selection(snapshot, &args.select)?;
    let held = counted(tensors.len() as u64, "tensor");
    if !format.is_tensor() {
        return Err(Failure::usage(format_args!("tensors go to .npy, .npz or .safetensors, not to {format}")));
    }
    if format == Format::Npy && tensors.len() != 1 {
        return Err(Failure::usage(format_args!("the store has {held}; choose one with --tensor, or export to .npz")));
    }
    for (name, tensor) in &tensors {
        if let Some(quantization) = tensor.quantization() {
            let (scale, zero) = (quantization.scale(), quantization.zero_point());
            console.note(format_args!("{name:?} is written as integers; its scale is {scale}, its zero point {zero}."));
        }
    }
    if flags::is_dash(&args.output) {
        let mut out = BufWriter::new(io::stdout().lock());
        return Ok(export_tensors(&mut out, format, &tensors, &slices, snapshot.metadata())?);
    }
    let progress = console.progress("Exporting");
    interrupt::defer();
    let mut file = Interruptible(AtomicFile::create(&args.output, args.force, console.storage())?);
    let exported = if format == Format::Npz && file.0.can_seek() {
        export_npz(&mut file, &tensors, &slices)
    } else {
        export_tensors(&mut file, format, &tensors, &slices, snapshot.metadata())
    };
    exported.map_err(|error| error.in_file(&args.output))?;
    file.0.commit()?;
    progress.finish(format_args!("Exported {held} to {}.", shown(&args.output)));
    Ok(())
}

/// Fails after Ctrl-C, so that the unfinished file is removed.
struct Interruptible(AtomicFile);

impl Write for Interruptible {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Seek for Interruptible {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
