"""The many forms in which callers give tables, columns, rows and values, as the few that the native module takes."""

from __future__ import annotations

import itertools
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias

from ._kinds import is_array, is_instance, is_table
from ._records import as_columns, is_lone_record, is_record

StrPath: TypeAlias = "str | os.PathLike[str]"
Preset: TypeAlias = Literal["fast", "small"]
Presets: TypeAlias = Preset | Mapping[str, Preset]
Names: TypeAlias = "str | Iterable[str]"
#: One row number, several in any order, a range, a slice, or a boolean mask as long as the table.
Rows: TypeAlias = Any


def split_presets(presets: Presets | None) -> tuple[Preset | None, list[tuple[str, str]]]:
    """The preset of the store, if that is what is given, and those of single columns."""
    if isinstance(presets, Mapping):
        return None, list(presets.items())
    return presets, []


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


def source(data: Any, keep_apart: bool = False) -> list[str] | Iterator[Iterator[Any]]:
    """The paths of files to import, if that is what is given, and otherwise the parts of a table."""
    paths = data if isinstance(data, list | tuple) and data and not is_lone_record(data) else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    return parts(data, keep_apart)


def source_unless_empty(data: Any, keep_apart: bool = False) -> list[str] | Iterator[Iterator[Any]] | None:
    """As `source`, or None for an iterable with no item, which has no columns either."""
    given = source(data, keep_apart)
    if isinstance(given, list):
        return given
    first = list(itertools.islice(given, 1))
    return itertools.chain(iter(first), given) if first else None


def parts(data: Any, keep_apart: bool = False) -> Iterator[Iterator[Any]]:
    """The parts of a table, each as objects with `__arrow_c_stream__` and one schema.

    With `keep_apart`, records share a part only if they have the same fields.
    """
    if is_lone_record(data):
        yield from _parts_of_items([data], keep_apart)
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes) and not is_table(data):
        yield from _parts_of_items(data, keep_apart)
    else:
        yield _streams(data)


def _parts_of_items(data: Iterable[Any], keep_apart: bool) -> Iterator[Iterator[Any]]:
    import pyarrow as pa

    items = iter(data)
    first = list(itertools.islice(items, 1))
    has_records = any(map(is_record, data if isinstance(data, list | tuple) else first))
    # An iterator over the list lets go of the first table once it is written.
    items = itertools.chain(iter(first), items)
    del first
    if has_records:
        yield from (iter([_stream(columns)]) for columns in as_columns(items, keep_apart))
        return

    # The batches of one table stay together, since pandas' metadata speaks of them all.
    def origin(part: Any) -> object:
        return (part.schema, part.schema.metadata) if isinstance(part, pa.RecordBatch) else object()

    for _, group in itertools.groupby(items, origin):
        yield itertools.chain.from_iterable(map(_streams, group))


def _streams(data: Any) -> Iterator[Any]:
    """One table. If it comes in batches, an empty one is first, since there may be no other to give the schema."""
    import pyarrow as pa

    if is_instance(data, "polars", "LazyFrame"):
        return map(_stream, itertools.chain([data.clear().collect()], data.collect_batches(lazy=True)))
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        data = data.scanner().to_reader()
    elif is_instance(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    if isinstance(data, pa.RecordBatchReader):
        # Read from Python, since the C stream would turn an exception of the reader's source into mere text.
        return map(_stream, itertools.chain([pa.Table.from_batches([], data.schema)], data))
    return iter([_stream(data)])


def _stream(data: Any) -> Any:
    import pyarrow as pa

    from ._columns import check_polars, portable, table_of

    if not is_table(data):
        raise _not_a_table(data)
    if isinstance(data, pa.Table | pa.RecordBatch):
        return portable(data)
    if is_instance(data, "pandas", "DataFrame"):
        from ._from_pandas import frame_table

        return portable(frame_table(data))
    if is_instance(data, "polars", "DataFrame"):
        check_polars(data.schema)
    if hasattr(type(data), "__arrow_c_stream__"):
        # pyarrow mends what producers get wrong, such as the buffer that Polars gives a column of nulls.
        return pa.RecordBatchReader.from_stream(data)
    return table_of(data)


def _not_a_table(data: object) -> TypeError:
    return TypeError(
        "expected a table (anything with __arrow_c_stream__, a LazyFrame, a dataset or a dict of columns) "
        f"or an iterable of tables or records, not {type(data).__name__}"
    )


def one_column(values: Any, name: str = "values") -> Any:
    """A table whose only column has these values."""
    from ._columns import table_of

    return table_of({name: values})


def simplify(value: Any) -> Any:
    """A value that the native module does not know, as one that it does, or as a table of one cell."""
    import uuid

    import numpy as np
    import pyarrow as pa

    pandas = sys.modules.get("pandas")
    if value is np.ma.masked or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return None
    if isinstance(value, np.ndarray) and value.ndim == 1 and len(value) and value.dtype.kind == "f":
        # Each float that is not Python's own would go through pyarrow by itself.
        return one_column(value[None])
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
        items = one_column(value).column(0)
        if len(items) and pa.types.is_primitive(items.type):
            return one_column(pa.FixedSizeListArray.from_arrays(items.combine_chunks(), len(items)))
        return list(items)
    # pyarrow would drop their nanoseconds.
    if pandas and isinstance(value, pandas.Timestamp | pandas.Timedelta):
        return one_column(pandas.Series([value]))
    try:
        return one_column(np.array([value]) if isinstance(value, np.generic) else [value])
    except (TypeError, ValueError) as error:
        cause = str(error).removeprefix("column 'values': ")
        raise TypeError(f"a value of type {type(value).__name__} cannot be stored: {cause}") from None


def to_object(column: Any) -> Any:
    """The first value of a pyarrow column. A moment or a span beyond Python's range is one of NumPy's."""
    try:
        return column[0].as_py()
    except (OverflowError, ValueError):
        return column.to_numpy()[0]


def column_type(dtype: Any) -> Any:
    """A type's name or an Arrow type, given one of those or a NumPy dtype."""
    from ._arrays import type_of

    if hasattr(dtype, "__arrow_c_schema__"):
        return dtype
    return str(type_of(dtype))
