"""Tables in stores."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from . import _native
from ._display import as_html, as_text
from ._editing import Editing
from ._errors import UnknownNameError
from ._handle import Handle, Options, TransactionBase
from ._inputs import Names, Presets, StrPath, names, source, split_presets
from ._places import SeekableFile, Storage, StorageOptions
from ._races import retrying
from ._versions import Diff, Version

if TYPE_CHECKING:
    import pyarrow as pa

    from ._tensor_store import TensorStore, TensorTransaction


def write(
    data: Any,
    path: StrPath,
    preset: Presets | None = None,
    *,
    table: str | None = None,
    key: Names = (),
    overwrite: bool = False,
    sort_by: Names = (),
    references: bool | None = None,
    message: str | None = None,
    storage_options: StorageOptions | None = None,
) -> None:
    """Create a store from a table, or add a `table` to one. It appears only when it is whole and durable.

    Args:
        data: Anything with `__arrow_c_stream__` (pyarrow, pandas, Polars, a DuckDB query), a LazyFrame, a pyarrow
            dataset, a dict of columns, or an iterable of any of those or of records: dicts, dataclasses or named
            tuples. A stream is compressed as it comes, in bounded memory. The parts of an iterable may differ in their
            columns and types, and the table takes the wider. It may also be the path or URL of a file or folder that
            `newchunk import` reads, or a list of those.
        path: The file or URL, by custom with the extension `.nck`.
        preset: `"fast"` to read, or `"small"` on disk. A dict gives some columns a preset of their own. By
            default `"fast"`, or what the store has.
        table: A name for the table. It is then added to the store, if there is one, as one commit.
        key: The columns of the key, as in `Table.set_key`.
        overwrite: Whether to replace an existing file or, with `table`, only that table, rather than raise
            `FileExistsError`.
        sort_by: Columns to sort the rows by, which helps compression and lets filters on them skip. A key such
            as `"price desc"` sorts downwards.
        references: Whether columns may be coded against each other, which makes most tables smaller. By default
            they may, or as the store says.
        message: A message for the commit, which `Table.history` shows.
        storage_options: For URLs: settings such as `aws_region` and `aws_endpoint`, over those of the environment.
    """
    own, of_columns = split_presets(preset)
    _native.write(
        source(data),
        path,
        own,
        of_columns,
        references,
        overwrite,
        names(sort_by),
        names(key),
        table,
        message,
        Storage.of(storage_options),
    )


def open(
    path: StrPath | SeekableFile,
    table: str | None = None,
    version: Version | None = None,
    *,
    read_only: bool = False,
    mapped: bool = True,
    auto_compact: bool = True,
    busy_timeout: float = 10,
    cache_bytes: int | None = None,
    relaxed: bool = False,
    storage_options: StorageOptions | None = None,
) -> Table:
    """Open a table of a store.

    Args:
        path: The file; an `s3://`, `gs://`, `az://` or `https://` URL; or, for reading, a seekable binary file object.
        table: The table's name. By default, the store's first.
        version: A number from `Table.history`, or a tag. The handle is then read-only. By default, the last commit.
        read_only: Whether to refuse every change.
        mapped: Whether to read chunks where they lie. Turn it off for network file systems and untrusted files.
        auto_compact: Whether a commit goes on to compact the file once its dead bytes pass three quarters of the
            live ones plus 512 KiB.
        busy_timeout: The seconds to wait for another writer before raising `BusyError`.
        cache_bytes: The memory in which opened chunks are kept for later reads. By default 128 MiB.
        relaxed: Whether commits return before they are synced. A power cut may then lose those since the last `sync`
            or `close`, but never the store.
        storage_options: For URLs: settings such as `aws_region` and `aws_endpoint`, over those of the environment.
    """
    storage = Storage.of(storage_options)
    options = Options(read_only, mapped, auto_compact, busy_timeout, cache_bytes, table, version, relaxed, storage)
    opened = Table(path, options)
    if not opened.table_names and opened._store.tensor_names():
        raise ValueError(f"{opened.path} holds tensors: open it with newchunk.open_tensors")
    opened._store.table_name()
    return opened


class Table(Handle, Editing):
    """A table in a store, from `newchunk.open`.

    It reads one snapshot, which moves on when this handle commits or is refreshed. It can be shared by threads,
    inherited by a forked process, and pickled with its snapshot.
    """

    def _view(self) -> _native.View:
        return self._store.view()

    def _editing(self) -> Transaction:
        return Transaction._begin(self)

    @property
    def column_presets(self) -> dict[str, str]:
        """The preset of each column that has one of its own."""
        return self._store.column_presets()

    @property
    def references(self) -> bool:
        """Whether new rows may have their columns coded against each other."""
        return self._store.references()

    @property
    def table_name(self) -> str:
        """The table's name in its store: `"main"`, unless it was given another."""
        return self._store.table_name()

    def table(self, name: str) -> Table:
        """Open another of the store's tables, at this handle's version."""
        return Table._beside(self, self._store.table(name), self._options._replace(table=name))

    @property
    def tensors(self) -> TensorStore:
        """The store's tensors, of which there may be none yet. They share this handle's snapshot."""
        from ._tensor_store import TensorStore

        return TensorStore._beside(self, self._store, self._options)

    def transaction(self, message: str | None = None) -> Transaction:
        """Begin many changes that make one commit: `with table.transaction() as tx: ...`."""
        return Transaction._begin(self, message)

    def diff(self, version: Version) -> Diff:
        """The rows that were added, removed and changed from a version to this handle's."""
        return Diff(*self._store.diff(version))

    @retrying
    def restore(self, version: Version, *, table: str | None = None, message: str | None = None) -> None:
        """Give this table the rows and columns that it had in an earlier version, as a new commit that copies nothing.

        It counts as moving rows. `table` names another table to restore instead, which may since have been dropped.
        """
        with self.transaction(message) as transaction:
            transaction.restore(version, table=table)

    @retrying
    def rename_table(self, name: str, new_name: str) -> None:
        """Give one of the store's tables another name. Handles that have it open keep it."""
        with self.transaction() as transaction:
            transaction.rename_table(name, new_name)

    @retrying
    def drop_table(self, name: str) -> None:
        """Remove one of the store's tables. If it is the first, no other takes its place."""
        with self.transaction() as transaction:
            transaction.drop_table(name)

    def __repr__(self) -> str:
        if self._opened is None:
            return f"<newchunk.Table {self._path!r}, {'unpickled' if self._pending_snapshot else 'closed'}>"
        try:
            return as_text(self._view(), self._title())
        except UnknownNameError:
            return f"<newchunk.Table {self._path!r}, dropped>"

    def _repr_html_(self) -> str | None:
        try:
            return None if self._opened is None else as_html(self._view(), self._title())
        except UnknownNameError:
            return None

    def _title(self) -> str:
        rows, columns = self.shape
        place = repr(self._path) + (f", table {self.table_name!r}" if len(self.table_names) > 1 else "")
        place += "" if self._options.version is None else f", version {self.version}"
        return f"newchunk.Table {place}: {rows:,} rows, {columns:,} columns, {self.file_len:,} bytes"


class Transaction(TransactionBase, Editing):
    """Changes to a table that make one commit, from `Table.transaction`.

    It has the table's methods, and its reads see its own writes. It holds the store's write lock until it ends.
    """

    def _view(self) -> _native.View:
        return self._native.view()

    def _editing(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self)

    def table(self, name: str) -> Transaction:
        """This transaction, for another of the store's tables."""
        return Transaction(self._native.table(name), self)

    @property
    def tensors(self) -> TensorTransaction:
        """This transaction, for the store's tensors."""
        from ._tensor_store import TensorTransaction

        return TensorTransaction(self._native, self)

    def create_table(self, name: str, schema: pa.Schema) -> Transaction:
        """Add a table with no rows, and return this transaction for it."""
        self._native.create_table(name, schema)
        return self.table(name)

    def rename_table(self, name: str, new_name: str) -> None:
        """As `Table.rename_table`."""
        self._native.rename_table(name, new_name)

    def drop_table(self, name: str) -> None:
        """As `Table.drop_table`."""
        self._native.drop_table(name)

    def restore(self, version: Version, *, table: str | None = None) -> None:
        """As `Table.restore`."""
        self._native.restore(version, table)
