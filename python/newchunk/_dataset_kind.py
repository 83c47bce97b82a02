"""Which kind of dataset suits the engines that are installed."""

from __future__ import annotations

from importlib.util import find_spec

import pyarrow as pa

from . import _native
from ._dataset import Dataset


def dataset_of(view: _native.View, names: list[str] | None, narrow_decimals: bool, file: str | None) -> Dataset:
    kind = Dataset
    if find_spec("duckdb") is not None:
        import duckdb

        if duckdb.__version__.startswith("2.0."):
            from ._duckdb import DuckDataset

            kind = DuckDataset
    return kind(view, names, narrow_decimals and hasattr(pa, "decimal64"), file)
