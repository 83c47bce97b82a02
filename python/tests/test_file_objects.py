"""Stores that are read through a file object."""

import io
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from support import ROWS

import newchunk


class Trickle(io.BytesIO):
    """Gives fewer bytes than it is asked for, as a raw file may."""

    failure = None

    def read(self, size):
        if self.failure:
            raise self.failure
        return super().read(min(size, 1000))


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Too large to be fetched whole when it is opened."""
    path, values = tmp_path_factory.mktemp("noise") / "t.nck", np.random.default_rng(1).integers(0, 2**40, (3, 400_000))
    newchunk.write(dict(zip("abc", values, strict=True)), path)
    return path, values


def test_any_seekable_file_gives_the_same_rows(large_path, large, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(large_path, "t.nck")
    with open(large_path, "rb") as own, zipfile.ZipFile(tmp_path / "a.zip") as archive:
        for file in [own, archive.open("t.nck"), pa.BufferReader(large_path.read_bytes()), Trickle(own.read())]:
            table = newchunk.open(file)
            assert len(table) == ROWS and table.to_arrow(["id", "tag"]) == large.to_arrow(["id", "tag"])


def test_threads_and_engines_share_one_file(noise):
    table, values = newchunk.open(Trickle(noise[0].read_bytes()), cache_bytes=0), noise[1]
    with ThreadPoolExecutor(4) as pool:
        rows = range(0, 400_000, 20_000)
        assert list(pool.map(lambda row: table.take([row])["b"][0].as_py(), rows)) == values[1][rows].tolist()
    dataset = table.to_dataset()  # noqa: F841
    assert duckdb.sql("select sum(a) from dataset").fetchall() == [(values[0].sum(),)]
    assert table.to_polars().select(pl.col("b").sum()).collect().item() == values[1].sum()
    assert pl.DataFrame(table)["c"].sum() == pa.table(table)["c"].to_numpy().sum() == values[2].sum()


def test_tensors_are_read_from_a_file(path):
    newchunk.write_tensors({"x": np.arange(12).reshape(3, 4)}, path)
    assert newchunk.open_tensors(io.BytesIO(path.read_bytes()))["x"][2].tolist() == [8, 9, 10, 11]


def test_what_a_file_object_cannot_do_is_refused(noise, path):
    file = Trickle(noise[0].read_bytes())
    table = newchunk.open(file)
    with pytest.raises(newchunk.ReadOnlyError):
        table.set("a", 0, 1)
    with pytest.raises(TypeError, match="file object"):
        pickle.dumps(table)
    table.backup(path)
    assert newchunk.open(path).to_arrow() == table.to_arrow()
    file.failure = ValueError("the link is down")
    with pytest.raises(OSError, match=r"<Trickle>.*the link is down"):
        table.to_arrow()
    for wrong, words in [(io.StringIO("text"), "binary mode"), (7, "seekable file, not int")]:
        with pytest.raises(TypeError, match=words):
            newchunk.open(wrong)
    with pytest.raises(newchunk.NotAStoreError):
        newchunk.open(io.BytesIO(b"a,b\n1,2\n"))


def test_a_dataset_of_one_is_appended_to_a_table(tmp_path):
    path = tmp_path / "t.nck"
    newchunk.write({"n": [1, 2, 3]}, path)
    lent, table = newchunk.open(io.BytesIO(path.read_bytes())), newchunk.open(path)
    assert table.append(lent.to_dataset()) == 3
    assert table.append(table.to_dataset()) == 6
    assert table["n"].to_pylist() == [1, 2, 3] * 4
