"""One snapshot of a store, and rows of its table, as a task refers to them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

from .. import _native
from .._handle import Handle, Options
from .._places import Storage


@dataclass(frozen=True)
class Source:
    location: str = field(repr=False)
    snapshot_id: str
    mapped: bool
    table: str | None
    storage: Storage

    @staticmethod
    def of(handle: Handle) -> Source:
        options = handle._options
        return Source(handle._located(), handle.snapshot_id, options.mapped, handle._named_table(), options.storage)

    def open(self) -> _native.Store:
        """Raises `SnapshotExpiredError` if the store has been compacted or replaced since."""
        return _open_once(self) if _native.is_url(self.location) else _open(self)


def _open(source: Source) -> _native.Store:
    options = Options(True, source.mapped, False, 0, table=source.table, storage=source.storage)
    return _native.Store(source.location, source.snapshot_id, *options)


# Opening a URL costs requests, so the tasks of one worker share a handle.
_open_once = lru_cache(maxsize=2)(_open)


@dataclass(frozen=True)
class Partition:
    """The rows of a range that pass a filter. The native bytes name the store, the snapshot and the filter."""

    rows: range
    native: bytes = field(repr=False)

    @staticmethod
    def of(view: _native.View, rows: range, condition: _native.Filter | None) -> Partition:
        return Partition(rows, view.scan(None, condition, rows).partition())
