"""Tables in stores."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import _native
from ._editing import Editing
from ._handle import Handle, Options, TransactionBase
from ._inputs import Names, Presets, StrPath, names, source, split_presets

_COLUMNS_IN_REPR = 30


def write(
    data: Any,
    path: StrPath,
    preset: Presets = "fast",
    *,
    key: Names = (),
    overwrite: bool = False,
    sort_by: Names = (),
    references: bool = True,
) -> None:
    """Create a store from a table. The file appears only when it is whole and durable.

    Args:
        data: Anything with `__arrow_c_stream__` (pyarrow, pandas, Polars, a DuckDB query), a dict of columns, or an
            iterable of any of those. A stream is compressed as it comes, in bounded memory. The parts of an iterable
            may differ in their columns and types, and the table takes the wider. It may also be the path of a
            file or folder that `newchunk import` reads, or a list of those.
        path: The file, by custom with the extension `.nck`.
        preset: `"fast"` to read, or `"small"` on disk. A dict gives some columns a preset of their own.
        key: The columns of the key, as in `Table.set_key`.
        overwrite: Whether to replace an existing file, rather than raise `FileExistsError`.
        sort_by: Columns to sort the rows by, which helps compression and lets filters on them skip. A key such
            as `"price desc"` sorts downwards.
        references: Whether columns may be coded against each other, which makes most tables smaller.
    """
    own, of_columns = split_presets(preset)
    _native.write(
        source(data),
        path,
        "fast" if own is None else own,
        of_columns,
        references,
        overwrite,
        names(sort_by),
        names(key),
    )


def open(
    path: StrPath,
    *,
    read_only: bool = False,
    mapped: bool = True,
    auto_compact: bool = True,
    busy_timeout: float = 10,
    cache_bytes: int | None = None,
) -> Table:
    """Open the table of a store at its last commit.

    Args:
        path: The file.
        read_only: Whether to refuse every change.
        mapped: Whether to read chunks where they lie. Turn it off for network file systems and untrusted files.
        auto_compact: Whether a commit goes on to compact the file once its dead bytes pass three quarters of the
            live ones plus 512 KiB.
        busy_timeout: The seconds to wait for another writer before raising `BusyError`.
        cache_bytes: The memory in which opened chunks are kept for later reads. By default 128 MiB.
    """
    table = Table(path, Options(read_only, mapped, auto_compact, busy_timeout, cache_bytes))
    if table._store.tensor_names() and not table.column_names:
        raise ValueError(f"{table.path} holds tensors: open it with newchunk.open_tensors")
    return table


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

    def transaction(self) -> Transaction:
        """Begin many changes that make one commit: `with table.transaction() as tx: ...`."""
        return self._editing()

    def __repr__(self) -> str:
        if self._opened is None:
            return f"<newchunk.Table {self._path!r}, {'unpickled' if self._pending_snapshot else 'closed'}>"
        types = self._view().types()
        title = f"<newchunk.Table {self._path!r}: {len(self):,} rows, {len(types):,} columns, {self.file_len:,} bytes>"
        lines = [f"  {name!r}: {dtype}" for name, dtype in types[:_COLUMNS_IN_REPR]]
        return "\n".join([title, *lines, *["  ..."] * (len(types) > _COLUMNS_IN_REPR)])


class Transaction(TransactionBase, Editing):
    """Changes to a table that make one commit, from `Table.transaction`.

    It has the table's methods, and its reads see its own writes. It holds the store's write lock until it ends.
    """

    def _view(self) -> _native.View:
        return self._native.view()

    def _editing(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self)
