import datetime as dt
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import newchunk


def committed(path, column):
    return newchunk.open(path).to_arrow()[column].to_pylist()


@pytest.mark.parametrize(
    ("rows", "value", "expected"),
    [
        (1, 9, [1, 9, 3, 4]),
        (np.int64(0), None, [None, 2, 3, 4]),
        ([0, 3], 7.0, [7, 2, 3, 7]),
        ([3, 0], [8, None], [None, 2, 3, 8]),
        (range(2), np.array([5, 6], np.int8), [5, 6, 3, 4]),
        (slice(2, None), np.ma.array([5, 6], mask=[True, False]), [1, 2, None, 6]),
        ([True, False, False, True], pl.Series([0, -1]), [0, 2, 3, -1]),
        ([1], pd.Series([0], index=[9]), [1, 0, 3, 4]),
        ([], 1, [1, 2, 3, 4]),
    ],
)
def test_set_commits_one_row_or_many(table, path, rows, value, expected):
    table.set("id", rows, value)
    assert committed(path, "id") == table.take(range(4))["id"].to_pylist() == expected


MOMENT = pd.Timestamp("2020-02-03 04:05:06.000000007")


@pytest.mark.parametrize(
    ("dtype", "value", "expected"),
    [
        (pa.uint64(), 2**64 - 1, None),
        (pa.float32(), np.float32(0.1), float(np.float32(0.1))),
        (pa.bool_(), np.True_, True),
        (pa.decimal128(38, 0), 10**30, None),
        (pa.decimal128(9, 2), decimal.Decimal("1.5"), None),
        (pa.date32(), dt.date(2020, 2, 3), None),
        (pa.time64("us"), dt.time(4, 5, 6, 7), None),
        (pa.duration("s"), dt.timedelta(days=1), None),
        (pa.timestamp("ns"), MOMENT, None),
        (pa.timestamp("ns"), MOMENT.to_datetime64(), MOMENT),
        (pa.timestamp("s", "UTC"), dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=2))), None),
        (pa.uuid(), uuid.UUID(int=5), None),
        (pa.int8(), pa.scalar(3), 3),
        (pa.dictionary(pa.int8(), pa.string()), "new", None),
        (pa.list_(pa.float32(), 2), np.array([1, 2], np.float32), [1, 2]),
        (pa.list_(pa.struct({"a": pa.date32()})), [{"a": dt.date(2020, 2, 3)}, None], None),
        (pa.map_(pa.string(), pa.int8()), {"k": 1}, [("k", 1)]),
    ],
    ids=str,
)
def test_set_takes_the_values_that_python_has(path, dtype, value, expected):
    newchunk.write({"x": pa.nulls(2, dtype)}, path)
    table = newchunk.open(path)
    table.set("x", 1, value)
    assert committed(path, "x") == [None, value if expected is None else expected]
    table.set("x", 1, pd.NA)
    assert committed(path, "x") == [None, None]


def test_append_upsert_and_delete(table, path):
    assert table.append(pl.DataFrame({"id": [5], "city": ["Pune"]})) == 1
    assert table.upsert({"id": [2, 6], "city": ["Quito", "Rome"]}, on=["id"]) == 2
    assert committed(path, "city") == ["Oslo", "Quito", None, "Oslo", "Pune", "Rome"]
    assert table.set_where("temp", "city = 'Oslo'", 1) == 2
    assert table.delete([0, 0]) == 1
    assert table.delete(where="temp is null") == 3
    assert (committed(path, "id"), committed(path, "temp")) == ([3, 4], [0, 1])


def test_a_table_can_be_appended_to_itself(table):
    table.append(table)
    assert table.to_arrow()["id"].to_pylist() == [1, 2, 3, 4] * 2


def test_column_changes(table, path):
    table.add_column("rank", np.arange(4), dtype=np.int8)
    table.add_column("large", [0, 1, None, 2**64 - 1], "u64")
    assert table.rollups("large").max == 2**64 - 1
    table.drop_column("large")
    table.add_column("note", "none")
    table.add_column("later", dtype="date")
    table.replace_column("temp", ["a", "b", "c", "d"])
    table.cast_column("id", pa.float32())
    table.rename_column("city", "town")
    table.drop_column("town")
    read = newchunk.open(path).take([3])
    assert read.to_pylist() == [{"id": 4, "temp": "d", "rank": 3, "note": "none", "later": None}]
    assert read.schema.types == [pa.float32(), pa.string(), pa.int8(), pa.string(), pa.date32()]


def test_a_transaction_sees_its_writes_and_commits_them_together(table, path):
    with table.transaction() as tx:
        tx.append({"id": [5]})
        tx.set("temp", 4, 1.5)
        with pytest.raises(TypeError):
            tx.set("temp", 0, "warm")
        tx.set_metadata("by", "test")
        assert (len(tx), tx.take(4)["temp"][0].as_py()) == (5, 1.5)
        assert len(table) == len(newchunk.open(path)) == 4
    assert committed(path, "temp") == [20.5, None, 0, 31, 1.5]
    assert table.metadata == {"by": "test"}
    with pytest.raises(ValueError, match="has ended"):
        tx.delete(0)


def test_an_exception_rolls_a_transaction_back_and_frees_the_store(table, path):
    with pytest.raises(ZeroDivisionError), table.transaction() as tx:
        tx.delete([0, 1])
        raise ZeroDivisionError
    table.set("id", 0, 9)
    assert committed(path, "id") == [9, 2, 3, 4]


def test_other_handles_keep_their_snapshot_until_they_refresh(table, path):
    other, lazy = newchunk.open(path), table.to_polars()
    table.delete(0)
    assert (len(other), len(lazy.collect())) == (4, 4)
    with pytest.raises(newchunk.ConflictError):
        other.set("id", 1, 0)
    other.refresh()
    assert other.take(0)["id"].to_pylist() == [2]


def test_a_second_writer_is_told_that_the_store_is_busy(table, path):
    with table.transaction():
        with pytest.raises(newchunk.BusyError, match="this thread has a transaction"):
            table.set("id", 0, 1)
        with pytest.raises(newchunk.BusyError, match="another writer"):
            newchunk.open(path, busy_timeout=0).set("id", 0, 1)


def test_compact_shrinks_sorts_and_changes_the_preset(table):
    table.append({"id": np.random.default_rng(1).integers(5, 2**62, 5000)})
    table.delete(where="id > 4")
    before = table.file_len
    table.compact(preset="small", sort_by="temp")
    table.verify()
    assert table.file_len < before and table.preset == "small"
    assert table.to_arrow()["id"].to_pylist() == [3, 1, 4, 2]
