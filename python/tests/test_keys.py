"""Keys, indexes, loading and computed updates."""

import datetime
import pickle

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import newchunk
import newchunk.dask


def keyed(path, data, key):
    newchunk.write(data, path, key=key)
    return newchunk.open(path)


def names(count):
    return [f"{n:016x}" for n in np.random.default_rng(1).integers(0, 2**63, count)]


def test_get_takes_keys_in_any_form_and_keeps_their_order(path):
    data = pa.table({"id": pa.array([5, 3, 9], pa.int8()), "v": ["five", "three", "nine"]})
    table = keyed(path, data, "id")
    assert (table.key, table.indexes) == (["id"], []) and table.to_arrow().equals(data)
    wanted = [9, 300, 5, 9]
    forms = [wanted, tuple(wanted), iter(wanted), np.array(wanted), pd.Series(wanted), pa.array([*wanted, None])]
    for keys in [*forms, {"id": wanted}, pd.DataFrame({"id": wanted}), pl.DataFrame({"id": wanted})]:
        assert table.get(keys, "v").to_pydict() == {"v": ["nine", "five", "nine"]}
    assert table.get(np.int64(3)).to_pylist() == [{"id": 3, "v": "three"}]
    assert table.get([]).schema == table.get([None, 2.5]).schema == data.schema

    table.set_key("v")
    assert table.get("five")["id"].to_pylist() == [5]
    with pytest.raises(TypeError, match='column "v"'):
        table.get([5])
    table.set_key(None)
    with pytest.raises(ValueError, match="no key"):
        table.get([5])


def test_a_key_of_several_columns_is_a_tuple(path):
    days = [datetime.date(2024, 1, day) for day in (1, 2, 1)]
    table = keyed(
        path, {"city": pd.Categorical(["Oslo", "Oslo", "Lima"]), "day": days, "n": [1, 2, 3]}, ["city", "day"]
    )
    assert table.get([("Lima", days[0]), ("Lima", days[1]), ("Oslo", "2024-01-02")])["n"].to_pylist() == [3, 2]
    assert table.get(("Oslo", days[0]))["n"].to_pylist() == [1]
    assert table.get(table.take([2, 0]))["n"].to_pylist() == [3, 1]
    with pytest.raises(ValueError, match="tuple"):
        table.get(["Oslo"])


def test_a_repeated_key_is_named_and_commits_nothing(path):
    with pytest.raises(ValueError, match="row 2: the key id = 1 is repeated"):
        newchunk.write([{"id": [1, 2]}, {"id": [1], "more": [0]}], path, key="id")
    assert not path.exists()
    table = keyed(path, {"id": [1, 2, 3]}, "id")
    before = path.read_bytes()
    parts = dd.from_pandas(pd.DataFrame({"id": [7, 8, 9, 7]}), npartitions=2)
    for change in [
        lambda: table.append({"id": [4, 2]}),
        lambda: table.set("id", 0, 3),
        lambda: table.update({"id": "id % 2"}),
        lambda: table.replace_column("id", [4, 5, 4]),
        lambda: newchunk.dask.write_table(parts, path, append=True, scheduler="synchronous"),
    ]:
        with pytest.raises(ValueError, match=r"the key id = \d is repeated"):
            change()
    assert path.read_bytes() == before


def test_engines_go_through_the_index(path):
    ids = names(140_000)
    table = keyed(path, {"id": ids, "n": np.arange(len(ids))}, "id")
    dataset = table.to_dataset()
    for find in [
        lambda: table.to_arrow(where="id = ?", params=[ids[70_000]])["n"].to_pylist(),
        lambda: [n for (n,) in duckdb.from_arrow(dataset).filter(f"id = '{ids[70_000]}'").project("n").fetchall()],
        lambda: table.to_polars().filter(pl.col("id") == ids[70_000]).collect()["n"].to_list(),
    ]:
        skipped = table.scan_counts.groups_skipped
        assert find() == [70_000]
        assert table.scan_counts.groups_skipped >= skipped + 2


def test_upsert_counts_and_takes_its_options(path):
    table = keyed(path, {"id": [1, 2], "n": pa.array([1, 2], pa.int32())}, "id")
    done = table.upsert({"id": [2, 3, 3], "n": [20, 30, 31]}, duplicates="first")
    assert isinstance(done, int) and (done, done.updated, done.inserted, f"{done}") == (3, 1, 1, "3")
    assert pickle.loads(pickle.dumps(done)).inserted == 1
    assert table.upsert({"id": [1, 4], "n": [10, 40]}, when="matched").inserted == 0
    assert table.upsert({"id": [1, 5], "n": [0, 2**40], "note": ["a", "b"]}, when="new", evolve=True).updated == 0
    assert table.to_arrow().to_pydict() == {"id": [1, 2, 3, 5], "n": [10, 20, 30, 2**40], "note": [None] * 3 + ["b"]}
    for wrong in [{"when": "always"}, {"duplicates": "keep"}]:
        with pytest.raises(ValueError, match=next(iter(wrong))):
            table.upsert({"id": [1]}, **wrong)


