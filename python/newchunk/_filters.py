"""Filters and updates from their text and parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import Any, TypeAlias

from . import _native

#: The values of the `?` in a filter, in order.
Params: TypeAlias = "Sequence[Any] | None"


def parse(where: str, params: Params) -> _native.Filter:
    return _native.Filter(_text(where), _values(params))


def parse_update(
    assignments: Mapping[str, Any], where: str | None, params: Params, add_columns: bool, round_floats: bool
) -> _native.Update:
    if not isinstance(assignments, Mapping) or not all(isinstance(name, str) for name in assignments):
        raise TypeError('an update is a dict from names to expressions, such as {"price": "price * 1.1"}')
    quoted = {name: '"' + name.replace('"', '""') + '"' for name in assignments}
    texts = [f"{quoted[name]} = {value}" for name, value in assignments.items() if isinstance(value, str)]
    constants = [(name, value) for name, value in assignments.items() if not isinstance(value, str)]
    condition = None if where is None else _text(where)
    return _native.Update(texts, constants, condition, _values(params), add_columns, round_floats)


def _text(where: object) -> str:
    if not isinstance(where, str):
        raise TypeError(f'a filter is text such as "delay > 60", not {type(where).__name__}')
    return where


def _values(params: Params) -> list[Any]:
    if isinstance(params, str | bytes | Mapping | Set):
        raise TypeError(f"params is a list with a value for each ?, not {type(params).__name__}")
    return [] if params is None else [_listed(value) for value in params]


def parse_optional(where: str | None, params: Params) -> _native.Filter | None:
    if where is None and params is not None:
        raise TypeError("params fills in the ? of a filter, and there is no where")
    return None if where is None else parse(where, params)


def _listed(value: Any) -> Any:
    """Any collection serves for `x in ?`."""
    return list(value) if isinstance(value, Set | range) else value
