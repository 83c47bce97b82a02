"""The ways to read a table, which a handle and a transaction share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from . import _native
from ._filters import Params, parse_optional
from ._inputs import Names, Rows, optional_names
from ._inputs import row_numbers as chosen_rows
from ._keys import key_columns
from ._numbering import all_numbered, number_field, numbered, numbers_of

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import pyarrow.dataset
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Rollups:
    """A summary of a column. NAs and NaNs are counted, and left out of the other figures."""

    count: int
    na_count: int
    nan_count: int
    zero_count: int
    infinity_count: int
    min: Any
    max: Any
    sum: float | None
    mean: float | None
    std_dev: float | None


class ScanCounts(NamedTuple):
    """The work that the scans of a handle have done."""

    chunks_decoded: int
    groups_skipped: int


class Reading(ABC):
    """In every method, `where` is a filter such as `"delay > 60 and origin = ?"`, and `params` fills in each `?`.

    `limit` ends the reading after that many rows. With `reverse` they come last to first, and it counts from there.
    `row_numbers` puts each row's number in a first column, which is called `row_number` unless it gives a name.
    """

    @abstractmethod
    def _view(self) -> _native.View: ...

    def __len__(self) -> int:
        return len(self._view())

    @property
    def schema(self) -> pa.Schema:
        """The columns, with the Arrow types that were written."""
        return self._view().schema()

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return [name for name, _ in self._view().types()]

    @property
    def key(self) -> list[str]:
        """The columns of the key, or none."""
        return self._view().key()

    @property
    def indexes(self) -> list[str]:
        """The columns that `create_index` gave an index."""
        return self._view().indexes()

    @property
    def group_boundaries(self) -> list[int]:
        """The first row of each row group, and then the number of rows. Chunks begin and end at these."""
        return self._view().group_boundaries()

    @property
    def scan_counts(self) -> ScanCounts:
        """How many chunks this handle's scans have decoded so far, and how many row groups they have skipped."""
        return ScanCounts(*self._view().counts())

    def take(self, rows: Rows, columns: Names | None = None) -> pa.Table:
        """Read the rows with these numbers, in this order and with their repeats, and decode little else."""
        view = self._view()
        return view.take(chosen_rows(rows, len(view)), optional_names(columns))

    def get(self, keys: Any, columns: Names | None = None) -> pa.Table:
        """Read the rows that have these keys, in this order. A key that is absent gives no row.

        `keys` is one key, a list or array of them, or a table with the key's columns. A key of several columns is a
        tuple.
        """
        view = self._view()
        return view.get(key_columns(keys, view.key()), optional_names(columns))

    def to_arrow(
        self,
        columns: Names | None = None,
        where: str | None = None,
        string_view: bool = False,
        *,
        params: Params = None,
        limit: int | None = None,
        reverse: bool = False,
        row_numbers: bool | str = False,
    ) -> pa.Table:
        """Decode the table on every core.

        With `string_view`, columns of text and bytes come as views, which is faster where values repeat.
        """
        condition = parse_optional(where, params)
        scan = self._view().scan(optional_names(columns), condition, string_view=string_view).ordered(limit, reverse)
        table = scan.read_all()
        if row_numbers is False:
            return table
        return numbered(table, number_field(row_numbers, table.column_names), numbers_of(scan))

    def to_batches(
        self,
        columns: Names | None = None,
        where: str | None = None,
        rows: Rows | None = None,
        *,
        params: Params = None,
        limit: int | None = None,
        reverse: bool = False,
        row_numbers: bool | str = False,
    ) -> pa.RecordBatchReader:
        """Stream the table in bounded memory, with a batch for each row group that has a match.

        `rows` is a range, a slice or row numbers, among which `where` chooses. With either, `row_numbers` finds
        all the numbers first, which take 8 bytes each.
        """
        import pyarrow as pa

        view = self._view()
        chosen = None if rows is None else chosen_rows(rows, len(view))
        scan = view.scan(optional_names(columns), parse_optional(where, params), chosen).ordered(limit, reverse)
        batches = scan.batches()
        if row_numbers is False:
            return pa.RecordBatchReader.from_batches(batches.schema, batches)
        field = number_field(row_numbers, batches.schema.names)
        is_whole = where is None and chosen is None
        numbers = range(len(view))[:: -1 if reverse else 1] if is_whole else numbers_of(scan)
        return pa.RecordBatchReader.from_batches(batches.schema.insert(0, field), all_numbered(batches, field, numbers))

    def to_pandas(
        self,
        columns: Names | None = None,
        where: str | None = None,
        *,
        params: Params = None,
        limit: int | None = None,
        reverse: bool = False,
        row_numbers: bool | str = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Decode the table to pandas, with the index that it was written with, whichever columns are chosen.

        No integer is rounded: beside an NA, a column with any beyond 2**53 gets a nullable dtype.
        `options` go to `pyarrow.Table.to_pandas`.
        """
        from ._to_pandas import read_frame

        view, condition = self._view(), parse_optional(where, params)
        frame = read_frame(view, optional_names(columns), condition, options, limit, reverse)
        if row_numbers is not False:
            name = number_field(row_numbers, [*frame.columns, *frame.index.names]).name
            frame.insert(0, name, numbers_of(view.scan(None, condition).ordered(limit, reverse)))
        return frame

    def to_dataset(self, columns: Names | None = None, *, narrow_decimals: bool = True) -> pyarrow.dataset.Dataset:
        """A `pyarrow.dataset.Dataset` of this snapshot, which is the way to query it from DuckDB.

        A query streams only the columns that it uses, and its filters are applied in the scan, by Arrow's rules. Text
        of few values comes as a dictionary. With `narrow_decimals`, decimals of up to 18 digits come as `decimal64`.
        """
        from ._dataset_kind import dataset_of

        return dataset_of(self._view(), optional_names(columns), narrow_decimals, getattr(self, "path", None))

    def to_polars(self, columns: Names | None = None) -> pl.LazyFrame:
        """A LazyFrame of this snapshot.

        A query reads only the columns that it uses, and skips the row groups that its simple filters rule out.
        So `columns` is needed only to leave out types that Polars lacks.
        """
        from ._polars import lazy_frame

        return lazy_frame(self._view(), optional_names(columns))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """A new lazy stream of every row and column. `requested_schema` must name those, and its types are ignored."""
        if requested_schema is not None:
            import pyarrow as pa

            requested = pa.Schema._import_from_c_capsule(requested_schema).names
            if requested != self.column_names:
                raise ValueError(f"the columns {requested} were requested, but the table has {self.column_names}")
        return self._view().scan().stream()

    def count(self, where: str | None = None, *, params: Params = None) -> int:
        """How many rows match. Only the filter's columns are read."""
        return self._view().scan(None, parse_optional(where, params)).count()

    def rows_where(
        self, where: str, *, params: Params = None, limit: int | None = None, reverse: bool = False
    ) -> NDArray[np.int64]:
        """The numbers of the rows that match, in order. Only the filter's columns are read."""
        return numbers_of(self._view().scan(None, parse_optional(where, params)).ordered(limit, reverse))

    def aggregate(
        self,
        column: str,
        function: Literal["count", "na_count", "min", "max", "sum"],
        where: str | None = None,
        *,
        params: Params = None,
    ) -> Any:
        """Count, bound or add up a column among the rows that match, on the compressed values where it can.

        NAs are left out, and so are NaNs from `min` and `max`. If nothing is left, those and `sum` are None. A sum of
        integers or decimals is exact, and raises if it does not fit 64 bits or the decimal type.
        """
        return self._view().scan(None, parse_optional(where, params)).aggregate(column, function)

    def rollups(self, column: str) -> Rollups:
        """Summarise a column: its counts, bounds, sum, mean and standard deviation."""
        return Rollups(**self._view().rollups(column))

    def histogram(self, column: str, bins: int = 10) -> tuple[list[int], list[float]]:
        """Count a numeric column's finite values in bins of equal width. Returns the counts and the edges."""
        return self._view().histogram(column, bins)
