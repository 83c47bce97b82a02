"""What DuckDB 2.0 can learn of a dataset beyond pyarrow's interface: its size, and which filters it takes.

Without the size, DuckDB takes every dataset for tiny and builds its joins from the wrong side. It also keeps its
filters on `decimal64` to itself. Its interface for sources is not public, so only this module uses it, and only in that
version.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import and_

import duckdb
import pyarrow as pa
from duckdb._sources import ArrowScanSource
from duckdb._sources.nodes import Binary, Col, In, Lit, Node, Postfix, Unary, exact_value

from . import _native
from ._arrow_expression import family
from ._dataset import Dataset
from ._pushdown import MIRRORED, UNKNOWN, Translation


class DuckDataset(Dataset, ArrowScanSource):
    """A dataset that DuckDB reads as a source of its own."""

    schema_is_stable = True

    def __arrow_c_schema__(self) -> object:
        # DuckDB's own error names no column, and for a negative scale it shuts the database.
        for field in self._columns_without_a_type:
            place = f'{self._file}, column "{field.name}"' if self._file else f'column "{field.name}"'
            advice = "choose others with to_dataset(columns)"
            raise duckdb.NotImplementedException(f"{place}: DuckDB has no type for {field.type}: {advice}")
        return self.schema.__arrow_c_schema__()

    def rows(self) -> int | None:
        return len(self._view) if self._kept is None else None

    def accepts(self, predicate: Node) -> bool:
        return self._kept is None and self._pushdown([predicate])[1]

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Node]) -> tuple[object, bool]:
        chosen = self._names if columns is None else [self._names[position] for position in columns]
        if self._kept is not None:
            return self.scanner(chosen).__arrow_c_stream__(), True
        kept, is_exact = self._pushdown(filters) if filters else (None, True)
        if not is_exact:
            raise ValueError("the filters of this query are nested too deeply to be joined")
        return self._scan(chosen, kept).stream(), True

    @cached_property
    def _names(self) -> list[str]:
        return list(self.schema.names)

    @cached_property
    def _columns_without_a_type(self) -> list[pa.Field]:
        return [field for field in self.schema if not _has_type(field.type)]

    def _pushdown(self, predicates: Sequence[Node]) -> tuple[_native.Filter | None, bool]:
        """The filter for some predicates, and whether it is exact."""
        try:
            condition, is_whole = reduce(and_, (_translate(each, self.schema) for each in predicates))
        except RecursionError:
            return None, False
        kept, _, is_exact = self._view.pushdown(condition, nan_is_greatest=True)
        return kept, is_whole and is_exact


def _translate(node: Node, schema: pa.Schema) -> Translation:
    match node:
        case Binary("AND", left, right):
            return _translate(left, schema) & _translate(right, schema)
        case Binary("OR", left, right):
            return _translate(left, schema) | _translate(right, schema)
        case Unary("NOT", operand):
            return ~_translate(operand, schema)
        case Postfix("IS NULL" | "IS NOT NULL" as test, Col([name])) if family(schema, name):
            return Translation.of((test.lower(), name, None))
        case Binary(operator, Col([name]), constant) if operator in MIRRORED and family(schema, name):
            return Translation.of((operator, name, values[0]) if (values := _values([constant])) else None)
        case In(Col([name]), constants) if family(schema, name):
            return Translation.of(("in", name, values) if (values := _values(constants)) else None)
    return UNKNOWN


def _values(constants: Sequence[Node]) -> list[object] | None:
    """The values of constants, which have their column's type, unless Python's form of one is not exact."""
    values = []
    for constant in constants:
        if not isinstance(constant, Lit) or not exact_value(constant):
            return None
        is_zoned = constant.type == "TIMESTAMP WITH TIME ZONE"
        values.append(pa.scalar(constant.value, pa.timestamp("us", "UTC")) if is_zoned else constant.value)
    return values


def _has_type(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.BaseExtensionType):
        return _has_type(kind.storage_type)
    if pa.types.is_decimal(kind):
        return not pa.types.is_decimal256(kind) and bool(0 <= kind.scale <= kind.precision)
    if pa.types.is_float16(kind) or isinstance(kind, pa.DenseUnionType):
        return False
    # DuckDB takes a member's id for its position.
    if isinstance(kind, pa.SparseUnionType) and kind.type_codes != list(range(kind.num_fields)):
        return False
    return all(_has_type(kind.field(index).type) for index in range(kind.num_fields))
