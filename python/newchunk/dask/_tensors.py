"""Tensors as Dask arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize

from .. import _native
from .._arrays import Array, type_of
from .._indexing import select
from .._inputs import Preset, StrPath
from .._places import Storage, StorageOptions
from .._tensor import read_block, write
from .._tensor_store import TensorStore, open_tensors
from ._parts import Parts, commit, existing, parts_for
from ._source import Source


def read_tensor(
    source: StrPath | TensorStore, name: str, *, chunks: Any = "auto", storage_options: StorageOptions | None = None
) -> da.Array:
    """A Dask array of one snapshot of a tensor, whose chunks are whole tiles.

    Computing it raises `SnapshotExpiredError` if the store has been compacted or replaced since this call.

    Args:
        source: A path, a URL, or an open store, whose snapshot, `mapped` and storage options are used.
        name: The tensor.
        chunks: The size of a chunk, in any form that Dask takes. It is rounded to whole tiles.
        storage_options: With a URL, as in `newchunk.open`. They are sent to the workers.
    """
    if not isinstance(source, TensorStore):
        store = open_tensors(source, read_only=True, storage_options=storage_options)
    elif storage_options is None:
        store = source
    else:
        raise TypeError("an open store has its own storage options")
    tensor = store[name]
    # Dask cannot size chunks of objects, and a pointer's size is as good a guess as any.
    sized_as = np.dtype(np.int64) if tensor.dtype.hasobject else tensor.dtype
    wanted = da.core.normalize_chunks(chunks, tensor.shape, dtype=sized_as, previous_chunks=tensor.tile_shape or None)
    on_tiles = _on_tiles(wanted, tensor.tile_shape)
    stored = _Stored(Source.of(store), name, tensor.shape, tensor.dtype, tensor.ndim)
    label = f"read-newchunk-{tokenize(store.path, store.snapshot_id, name, on_tiles)}"
    return da.from_array(stored, on_tiles, label, meta=np.empty((0,) * tensor.ndim, tensor.dtype))


@dataclass(frozen=True)
class _Stored:
    """What `from_array` needs. Dask folds slices into the index, so a task decodes only the tiles that are used."""

    source: Source
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim: int

    def __getitem__(self, index: Any) -> Any:
        selection = select(index, self.shape)
        return read_block(self.source.open().tensor(self.name), selection)[selection.in_block]


def _on_tiles(chunks: Sequence[Sequence[int]], tile_shape: Sequence[int]) -> tuple[tuple[int, ...], ...]:
    """Dask's chunks, with each boundary moved to the nearest one between tiles."""
    moved = []
    for lengths, tile in zip(chunks, tile_shape, strict=True):
        ends = np.cumsum(lengths)
        inner = {int(end + tile // 2) // tile * tile for end in ends[:-1]}
        boundaries = [0, *sorted(end for end in inner if 0 < end < ends[-1]), int(ends[-1])]
        moved.append(tuple(np.diff(boundaries).tolist()))
    return tuple(moved)


def write_tensor(
    array: da.Array,
    path: StrPath,
    name: str,
    preset: Preset | None = None,
    *,
    overwrite: bool = False,
    tile_shape: Sequence[int] | None = None,
    storage_options: StorageOptions | None = None,
    **compute_options: Any,
) -> None:
    """Add a Dask array to a store, which is created if need be. The workers compress tiles, joined in one commit.

    A failure leaves the store as it was, or leaves none.

    Args:
        array: The elements. It is rechunked if its chunks are not whole tiles.
        path: The file or URL.
        name: The tensor.
        preset: By default the store's own, or `"fast"` for a new one.
        overwrite: Whether to replace a tensor of that name, rather than raise `ValueError`.
        tile_shape: The shape of the parts that are compressed one by one. By default it follows from the array's.
        storage_options: With a URL, as in `newchunk.open`. They are sent to the workers.
        compute_options: For `dask.compute`, such as `scheduler`.
    """
    if not isinstance(array, da.Array):
        raise TypeError(f"expected a Dask array, not {type(array).__name__}")
    if np.isnan(array.size):
        raise ValueError("the array's shape is unknown: call compute_chunk_sizes first")
    storage = Storage.of(storage_options)
    target = existing(path, storage)
    if target is not None and not overwrite:
        _check_new(target._store, name)
    chosen = preset or ("fast" if target is None else target.preset)
    empty = _native.Tensor.filled(type_of(array.dtype), array.shape, tile_shape, None)
    array = array.rechunk(_on_tiles(array.chunks, empty.tile_shape))
    with parts_for(path, chosen, False, storage) as parts:
        write_part = dask.delayed(_write_part, pure=False)
        blocks = array.to_delayed().ravel() if array.size else []
        tasks = [write_part(block, parts, array.dtype, empty.tile_shape) for block in blocks]
        written = dask.compute(*tasks, **compute_options)

        def begin() -> _native.Transaction:
            if target is not None:
                return target._store.begin()
            return _native.Transaction.create(path, None, chosen, False, None, storage)

        def join(transaction: _native.Transaction) -> None:
            if not overwrite:
                _check_new(transaction, name)
            transaction.put_tensor(name, empty)
            for part, place in zip(written, da.core.slices_from_chunks(array.chunks), strict=False):
                parts.join_tiles(transaction, name, [range(along.start, along.stop) for along in place], part)

        commit(begin, join)


def _check_new(store: _native.Store | _native.Transaction, name: str) -> None:
    if store.has_tensor(name):
        raise ValueError(f"there is a tensor named {name!r} already, and overwrite=True was not given")


def _write_part(block: Array, parts: Parts, dtype: np.dtype[Any], tile_shape: list[int]) -> str | bytes:
    block = np.asarray(block)

    def fill(transaction: _native.Transaction, name: str) -> None:
        transaction.put_tensor(name, _native.Tensor.filled(type_of(dtype), block.shape, tile_shape, None))
        write(transaction, name, [range(length) for length in block.shape], block)

    return parts.write_tiles(fill)
