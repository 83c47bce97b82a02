"""The numbers of the rows that a read gives, as a column beside them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray

    from . import _native


def numbers_of(scan: _native.Scan) -> NDArray[np.int64]:
    import numpy as np

    return np.frombuffer(scan.row_numbers(), np.int64)


def number_field(name: bool | str, taken: list[Any]) -> pa.Field:
    import pyarrow as pa

    if not isinstance(name, bool | str):
        raise TypeError(f"row_numbers is True or the name of a column, not {type(name).__name__}")
    name = name if isinstance(name, str) else "row_number"
    if name in taken:
        raise ValueError(f"there is a column {name!r} already: give row_numbers another name")
    return pa.field(name, pa.int64(), nullable=False)


def numbered(rows: pa.Table | pa.RecordBatch, field: pa.Field, numbers: range | NDArray[np.int64]) -> Any:
    import numpy as np
    import pyarrow as pa

    array = np.arange(numbers.start, numbers.stop, numbers.step) if isinstance(numbers, range) else numbers
    return type(rows).from_arrays([pa.array(array, field.type), *rows.columns], schema=rows.schema.insert(0, field))


def all_numbered(
    batches: Iterable[pa.RecordBatch], field: pa.Field, numbers: range | NDArray[np.int64]
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield numbered(batch, field, numbers[: len(batch)])
        numbers = numbers[len(batch) :]
