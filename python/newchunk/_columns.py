"""The many forms in which callers give the values of a column, as Arrow arrays."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ._kinds import is_array, is_instance
from ._objects import check_kept, in_column


def table_of(columns: Mapping[str, Any]) -> pa.Table:
    """As in pandas, series are aligned by their index."""
    index = next((values.index for values in columns.values() if is_instance(values, "pandas", "Series")), None)
    fields, arrays = [], []
    for name, values in columns.items():
        with in_column(name):
            if is_instance(values, "pandas", "Series"):
                from ._from_pandas import aligned

                values = aligned(values, index)
            array, metadata = _column(values)
            fields.append(pa.field(name, array.type, metadata=metadata))
            arrays.append(array)
    return portable(pa.Table.from_arrays(arrays, schema=pa.schema(fields)))


def portable(table: pa.Table | pa.RecordBatch) -> Any:
    """The table in a form that Arrow's C interface passes on whole."""
    waiting = list(table.schema)
    while waiting:
        field = waiting.pop()
        if "\0" in field.name:
            raise ValueError(f"the name {field.name!r} holds a NUL, which cannot be passed on")
        waiting += map(field.type.field, range(field.type.num_fields))
    if "pandas" not in sys.modules:
        return table
    from ._from_pandas import with_entries_aside

    return with_entries_aside(table)


def check_polars(schema: Mapping[str, Any]) -> None:
    """Polars gives its 128-bit integers in a form of its own, and its objects as their addresses."""
    polars = sys.modules["polars"]
    for name, dtype in schema.items():
        waiting = [dtype]
        while waiting:
            kind = waiting.pop()
            if kind == polars.Object or str(kind).endswith("Int128"):
                hint = "" if kind == polars.Object else "; cast it to Decimal(38, 0)"
                raise TypeError(f"column {name!r}: Polars' {kind} has no Arrow type{hint}")
            waiting += [field.dtype for field in getattr(kind, "fields", ())]
            waiting += [kind.inner] if hasattr(kind, "inner") else []


def only_column(values: Any) -> Any:
    """The column of a frame that has just one, or else the values as they are."""
    if is_instance(values, "pandas", "DataFrame"):
        return values.iloc[:, 0] if values.shape[1] == 1 else values
    if is_instance(values, "polars", "DataFrame"):
        return values.to_series() if values.width == 1 else values
    return values


def _column(values: Any) -> tuple[Any, Any]:
    """A pyarrow array, perhaps chunked, and the metadata of its field."""
    values = only_column(values)
    if isinstance(values, str | bytes) or not (isinstance(values, Iterable) or is_array(values)):
        raise TypeError(f"expected the values of a column, not one {type(values).__name__}")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values, None
    if isinstance(values, np.ndarray) and values.ndim > 1:
        # Each row of a matrix is a list of a fixed size.
        items, _ = _column(values.reshape(-1, *values.shape[2:]))
        return pa.FixedSizeListArray.from_arrays(items, values.shape[1]), None
    if is_instance(values, "polars", "DataFrame"):
        check_polars(values.schema)
    if is_instance(values, "polars", "Series"):
        check_polars({values.name: values.dtype})
        # Only a frame says which labels an enum has.
        values = values.to_frame()
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, list | tuple):
        first = next((each for each in values if each is not None), None)
        values = pandas.array(values) if isinstance(first, pandas.Period | pandas.Interval) else values
    if pandas and isinstance(values, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
        from ._from_pandas import series_column

        return series_column(values)
    if not hasattr(type(values), "__arrow_c_stream__"):
        array = _inferred(values)
        if isinstance(values, list | tuple) or getattr(values, "dtype", None) == np.dtype(object):
            check_kept(values, array.type)
        return array, None
    is_table = isinstance(values, pa.RecordBatchReader) or hasattr(type(values), "columns")
    if not (is_table or hasattr(type(values), "column_names")):
        return pa.chunked_array(values), None
    table = pa.RecordBatchReader.from_stream(values).read_all()
    return (table.column(0), table.field(0).metadata) if table.num_columns == 1 else (pa.chunked_array(table), None)


def _inferred(values: Any) -> Any:
    """pyarrow takes Python's integers for signed ones, even where only unsigned ones can hold them."""
    try:
        return pa.array(values)
    except OverflowError:
        if isinstance(values, list | tuple) and all(each is None or type(each) is int for each in values):
            return pa.array(values, pa.uint64())
        raise
