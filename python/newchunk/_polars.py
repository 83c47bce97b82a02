"""A table as a source for Polars."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from polars.io.plugins import register_io_source

from . import _native
from ._arrow_types import with_leaves
from ._errors import UnsupportedError
from ._pushdown import MIRRORED, UNKNOWN, Condition, Translation

_COMPARISONS = {"Eq": "=", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}
_TESTS = {"IsNull": "is null", "IsNotNull": "is not null", "IsNan": "is nan"}

# Checking each value of a longer list costs more than skipping is likely to save.
_MAX_LISTED = 256

_MAX_DIGITS = 38

# Each frame costs the engine a fixed time, so what a filter leaves of several row groups is handed over together.
_FEWEST_ROWS = 1 << 13
_MOST_JOINED = 16


def lazy_frame(view: _native.View, chosen: list[str] | None) -> pl.LazyFrame:
    stored = view.scan(chosen).batches().schema
    casts = {field.name: kind for field in stored if (kind := _type_for(field)) != field.type}
    schema = _schema(pa.schema(field.with_type(casts.get(field.name, field.type)) for field in stored))

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _batch_size: int | None
    ) -> Iterator[pl.DataFrame]:
        predicate = None if predicate is None else _without_hints(predicate)
        condition, is_whole = UNKNOWN if predicate is None else _translate(predicate, schema)
        kept, skip_by, is_exact = view.pushdown(condition, nan_is_greatest=True)
        if is_whole and is_exact:
            predicate = skip_by = None
        needed = columns = list(schema) if columns is None else columns
        if predicate is not None:
            needed = list(dict.fromkeys([*columns, *predicate.meta.root_names()]))
        # The limit counts rows before the predicate. Polars holds all text as views.
        rows = None if limit is None else range(min(limit, len(view)))
        is_empty = True
        batches = view.scan(needed, kept, rows, skip_by, string_view=True).reading_ahead().batches()
        for frame in _frames(_cast(batch, casts) for batch in batches):
            if predicate is not None:
                # Polars does not apply a predicate that it has handed down.
                frame = frame.filter(predicate)
            is_empty = False
            yield frame if needed == columns else frame.select(frame[name] for name in columns)
        if is_empty:
            yield pl.DataFrame(schema={name: schema[name] for name in columns})

    return register_io_source(source, schema=schema, is_pure=True)


def _type_for(field: pa.Field) -> pa.DataType:
    """The nearest type with the same values that Polars has."""

    def nearest(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_decimal(kind):
            scale = max(kind.scale, 0)
            precision = max(kind.precision - min(kind.scale, 0), scale)
            if precision > _MAX_DIGITS:
                raise _no_type(field)
            is_known = (precision, scale) == (kind.precision, kind.scale) and not pa.types.is_decimal256(kind)
            return kind if is_known else pa.decimal128(precision, scale)
        # Of the fixed offsets, Polars has only whole hours.
        if pa.types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")) and not kind.tz.endswith("00"):
            return pa.timestamp(kind.unit, "UTC")
        return kind

    return with_leaves(field.type.value_type if pa.types.is_run_end_encoded(field.type) else field.type, nearest)


def _cast(batch: pa.RecordBatch, casts: dict[str, pa.DataType]) -> pa.RecordBatch:
    for name in casts.keys() & batch.schema.names if casts else ():
        column = pc.run_end_decode(batch[name]) if pa.types.is_run_end_encoded(batch[name].type) else batch[name]
        field = batch.field(name).with_type(casts[name])
        batch = batch.set_column(batch.schema.get_field_index(name), field, column.cast(field.type))
    return batch


def _no_type(field: pa.Field) -> UnsupportedError:
    return UnsupportedError(f"Polars has no type for column {field.name!r}, of {field.type}: choose other columns")


def _frames(batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        waiting.append(pl.DataFrame(batch))
        if len(waiting) == _MOST_JOINED or sum(map(len, waiting)) >= _FEWEST_ROWS:
            yield pl.concat(waiting, rechunk=False)
            waiting = []
    if waiting:
        yield pl.concat(waiting, rechunk=False)


def _schema(arrow: pa.Schema) -> pl.Schema:
    try:
        # Only the second step checks the precision of a decimal.
        return pl.DataFrame(schema=pl.DataFrame(pa.Table.from_batches([], arrow)).schema).schema
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        if len(arrow) == 1:
            raise _no_type(arrow.field(0)) from error
    return pl.Schema([column for field in arrow for column in _schema(pa.schema([field])).items()])


def _tree(expression: pl.Expr) -> Any:
    """The expression's structure, which Polars offers only as JSON. None if it holds a Python function, say."""
    try:
        return json.loads(expression.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, RecursionError):
        return None


