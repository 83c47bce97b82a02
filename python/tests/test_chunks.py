import decimal
import pickle

import numpy as np
import pytest

from newchunk import Chunk, CorruptError, NewChunk

DTYPES = ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16", "M8[D]", "M8[ns]", "m8[s]", "S3", "T"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_come_back_with_their_dtype_and_mask(dtype):
    values = np.random.default_rng(1).integers(0, 100, 3000).astype(dtype)
    chunk = pickle.loads(pickle.dumps(Chunk.from_numpy(values[::2])))
    np.testing.assert_array_equal(np.asarray(chunk), values[::2], strict=True)

    mask = np.arange(3000) % 7 == 0
    read = Chunk.from_numpy(np.ma.array(values, mask=mask), preset="small").to_numpy()
    assert np.array_equal(read.mask, mask) and np.array_equal(read.data[~mask], values[~mask])


def test_a_builder_is_readable_and_settable_while_it_fills():
    builder = NewChunk(np.float64)
    builder.push(1.5)
    builder.push_na()
    builder.extend(np.array([3, 2**60 + 1]), mask=[False, True])
    builder.extend([None, -0.0])
    builder[1] = 2
    assert (len(builder), builder[-2], builder[1]) == (6, None, 2.0)
    assert repr(list(builder.compress())) == "[1.5, 2.0, 3.0, None, None, -0.0]"


def test_types_that_numpy_lacks_are_objects():
    builder = NewChunk("decimal(9, 2)")
    builder.extend([decimal.Decimal("1.25"), 3])
    assert builder.compress().to_numpy().tolist() == [decimal.Decimal("1.25"), 3]


def test_a_chunk_is_compressed_indexed_and_set():
    chunk = Chunk.from_numpy(np.random.default_rng(1).integers(0, 16, 10_000))
    assert chunk.byte_len < 6000 and chunk.codec_tree in repr(chunk)
    assert chunk.set(5, 7) == "in place"
    assert chunk.set(6, 2**40) == "patched"
    chunk[-1] = None
    assert (chunk[5], chunk[6], chunk[-1], chunk.na_count) == (7, 2**40, None, 1)
    assert list(Chunk.from_bytes(chunk.to_bytes())[[6, 5, 6]]) == [2**40, 7, 2**40]
    assert list(chunk[5:7]) == [7, 2**40]
    with pytest.raises(ValueError, match="masked"):
        np.asarray(chunk)


def test_a_codec_can_be_forced():
    builder = NewChunk("i32")
    builder.extend(np.zeros(1000, np.int32))
    assert builder.compress(codec="raw").codec_tree == "raw" != builder.compress().codec_tree


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (ValueError, np.array([1, 256])),
        (ValueError, np.array([1, -1], np.int8)),
        (ValueError, np.array([1, np.nan])),
        (ValueError, [1, 1.5]),
        (TypeError, np.array(["1"])),
        (ValueError, np.zeros((2, 2), np.uint8)),
        (ValueError, np.zeros(2**20 + 1, np.uint8)),
    ],
)
def test_values_that_do_not_fit_add_nothing(kind, values):
    builder = NewChunk("uint8")
    with pytest.raises(kind):
        builder.extend(values)
    assert len(builder) == 0


def test_wrong_rows_and_damaged_bytes_raise():
    chunk = Chunk.from_numpy(np.arange(5))
    with pytest.raises(IndexError):
        chunk[5]
    with pytest.raises(CorruptError):
        Chunk.from_bytes(chunk.to_bytes()[:-1])


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def test_a_small_chunk_cannot_decode_to_more_than_the_limit():
    builder = NewChunk("binary")
    builder.extend([bytes(2000)] * 2)
    sound = builder.compress(codec="constant").to_bytes()
    # The seventh byte is the number of rows, which becomes 2**20.
    claim = sound[:6] + b"\x80\x80\x40" + sound[7:-4]
    with pytest.raises(ValueError, match="limit"):
        Chunk.from_bytes(claim + crc32c(claim)).to_numpy()
