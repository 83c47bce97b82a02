"""Dask on stores in MinIO."""

import shutil
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from cluster import Cluster
from servers import SECRET, Relay, options_for

import newchunk
from newchunk._handle import TransactionBase
from newchunk.dask import _tables, read_table, read_tensor, write_table, write_tensor

PARTS, PART_ROWS = 8, 200_000


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def url(bucket):
    return f"{bucket}/t.nck"


@pytest.fixture
def cluster(bucket, minio, tmp_path, monkeypatch):
    """The caller reaches MinIO through `to_storage`, and the workers do not."""
    with Cluster(tmp_path, minio) as cluster, Relay(minio) as cluster.to_storage:
        monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{cluster.to_storage.port}")
        yield cluster
        assert [worker.poll() for worker in cluster.workers] == [None, -signal.SIGKILL]
        assert not list(tmp_path.rglob("*.nck"))


def moved_by_the_caller(cluster):
    counts = [relay.take_counts()["bytes"] for relay in [cluster.link, cluster.to_storage]]
    assert all(counts)
    return sum(counts)


def noise(part):
    """A function for `from_map`, which the workers must be able to import."""
    values = np.random.default_rng(part).integers(0, 2**40, (PART_ROWS, 4))
    return pd.DataFrame(values, columns=[*"abcd"]).assign(id=np.arange(PART_ROWS) + part * PART_ROWS)


def test_a_cluster_that_loses_a_worker_writes_and_reads_a_table_past_the_caller(cluster, url):
    source = dd.from_map(noise, range(PARTS), meta=noise(0)[:0])
    write_table(source, url, scheduler=cluster.client)
    sums = read_table(url, partition_rows=PART_ROWS).sum().compute(scheduler=cluster.client)
    moved, table, expected = moved_by_the_caller(cluster), newchunk.open(url), pd.concat(map(noise, range(PARTS)))
    assert moved < table.file_len / 100
    assert sums.to_dict() == expected.sum().to_dict()
    assert np.array_equal(table.to_pandas(), expected)


def test_a_cluster_that_loses_a_worker_writes_and_reads_a_tensor_past_the_caller(cluster, url):
    source = da.random.default_rng(1).integers(0, 2**40, (PARTS * 500, 2000), chunks=(500, 2000))
    write_tensor(source, url, "x", tile_shape=(250, 250), scheduler=cluster.client)
    total = read_tensor(url, "x", chunks=1000).sum().compute(scheduler=cluster.client)
    moved, store, expected = moved_by_the_caller(cluster), newchunk.open_tensors(url), source.compute()
    assert moved < store.file_len / 100
    assert total == expected.sum() and np.array_equal(store["x"], expected)


def test_tables_are_created_added_appended_to_and_replaced(url, minio, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    options = {"storage_options": options_for(minio)}
    parts = [
        pd.DataFrame({"label": pd.Categorical(["b", "a"]), "note": pd.Series([None, None], dtype=object)}),
        pd.DataFrame({"label": pd.Categorical(["c", "b"]), "note": pd.Series([b"x", None], dtype=object)}),
    ]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_map(lambda part: part, [*parts, parts[0][:0]], enforce_metadata=False)
        write_table(frame, url, **options)
        write_table(frame, url, append=True, **options)
        write_table(frame[["label"]], url, table="other", **options)
        for more in [{}, {"table": "other"}]:
            with pytest.raises(FileExistsError):
                write_table(frame, url, **more, **options)
    write_tensor(da.arange(100, chunks=30), url, "x", **options)
    expected = {"label": [*"bacb"] * 2, "note": [None, None, b"x", None] * 2}
    assert newchunk.open(url, **options).to_arrow().to_pydict() == expected
    read = read_table(url, table="other", where="label != 'a'", **options)
    assert read.compute().label.to_dict() == {0: "b", 2: "c", 3: "b"}
    array = read_tensor(url, "x", **options)
    assert array.sum().compute() == 4950
    assert SECRET not in repr(read.expr.operands) + repr(dict(array.dask)) + repr(dict(read.optimize().dask))
    write_table(dd.from_pandas(pd.DataFrame({"n": [1, 2]}), npartitions=2), url, overwrite=True, **options)
    assert newchunk.open(url, **options).table_names == ["main"]


def test_a_commit_that_loses_a_race_adopts_the_same_parts(url, monkeypatch):
    newchunk.write({"n": [0]}, url)
    rivals, commit, written = [newchunk.open(url)], TransactionBase.commit, []
    write_part = _tables._write_part

    def overtaken(transaction):
        if rivals:
            rivals.pop().append({"n": [1]})
        commit(transaction)

    monkeypatch.setattr(TransactionBase, "commit", overtaken)
    monkeypatch.setattr(_tables, "_write_part", lambda *arguments: written.append(1) or write_part(*arguments))
    write_table(dd.from_pandas(pd.DataFrame({"n": [2, 3]}), npartitions=2), url, append=True)
    assert newchunk.open(url).to_arrow()["n"].to_pylist() == [0, 1, 2, 3] and len(written) == 2


def test_a_reading_task_asks_only_for_its_chunks(url, minio):
    newchunk.write(map(noise, range(4)), url)
    with Relay(minio) as relay:
        frame = read_table(url, ["a"], partition_rows=1, storage_options=options_for(relay.port))
        relay.take_counts()
        assert frame.a.sum().compute() == sum(noise(part).a.sum() for part in range(4))
        counts = relay.take_counts()
    assert counts["GET"] == frame.npartitions == 13 and counts["bytes"] < 1.05 * 4 * PART_ROWS * 5


def test_tasks_read_the_dates_of_a_store_that_the_first_release_wrote(url, tmp_path):
    table = newchunk.open(shutil.copy(Path(__file__).parent / "released" / "edited.nck", tmp_path))
    table.delete([0, 1])
    table.append({"day": np.arange(70_000).astype("datetime64[D]").astype("datetime64[ms]")})
    table.backup(url)
    frame = read_table(url, ["day"], partition_rows=1)
    assert frame.npartitions > 1
    assert frame.compute()["day"].tolist() == table.to_pandas(["day"])["day"].tolist()
