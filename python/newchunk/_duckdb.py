"""What DuckDB 2.0 can learn of a dataset beyond pyarrow's interface: its size, and which filters it takes.

Without the size, DuckDB takes every dataset for tiny and builds its joins from the wrong side. It also keeps its filters
on `decimal64` to itself. Its interface for sources is not public, so only this module uses it, and only in that version.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, reduce

import pyarrow as pa
from duckdb._sources import ArrowScanSource
from duckdb._sources.nodes import Node, Untranslatable
from duckdb._sources.to_arrow import to_arrow

from ._arrow_compute import plain_type
from ._arrow_expression import translate
from ._dataset import Dataset
from ._pushdown import Condition, both


class DuckDataset(Dataset, ArrowScanSource):  # type: ignore[misc]
    """A dataset that DuckDB reads as a source of its own."""

    schema_is_stable = True

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def rows(self) -> int | None:
        return len(self._view) if self._kept is None else None

    def accepts(self, predicate: Node) -> bool:
        return self._kept is None and self._view.pushdown(self._condition(predicate))[2]

    def stream(self, columns: Sequence[int] | None, filters: Sequence[Node]) -> tuple[object, bool]:
        names = self.schema.names
        chosen = names if columns is None else [names[position] for position in columns]
        if self._kept is not None:
            return self.scanner(chosen).__arrow_c_stream__(), True
        kept, _, is_exact = self._view.pushdown(reduce(both, map(self._condition, filters), None))
        if filters and not is_exact:
            raise ValueError("the filters of this query are nested too deeply to be joined")
        return self._scan(chosen, kept).stream(), True

    @cached_property
    def _filterable(self) -> pa.Schema:
        """The columns in the types for which DuckDB writes a pyarrow expression."""
        return pa.schema(field.with_type(plain_type(field.type)) for field in self.schema)

    def _condition(self, predicate: Node) -> Condition:
        """The predicate by Arrow's rules, with NaN spelled out, or None unless it can be said exactly."""
        try:
            condition, is_whole = translate(to_arrow(predicate, self._filterable), self._filterable)
        except Untranslatable:
            return None
        return condition if is_whole else None
