import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import newchunk


def synced_version(path):
    """The higher of the numbers in the header's two slots."""
    with open(path, "rb") as file:
        header = file.read(1024)
    return max(int.from_bytes(header[at : at + 8], "little") for at in (448, 512))


def test_relaxed_commits_are_visible_at_once_and_synced_on_request_and_on_close(path):
    newchunk.write({"n": [0]}, path)
    with newchunk.open(path, relaxed=True) as table:
        for n in range(1, 6):
            table.append({"n": [n]})
        assert len(newchunk.open(path)) == 6
        assert synced_version(path) < table.version == 6
        table.sync()
        assert synced_version(path) == table.version == 6

        with table.transaction() as transaction:
            transaction.set("n", 0, 9)
            with pytest.raises(newchunk.BusyError):
                table.sync()
        assert len(pickle.loads(pickle.dumps(table))) == 6
        assert synced_version(path) == 6
    assert synced_version(path) == 7


def test_tensors_take_relaxed_commits(path):
    newchunk.write_tensors({"x": np.zeros(4)}, path)
    store = newchunk.open_tensors(path, relaxed=True)
    for at in range(4):
        store["x"][at] = at
    assert synced_version(path) < store.version
    assert newchunk.open_tensors(path)["x"][:].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("relaxed", [False, True])
def test_threads_that_read_the_handle_inside_their_transactions_lose_no_update(path, relaxed):
    newchunk.write({"n": [0]}, path)
    table = newchunk.open(path, relaxed=relaxed, busy_timeout=120)

    def count(turn):
        with table.transaction() as transaction:
            reader = table if turn % 2 else transaction
            transaction.set("n", 0, reader.to_arrow()["n"][0].as_py() + 1)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, range(200)))
    assert newchunk.open(path).to_arrow()["n"].to_pylist() == [200]


def test_a_compaction_that_is_due_can_be_left_to_the_caller(path):
    newchunk.write({"n": np.random.default_rng(0).integers(0, 1 << 62, 200_000)}, path)
    table = newchunk.open(path, auto_compact=False)
    assert not table.compact_if_due()
    table.delete(range(1, 200_000))
    table.set("n", 0, 1)
    assert table.file_len > 1_000_000
    assert table.compact_if_due()
    assert table.file_len < 10_000
