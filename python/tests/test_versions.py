import pickle
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import newchunk


def column(table, name="n"):
    return table.to_arrow()[name].to_pylist()


@pytest.fixture
def two(path):
    newchunk.write({"n": [1, 2, 3]}, path, table="orders")
    newchunk.write({"n": [6]}, path, table="totals")
    return newchunk.open(path)


def test_a_mistaken_delete_of_most_rows_can_be_undone(path):
    values = np.random.default_rng(0).integers(0, 1 << 62, 200_000)
    newchunk.write({"n": values}, path, message="first load")
    t = newchunk.open(path)
    with t.transaction("tidy up") as tx:
        tx.delete(where="n > 12345")
    first, second = t.history()
    assert (first.version, first.message, second.summary) == (1, "first load", "delete 200,000 rows")
    assert abs(second.time - datetime.now(UTC)) < timedelta(minutes=5) and second.message == "tidy up"

    t.restore(t.version - 1)
    assert t.version == 3 and np.array_equal(t.to_arrow()["n"], values)


def test_a_restore_brings_back_the_index_of_a_frame(path):
    frame = pd.DataFrame({"n": [1, 2, 3]}, index=pd.RangeIndex(10, 16, 2))
    newchunk.write(frame, path)
    t = newchunk.open(path)
    t.delete(0)
    t.restore(1)
    pd.testing.assert_frame_equal(t.to_pandas(), frame)


def test_tags_and_retention_decide_what_a_compaction_keeps(two):
    two.tag("paper")
    for n in range(4):
        two.set("n", 0, n)
    two.set_retention(versions=1)
    two.compact()
    assert [(commit.version, commit.tags) for commit in two.history()] == [(2, ("paper",)), (7, ()), (8, ())]
    assert two.tags == {"paper": 2} and two.retention == (1, None)

    old = newchunk.open(two.path, version="paper")
    old.refresh()
    assert (old.version, column(old), column(old.table("totals"))) == (2, [1, 2, 3], [6])
    with pytest.raises(newchunk.ReadOnlyError):
        old.set("n", 0, 5)

    two.set_retention(age=timedelta(days=30))
    two.drop_tag("paper")
    assert newchunk.open(two.path).retention == (None, timedelta(days=30)) and two.tags == {}


def test_a_tag_names_what_the_handle_sees(two):
    newchunk.open(two.path).delete(0)
    two.tag("mine")
    two.tag("theirs", 3)
    assert two.tags == {"mine": 2, "theirs": 3}


def test_diff_goes_by_the_key(path):
    newchunk.write({"id": [1, 2, 3], "kind": pd.Categorical(["a", "b", "a"])}, path, key="id")
    t = newchunk.open(path)
    assert not t.diff(1) and t.diff(1).added.schema == t.schema
    t.upsert({"id": [2, 4], "kind": ["c", "a"]})
    t.delete(0)
    diff = t.diff(1)
    rows = [each.to_pylist() for each in (diff.added, diff.removed, diff.changed_from, diff.changed)]
    assert rows == [[{"id": n, "kind": kind}] for n, kind in [(4, "a"), (1, "a"), (2, "b"), (2, "c")]]
    assert diff and repr(diff) == "<newchunk.Diff: 1 rows added, 1 removed, 1 changed>"


def test_tables_and_tensors_change_in_one_commit(two):
    with two.transaction() as tx:
        tx.append({"n": [4]})
        tx.table("totals").set("n", 0, 10)
        tx.create_table("notes", pa.schema({"text": pa.string()})).append({"text": ["hello"]})
        tx.tensors["grid"] = np.eye(2)
        assert (len(tx), column(tx.table("totals"))) == (4, [10])
    assert (two.version, two.table_name, two.table_names) == (3, "orders", ["orders", "totals", "notes"])
    assert column(newchunk.open(two.path, "totals")) == [10]
    assert np.array_equal(newchunk.open_tensors(two.path)["grid"][:], np.eye(2))

    with pytest.raises(ZeroDivisionError), two.transaction() as tx:
        with tx.table("totals") as totals:
            totals.delete(0)
        assert tx.is_open
        raise ZeroDivisionError
    assert not totals.is_open and len(two.table("totals")) == 1


def test_tensors_have_versions_too(two):
    two.tensors["grid"] = np.eye(2)
    tensors = newchunk.open_tensors(two.path)
    tensors["grid"][0, 0] = 5
    assert newchunk.open_tensors(two.path, version=3)["grid"][0, 0] == 1
    tensors.restore(3)
    assert tensors["grid"][0, 0] == 1 and tensors.version == 5


