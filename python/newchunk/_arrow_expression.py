"""Reads a pyarrow expression: which columns it uses, and what a scan can say of it.

pyarrow shows the structure only when it pickles one: as an IPC file whose metadata lists the nodes in order and whose
columns hold the literals. Whatever is not recognised is left to pyarrow, so a change there can cost speed but not rows.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from . import _native
from ._pushdown import MIRRORED, UNKNOWN, Condition, Translation, both

_COMPARISONS = {"equal": "=", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}


@dataclass
class _Call:
    function: str
    arguments: list[_Node]
    options: pa.StructScalar | None


@dataclass
class _Field:
    path: list[str]


_Node: TypeAlias = "_Call | _Field | pa.Scalar"


def columns_of(expression: pc.Expression, schema: pa.Schema) -> list[str]:
    """The columns that the expression may use."""
    tree = _tree(expression)
    if tree is None:
        return list(schema.names)
    used, waiting = set(), [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, _Field):
            used.add(node.path[0])
        elif isinstance(node, _Call):
            waiting.extend(node.arguments)
    return [name for name in schema.names if name in used]


def translate(expression: pc.Expression, schema: pa.Schema) -> Translation:
    try:
        return _translate(_tree(expression), schema)
    except RecursionError:
        return UNKNOWN


def _tree(expression: pc.Expression) -> _Node | None:
    try:
        _, (buffer,) = expression.__reduce__()
        literals = pa.ipc.open_file(buffer).get_batch(0)
        tokens = deque(_native.ordered_metadata(literals.schema.serialize().to_pybytes()) or ())
        node = _take_node(tokens, literals)
    except (pa.ArrowException, ValueError, IndexError, RecursionError):
        return None
    return None if tokens else node


def _take_node(tokens: deque[tuple[str, str]], literals: pa.RecordBatch) -> _Node:
    kind, text = tokens.popleft()
    if kind == "literal":
        return literals.column(int(text))[0]
    if kind == "field_ref":
        return _Field([text])
    if kind == "nested_field_ref" and all(tokens[step][0] == "field_ref" for step in range(int(text))):
        return _Field([tokens.popleft()[1] for _ in range(int(text))])
    if kind != "call":
        raise ValueError(f"an expression has a node of the unknown kind {kind!r}")
    arguments, options = [], None
    while tokens[0][0] != "end":
        if tokens[0][0] == "options":
            options = literals.column(int(tokens.popleft()[1]))[0]
        else:
            arguments.append(_take_node(tokens, literals))
    tokens.popleft()
    return _Call(text, arguments, options)


def _translate(node: Any, schema: pa.Schema) -> Translation:
    match node:
        case _Call("and_kleene" | "or_kleene" as function, [first, second]):
            left, right = _translate(first, schema), _translate(second, schema)
            return left & right if function == "and_kleene" else left | right
        case _Call("invert", [operand]):
            return ~_translate(operand, schema)
    return Translation.of(_test(node, schema))


def _test(node: Any, schema: pa.Schema) -> Condition:
    match node:
        case _Field([name]) if family(schema, name) == "bool":
            return "=", name, True
        case _Call(function, [_Field([name]), pa.Scalar() as value]) if function in _COMPARISONS:
            return (_COMPARISONS[function], name, value) if _is_alike(schema, name, value.type) else None
        case _Call(function, [pa.Scalar() as value, _Field([name])]) if function in _COMPARISONS:
            return (MIRRORED[_COMPARISONS[function]], name, value) if _is_alike(schema, name, value.type) else None
        case _Call("is_valid", [_Field([name])]) if family(schema, name):
            return "is not null", name, None
        case _Call("is_null", [_Field([name])], options) if family(schema, name):
            return None if options is not None and options["nan_is_null"].as_py() else ("is null", name, None)
        case _Call("is_nan", [_Field([name])]) if family(schema, name) == "float":
            return "is nan", name, None
        # Of a null, pyarrow's test is false rather than unknown.
        case _Call("is_in", [_Field([name])], options) if membership := _membership(schema, name, options):
            return both(membership, ("is not null", name, None))
        # This is how DuckDB makes it unknown again.
        case _Call(
            "if_else",
            [_Call("is_valid", [field]), _Call("is_in", [_Field([name]) as same], options), pa.Scalar() as other],
        ) if field == same and not other.is_valid:
            return _membership(schema, name, options)
    return None


def _membership(schema: pa.Schema, name: str, options: pa.StructScalar) -> Condition:
    values = options["value_set"].values
    # pyarrow casts the set to the column's type, and finds floats by their bits.
    is_plain = family(schema, name) != "float" and _is_alike(schema, name, values.type)
    if is_plain and values.null_count == 0 and options["null_matching_behavior"].as_py() in (0, 1):
        return "in", name, values
    return None


def _is_alike(schema: pa.Schema, name: str, literal: pa.DataType) -> bool:
    """Whether pyarrow compares the column with such a literal by value, with no cast that could round."""
    ours, theirs = family(schema, name), _family_of(literal)
    return ours is not None and (ours == theirs or (ours, theirs) == ("decimal", "integer"))


def family(schema: pa.Schema, name: str) -> str | None:
    """What sort of values a column has, if it is one that engines compare as a filter does."""
    index = schema.get_field_index(name)
    return None if index < 0 else _family_of(schema.field(index).type)


def _family_of(kind: pa.DataType) -> str | None:
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_timestamp(kind):
        return "zoned" if kind.tz else "local"
    families = {
        "bool": pa.types.is_boolean(kind),
        "integer": pa.types.is_integer(kind),
        "float": pa.types.is_float32(kind) or pa.types.is_float64(kind),
        "decimal": pa.types.is_decimal(kind),
        "text": pa.types.is_string(kind) or pa.types.is_large_string(kind),
        "bytes": pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind),
        "date": pa.types.is_date32(kind),
        "time": pa.types.is_time(kind),
        "duration": pa.types.is_duration(kind),
    }
    return next((name for name, is_member in families.items() if is_member), None)
