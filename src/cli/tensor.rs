//! What the commands share when the store holds tensors.

use super::select::Select;
use super::{Failure, Outcome};
use crate::interop::type_in_file;
use crate::terminal::escape;
use crate::{Error, Slice, Snapshot, Tensor};

type Named = (String, Tensor);

/// Refuses what only a table can do, if the store has tensors instead or has lost its first table.
pub(super) fn refuse_if_tensors(snapshot: &Snapshot, what: &str) -> Outcome {
    if snapshot.holds_tensors() {
        return Err(Failure::usage(format_args!("{what} is for tables, and this store holds tensors")));
    }
    Ok(snapshot.table_name().map(drop)?)
}

/// Whether the selection is of tensors.
pub(super) fn is_selected(snapshot: &Snapshot, select: &Select) -> bool {
    select.tensor.is_some() || select.slice.is_some() || snapshot.holds_tensors()
}

/// The tensor that is named, or all of them, and the slices to take, which fit each.
pub(super) fn selection(snapshot: &Snapshot, select: &Select) -> Outcome<(Vec<Named>, Vec<Slice>)> {
    if snapshot.tensor_names().next().is_none() && !snapshot.schema().is_empty() {
        return Err(Failure::usage("this store holds a table, not tensors"));
    }
    if !select.columns.is_empty() || select.rows.is_some() || select.condition.is_given() {
        return Err(Failure::usage("--columns, --rows and --where are for tables; tensors take --tensor and --slice"));
    }
    let slices = Slice::parse_list(select.slice.as_deref().unwrap_or_default()).map_err(Failure::usage)?;
    let names: Vec<&str> =
        select.tensor.as_deref().map_or_else(|| snapshot.tensor_names().collect(), |name| vec![name]);
    let open = |name: &str| -> Result<_, Error> {
        let tensor = snapshot.tensor(name)?;
        tensor.sliced_dims(&slices).map_err(|error| error.in_tensor(name))?;
        Ok((name.to_owned(), tensor))
    };
    Ok((names.into_iter().map(open).collect::<Result<_, _>>().map_err(Failure::of_arguments)?, slices))
}

/// The type of a tensor, and what its numbers stand for if they are not the values themselves.
pub(super) fn type_name(tensor: &Tensor) -> String {
    match type_in_file(tensor) {
        Some(meaning) => format!("{} ({})", tensor.dtype(), escape(&meaning)),
        None => tensor.dtype().to_string(),
    }
}