def _without_hints(predicate: pl.Expr) -> pl.Expr | None:
    """Polars may join a hint for a top-k query to the predicate, which `filter` cannot evaluate."""
    if "dynamic_pred" not in str(predicate):
        return predicate
    match _tree(predicate):
        case {"Display": _}:
            return None
        case {"BinaryExpr": {"op": "And"}}:
            kept = [side for side in map(_without_hints, predicate.meta.pop()) if side is not None]
            return pl.all_horizontal(kept) if kept else None
    return predicate


def _translate(predicate: pl.Expr, schema: pl.Schema) -> Translation:
    try:
        return _translate_tree(_tree(predicate), schema)
    except RecursionError:
        return UNKNOWN


def _translate_tree(tree: Any, schema: pl.Schema) -> Translation:
    """Whatever is not recognised is left to Polars, so a change there can cost speed but not rows."""
    match tree:
        case {"BinaryExpr": {"op": "And" | "LogicalAnd", "left": left, "right": right}}:
            return _translate_tree(left, schema) & _translate_tree(right, schema)
        case {"BinaryExpr": {"op": "Or" | "LogicalOr", "left": left, "right": right}}:
            return _translate_tree(left, schema) | _translate_tree(right, schema)
        case {
            "Function": {"input": [column, low, high], "function": {"Boolean": {"IsBetween": {"closed": closed}}}}
        } if closed in _BOUNDS:
            above, below = _BOUNDS[closed]
            first, second = _comparison(above, column, low, schema), _comparison(below, column, high, schema)
            return Translation.of(first) & Translation.of(second)
        # This is how DuckDB writes IN.
        case {"Ternary": {"truthy": {"Literal": {"Scalar": {"Null": _}}}, "falsy": otherwise}}:
            return _translate_tree(otherwise, schema) & UNKNOWN
    return Translation.of(_test(tree, schema))


def _test(tree: Any, schema: pl.Schema) -> Condition:
    match tree:
        case {"BinaryExpr": {"op": str(name), "left": left, "right": right}} if name in _COMPARISONS:
            operator = _COMPARISONS[name]
            return _comparison(operator, left, right, schema) or _comparison(MIRRORED[operator], right, left, schema)
        case {"Column": str(name)} if schema[name] == pl.Boolean:
            return "=", name, True
        case {"Function": {"input": [{"Column": name}], "function": {"Boolean": str(test)}}} if test in _TESTS:
            return _TESTS[test], name, None
        case {"Function": {"input": [column, values], "function": {"Boolean": {"IsIn": _}}}}:
            return _comparison("in", column, values, schema)
    return None


def _comparison(operator: str, column: Any, literal: Any, schema: pl.Schema) -> Condition:
    match column:
        case {"Column": str(name)}:
            dtype = schema[name]
        case {"Cast": {"expr": {"Column": str(name)}, "dtype": {"Literal": "String"}}} if (
            schema[name] == pl.Categorical
        ):
            dtype = schema[name]
        # More digits at the same scale change no value.
        case {"Cast": {"expr": {"Column": str(name)}, "dtype": {"Literal": {"Decimal": [38, scale]}}}} if (
            isinstance(own := schema[name], pl.Decimal) and own.scale == scale
        ):
            dtype = own
        case _:
            return None
    values = _literal(literal)
    if values is None:
        return None
    if operator == "in" and values.dtype == pl.List and len(values) == 1 and values[0] is not None:
        values = values[0]
    # With other types the engine casts one side, by rules of its own.
    is_label = dtype == pl.Categorical and values.dtype == pl.String and operator in ("=", "!=", "in")
    is_alike = values.dtype == dtype and not isinstance(dtype, pl.Categorical | pl.Enum) and not dtype.is_nested()
    if isinstance(dtype, pl.Decimal) and isinstance(values.dtype, pl.Decimal):
        is_alike = dtype.scale == values.dtype.scale or (dtype.scale > values.dtype.scale and operator != "in")
    if not (is_label or is_alike) or not 1 <= len(values) <= (_MAX_LISTED if operator == "in" else 1):
        return None
    # Polars can be told to let null equal null.
    if values.has_nulls():
        return None
    return operator, name, values.to_arrow() if operator == "in" else values.to_arrow()[0]


def _literal(tree: Any) -> pl.Series | None:
    if "Literal" not in tree:
        return None
    try:
        return pl.select(pl.Expr.deserialize(io.StringIO(json.dumps(tree)), format="json")).to_series()
    except pl.exceptions.PolarsError:
        # JSON has no NaN or infinity.
        return None