def test_write_adds_or_replaces_one_table_and_without_a_name_the_file(two):
    with pytest.raises(FileExistsError, match="totals"):
        newchunk.write({"n": [7]}, two.path, table="totals")
    newchunk.write({"n": [9, 8]}, two.path, table="totals", overwrite=True, sort_by="n", key="n")
    two.refresh()
    assert (column(two), column(two.table("totals")), two.table("totals").key) == ([1, 2, 3], [8, 9], ["n"])
    newchunk.write({"n": [0]}, two.path, overwrite=True)
    assert newchunk.open(two.path).table_names == ["main"]


def test_dropping_the_first_table_promotes_no_other(two):
    two.drop_table("orders")
    for call in (lambda: newchunk.open(two.path), two.to_arrow, lambda: two.append({"n": [1]})):
        with pytest.raises(newchunk.UnknownNameError, match="first table was dropped"):
            call()
    assert "dropped" in repr(two)
    newchunk.open(two.path, "totals").restore(2, table="orders")
    assert column(newchunk.open(two.path)) == [1, 2, 3]


def test_a_pickled_handle_keeps_its_table_and_version(two):
    totals = newchunk.open(two.path, "totals")
    totals.rename_table("totals", "sums")
    totals.tag("paper")
    totals.set("n", 0, 7)
    latest, old = pickle.dumps(totals), pickle.dumps(newchunk.open(two.path, "sums", "paper"))
    assert column(pickle.loads(latest)) == [7]

    totals.compact()
    copy = pickle.loads(old)
    copy.refresh()
    assert (column(copy), copy.version, column(pickle.loads(pickle.dumps(copy)))) == ([6], 3, [6])
    with pytest.raises(newchunk.SnapshotExpiredError):
        column(pickle.loads(latest))


def test_dask_keeps_its_table_and_version(two):
    import newchunk.dask

    two.tag("paper")
    old = newchunk.dask.read_table(two.path, table="totals", version="paper")
    none = newchunk.dask.read_table(newchunk.open(two.path, "totals", "paper"), where="n > 100")
    newchunk.dask.write_table(old.assign(m=1), two.path, table="totals", overwrite=True)
    newchunk.dask.write_table(old, two.path, table="totals", append=True)
    newchunk.dask.write_table(old, two.path, table="copy")
    two.compact()
    assert (old.compute()["n"].tolist(), len(none.compute())) == ([6], 0)
    assert (column(two), column(two.table("totals"), "m"), column(two.table("copy"))) == ([1, 2, 3], [1, None], [6])
    with pytest.raises(FileExistsError):
        newchunk.dask.write_table(old, two.path, table="copy")


def test_backup_and_salvage(two, tmp_path):
    copy, cut, saved = (tmp_path / name for name in ("copy.nck", "cut.nck", "saved.nck"))
    length = two.file_len
    two.backup(copy)
    two.delete(0)
    with pytest.raises(FileExistsError):
        two.backup(copy)
    assert (column(newchunk.open(copy)), column(newchunk.open(copy, "totals"))) == ([1, 2, 3], [6])

    with open(two.path, "rb") as file:
        cut.write_bytes(file.read(length + 5))
    with pytest.raises(newchunk.CorruptError, match="salvage"):
        newchunk.open(cut)
    assert newchunk.salvage(cut, saved) == (2, 1) and column(newchunk.open(saved)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda t: newchunk.open(t.path, version=9), newchunk.UnknownNameError, "version 9 does not exist"),
        (lambda t: newchunk.open(t.path, "order"), newchunk.UnknownNameError, '"orders", "totals"'),
        (lambda t: t.restore("paper"), newchunk.UnknownNameError, 'no tag named "paper"'),
        (lambda t: t.table("totals").restore(1), newchunk.UnknownNameError, "version 1"),
        (lambda t: t.restore(-1), ValueError, "count from 1"),
        (lambda t: t.diff(1.5), TypeError, "a number or a tag"),
        (lambda t: t.diff(True), TypeError, "a number or a tag"),
        (lambda t: t.tag("2024"), ValueError, "all digits"),
        (lambda t: t.set_retention(versions=-1), ValueError, "negative"),
        (lambda t: t.set_retention(age=timedelta(days=-1)), ValueError, "negative"),
        (lambda t: t.set_retention(age=30), TypeError, "timedelta"),
        (lambda t: t.transaction("x" * 5000), ValueError, "message"),
        (lambda t: t.backup(t.path, overwrite=True), ValueError, "the store itself"),
    ],
)
def test_a_wrong_call_is_refused_by_name_and_commits_nothing(two, call, error, words):
    with pytest.raises(error, match=words):
        call(two)
    two.set("n", 0, 1)
    assert two.version == 3
