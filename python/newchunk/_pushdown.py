"""Conditions that query engines hand down to a scan.

They only skip, and the engine's own predicate still tests every row that is read. So a condition may be weaker than the
predicate, or None where nothing is known, but never stronger.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _native

#: `("and" | "or", condition, condition)` or `(operator, column, value)`.
Condition: TypeAlias = "tuple[str, Any, Any] | None"

#: What a comparison becomes when its sides are swapped.
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def both(left: Condition, right: Condition) -> Condition:
    return ("and", left, right) if left and right else left or right


def either(left: Condition, right: Condition) -> Condition:
    return ("or", left, right) if left and right else None


def compare(operator: str, column: str, values: Sequence[Any]) -> Condition:
    """A column against one pyarrow scalar, or for `in` against several. Engines differ on NaN and null."""
    import pyarrow as pa

    for value in values:
        if not value.is_valid or (pa.types.is_floating(value.type) and value.as_py() != value.as_py()):
            return None
    return operator, column, list(values) if operator == "in" else values[0]


def usable(view: _native.View, condition: Condition) -> Condition:
    """The condition without the parts that the scan refuses, such as those on types that have no order."""
    if condition is None:
        return None
    operator, left, right = condition
    try:
        view.check(condition)
    except (TypeError, ValueError):
        if operator == "and":
            return both(usable(view, left), usable(view, right))
        return None
    return condition


def row_filter(view: _native.View, condition: Condition) -> Condition:
    """The part of a usable condition with which the scan passes over single rows too.

    Floats are left out, since a NaN row must reach the engine.
    """
    floats = {name for name, dtype in view.types() if dtype in ("f16", "bf16", "f32", "f64")}
    return _without(condition, floats)


def _without(condition: Condition, columns: set[str]) -> Condition:
    if condition is None:
        return None
    operator, left, right = condition
    if operator in ("and", "or"):
        return (both if operator == "and" else either)(_without(left, columns), _without(right, columns))
    return None if left in columns else condition
