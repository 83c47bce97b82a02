"""One snapshot of a store, and rows of its table, as a task refers to them."""

from __future__ import annotations

from dataclasses import dataclass

from .. import _native
from .._handle import Handle


@dataclass(frozen=True)
class Source:
    path: str
    snapshot_id: str
    mapped: bool
    table: str | None

    @staticmethod
    def of(handle: Handle) -> Source:
        return Source(handle.path, handle.snapshot_id, handle._options.mapped, handle._named_table())

    def open(self) -> _native.Store:
        """Raises `SnapshotExpiredError` if the store has been compacted or replaced since."""
        return _native.Store(self.path, self.snapshot_id, True, self.mapped, False, 0, None, self.table, None, False)


@dataclass(frozen=True)
class Partition:
    """The rows of a range that pass a filter. The native bytes name the store, the snapshot and the filter."""

    rows: range
    native: bytes

    @staticmethod
    def of(view: _native.View, rows: range, condition: _native.Filter | None) -> Partition:
        return Partition(rows, view.scan(None, condition, rows).partition())
