"""The forms in which callers give keys, and what an upsert returns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self

from ._kinds import is_array, is_instance


class Upserted(int):
    """The number of rows that an upsert was given, and what became of them."""

    #: The rows of the table that had a matching key, whether or not a value changed.
    updated: int
    #: The rows that were added.
    inserted: int

    def __new__(cls, rows: int, updated: int = 0, inserted: int = 0) -> Self:
        done = super().__new__(cls, rows)
        done.updated, done.inserted = updated, inserted
        return done


def key_columns(keys: Any, key: list[str]) -> list[Any]:
    """A list or array of the values to find, for each column of a table's `key`."""
    if not key:
        raise ValueError("the table has no key: give it one with set_key, or filter with where")
    if isinstance(keys, Mapping) or hasattr(keys, "column_names") or _is_frame(keys):
        columns = [_items(keys[name]) for name in key]
        if len({len(column) for column in columns}) > 1:
            raise ValueError(f"the columns {key} of the keys differ in length")
        return columns
    if len(key) == 1:
        items = _items(keys)
        if not isinstance(items, list):
            return [items]
        return [[item[0] if isinstance(item, tuple) and len(item) == 1 else item for item in items]]
    rows = [keys] if isinstance(keys, tuple) and keys and not isinstance(keys[0], tuple | list) else list(keys)
    for row in rows:
        if not isinstance(row, tuple | list) or len(row) != len(key):
            raise ValueError(f"a key is a tuple with a value for each of {key}, not {row!r}")
    return [[row[place] for row in rows] for place in range(len(key))]


def _is_frame(keys: object) -> bool:
    return is_instance(keys, "pandas", "DataFrame") or is_instance(keys, "polars", "DataFrame")


def _items(values: Any) -> Any:
    """An array as it is, and one value or several as a list."""
    if is_array(values):
        return values
    is_one = isinstance(values, str | bytes | bytearray) or not isinstance(values, Iterable)
    return [values] if is_one else list(values)
