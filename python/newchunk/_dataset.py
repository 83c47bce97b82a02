"""A table as a `pyarrow.dataset.Dataset`, which is how DuckDB hands columns and filters to a source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.fs

from . import _native
from ._arrow_compute import computed, filtered
from ._arrow_expression import columns_of, translate
from ._group_files import GroupFiles
from ._inputs import row_numbers

#: Names, or an expression for each new name.
Columns: TypeAlias = "Sequence[str] | Mapping[str, pc.Expression] | None"


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """One snapshot of a table, from `Table.to_dataset`.

    The methods here go straight to a scan. Those that pyarrow runs in C++, such as `join` and `get_fragments`, find an
    Arrow file for each row group, which is made when it is opened.
    """

    def __init__(
        self,
        view: _native.View,
        names: list[str] | None,
        narrow_decimals: bool,
        file: str | None,
        kept: pc.Expression | None = None,
    ) -> None:
        self._view, self._narrow_decimals, self._file, self._kept = view, narrow_decimals, file, kept
        schema = self._scan(names).batches().schema
        files = GroupFiles(view, schema, narrow_decimals, kept)
        file_format, file_system = ds.IpcFileFormat(), pyarrow.fs.PyFileSystem(files)
        fragments = [file_format.make_fragment(path, file_system) for path in files.paths()]
        super().__init__(fragments, schema, file_format, file_system)

    def _scan(
        self,
        names: Sequence[str] | None,
        condition: _native.Filter | None = None,
        skip_by: _native.Filter | None = None,
        rows: Any = None,
    ) -> _native.Scan:
        chosen = None if names is None else list(names)
        return self._view.scan(chosen, condition, rows, skip_by).for_engine(self._narrow_decimals)

    def _query(self, columns: Columns, predicate: pc.Expression | None) -> Query:
        if self._kept is not None:
            predicate = self._kept if predicate is None else self._kept & predicate
        return Query(self, columns, predicate)

    def scanner(self, columns: Columns = None, filter: pc.Expression | None = None, **options: Any) -> Any:
        """A scanner that can be read any number of times. With options it is pyarrow's own, which is read once."""
        query = self._query(columns, filter)
        return ds.Scanner.from_batches(query.to_reader(), **options) if options else query

    def to_batches(
        self, columns: Columns = None, filter: pc.Expression | None = None, batch_size: int | None = None, **_: Any
    ) -> Iterator[pa.RecordBatch]:
        batches = self._query(columns, filter).to_batches()
        if batch_size is None:
            return batches
        return (batch.slice(start, batch_size) for batch in batches for start in range(0, len(batch), batch_size))

    def to_table(self, columns: Columns = None, filter: pc.Expression | None = None, **_: Any) -> pa.Table:
        return self._query(columns, filter).to_table()

    def head(self, num_rows: int, columns: Columns = None, filter: pc.Expression | None = None, **_: Any) -> pa.Table:
        return self._query(columns, filter).head(num_rows)

    def take(self, indices: Any, columns: Columns = None, filter: pc.Expression | None = None, **_: Any) -> pa.Table:
        return self._query(columns, filter).take(indices)

    def count_rows(self, filter: pc.Expression | None = None, **_: Any) -> int:
        return self._query([], filter).count_rows()

    def filter(self, expression: pc.Expression) -> Dataset:
        kept = expression if self._kept is None else self._kept & expression
        return type(self)(self._view, self.schema.names, self._narrow_decimals, self._file, kept)

    def __reduce__(self) -> Any:
        raise TypeError("a dataset cannot be pickled: pickle its table, and call to_dataset() on the copy")


class Query:
    """Columns and a filter on a dataset, with the methods of a `pyarrow.dataset.Scanner`.

    The scan takes over the filter where that is exact. Otherwise it leaves out what it safely can, and pyarrow tests
    the remaining rows.
    """

    def __init__(self, dataset: Dataset, columns: Columns, predicate: pc.Expression | None) -> None:
        self._dataset = dataset
        self.dataset_schema = schema = dataset.schema
        self._columns = schema.names if columns is None else columns
        self._is_plain = not isinstance(columns, Mapping) and len({*schema.names} & {*self._columns}) == len(
            self._columns
        )
        if isinstance(columns, Mapping):
            self._shown = list(dict.fromkeys(name for each in columns.values() for name in columns_of(each, schema)))
        else:
            # What is not a column's name is a path into one.
            self._shown = list(self._columns) if self._is_plain else schema.names

        self._filter = self._skip_by = None
        #: The predicate, if pyarrow must test it, and the columns that it uses.
        self._retest, self._tested = predicate, []
        no_rows = pa.Table.from_batches([], schema)
        if predicate is not None:
            tested = columns_of(predicate, schema)
            # pyarrow refuses what it would on any dataset.
            filtered(no_rows, predicate, tested)
            condition, is_whole = translate(predicate, schema)
            self._filter, self._skip_by, is_exact = dataset._view.pushdown(condition)
            if is_whole and is_exact:
                self._retest = self._skip_by = None
            else:
                self._tested = tested
        self._needed = list(dict.fromkeys(self._shown + self._tested))
        self._is_native = self._is_plain and self._retest is None
        self.projected_schema: pa.Schema = self._finish(no_rows).schema

    def _finish(self, rows: pa.Table) -> pa.Table:
        """Does what the scan has left undone."""
        if self._retest is not None:
            rows = filtered(rows, self._retest, self._tested)
        return rows.select(self._shown) if self._is_plain else computed(rows, self._columns, self._shown)

    def _scan(self) -> _native.Scan:
        return self._dataset._scan(self._needed, self._filter, self._skip_by)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        for batch in self._scan().batches():
            if self._is_native:
                yield batch
            else:
                yield from self._finish(pa.Table.from_batches([batch])).to_batches()

    def to_reader(self) -> pa.RecordBatchReader:
        if self._is_native:
            # Its consumer can read this without the GIL.
            return pa.RecordBatchReader.from_stream(self._scan())
        return pa.RecordBatchReader.from_batches(self.projected_schema, self.to_batches())

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_table(self) -> pa.Table:
        if self._is_native:
            return _unified(self._scan().read_all())
        return _unified(pa.Table.from_batches(self.to_batches(), self.projected_schema))

    def head(self, num_rows: int) -> pa.Table:
        if self._is_native:
            return _unified(self._scan().ordered(num_rows, False).read_all())
        batches, missing = [], num_rows
        for batch in self.to_batches():
            batches.append(batch.slice(0, missing))
            missing -= len(batches[-1])
            if missing == 0:
                break
        return _unified(pa.Table.from_batches(batches, self.projected_schema))

    def take(self, indices: Any) -> pa.Table:
        if self._is_native and self._filter is None:
            rows = row_numbers(indices, len(self._dataset._view))
            return _unified(self._dataset._scan(self._needed, rows=rows).read_all())
        return self.to_table().take(indices)

    def count_rows(self) -> int:
        if self._retest is None:
            return self._scan().count()
        tables = (pa.Table.from_batches([batch]) for batch in self._scan().batches())
        return sum(len(filtered(rows, self._retest, self._tested)) for rows in tables)

    def scan_batches(self) -> Any:
        return ds.Scanner.from_batches(self.to_reader()).scan_batches()


def _unified(table: pa.Table) -> pa.Table:
    """pyarrow groups and joins a table only if its batches share their dictionaries."""
    return table.unify_dictionaries() if table.num_columns else table
