"""What handles on tables and on tensors share: opening, pickling, versions, upkeep, and the life of a transaction."""

from __future__ import annotations

import os
import threading
import weakref
from datetime import timedelta
from types import TracebackType
from typing import Any, NamedTuple, Self

from . import _native
from ._errors import BusyError, ConflictError
from ._inputs import Names, Presets, StrPath, names, split_presets
from ._places import FileRanges, SeekableFile, Storage, StorageOptions
from ._races import retrying
from ._versions import Commit, Retention, Version, history_of

_MILLISECOND = timedelta(milliseconds=1)


class Options(NamedTuple):
    read_only: bool
    mapped: bool
    auto_compact: bool
    busy_timeout: float
    cache_bytes: int | None = None
    table: str | None = None
    version: Version | None = None
    relaxed: bool = False
    storage: Storage = Storage()


class Cleaned(NamedTuple):
    """What `clean_up` has deleted."""

    objects: int
    bytes: int


class Handle:
    """An open store, which reads one snapshot until it commits or is refreshed."""

    # Set only in a handle that was unpickled and has not been used yet.
    _pending_snapshot: str | None = None
    _opened: _native.Store | None = None
    _writer: tuple[tuple[int, int], weakref.ref[TransactionBase]] | None = None

    def __init__(self, path: StrPath | SeekableFile, options: Options) -> None:
        if isinstance(path, str | os.PathLike):
            self._opened = _native.Store(path, None, *options)
            # What opens it again. Unlike the path that is shown, a URL has its signature here.
            self._location: str | None = os.fspath(path) if _native.is_url(path) else self._opened.path
        else:
            self._opened, self._location = _native.Store(FileRanges(path), None, *options), None
        self._path = self._opened.path
        self._options = options

    @classmethod
    def _beside(cls, other: Handle, store: _native.Store, options: Options) -> Self:
        handle = cls.__new__(cls)
        handle._opened, handle._path, handle._location, handle._options = store, other._path, other._location, options
        return handle

    def _located(self) -> str:
        if self._location is None:
            raise TypeError(f"{self._path} is read from a file object, which another process cannot open")
        return self._location

    @property
    def _store(self) -> _native.Store:
        store = self._opened
        if store is None:
            # Not at unpickling, since an exception there hangs or kills the worker of a process pool.
            if self._pending_snapshot is None:
                raise ValueError(f"{self._path} has been closed")
            store = self._opened = _native.Store(self._located(), self._pending_snapshot, *self._options)
        return store

    def __getstate__(self) -> dict[str, Any]:
        options = self._options._replace(table=self._named_table())
        return {
            "_path": self._path,
            "_location": self._located(),
            "_options": options,
            "_pending_snapshot": self.snapshot_id,
        }

    def _named_table(self) -> str | None:
        """The name that the handle's table has in its snapshot, unless it was opened as the first."""
        if self._options.table is None or self._opened is None:
            return self._options.table
        return self._opened.table_name()

    @property
    def path(self) -> str:
        """The absolute path of the file, or its URL without any query."""
        return self._path

    @property
    def snapshot_id(self) -> str:
        """Names the commit that this handle reads. A pickled handle reads the same one."""
        if self._opened is None and self._pending_snapshot is not None:
            return self._pending_snapshot
        return self._store.snapshot_id()

    @property
    def version(self) -> int:
        """The number of the commit that this handle reads. The first is 1, and a compaction changes none."""
        return self._store.version()

    @property
    def table_names(self) -> list[str]:
        """The names of the store's tables, oldest first. One that was given no name is `"main"`."""
        return self._store.table_names()

    @property
    def tags(self) -> dict[str, int]:
        """The version that each tag names. In a handle on an earlier version, ask `history` instead."""
        return self._store.tags()

    @property
    def retention(self) -> Retention:
        """What `set_retention` has set."""
        versions, millis = self._store.retention()
        most = timedelta.max // _MILLISECOND
        return Retention(versions, None if millis is None else min(millis, most) * _MILLISECOND)

    def history(self) -> list[Commit]:
        """Every version that the file holds now, oldest first: those since the last compaction, and those it kept."""
        return history_of(self._store)

    @retrying
    def tag(self, name: str, version: Version | None = None) -> None:
        """Name a version, by default this handle's, which every compaction then keeps. A tag is not all digits."""
        with TransactionBase._begin(self) as transaction:
            transaction._native.tag(name, self.version if version is None else version)

    @retrying
    def drop_tag(self, name: str) -> None:
        """Remove a tag. Its version stays until a compaction."""
        with TransactionBase._begin(self) as transaction:
            transaction._native.drop_tag(name)

    @retrying
    def set_retention(self, *, versions: int | None = None, age: timedelta | None = None) -> None:
        """Set which earlier versions a compaction keeps, by whichever handle. It keeps those that either names.

        Whatever is set, it keeps the tagged versions, and an automatic one that before the last change of data.

        Args:
            versions: How many before the current one. With 0, that of the last change is not kept either.
            age: Those that were the current one at some time within this long.
        """
        if age is not None and not isinstance(age, timedelta):
            raise TypeError(f"age must be a datetime.timedelta, not {type(age).__name__}")
        if (versions or 0) < 0 or (age is not None and age < timedelta()):
            raise ValueError("versions and age cannot be negative")
        with TransactionBase._begin(self) as transaction:
            transaction._native.set_retention(versions, None if age is None else age // _MILLISECOND)

    def backup(self, path: StrPath, *, overwrite: bool = False, storage_options: StorageOptions | None = None) -> None:
        """Copy this handle's version of the whole store to a new file, while others go on writing.

        The copy has the tags, and the earlier versions that `compact` would keep. If the handle was opened with a
        `version`, it has that one alone. `path` may be a URL, for which `storage_options` are by default the handle's.
        """
        self._store.backup(
            path, overwrite, self._options.storage if storage_options is None else Storage.of(storage_options)
        )

    @property
    def file_len(self) -> int:
        """The bytes of the file as of this snapshot."""
        return self._store.file_len()

    @property
    def preset(self) -> str:
        """The preset that the store was created or last compacted with."""
        return self._store.preset()

    @property
    def metadata(self) -> dict[str, str]:
        """A copy of the keys and values that transactions have set with `set_metadata`."""
        return self._store.metadata()

    def refresh(self) -> None:
        """Catch up with the commits of other handles and processes. One that was opened with a `version` stays."""
        if self._opened is None and self._pending_snapshot is not None and self._options.version is None:
            self._opened = _native.Store(self._located(), None, *self._options)
        self._store.refresh()

    def compact(
        self,
        *,
        preset: Presets | None = None,
        sort_by: Names = (),
        prune_labels: bool = False,
        references: bool | None = None,
    ) -> None:
        """Rewrite the file without its dead bytes, perhaps with another preset or with the rows sorted.

        A key such as `"price desc"` sorts downwards. `prune_labels` drops the categorical labels that no row has.
        `preset` and `references` are as in `write`: the table is compressed again, and the store keeps them.
        Of the earlier versions it keeps only the tagged ones and those that `set_retention` names, and a sort makes a
        new one. Open handles keep their snapshots, but pickled ones expire unless they are of a kept `version`.
        """
        self._check_not_writing()
        own, of_columns = split_presets(preset)
        self._store.compact(own, of_columns, references, names(sort_by), prune_labels)

    def compact_if_due(self) -> bool:
        """Compact the file if a commit with `auto_compact` would go on to, and return whether it did."""
        self._check_not_writing()
        return self._store.compact_if_due()

    def clean_up(self, grace: timedelta = timedelta(days=1)) -> Cleaned:
        """Delete the objects that a store at a URL has not used for `grace`. One on a disk has none.

        No commit is ever harmed, but a reader or a writer that has been at work for longer than `grace` may fail.
        """
        if not isinstance(grace, timedelta):
            raise TypeError(f"grace must be a datetime.timedelta, not {type(grace).__name__}")
        if grace < timedelta():
            raise ValueError("grace cannot be negative")
        self._check_not_writing()
        return Cleaned(*self._store.clean_up(grace))

    def sync(self) -> None:
        """Make every commit so far durable. Only those of a handle that was opened with `relaxed` need it."""
        self._check_not_writing()
        self._store.sync()

    def verify(self) -> None:
        """Check every byte and decode every value. Raises `CorruptError`, which names the first damaged place."""
        self._store.verify()

    def close(self) -> None:
        """Let go of the file now, rather than when the handle is collected. What has been read stays valid."""
        self._opened = self._pending_snapshot = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_not_writing(self) -> None:
        if self._writer is not None:
            thread, reference = self._writer
            transaction = reference()
            if thread == _this_thread() and transaction is not None and transaction.is_open:
                raise BusyError(f"{self._path}: this thread has a transaction open, so make the change through that")


def _this_thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


class TransactionBase:
    """Changes that are committed together when a `with` block ends, or rolled back if it raises."""

    _patience: float = 0

    def __init__(self, native: _native.Transaction, outer: TransactionBase | None = None) -> None:
        """With `outer`, it is that transaction, for another table or for the tensors."""
        self._native = native
        self._outer: TransactionBase | None = None if outer is None else outer._outermost
        self._is_open = True

    @property
    def _outermost(self) -> TransactionBase:
        return self if self._outer is None else self._outer

    @classmethod
    def _begin(cls, handle: Handle, message: str | None = None) -> Self:
        handle._check_not_writing()
        transaction = cls(handle._store.begin())
        transaction._patience = handle._options.busy_timeout
        handle._writer = _this_thread(), weakref.ref(transaction)
        if message is not None:
            try:
                transaction.set_message(message)
            except BaseException:
                transaction.rollback()
                raise
        return transaction

    @property
    def is_open(self) -> bool:
        """Whether it has been neither committed nor rolled back."""
        return self._outermost._is_open

    def set_message(self, message: str) -> None:
        """Give the commit a message, which `history` shows."""
        self._native.set_message(message)

    def set_metadata(self, key: str, value: str | None) -> None:
        """Set a key of the store's metadata, or remove it if `value` is None."""
        self._native.set_metadata(key, value)

    def commit(self) -> None:
        """Make the changes durable and visible, all or none."""
        self._outermost._is_open = False
        try:
            self._native.commit()
        except ConflictError as error:
            error._patience = self._patience
            raise

    def rollback(self) -> None:
        """Drop the changes. It does nothing once the transaction has ended."""
        self._outermost._is_open = False
        self._native.rollback()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._outer is not None:
            return
        try:
            if kind is None and self._is_open:
                self.commit()
        finally:
            self.rollback()

    def __repr__(self) -> str:
        return f"<newchunk.{type(self).__name__}, {'open' if self.is_open else 'ended'}>"
