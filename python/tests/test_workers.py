import multiprocessing
import os
import pickle
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from support import ROWS

import newchunk

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has threads")


def test_a_pickled_handle_keeps_its_snapshot_until_a_compaction(table, monkeypatch, path):
    monkeypatch.chdir(path.parent)
    pickled = pickle.dumps(newchunk.open(path.name))
    monkeypatch.chdir(path.parent.parent)
    table.delete(0)
    assert len(pickle.loads(pickled)) == 4
    table.compact()
    expired = pickle.loads(pickled)
    with pytest.raises(newchunk.SnapshotExpiredError):
        len(expired)
    expired.refresh()
    assert len(expired) == 3


def test_threads_share_a_handle_for_reading_and_writing(table):
    def edit(row):
        for value in range(10):
            table.set("id", row, value)
            assert table.take([row])["id"].to_pylist() == [value]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(edit, range(4)))
    assert table.to_arrow()["id"].to_pylist() == [9] * 4


def test_the_gil_is_released_during_work(table, path):
    # The writer waits inside the native module for a lock that only this thread can give up.
    with table.transaction():
        writer = threading.Thread(target=newchunk.open(path).set, args=("id", 0, 9))
        writer.start()
        writer.join(0.2)
        assert writer.is_alive()
    writer.join()
    assert newchunk.open(path).take(0)["id"].to_pylist() == [9]


def load(table, tensor, seed):
    """What a shuffling data loader does, with enough rows to need the thread pool."""
    rows = np.random.default_rng(seed).permutation(ROWS)[:20_000]
    assert np.array_equal(table.take(rows, ["id", "level"])["id"], rows)
    assert np.array_equal(tensor[rows[:500] % 400, 0], rows[:500] % 400 * 500)
    return len(pa.table(table)) + np.asarray(tensor).size


@pytest.fixture
def tensor(tmp_path):
    newchunk.write_tensors({"x": np.arange(200_000).reshape(400, 500)}, tmp_path / "x.nck")
    return newchunk.open_tensors(tmp_path / "x.nck")["x"]


def test_spawned_workers_read_pickled_handles(large, tensor):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(load, large, tensor, 1).result(60) == ROWS + 200_000


def in_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@needs_fork
def test_forked_workers_use_inherited_handles_after_the_pool_has_run(large, tensor, path):
    def child():
        load(large, tensor, 2)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(load, large, tensor, 3).result()
        in_fork(lambda: newchunk.write(large.to_batches(["id", "tag"]), path))

    load(large, tensor, 1)
    in_fork(child)
    assert len(newchunk.open(path)) == ROWS


@needs_fork
def test_a_forked_child_cannot_harm_its_parents_transaction(table, path):
    def child():
        with pytest.raises(ValueError, match="process that began it"):
            tx.commit()
        tx.rollback()
        del tx._native
        os._exit(0)

    with table.transaction() as tx:
        tx.append({"id": np.random.default_rng(1).integers(0, 2**62, 200_000)})
        in_fork(child)
    table.verify()
    assert len(newchunk.open(path)) == 200_004
