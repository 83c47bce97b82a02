"""The short ways to look at a table, as in a notebook."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from ._inputs import Names, Rows, is_one_row, names, optional_names, row_numbers, to_object
from ._reading import Reading

if TYPE_CHECKING:
    import pyarrow as pa

    from . import _native


class Browsing(Reading):
    """Each of these decodes only the rows and columns that it gives."""

    # Indexing alone would make Python iterate over a table, a row at a time.
    __iter__ = None
    __reversed__ = None

    @property
    def columns(self) -> list[str]:
        """The names of the columns, as `column_names`."""
        return self.column_names

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        view = self._view()
        return len(view), len(view.types())

    def head(self, n: int = 5, columns: Names | None = None) -> pa.Table:
        """The first `n` rows or, if `n` is negative, all but the last `-n`."""
        return _read(self._view(), slice(operator.index(n)), optional_names(columns))

    def tail(self, n: int = 5, columns: Names | None = None) -> pa.Table:
        """The last `n` rows or, if `n` is negative, all but the first `-n`."""
        return _read(self._view(), slice(-operator.index(n), None) if n else slice(0), optional_names(columns))

    def __getitem__(self, key: Any) -> Any:
        """`t["a"]` is a column, `t[5]` a row as a dict, and `t[5, "a"]` a value.

        A list of names, a slice, row numbers or a mask gives a `pyarrow.Table`, and so does `t[rows, names]`. One row
        or a slice may count from the end.
        """
        if isinstance(key, tuple):
            if len(key) != 2 or _is_names(key[0]) or not (_is_names(key[1]) or _is_all(key[1])):
                raise TypeError("a table takes t[rows], t[columns] or t[rows, columns], with several of each in a list")
            rows, columns = key[0], None if isinstance(key[1], slice) else key[1]
        else:
            rows, columns = (slice(None), key) if _is_names(key) else (key, None)
        view = self._view()
        if not is_one_row(rows):
            table = _read(view, rows, optional_names(columns))
            return table.column(0) if isinstance(columns, str) else table
        if isinstance(rows, bool):
            raise TypeError("rows must be integers, not bool")
        if not -len(view) <= (row := operator.index(rows)) < len(view):
            raise IndexError(f"row {row} is out of range for {len(view)} rows")
        table = view.take([row % len(view)], optional_names(columns))
        values = [to_object(column) for column in table.columns]
        return values[0] if isinstance(columns, str) else dict(zip(table.column_names, values, strict=True))

    def __contains__(self, name: object) -> bool:
        """Whether a column has this name."""
        return name in self.column_names

    def describe(self, columns: Names | None = None) -> pa.Table:
        """A row for each column, with its type and its `rollups`. `count` is of the values that are not NA.

        `min` and `max` are text, since the columns differ in type. A figure that a type lacks is null.
        """
        import pyarrow as pa

        view = self._view()
        types = dict(view.types())
        chosen = list(types) if columns is None else names(columns)
        rollups = [view.rollups(name) for name in chosen]
        counts = {
            key: pa.array([each[key] for each in rollups], pa.int64()) for key in ("count", "na_count", "nan_count")
        }
        moments = {key: pa.array([each[key] for each in rollups], pa.float64()) for key in ("mean", "std_dev")}
        dtypes = [types[name] for name in chosen]
        bounds = {
            key: pa.array(map(_as_text, [each[key] for each in rollups], dtypes), pa.string()) for key in ("min", "max")
        }
        titles = {"column": pa.array(chosen, pa.string()), "type": pa.array(dtypes, pa.string())}
        return pa.table({**titles, **counts, **moments, **bounds})


def _as_text(bound: Any, dtype: str) -> str | None:
    import numpy as np

    # Python's float would show digits that a narrower one does not have.
    return None if bound is None else str(np.float32(bound) if dtype == "f32" else bound)


def _is_names(key: object) -> bool:
    return isinstance(key, str) or (isinstance(key, list) and bool(key) and all(isinstance(it, str) for it in key))


def _is_all(key: object) -> bool:
    return isinstance(key, slice) and key == slice(None)


def _read(view: _native.View, rows: Rows, columns: list[str] | None) -> pa.Table:
    return view.scan(columns, None, row_numbers(rows, len(view))).read_all()
