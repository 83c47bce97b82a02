"""One compressed vector, and its builder."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, as_array, as_bytes, converted, numpy_dtype, read_cells, to_cells, type_for, type_of
from ._inputs import Preset, is_one_row, row_numbers


def _position(row: Any, length: int) -> int:
    position = operator.index(row)
    if not -length <= position < length:
        raise IndexError(f"no row {position}: there are {length} rows")
    return position % length


class NewChunk:
    """Collects up to 2**20 values of one type, to be compressed into a `Chunk`. None is NA.

    Args:
        dtype: A NumPy dtype, a pyarrow type, or a name such as `"f64"` or `"decimal(9, 2)"`.
    """

    def __init__(self, dtype: Any) -> None:
        self._native = _native.NewChunk(type_of(dtype))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the values."""
        return numpy_dtype(self._native.dtype)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, row: int) -> Any:
        return self._native.get(_position(row, len(self)))

    def __setitem__(self, row: int, value: Any) -> None:
        self._native.set(_position(row, len(self)), value)

    def push(self, value: Any) -> None:
        """Add one value."""
        self._native.push(value)

    def push_na(self) -> None:
        """Add one NA."""
        self._native.push(None)

    def extend(self, values: Any, mask: Any = None) -> None:
        """Add the values of a list or an array, all or none. They are NA where `mask`, or their own mask, is true."""
        if not isinstance(values, np.ndarray):
            values = list(values)
        elif values.ndim != 1:
            raise ValueError(f"a chunk has one dimension, but the array has the shape {values.shape}")
        if mask is not None and np.shape(mask) != (len(values),):
            raise ValueError(f"a mask of shape {np.shape(mask)} was given for {len(values)} values")
        if isinstance(values, np.ma.MaskedArray):
            mask = np.logical_or(np.ma.getmaskarray(values), False if mask is None else mask)
            values = values.data
        mask = None if mask is None else np.ascontiguousarray(mask, bool)
        if isinstance(values, np.ndarray) and values.dtype != object:
            kind = self._native.dtype
            if mask is not None and values.dtype != self.dtype:
                # What lies under the mask need not fit.
                values = np.where(mask, np.zeros((), values.dtype), values)
            cells = to_cells(as_array(values, kind), kind)
        else:
            cells = list(values)
        self._native.extend(cells, None if mask is None else as_bytes(mask))

    def compress(self, preset: Preset = "fast", *, codec: str | None = None) -> Chunk:
        """Compress the values so far, with the best codecs of the preset or with the one that is named."""
        return Chunk(self._native.compress(preset, codec))

    def __repr__(self) -> str:
        return f"<newchunk.NewChunk: {len(self):,} values of {self._native.dtype}>"


class Chunk:
    """Compressed values, any of which can be read or set without decoding the rest.

    An integer index gives a value, or None for NA. A slice, a mask or an array of rows gives a new chunk.
    """

    def __init__(self, native: _native.Chunk) -> None:
        if not isinstance(native, _native.Chunk):
            raise TypeError("a Chunk comes from Chunk.from_numpy, Chunk.from_bytes or NewChunk.compress")
        self._native = native

    @staticmethod
    def from_numpy(values: Any, mask: Any = None, preset: Preset = "fast") -> Chunk:
        """Compress an array of one dimension. Values are NA where `mask`, or their own mask, is true."""
        values = np.asanyarray(values)
        builder = NewChunk(type_for(values))
        builder.extend(values, mask)
        return builder.compress(preset)

    @staticmethod
    def from_bytes(data: bytes | bytearray | memoryview) -> Chunk:
        """Read what `to_bytes` gave. Damaged bytes raise `CorruptError`."""
        return Chunk(_native.Chunk.from_bytes(data))

    def to_bytes(self) -> bytes:
        """The compressed values, with their type, a version and a checksum."""
        return self._native.to_bytes()

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk.from_bytes, (self.to_bytes(),)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the values."""
        return numpy_dtype(self._native.dtype)

    @property
    def na_count(self) -> int:
        """How many values are NA."""
        return self._native.na_count()

    @property
    def byte_len(self) -> int:
        """The bytes that the values take."""
        return self._native.byte_len()

    @property
    def codec_tree(self) -> str:
        """The cascade of codecs that holds the values."""
        return self._native.codec_tree()

    def __len__(self) -> int:
        return len(self._native)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._native.share().read_objects())

    def __getitem__(self, rows: Any) -> Any:
        if is_one_row(rows):
            return self._native.get(_position(rows, len(self)))
        return Chunk(self._native.share().take(row_numbers(rows, len(self))))

    def __setitem__(self, row: int, value: Any) -> None:
        self.set(row, value)

    def set(self, row: int, value: Any) -> str:
        """Set one value, and say how that was done: `"in place"`, `"patched"` or `"reencoded"`."""
        return self._native.set(_position(row, len(self)), value)

    def to_numpy(self) -> Array:
        """Decode the values. If any is NA, the result is a masked array."""
        native = self._native.share()
        array = read_cells(
            native.dtype, (len(native),), lambda out: native.read_into(as_bytes(out)), native.read_objects
        )
        return np.ma.MaskedArray(array, np.frombuffer(native.na_mask(), bool).copy()) if native.na_count() else array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.na_count:
            raise ValueError("a plain array cannot show this chunk's NAs; to_numpy gives a masked one")
        return converted(self.to_numpy(), dtype, copy)

    def __repr__(self) -> str:
        return (
            f"<newchunk.Chunk: {len(self):,} values of {self._native.dtype}, {self.na_count:,} NA, "
            f"{self.byte_len:,} bytes, {self.codec_tree}>"
        )
