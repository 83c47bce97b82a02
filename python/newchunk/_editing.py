"""The ways to change a table, which a handle and a transaction share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Literal

from ._browsing import Browsing
from ._filters import Params, parse, parse_optional, parse_update
from ._handle import TransactionBase
from ._inputs import Names, Rows, column_type, is_one_row, names, one_column, row_numbers, source_unless_empty
from ._keys import Upserted
from ._kinds import is_array, is_instance
from ._races import retrying


class Editing(Browsing):
    """On a table each call is one durable commit. A call that raises changes nothing.

    Values are converted to their column's type only if that loses nothing, and None is NA. With `dry_run`, a call
    returns or raises what it would, and changes nothing.
    """

    @abstractmethod
    def _editing(self) -> AbstractContextManager[TransactionBase]: ...

    @retrying
    def set(self, column: str, rows: Rows, value: Any) -> None:
        """Set one row or many. For many, `value` is one value for them all, or a list or array with one for each."""
        with self._editing() as transaction:
            native = transaction._native
            if is_one_row(rows):
                native.set(column, [rows], value)
                return
            rows = row_numbers(rows, len(self))
            if isinstance(value, list | tuple | range):
                native.set_values(column, rows, list(value))
            elif is_array(value):
                native.set_values(column, rows, one_column(value, column))
            else:
                native.set(column, rows, value)

    @retrying
    def set_where(self, column: str, where: str, value: Any, *, params: Params = None, dry_run: bool = False) -> int:
        """Set a column to one value in the rows that match, and return how many did."""
        with self._editing() as transaction:
            return transaction._native.set_where(column, parse(where, params), value, dry_run)

    @retrying
    def update(
        self,
        assignments: Mapping[str, Any],
        where: str | None = None,
        *,
        params: Params = None,
        add_columns: bool = False,
        round_floats: bool = False,
        dry_run: bool = False,
    ) -> int:
        """Set columns to what expressions compute, in the rows that match, and return how many did.

        Args:
            assignments: An expression for each column, such as `{"price": "round(price * 1.1, 2)"}`. Every one reads
                the row as it was. Anything but a string is a value as it is.
            where: A filter. Without one, every row is set.
            params: The value of each `?`, first in the expressions and then in `where`.
            add_columns: Whether a name that no column has makes a new one, of its expression's type.
            round_floats: Whether a float column takes the nearest value that it can hold, rather than raise.
            dry_run: Whether to change nothing.
        """
        update = parse_update(assignments, where, params, add_columns, round_floats)
        with self._editing() as transaction:
            return transaction._native.update(update, dry_run)

    @retrying
    def append(self, data: Any, evolve: bool = False) -> int:
        """Add rows, given as to `newchunk.write`, and return how many.

        Columns are matched by name, and one that `data` lacks is NA. With `evolve`, the table gains the columns that
        it lacks, and wider types where no value is lost.
        """
        with self._editing() as transaction:
            rows = source_unless_empty(data)
            return 0 if rows is None else transaction._native.append(rows, evolve)

    @retrying
    def upsert(
        self,
        data: Any,
        on: Names | None = None,
        when: Literal["both", "matched", "new"] = "both",
        duplicates: Literal["error", "first", "last"] = "error",
        evolve: bool = False,
    ) -> Upserted:
        """Update the rows that agree with one of `data` in the key columns, and add the rest of `data`.

        Returns the number of rows in `data`, as an int that also has `updated` and `inserted`.

        Args:
            data: As for `append`. Each part leaves alone the columns that it lacks.
            on: The columns to match by. By default, the table's key.
            when: `"matched"` only updates, and `"new"` only inserts.
            duplicates: Which to take of the rows of `data` that share a key.
            evolve: As for `append`.
        """
        keys = [] if on is None else names(on)
        if on is not None and not keys:
            raise ValueError("an upsert needs a key column")
        with self._editing() as transaction:
            rows = source_unless_empty(data, keep_apart=True)
            if rows is None:
                return Upserted(0)
            return Upserted(*transaction._native.upsert(rows, keys, when, duplicates, evolve))

    @retrying
    def delete(
        self, rows: Rows | None = None, *, where: str | None = None, params: Params = None, dry_run: bool = False
    ) -> int:
        """Delete rows by number or by a filter, which moves the later rows up, and return how many."""
        if (rows is None) == (where is None):
            raise TypeError("delete takes either rows or where")
        condition = parse_optional(where, params)
        with self._editing() as transaction:
            if condition is not None:
                return transaction._native.delete_where(condition, dry_run)
            return transaction._native.delete(row_numbers(rows, len(self)), dry_run)

    @retrying
    def add_column(self, name: str, values: Any = None, dtype: Any = None) -> None:
        """Add a column after the others, from a list or array with a value for each row, or one value for all.

        `dtype` is a name such as `"i32"`, a pyarrow type or a NumPy dtype. By default it follows from the values.
        A pandas Series is aligned by its index.
        """
        dtype = None if dtype is None else column_type(dtype)
        if values is None and dtype is None:
            raise TypeError("a column needs values or a dtype")
        with self._editing() as transaction:
            if isinstance(values, list | tuple) and dtype is not None:
                transaction._native.add_column(name, list(values), dtype)
            elif isinstance(values, list | tuple | range) or is_array(values):
                transaction._native.add_column(name, _in_row_order(values, name, transaction), dtype)
            else:
                dtype = one_column([values], name).field(0) if dtype is None else dtype
                transaction._native.add_filled_column(name, values, dtype)

    @retrying
    def replace_column(self, name: str, values: Any) -> None:
        """Replace every value of a column, which takes the type of the new ones. A pandas Series is aligned."""
        with self._editing() as transaction:
            transaction._native.replace_column(name, _in_row_order(values, name, transaction))

    @retrying
    def cast_column(self, name: str, dtype: Any, *, round_floats: bool = False) -> None:
        """Change a column's type, if every value survives. With `round_floats`, a float type takes the nearest."""
        import pyarrow as pa

        with self._editing() as transaction:
            if isinstance(dtype, pa.DataType):
                # A cast gives the stored type alone, and forgets the rest of an Arrow type.
                present = transaction._native.view().scan([name]).batches().schema.types[0]
                if present == dtype:
                    return
                if isinstance(present, pa.BaseExtensionType) and isinstance(dtype, pa.BaseExtensionType):
                    raise TypeError(f"column {name!r}: a cast cannot change an extension type; replace the column")
            transaction._native.cast_column(name, column_type(dtype), round_floats)

    @retrying
    def rename_column(self, name: str, new_name: str) -> None:
        """Give a column another name."""
        with self._editing() as transaction:
            transaction._native.rename_column(name, new_name)

    @retrying
    def drop_column(self, name: str) -> None:
        """Remove a column. Its bytes stay in the file until a compaction."""
        with self._editing() as transaction:
            transaction._native.drop_column(name)

    @retrying
    def set_key(self, columns: Names | None) -> None:
        """Make columns the key, in place of any other, or with None leave the table without one.

        No two rows may agree in all of them, now or after any later change, and none may be NA. Floats cannot be in a
        key. It has an index, and `get` and `upsert` go by it.
        """
        with self._editing() as transaction:
            transaction._native.set_key([] if columns is None else names(columns))

    @retrying
    def create_index(self, column: str) -> None:
        """Give a column an index, which speeds `=` and `in` and takes under 4 bytes a row."""
        with self._editing() as transaction:
            transaction._native.create_index(column)

    @retrying
    def drop_index(self, column: str) -> None:
        """Undo `create_index`."""
        with self._editing() as transaction:
            transaction._native.drop_index(column)

    @retrying
    def rebuild_indexes(self) -> None:
        """Build every index again from the rows, which mends one that `verify` calls damaged."""
        with self._editing() as transaction:
            transaction._native.rebuild_indexes()


def _in_row_order(values: Any, name: str, transaction: TransactionBase) -> Any:
    """A table of one column, with a value for each row."""
    from ._columns import only_column
    from ._objects import in_column

    values = only_column(values)
    if is_instance(values, "pandas", "Series"):
        from ._from_pandas import aligned
        from ._to_pandas import read_index

        index = read_index(transaction._native.view(), values.index.names)
        with in_column(name):
            values = aligned(values, index)
    return one_column(values, name)
