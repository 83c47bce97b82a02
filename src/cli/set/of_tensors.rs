//! `newchunk set` of a tensor's elements.

use super::Args;
use crate::cli::console::Progress;
use crate::cli::{Failure, Outcome};
use crate::terminal::counted;
use crate::{Slice, Transaction, Value};

pub(super) fn run(mut tx: Transaction, args: &Args, progress: &Progress) -> Outcome {
    let (Some(index), Some(value)) = args.row_and_value()? else {
        return Err(Failure::usage("a tensor takes an index and a value, and has neither --where nor --na"));
    };
    let mut changed = 0;
    let updated = tx.update_tensor(&args.column, |tensor| {
        let slices = Slice::parse_list(index)?;
        changed = tensor.sliced_dims(&slices)?.iter().product();
        tensor.fill_slice(&slices, Value::parse(value, tensor.dtype())?)
    });
    updated.map_err(Failure::of_arguments)?;
    let elements = counted(changed, "element");
    args.dry_run.finish(tx, progress, format_args!("Set {elements}."), format_args!("Would set {elements}."))
}
