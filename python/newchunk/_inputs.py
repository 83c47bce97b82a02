"""The many forms in which callers give tables, columns, rows and values, as the few that the native module takes."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

StrPath: TypeAlias = "str | os.PathLike[str]"
Preset: TypeAlias = Literal["fast", "small"]
Names: TypeAlias = "str | Iterable[str]"
#: One row number, several in any order, a range, a slice, or a boolean mask as long as the table.
Rows: TypeAlias = Any


def names(given: Names) -> list[str]:
    """One name or several, as a list."""
    return [given] if isinstance(given, str) else list(given)


def optional_names(given: Names | None) -> list[str] | None:
    return None if given is None else names(given)


def is_one_row(rows: Rows) -> bool:
    return hasattr(rows, "__index__") and getattr(rows, "ndim", 0) == 0


def row_numbers(rows: Rows, length: int) -> Any:
    """A list, a range, or a contiguous array of int64."""
    if isinstance(rows, range) or (isinstance(rows, list) and not (rows and _is_flag(rows[0]))):
        return rows
    if isinstance(rows, slice):
        return range(length)[rows]
    if is_one_row(rows):
        return [rows]
    if isinstance(rows, str | bytes) or not isinstance(rows, Iterable):
        raise TypeError(f"rows must be integers, not {type(rows).__name__}")
    if not isinstance(rows, list) and not hasattr(rows, "__array__"):
        return row_numbers(list(rows), length)

    import numpy as np

    array = np.asarray(rows)
    if array.ndim != 1 or (array.dtype.kind not in "biu" and len(array)) or np.ma.is_masked(rows):
        raise TypeError(f"rows must be integers in one dimension, with none missing, not {array.dtype}{array.shape}")
    if array.dtype.kind == "b":
        if len(array) != length:
            raise IndexError(f"a mask of {len(array)} values was given for {length} rows")
        array = np.flatnonzero(array)
    return np.require(array, np.int64, ["C", "A"])


def _is_flag(value: object) -> bool:
    return type(value).__name__ == "bool"


def streams(data: Any) -> Iterator[Any]:
    """Objects with `__arrow_c_stream__`, of which the first gives the columns."""
    import pyarrow as pa

    if isinstance(data, pa.RecordBatchReader):
        # Read from Python, since the C stream would turn an exception of the reader's source into mere text.
        yield _stream(pa.Table.from_batches([], data.schema))
        yield from data
    elif (table := _stream(data)) is not None:
        yield table
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes):
        for part in data:
            if (table := _stream(part)) is None:
                raise _not_a_table(part)
            yield table
    else:
        raise _not_a_table(data)


def _stream(data: Any) -> Any:
    import pyarrow as pa

    if isinstance(data, pa.Table | pa.RecordBatch):
        _check_names(data.schema)
        return data
    if hasattr(type(data), "__arrow_c_stream__"):
        # pyarrow mends what producers get wrong, such as the buffer that Polars gives a column of nulls.
        return pa.RecordBatchReader.from_stream(data)
    if isinstance(data, Mapping):
        return _stream(pa.table({name: array(values) for name, values in data.items()}))
    return None


def _check_names(fields: Iterable[Any]) -> None:
    """Arrow's C interface would cut a name short at a NUL."""
    waiting = list(fields)
    while waiting:
        field = waiting.pop()
        if "\0" in field.name:
            raise ValueError(f"the name {field.name!r} holds a NUL, which cannot be passed on")
        waiting += map(field.type.field, range(field.type.num_fields))


def _not_a_table(data: object) -> TypeError:
    return TypeError(
        "expected a table (anything with __arrow_c_stream__, or a dict of columns) or an iterable of tables, "
        f"not {type(data).__name__}"
    )


def is_array(values: object) -> bool:
    """Whether this is a NumPy, pandas, Polars or Arrow array."""
    kind = type(values)
    is_arrow = hasattr(kind, "__arrow_c_array__") or hasattr(kind, "__arrow_c_stream__")
    return is_arrow or (hasattr(kind, "__array__") and getattr(values, "ndim", 1) > 0)


def array(values: Any) -> Any:
    """A pyarrow array, perhaps chunked. Each row of a matrix is a list of a fixed size."""
    import numpy as np
    import pyarrow as pa

    if isinstance(values, str | bytes) or not (isinstance(values, Iterable) or is_array(values)):
        raise TypeError(f"expected the values of a column, not one {type(values).__name__}")
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(array(values.reshape(-1, *values.shape[2:])), values.shape[1])
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    return pa.chunked_array(values) if hasattr(type(values), "__arrow_c_stream__") else pa.array(values)


def one_column(values: Any) -> Any:
    """A table whose only column has these values."""
    import pyarrow as pa

    return pa.table({"values": array(values)})


def simplify(value: Any) -> Any:
    """A value that the native module does not know, as one that it does, or as a table of one cell."""
    import uuid

    import numpy as np
    import pyarrow as pa

    pandas = sys.modules.get("pandas")
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, np.ndarray):
        return list(value) if value.ndim else value[()]
    if isinstance(value, np.bool_ | np.integer | np.complex64):
        return value.item()
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, pa.Scalar):
        return one_column(pa.repeat(value, 1))
    if isinstance(value, uuid.UUID):
        return one_column(pa.array([value.bytes], pa.uuid()))
    if is_array(value):
        return list(array(value))
    # pyarrow would drop their nanoseconds.
    if pandas and isinstance(value, pandas.Timestamp | pandas.Timedelta):
        return one_column(pandas.Series([value]))
    try:
        return one_column(np.array([value]) if isinstance(value, np.generic) else [value])
    except pa.ArrowException as error:
        raise TypeError(f"a value of type {type(value).__name__} cannot be stored: {error}") from None


def column_type(dtype: Any) -> Any:
    """A type's name or an Arrow type, given one of those or a NumPy dtype."""
    from ._arrays import type_of

    if hasattr(dtype, "__arrow_c_schema__"):
        return dtype
    return str(type_of(dtype))
