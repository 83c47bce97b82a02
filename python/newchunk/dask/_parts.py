"""The small stores that workers write, for the caller to join in one commit.

Each run of a task writes a part with a new name, and returns that name. Only returned parts are joined, one for each
task, so a task that dies or runs twice can neither lose rows nor double them.
"""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeAlias, cast

import pyarrow as pa

from .. import _native, _table
from .._handle import Handle, Options, TransactionBase
from .._indexing import spans
from .._inputs import Preset, StrPath, source
from .._places import Storage
from .._races import retrying

_TENSOR = "part"
_PATIENCE = 10

Fill: TypeAlias = Callable[[_native.Transaction, str], None]


class Folder:
    """Parts as files, which the caller copies into the store."""

    def __init__(self, path: str, preset: Preset) -> None:
        self._path, self._preset = path, preset

    def write_rows(self, rows: pa.Table) -> str:
        part = self._new_part()
        _table.write(rows, part, self._preset)
        return part

    def write_tiles(self, fill: Fill) -> str:
        part = self._new_part()
        with TransactionBase(_native.Transaction.create(part, None, self._preset, False, None, Storage())) as writing:
            fill(writing._native, _TENSOR)
        return part

    def view(self, part: str) -> _native.View:
        return self._open(part).view()

    def join_rows(self, transaction: _native.Transaction, parts: Iterable[str]) -> None:
        for rows in filter(len, map(self.view, parts)):
            transaction.join(rows)

    def join_tiles(self, transaction: _native.Transaction, name: str, ranges: Sequence[range], part: str) -> None:
        transaction.assign_tensor(name, spans(ranges), self._open(part).tensor(_TENSOR))

    def _open(self, part: str) -> _native.Store:
        return _native.Store(part, None, *Options(True, False, False, 0))

    def _new_part(self) -> str:
        if not os.path.isdir(self._path):
            raise FileNotFoundError(
                f"this worker cannot see {self._path}: the workers must share the store's file system"
            )
        return os.path.join(self._path, f"{uuid.uuid4().hex}.nck")


class Stage:
    """Parts as objects, which the commit adopts where they lie. A part's name is its description."""

    def __init__(self, stage: bytes, storage: Storage) -> None:
        self._stage, self._storage = stage, storage

    def write_rows(self, rows: pa.Table) -> bytes:
        transaction = _native.begin_part(self._stage, rows.schema, self._storage)
        transaction.append(source(rows), False)
        return transaction.finish_part()

    def write_tiles(self, fill: Fill) -> bytes:
        transaction = _native.begin_part(self._stage, None, self._storage)
        fill(transaction, _TENSOR)
        return transaction.finish_part()

    def view(self, part: bytes) -> _native.View:
        return self._open(part).view()

    def join_rows(self, transaction: _native.Transaction, parts: Iterable[bytes]) -> None:
        transaction.adopt_rows([part for part in map(self._open, parts) if len(part.view())])

    def join_tiles(self, transaction: _native.Transaction, name: str, ranges: Sequence[range], part: bytes) -> None:
        transaction.adopt_tiles(name, spans(ranges), self._open(part))

    def _open(self, part: bytes) -> _native.Part:
        return _native.Part(part, self._storage)


Parts: TypeAlias = Folder | Stage


@contextmanager
def parts_for(path: StrPath, preset: str, replaces: bool, storage: Storage) -> Iterator[Parts]:
    """Where the workers write. A folder beside the store is removed afterwards; unused objects wait for `clean_up`."""
    if _native.is_url(path):
        yield Stage(_native.stage(path, preset, replaces, storage), storage)
        return
    parent, name = os.path.split(os.path.abspath(path))
    # Workers may run as other users, with the rights that they have to the store's own folder. On Windows a new folder
    # inherits those, but not one of `tempfile`.
    folder = os.path.join(parent, f".{name[:100]}.parts-{uuid.uuid4().hex[:12]}")
    os.mkdir(folder, 0o777 if os.name == "nt" else 0o700)
    try:
        shutil.copymode(parent, folder)
        yield Folder(folder, cast(Preset, preset))
    finally:
        # Tasks may still be running after a failure. Once the folder is renamed, they can add nothing to it.
        # Windows refuses that while a file in it is open.
        with suppress(PermissionError):
            os.rename(folder, f"{folder}-done")
            folder = f"{folder}-done"
        shutil.rmtree(folder, ignore_errors=True)


def writer_options(path: StrPath, storage: Storage) -> Options:
    """A compaction at a URL would send every byte through the caller."""
    return Options(False, False, not _native.is_url(path), _PATIENCE, storage=storage)


def existing(path: StrPath, storage: Storage) -> Handle | None:
    try:
        return Handle(path, writer_options(path, storage))
    except FileNotFoundError:
        return None


def check_absent(path: StrPath, storage: Storage) -> None:
    """The commit checks again, but the cluster should not do all the work first."""
    if existing(path, storage) if _native.is_url(path) else os.path.lexists(path):
        raise FileExistsError(f"{os.fspath(path)} exists, and overwrite=True was not given")


def commit(begin: Callable[[], _native.Transaction], join: Callable[[_native.Transaction], None]) -> None:
    """Joins the parts, and again if another writer commits first."""

    @retrying
    def attempt() -> None:
        with TransactionBase(begin()) as transaction:
            transaction._patience = _PATIENCE
            join(transaction._native)

    attempt()
