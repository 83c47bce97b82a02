"""One tensor of a store."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from . import _native
from ._arrays import Array, as_array, as_bytes, converted, numpy_dtype, read_cells, to_cells
from ._indexing import Selection, pieces, select, slabs, spans
from ._races import retrying

if TYPE_CHECKING:
    from ._tensor_store import TensorMapping


def read(tensor: _native.Tensor, ranges: list[range]) -> Array:
    parts = list(slabs(ranges, tensor.tile_shape))

    def read_into(out: Array) -> None:
        for part, place in parts:
            tensor.read_into(spans(part), as_bytes(out[place]))

    def read_objects() -> list[Any]:
        return [each for part, _ in parts for each in tensor.read_objects(spans(part))]

    return read_cells(tensor.dtype, tuple(map(len, ranges)), read_into, read_objects)


def write(transaction: _native.Transaction, name: str, ranges: list[range], values: Array) -> None:
    """Write values that have the shape of the slice."""
    tensor = transaction.tensor(name)
    kind, tile_shape = tensor.dtype, tensor.tile_shape
    # It shares the index of tiles, which each write would otherwise have to copy.
    del tensor
    for part, place in slabs(ranges, tile_shape):
        transaction.write_tensor(name, spans(part), to_cells(as_array(values[place], kind), kind))


def in_memory(values: Array, kind: _native.Type) -> _native.Tensor:
    return _native.Tensor.from_cells(kind, values.shape, to_cells(values, kind))


def read_block(tensor: _native.Tensor, selection: Selection) -> Array:
    if not selection.has_points:
        return read(tensor, selection.ranges)
    block = np.empty(selection.block_shape, numpy_dtype(tensor.dtype))
    for piece in pieces(selection, tensor.tile_shape):
        block[piece.in_block] = read(tensor, piece.ranges)[piece.in_slice]
    return block


class Tensor:
    """An array in a store, which is indexed and assigned to like a NumPy array.

    Indexing decodes only the tiles that it touches, and gives a NumPy array or scalar. Outside a transaction, each
    assignment is one durable commit. It can be pickled with its snapshot.
    """

    def __init__(self, owner: TensorMapping, name: str) -> None:
        self._owner = owner
        self._name = name

    @property
    def _opened(self) -> _native.Tensor:
        return self._owner._open(self._name)

    @property
    def name(self) -> str:
        """Its name in the store."""
        return self._name

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the elements. A tensor of bf16 shows as float32."""
        return numpy_dtype(self._opened.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._opened.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def tile_shape(self) -> tuple[int, ...]:
        """The shape of the parts that are compressed one by one."""
        return tuple(self._opened.tile_shape)

    @property
    def byte_len(self) -> int:
        """The bytes that the tiles take. One that holds only the fill value takes none."""
        return self._opened.byte_len()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of no dimensions has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        # Row by row, each tile would be decoded many times.
        length, step = len(self), self.tile_shape[0]
        return (row for start in range(0, length, step) for row in self[start : start + step])

    def __getitem__(self, index: Any) -> Any:
        tensor = self._opened
        selection = select(index, tuple(tensor.shape))
        return read_block(tensor, selection)[selection.in_block]

    @retrying
    def __setitem__(self, index: Any, values: Any) -> None:
        with self._owner._changing() as native:
            tensor = native.tensor(self._name)
            kind, selection = tensor.dtype, select(index, tuple(tensor.shape))
            values = as_array(values, kind)
            # This checks the index and the shape of the values, and takes no memory.
            target = np.broadcast_to(np.False_, selection.block_shape)[selection.in_block]
            while values.ndim > np.ndim(target) and len(values) == 1:
                values = values[0, ...]
            spread = np.broadcast_to(values, np.shape(target))
            if spread.size == 0:
                return
            if selection.has_points:
                self._scatter(native, selection, spread)
            elif values.size == 1:
                native.fill_tensor(self._name, spans(selection.ranges), in_memory(values.reshape(()), kind))
            else:
                write(native, self._name, selection.ranges, spread.reshape(selection.block_shape))

    def _scatter(self, transaction: _native.Transaction, selection: Selection, values: Array) -> None:
        before = transaction.tensor(self._name)
        block = np.empty(selection.block_shape, values.dtype)
        block[selection.in_block] = values
        for piece in pieces(selection, before.tile_shape):
            part = read(before, piece.ranges).astype(values.dtype, copy=False)
            part[piece.in_slice] = block[piece.in_block]
            write(transaction, self._name, piece.ranges, part)

    @retrying
    def append(self, values: Any) -> None:
        """Add an array at the end of the first axis. Its other axes must match."""
        with self._owner._changing() as native:
            kind = native.tensor(self._name).dtype
            native.append_tensor(self._name, in_memory(as_array(values, kind), kind))

    def to_numpy(self) -> Array:
        """Decode every element."""
        tensor = self._opened
        return read(tensor, [range(length) for length in tensor.shape])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return converted(self.to_numpy(), dtype, copy)

    def to_scipy(self, format: Literal["csr", "csc", "coo"] | None = None) -> Any:
        """The elements that are not zero, as a `scipy.sparse` array: by default in the format that was written."""
        import scipy.sparse

        tensor = self._opened
        chosen = format or tensor.sparse_format or ("csr" if self.ndim == 2 else "coo")
        lists, listed = tensor.to_sparse(chosen)
        indices = [np.frombuffer(bytearray(each), np.int64) for each in lists]
        values = read(listed, [range(listed.shape[0])])
        parts = (values, tuple(indices)) if chosen == "coo" else (values, indices[1], indices[0])
        return getattr(scipy.sparse, f"{chosen}_array")(parts, shape=self.shape)

    def __repr__(self) -> str:
        return f"<newchunk.Tensor {self._name!r}: {self._opened.dtype}, shape {self.shape}, tiles {self.tile_shape}>"
