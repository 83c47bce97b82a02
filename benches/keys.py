"""Look-ups and upserts by an unsorted text key, beside DuckDB with a primary key and Lance with a B-tree.

    python benches/keys.py TABLE.parquet [COPIES]

The table, such as TPC-H's orders, is repeated COPIES times and given a random `id`. Each line has the median time of
each store, and ours divided by the best of the others. Every upsert gives whole rows, and is one durable commit.

open and find   a new handle, and one key
one column      an upsert in which one column of each row has changed
every column    an upsert in which each row has the values of another
new rows        an upsert of keys that the table lacks
update          one integer column of every row, from itself

Lance sits out the largest upserts of a repeated table. With one copy it already takes many times as long as DuckDB.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import duckdb
import lance
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import newchunk

RNG = np.random.default_rng(1)
RUNS_OF_UPSERTS = {1: 21, 1000: 5, 100_000: 3}


def with_new_ids(table: pa.Table) -> pa.Table:
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)[RNG.integers(0, 16, 16 * len(table), np.uint8)]
    offsets = np.arange(0, len(digits) + 1, 16, dtype=np.int32)
    return table.append_column("id", pa.StringArray.from_buffers(len(table), *map(pa.py_buffer, (offsets, digits))))


def compare(label: str, works: dict[str, Callable[[Any], object]], inputs: list[Any]) -> None:
    times: dict[str, list[float]] = {name: [] for name in works}
    for name, work in works.items():
        # A commit would otherwise wait for what the store before it left unsynced.
        os.sync()
        for each in inputs:
            start = time.perf_counter()
            work(each)
            times[name].append(time.perf_counter() - start)
    medians = {name: median(taken) for name, taken in times.items()}
    columns = "".join(f"  {name} {seconds * 1e3:9.2f} ms" for name, seconds in medians.items())
    print(f"{label:<22}{columns}  {medians.pop('newchunk') / min(medians.values()):6.2f}", flush=True)


def write_stores(table: pa.Table, folder: str) -> None:
    seconds = []
    for name, key in [("plain", []), ("t", ["id"])]:
        start = time.perf_counter()
        newchunk.write(table, f"{folder}/{name}.nck", key=key)
        seconds.append(time.perf_counter() - start)
    index = (os.path.getsize(f"{folder}/t.nck") - os.path.getsize(f"{folder}/plain.nck")) / len(table)
    print(
        f"{len(table):,} rows: the key takes {index:.2f} bytes a row, and {seconds[1] / seconds[0]:.2f} times the write"
    )
    os.remove(f"{folder}/plain.nck")
    lance.write_dataset(table, f"{folder}/t.lance").create_scalar_index("id", "BTREE")
    with duckdb.connect(f"{folder}/t.duckdb", config={"storage_compatibility_version": "latest"}) as db:
        db.register("source", table)
        db.execute("create table t as from source; alter table t add primary key (id); checkpoint")


def main(folder: str) -> None:
    original, copies = pq.read_table(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1
    plain = pa.schema(
        field.with_type(pa.string()) if field.type == pa.string_view() else field for field in original.schema
    )
    original = original.cast(plain).combine_chunks()
    table = with_new_ids(pa.concat_tables([original] * copies))
    ids, changed = table["id"].combine_chunks(), next(field for field in plain if field.type == pa.int64())
    write_stores(table, folder)

    def stored(count: int, values_of: Callable[[Any], Any] = lambda rows: rows) -> pa.Table:
        rows = RNG.choice(len(table), count, replace=False)
        return original.take(values_of(rows) % len(original)).append_column("id", ids.take(rows))

    def one_column(count: int) -> pa.Table:
        values = RNG.integers(0, 10**5, count)
        return stored(count).set_column(plain.get_field_index(changed.name), changed, [values])

    def find_in_duckdb(db: Any, where: str) -> object:
        return db.sql(f"from t where {where}").to_arrow_table()

    wheres = [f"id = '{key}'" for key in stored(21)["id"].to_pylist()]
    firsts: dict[str, Callable[[Any], object]] = {
        "duckdb": lambda where: find_in_duckdb(duckdb.connect(f"{folder}/t.duckdb"), where),
        "lance": lambda where: lance.dataset(f"{folder}/t.lance").to_table(filter=where),
        "newchunk": lambda where: newchunk.open(f"{folder}/t.nck").to_arrow(where=where),
    }
    compare("open and find", firsts, wheres[:7])

    db, dataset, ours = (
        duckdb.connect(f"{folder}/t.duckdb"),
        lance.dataset(f"{folder}/t.lance"),
        newchunk.open(f"{folder}/t.nck"),
    )
    finds: dict[str, Callable[[Any], object]] = {
        "duckdb": lambda where: find_in_duckdb(db, where),
        "lance": lambda where: dataset.to_table(filter=where),
        "newchunk": lambda where: ours.to_arrow(where=where),
    }
    compare("find", finds, wheres * 3)

    upserts: dict[str, Callable[[Any], object]] = {
        "duckdb": lambda rows: db.register("batch", rows).execute("insert or replace into t from batch"),
        "lance": lambda rows: (
            dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows)
        ),
        "newchunk": ours.upsert,
    }
    batches: dict[str, Callable[[int], pa.Table]] = {
        "one column": one_column,
        "every column": lambda count: stored(count, lambda rows: RNG.integers(0, len(original), len(rows))),
        "new rows": lambda count: with_new_ids(stored(count).drop_columns("id")),
    }
    for label, batch in batches.items():
        for count, runs in RUNS_OF_UPSERTS.items():
            stores = {name: work for name, work in upserts.items() if name != "lance" or copies == 1 or count < 100_000}
            compare(f"{label}, {count:,}", stores, [batch(min(count, len(table) // 10)) for _ in range(runs)])

    name = f'"{changed.name}"'
    updates: dict[str, Callable[[Any], object]] = {
        "duckdb": lambda _: db.execute(f"update t set {name} = {name} + 1"),
        "newchunk": lambda _: ours.update({changed.name: f"{name} + 1"}),
    }
    compare("update", updates, [None] * 3)

    digest = f"select count(*), sum(hash(id, {name})) from {{}}"
    if (
        duckdb.from_arrow(ours.to_dataset()).query("ours", digest.format("ours")).fetchall()
        != db.sql(digest.format("t")).fetchall()
    ):
        raise SystemExit("the table differs from DuckDB's")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
