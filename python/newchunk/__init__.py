"""A compressed column store that you can edit.

`write` and `open` are for tables, `write_tensors` and `open_tensors` for arrays, and `NewChunk` and `Chunk` for one
compressed vector. `newchunk.dask` reads and writes on many machines.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._errors import (
    BusyError,
    CommitUnknownError,
    ConflictError,
    CorruptError,
    Error,
    InternalError,
    NotAStoreError,
    ReadOnlyError,
    SnapshotExpiredError,
    UnknownNameError,
    UnsupportedError,
)
from ._handle import Cleaned
from ._keys import Upserted
from ._native import __version__
from ._reading import Rollups, ScanCounts
from ._table import Table, Transaction, open, write
from ._versions import Commit, Diff, Retention, salvage

if TYPE_CHECKING:
    from ._chunks import Chunk, NewChunk
    from ._tensor import Tensor
    from ._tensor_store import TensorStore, TensorTransaction, open_tensors, write_tensors
else:

    def __getattr__(name: str) -> object:
        # These import NumPy, which would be most of the time that the `newchunk` command takes to start.
        if name not in __all__:
            raise AttributeError(f"module 'newchunk' has no attribute {name!r}")
        return getattr(import_module("._chunks" if name.endswith("Chunk") else "._tensor_store", __name__), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "BusyError",
    "Chunk",
    "Cleaned",
    "Commit",
    "CommitUnknownError",
    "ConflictError",
    "CorruptError",
    "Diff",
    "Error",
    "InternalError",
    "NewChunk",
    "NotAStoreError",
    "ReadOnlyError",
    "Retention",
    "Rollups",
    "ScanCounts",
    "SnapshotExpiredError",
    "Table",
    "Tensor",
    "TensorStore",
    "TensorTransaction",
    "Transaction",
    "UnknownNameError",
    "UnsupportedError",
    "Upserted",
    "__version__",
    "open",
    "open_tensors",
    "salvage",
    "write",
    "write_tensors",
]
