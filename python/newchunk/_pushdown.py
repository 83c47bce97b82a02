"""Conditions that query engines hand down to a scan.

They only skip row groups, and the engine's own predicate still tests every row. So a condition may be weaker than the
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
        view.scan([], rows=range(0), skip_by=condition).row_numbers()
    except (TypeError, ValueError):
        if operator == "and":
            return both(usable(view, left), usable(view, right))
        return None
    return condition
