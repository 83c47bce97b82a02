"""Named tensors in stores."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from . import _native
from ._arrays import as_array, type_for, type_of
from ._errors import UnknownNameError
from ._handle import Handle, Options, TransactionBase
from ._inputs import Preset, StrPath
from ._places import SeekableFile, Storage, StorageOptions
from ._races import retrying
from ._tensor import Tensor, in_memory, write
from ._versions import Version

_TENSORS_IN_REPR = 30


def write_tensors(
    tensors: Mapping[str, Any],
    path: StrPath,
    preset: Preset = "fast",
    *,
    overwrite: bool = False,
    tile_shape: Sequence[int] | None = None,
    storage_options: StorageOptions | None = None,
) -> None:
    """Create a store of named tensors. The file appears only when it is whole and durable.

    Args:
        tensors: By name: NumPy arrays or what converts to them, `scipy.sparse` arrays, or tensors of another store.
        path: The file or URL, by custom with the extension `.nck`.
        preset: `"fast"` to read, or `"small"` on disk.
        overwrite: Whether to replace an existing file, rather than raise `FileExistsError`.
        tile_shape: The shape of the parts that are compressed one by one. By default it follows from each tensor's.
        storage_options: As in `newchunk.open`.
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"expected a dict of arrays by name, not {type(tensors).__name__}")
    native = _native.Transaction.create(path, None, preset, overwrite, None, Storage.of(storage_options))
    with TensorTransaction(native) as transaction:
        for name, values in tensors.items():
            transaction.put(name, values, tile_shape=tile_shape)


def open_tensors(
    path: StrPath | SeekableFile,
    *,
    version: Version | None = None,
    read_only: bool = False,
    mapped: bool = True,
    auto_compact: bool = True,
    busy_timeout: float = 10,
    relaxed: bool = False,
    storage_options: StorageOptions | None = None,
) -> TensorStore:
    """Open the tensors of a store. The options are those of `newchunk.open`."""
    options = Options(read_only, mapped, auto_compact, busy_timeout, version=version, relaxed=relaxed)
    store = TensorStore(path, options._replace(storage=Storage.of(storage_options)))
    if not store and store.table_names:
        raise ValueError(f"{store.path} holds a table: open it with newchunk.open, and add tensors to its `tensors`")
    return store