def test_a_key_that_comes_again_in_a_part_of_other_columns_or_types_is_repeated(path):
    table = keyed(path, {"id": [1], "n": [0], "note": ["old"]}, "id")
    records = [{"id": 2, "n": 1}, {"id": 2, "n": 2, "note": "new"}]
    parts = [{"id": pa.array([2], pa.int8()), "n": [1]}, {"id": [2], "n": [2.0]}]
    for rows in (records, parts):
        for options in [{}, {"duplicates": "first"}, {"duplicates": "last", "when": "new"}]:
            with pytest.raises(ValueError, match=r'"n".*same key, id = 2'):
                table.upsert(rows, **options)
    assert table.version == 1
    table.upsert(records, duplicates="last")
    table.upsert([{"id": 1, "n": 5}, {"id": 1, "note": "apart"}])
    assert table.to_arrow().to_pydict() == {"id": [1, 2], "n": [5, 2], "note": ["apart", "new"]}


def test_no_records_are_no_rows(path):
    table = keyed(path, {"id": [1]}, "id")
    done = table.upsert(record for record in [])
    assert (table.append([]), done, done.inserted, table.version) == (0, 0, 0, 1)


def test_a_large_upsert_writes_only_what_changed_and_compresses_what_it_adds(path):
    ids, rng = np.array(names(3000)), np.random.default_rng(2)
    rows = pd.DataFrame({"id": ids, "kind": pd.Categorical(rng.choice(["a", "b"], 3000)), "text": "long " * 50, "n": 0})
    table = keyed(path, rows[:2000], "id")
    before = table.file_len
    rows.loc[7, "n"] = 1
    assert table.upsert(rows[:2000].sample(frac=1, random_state=1)).updated == 2000
    assert table.file_len - before < 100
    assert table.upsert(rows[2000:]).inserted == 1000
    assert table.file_len - before < 20_000
    pd.testing.assert_frame_equal(table.to_pandas(), rows)


def test_paths_are_read_as_the_command_reads_them(path, tmp_path):
    (tmp_path / "a.csv").write_text("id;price\n1;2,5\n")
    (tmp_path / "b.jsonl").write_text('{"id": 2, "tags": ["x"]}\n')
    pq.write_table(pa.table({"id": [1], "price": [3.5]}), tmp_path / "c.parquet")
    table = keyed(path, tmp_path / "a.csv", "id")
    with table.transaction() as tx:
        with pytest.raises(KeyError, match="tags"):
            tx.append(tmp_path / "b.jsonl")
        assert tx.append(str(tmp_path / "b.jsonl"), evolve=True) == 1
        assert tx.upsert([tmp_path / "c.parquet"]).updated == 1
    assert table.to_arrow().to_pydict() == {"id": [1, 2], "price": [3.5, None], "tags": [None, ["x"]]}
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        table.append(tmp_path / "absent.csv")


def test_update_takes_expressions_values_and_parameters(path):
    table = keyed(path, {"id": [1, 2], 'odd "name"': np.float32([1, 2]), "day": [datetime.date(2024, 1, 1)] * 2}, "id")
    with pytest.raises(ValueError, match="row 0"):
        table.update({'odd "name"': "id / 3"})
    changes = {'odd "name"': "id / ?", "day": datetime.date(2025, 1, 1), "note": "?"}
    assert table.update(changes, "id = ?", params=[3, "it's", 2], add_columns=True, round_floats=True) == 1
    assert table.get(2).to_pylist() == [
        {"id": 2, 'odd "name"': float(np.float32(2 / 3)), "day": datetime.date(2025, 1, 1), "note": "it's"}
    ]
    with pytest.raises(KeyError, match="did you mean"):
        table.update({"dey": None})
    with pytest.raises(TypeError, match="dict"):
        table.update("id = 1")

    table.cast_column('odd "name"', "f16", round_floats=True)
    assert table.get(2)['odd "name"'].to_numpy() == np.float16(2 / 3)

    before = path.read_bytes()
    with table.transaction() as tx:
        assert tx.update({"id": "id + 1"}, dry_run=True) == 2
        assert tx.set_where("id", "id = 1", 7, dry_run=True) == tx.delete(where="id = 1", dry_run=True) == 1
    assert path.read_bytes() == before
