"""Has pyarrow evaluate expressions on a dataset's rows.

It lacks many kernels for dictionaries and `decimal64`, so the columns that it uses get their plain types first.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds


def computed(rows: pa.Table, columns: Sequence[str] | Mapping[str, pc.Expression], used: list[str]) -> pa.Table:
    """The values of expressions, or of paths into structs, which use no column but `used`."""
    rows = rows.select(used)
    for index, kind in enumerate(rows.schema.types):
        if (plain := _plain(kind)) != kind:
            rows = rows.set_column(index, used[index], rows.column(index).cast(plain))
    return ds.InMemoryDataset(rows).to_table(columns, use_threads=False)


def filtered(rows: pa.Table, predicate: pc.Expression, used: list[str]) -> pa.Table:
    """The rows for which the predicate is true, with the types that they had."""
    return rows.filter(computed(rows, {"kept": predicate}, used)["kept"])


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return pa.decimal128(kind.precision, kind.scale) if pa.types.is_decimal(kind) and kind.bit_width < 128 else kind