class TensorMapping(Mapping[str, Tensor]):
    """Tensors by name. On a store each change is one durable commit. A change that raises changes nothing."""

    # Comparing mappings would compare their tensors.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @abstractmethod
    def _source(self) -> _native.Store | _native.Transaction: ...

    @abstractmethod
    def _changing(self) -> AbstractContextManager[_native.Transaction]: ...

    def _open(self, name: str) -> _native.Tensor:
        return self._source().tensor(name)

    def __len__(self) -> int:
        return len(self._source().tensor_names())

    def __iter__(self) -> Iterator[str]:
        return iter(self._source().tensor_names())

    def __getitem__(self, name: str) -> Tensor:
        try:
            self._open(name)
        except ValueError as error:
            if self._source().has_tensor(name):
                raise
            raise UnknownNameError(str(error)) from None
        return Tensor(self, name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and super().__contains__(name)

    def __setitem__(self, name: str, values: Any) -> None:
        self.put(name, values)

    @retrying
    def __delitem__(self, name: str) -> None:
        with self._changing() as native:
            if not native.has_tensor(name):
                raise UnknownNameError(f"no tensor named {name!r}")
            native.remove_tensor(name)

    @retrying
    def put(self, name: str, values: Any, *, tile_shape: Sequence[int] | None = None) -> None:
        """Add a tensor, given as to `write_tensors`, or replace the one of that name."""
        sparse = sys.modules.get("scipy.sparse")
        if isinstance(values, Tensor) and tile_shape is None:
            whole = values._opened
        elif sparse and sparse.issparse(values):
            whole = _from_scipy(values, tile_shape)
        else:
            self._put_dense(name, values, tile_shape)
            return
        with self._changing() as native:
            native.put_tensor(name, whole)

    def _put_dense(self, name: str, values: Any, tile_shape: Sequence[int] | None) -> None:
        values = values if np.ma.isMaskedArray(values) else np.asarray(values)
        empty = _native.Tensor.filled(type_for(values), values.shape, tile_shape, None)
        with self._changing() as native:
            native.put_tensor(name, empty)
            write(native, name, [range(length) for length in values.shape], values)

    @retrying
    def create(
        self,
        name: str,
        shape: int | Sequence[int],
        dtype: Any,
        *,
        fill: Any = None,
        tile_shape: Sequence[int] | None = None,
    ) -> Tensor:
        """Add a tensor whose elements are all `fill`, by default zero. It takes no room until it is assigned to."""
        kind, shape = type_of(dtype), (shape,) if isinstance(shape, int) else shape
        if min(shape, default=0) < 0:
            raise ValueError(f"the shape {tuple(shape)} has a negative length")
        scalar = None if fill is None else in_memory(as_array(fill, kind), kind)
        with self._changing() as native:
            if native.has_tensor(name):
                raise ValueError(f"there is a tensor named {name!r} already")
            native.put_tensor(name, _native.Tensor.filled(kind, shape, tile_shape, scalar))
        return self[name]


def _from_scipy(matrix: Any, tile_shape: Sequence[int] | None) -> _native.Tensor:
    matrix = matrix.copy() if matrix.format in ("csr", "csc") and matrix.ndim == 2 else matrix.tocoo(copy=True)
    matrix.sum_duplicates()
    lists = matrix.coords if matrix.format == "coo" else (matrix.indptr, matrix.indices)
    indices = [np.require(each, np.uint64, ["C", "A"]) for each in lists]
    values = in_memory(matrix.data, type_for(matrix.data))
    return _native.Tensor.from_sparse(matrix.format, matrix.shape, indices, values, tile_shape)


class TensorStore(Handle, TensorMapping):
    """The tensors of a store by name, from `newchunk.open_tensors`.

    It reads one snapshot, which moves on when this handle commits or is refreshed. It can be shared by threads,
    inherited by a forked process, and pickled with its snapshot.
    """

    def _source(self) -> _native.Store:
        return self._store

    @contextmanager
    def _changing(self) -> Iterator[_native.Transaction]:
        with self.transaction() as transaction:
            yield transaction._native

    def transaction(self, message: str | None = None) -> TensorTransaction:
        """Begin many changes that make one commit: `with store.transaction() as tx: tx["x"][0] = 1`."""
        return TensorTransaction._begin(self, message)

    @retrying
    def restore(self, version: Version, *, message: str | None = None) -> None:
        """Make the store's tensors, all of them, those of an earlier version, as a new commit that copies nothing."""
        with self.transaction(message) as transaction:
            transaction._native.restore_tensors(version)

    def __repr__(self) -> str:
        if self._opened is None:
            return f"<newchunk.TensorStore {self._path!r}, {'unpickled' if self._pending_snapshot else 'closed'}>"
        names = list(self)
        title = f"<newchunk.TensorStore {self._path!r}: {len(names):,} tensors, {self.file_len:,} bytes>"
        lines = [f"  {name!r}: {self._open(name).dtype} {self[name].shape}" for name in names[:_TENSORS_IN_REPR]]
        return "\n".join([title, *lines, *["  ..."] * (len(names) > _TENSORS_IN_REPR)])


class TensorTransaction(TransactionBase, TensorMapping):
    """Changes to tensors that make one commit, from `TensorStore.transaction`. Its reads see its own writes."""

    def _source(self) -> _native.Transaction:
        return self._native

    @contextmanager
    def _changing(self) -> Iterator[_native.Transaction]:
        before = self._native.change_count()
        try:
            yield self._native
        except BaseException:
            # A large change is several calls. If only some were made, the transaction must never commit.
            if self._native.change_count() != before:
                self._native.rollback()
            raise
