"""Conditions that query engines hand down to a scan.

A condition may be weaker than the engine's predicate, or None where nothing is known, but never stronger. How much of
it is safe to use is decided by `View.pushdown`, in Rust.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

#: `("and" | "or", condition, condition)`, `("not", condition, None)` or `(operator, column, value)`. The value of `in`
#: is a pyarrow array or a list.
Condition: TypeAlias = "tuple[str, Any, Any] | None"

#: What a comparison becomes when its sides are swapped.
MIRRORED = {"=": "=", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def both(left: Condition, right: Condition) -> Condition:
    return ("and", left, right) if left and right else left or right


def either(left: Condition, right: Condition) -> Condition:
    return ("or", left, right) if left and right else None


class Translation(NamedTuple):
    """What has been made of an engine's predicate."""

    condition: Condition
    #: Whether the condition means just what the predicate does, rather than less.
    is_whole: bool

    @staticmethod
    def of(condition: Condition) -> Translation:
        return Translation(condition, condition is not None)

    def __and__(self, other: Translation) -> Translation:
        return Translation(both(self.condition, other.condition), self.is_whole and other.is_whole)

    def __or__(self, other: Translation) -> Translation:
        return Translation(either(self.condition, other.condition), self.is_whole and other.is_whole)

    def __invert__(self) -> Translation:
        return Translation(("not", self.condition, None), True) if self.is_whole else UNKNOWN


UNKNOWN = Translation(None, False)
