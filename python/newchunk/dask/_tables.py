"""Tables as Dask DataFrames."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from .. import _native, _table
from .._filters import Params, parse_optional
from .._from_pandas import frame_table
from .._inputs import Names, Preset, StrPath, optional_names
from .._places import Storage, StorageOptions
from .._pushdown import Condition
from .._to_pandas import frame_of
from .._versions import Version
from ._expression import frame_of_tasks
from ._parts import Parts, check_absent, commit, existing, parts_for, writer_options
from ._source import Partition, Source

# About 100 MB of numbers, which is the size of partition that Dask advises.
_VALUES_IN_PARTITION = 1 << 24


def read_table(
    source: StrPath | _table.Table,
    columns: Names | None = None,
    where: str | None = None,
    *,
    params: Params = None,
    partition_rows: int | None = None,
    table: str | None = None,
    version: Version | None = None,
    storage_options: StorageOptions | None = None,
) -> dd.DataFrame:
    """A Dask DataFrame of one snapshot of a table. Its index is the row number.

    Tasks read only the columns that the computation uses, and skip the row groups that its simple filters rule out.
    Computing it raises `SnapshotExpiredError` if the store has been compacted or replaced since this call, unless it
    is of a `version` that the store still keeps.

    Args:
        source: A path, a URL, or an open table, whose snapshot, `mapped` and storage options are used.
        columns: The columns to read.
        where: A filter such as `"delay > 60"`, which the workers apply as they scan.
        params: The value of each `?` in the filter.
        partition_rows: The least number of rows in a partition, which is always whole row groups.
        table: With a path, the table's name. By default, the store's first.
        version: With a path, a number or a tag. By default, the last commit.
        storage_options: With a URL, as in `newchunk.open`. They are sent to the workers.
    """
    if not isinstance(source, _table.Table):
        source = _table.open(source, table, version, read_only=True, storage_options=storage_options)
    elif table is not None or version is not None or storage_options is not None:
        raise TypeError("an open table has its own table, version and storage options")
    return _read(source, columns, where, params, partition_rows)


def _read(
    table: _table.Table, columns: Names | None, where: str | None, params: Params, partition_rows: int | None
) -> dd.DataFrame:
    view, chosen = table._view(), optional_names(columns)
    chosen = table.column_names if chosen is None else chosen
    if partition_rows is None:
        partition_rows = _VALUES_IN_PARTITION // max(len(chosen), 1)
    elif partition_rows < 1:
        raise ValueError(f"partition_rows must be positive, not {partition_rows}")
    starts = [0]
    for boundary in table.group_boundaries:
        if boundary - starts[-1] >= partition_rows and boundary < len(table):
            starts.append(boundary)
    condition = parse_optional(where, params)
    ranges = [range(start, stop) for start, stop in itertools.pairwise([*starts, len(table)])]
    partitions = [Partition.of(view, rows, condition) for rows in ranges]
    reader = _Reader(Source.of(table), condition is not None, _needing_masks(view, chosen))
    divisions = (*starts, len(table) - 1) if len(table) else None
    no_rows = pd.RangeIndex(0) if condition is None else pd.Index([], np.int64)
    meta = reader.as_frame(view.scan(chosen, None, range(0)).read_all(), no_rows)
    # Only a row brings the categories, and it costs a chunk of each column that is read.
    labelled = [name for name, dtype in meta.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    if labelled and len(view):
        for name, column in reader.as_frame(view.take([0], labelled), no_rows).items():
            meta[name] = column
    return frame_of_tasks(reader, partitions, meta, divisions)


def _needing_masks(view: _native.View, columns: list[str]) -> tuple[str, ...]:
    """The columns that pandas would give another dtype in just those partitions that have an NA."""
    fields = view.scan(columns).batches().schema
    plain = [field.name for field in fields if pa.types.is_integer(field.type) or pa.types.is_boolean(field.type)]
    return tuple(name for name in plain if _has_na(view, name))


def _has_na(view: _native.View, column: str) -> bool:
    is_null, _, _ = view.pushdown(("is null", column, None))
    return view.scan([], is_null).ordered(1, False).count() > 0


def _masked_dtype(arrow_type: pa.DataType) -> Any:
    return pd.array(np.empty(0, arrow_type.to_pandas_dtype())).dtype


@dataclass(frozen=True)
class _Reader:
    source: Source
    is_filtered: bool
    masked: tuple[str, ...]

    def __call__(self, partition: Partition, columns: list[str], skip_by: Condition = None) -> pd.DataFrame:
        scan = _native.open_partition(partition.native, self.source.mapped, columns, skip_by, self.source.storage)
        index: pd.Index = pd.RangeIndex(partition.rows)
        if self.is_filtered or skip_by is not None:
            index = pd.Index(np.frombuffer(scan.row_numbers(), np.int64), copy=True)
        table = scan.read_all()
        # An empty table would have no categories, unlike the other partitions.
        if not len(index) and len(view := self.source.open().view()):
            table = view.take([0], columns)
        return self.as_frame(table, index)

    def as_frame(self, table: pa.Table, index: pd.Index) -> pd.DataFrame:
        """As many rows of the table as the index has."""
        if not table.num_columns:
            return pd.DataFrame(index=index)
        frame = frame_of(table, {}, {}).iloc[: len(index)]
        for name in set(self.masked).intersection(table.column_names):
            frame[name] = table[name].slice(0, len(index)).to_pandas(types_mapper=_masked_dtype)
        return frame.set_axis(index)


def write_table(
    frame: dd.DataFrame,
    path: StrPath,
    preset: Preset | None = None,
    *,
    table: str | None = None,
    overwrite: bool = False,
    append: bool = False,
    write_index: bool = False,
    schema: pa.Schema | None = None,
    storage_options: StorageOptions | None = None,
    **compute_options: Any,
) -> None:
    """Write a Dask DataFrame. The workers compress its partitions, which are then joined, in order, in one commit.

    A failure leaves the store as it was, or leaves none.

    Args:
        frame: The rows.
        path: The file or URL.
        preset: By default `"fast"`, or when appending the store's own.
        table: The table to write or append to. The store's others then stay as they are.
        overwrite: Whether to replace an existing file, or that table, rather than raise `FileExistsError`.
        append: Whether to add the rows to an existing store.
        write_index: Whether to keep the index, as the first columns.
        schema: The columns and their types, where those of objects cannot be inferred, as for maps.
        storage_options: With a URL, as in `newchunk.open`. They are sent to the workers.
        compute_options: For `dask.compute`, such as `scheduler`.
    """
    if overwrite and append:
        raise ValueError("overwrite and append exclude each other")
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(f"expected a Dask DataFrame, not {type(frame).__name__}")
    storage = Storage.of(storage_options)
    target = None
    if append:
        auto_compact = writer_options(path, storage).auto_compact
        target = _table.open(path, table, mapped=False, auto_compact=auto_compact, storage_options=storage_options)
    store = existing(path, storage) if table is not None and not append else target
    if not append and not overwrite:
        if store is None:
            check_absent(path, storage)
        elif table in store.table_names:
            raise FileExistsError(f"{store.path} has a table named {table!r}, and overwrite=True was not given")
    chosen = preset or ("fast" if store is None else store.preset)
    with parts_for(path, chosen, overwrite and table is None, storage) as parts:
        write_part = dask.delayed(_write_part, pure=False)
        tasks = [write_part(partition, parts, write_index, schema) for partition in frame.to_delayed()]
        written = dask.compute(*tasks, **compute_options)

        def begin() -> _native.Transaction:
            if target is not None:
                return target._store.begin()
            return _native.Transaction.create(path, _common_schema(parts, written), chosen, overwrite, table, storage)

        commit(begin, lambda transaction: parts.join_rows(transaction, written))


def _write_part(partition: pd.DataFrame, parts: Parts, write_index: bool, schema: pa.Schema | None) -> str | bytes:
    frame = partition.reset_index() if write_index else partition
    rows = frame_table(frame, False) if schema is None else pa.Table.from_pandas(frame, schema, preserve_index=False)
    return parts.write_rows(rows)


def _common_schema(parts: Parts, written: tuple[Any, ...]) -> pa.Schema:
    """Partitions may differ, as when a column of objects is all None in one. Empty ones say little about types."""
    schemas = [rows.schema() for rows in map(parts.view, written) if len(rows)] or [parts.view(written[0]).schema()]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise TypeError(f"the partitions disagree about a column's type: {error}") from None
