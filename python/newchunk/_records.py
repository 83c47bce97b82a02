"""Rows that are given one by one, as dicts, dataclasses or named tuples."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ._kinds import is_array

# One row group, which bounds the memory that a generator's records take.
_RECORDS_AT_ONCE = 65_536


def is_record(data: object) -> bool:
    """A dict in which every value could be a column is a table, and any other is a record."""
    if isinstance(data, Mapping):
        return any(map(_is_one_value, data.values()))
    return _has_fields(data)


def is_lone_record(data: object) -> bool:
    """As `is_record`, but a dict that mixes columns with single values is left to fail as a table."""
    if isinstance(data, Mapping):
        return bool(data) and all(map(_is_one_value, data.values()))
    return _has_fields(data)


def as_columns(records: Iterable[Any], keep_apart: bool) -> Iterator[dict[str, list[Any]]]:
    """Many records at a time. A field that one lacks is None, unless records of different fields are kept apart."""
    rows = itertools.starmap(_fields, enumerate(records))
    for _, run in itertools.groupby(rows, frozenset) if keep_apart else [(None, rows)]:
        while batch := list(itertools.islice(run, _RECORDS_AT_ONCE)):
            names = dict.fromkeys(itertools.chain.from_iterable(batch))
            yield {name: [row.get(name) for row in batch] for name in names}


def _is_one_value(value: object) -> bool:
    is_whole = isinstance(value, str | bytes | bytearray | Mapping)
    return is_whole or not (isinstance(value, Iterable) or is_array(value))


def _has_fields(data: object) -> bool:
    is_named_tuple = isinstance(data, tuple) and hasattr(data, "_asdict")
    return is_named_tuple or (dataclasses.is_dataclass(data) and not isinstance(data, type))


def _fields(number: int, record: Any) -> Mapping[str, Any]:
    if isinstance(record, Mapping):
        fields = record
    elif _has_fields(record):
        fields = dataclasses.asdict(record) if dataclasses.is_dataclass(type(record)) else record._asdict()
    else:
        raise TypeError(f"record {number} is not a dict, a dataclass or a named tuple, but {type(record).__name__}")
    if not fields:
        raise ValueError(f"record {number} has no fields")
    return fields
