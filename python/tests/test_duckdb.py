"""DuckDB over a store, by each route, against its own answer on the plain data.

The extension's tests run when NEWCHUNK_DUCKDB_EXTENSION has the path of a build, as it does in `.ci/engines`.
"""

import os
import random
import re
import threading
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from every_type import COLUMNS, random_condition
from support import GROUP, ROWS, stored

import newchunk
from newchunk._dataset import Dataset

EXTENSION = os.environ.get("NEWCHUNK_DUCKDB_EXTENSION")
needs_extension = pytest.mark.skipif(not EXTENSION, reason="the extension is not built")

# With "pyarrow", DuckDB knows no more of the dataset than a version does whose own interface we do not use.
DATASETS = ["dataset", "wide decimals", "pyarrow"]
EXTENSION_ROUTE = pytest.param("extension", marks=needs_extension)
ROUTES = [*DATASETS, EXTENSION_ROUTE]


@pytest.fixture
def database():
    with duckdb.connect(config={"autoinstall_known_extensions": False, "allow_unsigned_extensions": True}) as database:
        if EXTENSION:
            database.load_extension(EXTENSION)
        yield database


def attach(database, table, route, name="ours"):
    if route == "extension":
        database.execute(f"create or replace view {name} as from '{table.path}'")
    elif route == "pyarrow":
        database.register(name, Dataset(table._view(), None, True, None))
    else:
        database.register(name, table.to_dataset(narrow_decimals=route == "dataset"))


def attach_with_plain_copy(database, table, route):
    database.register("arrow", table.to_arrow())
    database.execute("create table own as select * from arrow")
    attach(database, table, route)


@pytest.mark.parametrize("route", ROUTES)
def test_random_queries_agree_with_the_plain_data(edited, database, route):
    attach_with_plain_copy(database, edited, route)
    assert database.sql("describe ours").fetchall() == database.sql("describe own").fetchall()
    rng, matched = random.Random(route), 0
    for _ in range(250):
        params, name = [], rng.choice(list(COLUMNS))
        where = random_condition(rng, "a.", params, rng.choice([0, 0, 1, 2]))
        query = rng.choice(
            [
                f"select a.id, a.{name}::varchar from {{0}} a where {where}",
                f"select a.id from {{0}} a where {where} limit 5 offset 2",
                f"select count(*), count(distinct a.{name}), sum(a.price) from {{0}} a where {where}",
                f"select a.word, a.label, count(*) from {{0}} a where {where} group by all order by all",
                f"select a.id, b.{name}::varchar from {{0}} a join {{0}} b on a.id = b.id + 1 where {where} order by 1",
                f"select a.id from {{0}} a join own b using (word) where b.id < 3 and {where} order by 1",
            ]
        )
        expected = database.execute(query.format("own"), params).fetchall()
        assert database.execute(query.format("ours"), params).fetchall() == expected, (query, params)
        matched += len(expected) > 1
    assert matched > 100


@pytest.mark.parametrize("route", ROUTES)
def test_filters_survive_where_the_optimizer_copies_or_merges_scans(large, database, route):
    attach_with_plain_copy(database, large, route)
    for query in [
        "select (select sum(id) from {0} where count = 1), (select sum(id) from {0} where count = 2)",
        "select sum(id) from {0} where side = 'east' union all select sum(id) from {0} where side = 'west' order by 1",
        "with c as not materialized (from {0} where id < 9) select count(*) from c a, c b where a.id < 3 and b.id > 6",
        "with c as (from {0} where id < 900) select count(*) from c a join c b on a.count = b.count where a.id < 5",
        "select count(*) from (from {0} where id < 700 qualify count(*) over (partition by count) > 100)",
        "select count(*) from {0} a where id < 50 and count > (select avg(count) from {0} b where b.side = a.side)",
        "select count(*), count(b.id) from {0} a left join {0} b on a.id = b.id and b.count = 3 where a.id < 99",
        "select count(*) from {0} where id > 5 and id < 9",
        "select count(*) from {0} where not (id > 5 and id < 9)",
        "select count(*) from {0} where day < 'infinity' and time > '-infinity' and level < 'inf'",
        "select count(*) from {0} where tag collate nocase = 'T01'",
    ]:
        assert database.sql(query.format("ours")).fetchall() == database.sql(query.format("own")).fetchall(), query


@pytest.mark.parametrize("route", ["dataset", EXTENSION_ROUTE])
def test_the_planner_knows_the_size(large, database, route):
    attach(database, large, route)
    assert f"~{ROWS:,} rows" in database.sql("explain select id from ours").fetchall()[0][1]


@pytest.mark.parametrize("route", DATASETS)
def test_columns_filters_and_limits_reach_a_datasets_scan(large, database, route):
    def chunks_for(query):
        before = large.scan_counts.chunks_decoded
        database.sql(query).fetchall()
        return large.scan_counts.chunks_decoded - before

    attach(database, large, route)
    assert chunks_for("select sum(level) from ours where id < 10") == 2
    assert chunks_for("select sum(id) from ours where tag in ('t00', 't02')") == 2
    if route != "pyarrow":
        assert chunks_for("select sum(id) from ours where price < 2.5") == 2
        assert chunks_for("select sum(id) from ours where ratio > 19700") == 2
    assert chunks_for("select id from ours limit 5") < 4


def damaged_in_its_last_group(path):
    """Only a query that decodes the last row group's `blob` meets the damage."""
    noise = np.random.default_rng(0).bytes(100_000)
    rows = 30 * GROUP
    blobs = pa.concat_arrays([pa.repeat(b"", rows - 1), pa.array([noise])])
    newchunk.write({"id": np.arange(rows), "blob": blobs}, path)
    data = bytearray(path.read_bytes())
    data[data.index(noise[50_000:50_032])] ^= 1
    path.write_bytes(data)
    return newchunk.open(path)


@pytest.mark.parametrize("route", ROUTES)
def test_damage_is_named_and_only_where_it_is_read(path, database, route):
    attach(database, damaged_in_its_last_group(path), route)
    with pytest.raises(duckdb.Error, match=r'store\.nck, column "blob".*damaged'):
        database.sql("select max(blob) from ours").fetchall()
    assert database.sql("select max(id) from ours").fetchall() == [(30 * GROUP - 1,)]
    assert database.sql("select max(blob) from ours where id < 100").fetchall() == [(b"",)]
    assert database.sql("select blob from ours limit 5").fetchall() == [(b"",)] * 5


def sparse_union(ids):
    members = [pa.array([1, 2]), pa.array(["a", "b"])]
    return pa.UnionArray.from_sparse(pa.array(ids, pa.int8()), members, ["n", "text"], ids)


@pytest.mark.parametrize("route", ["dataset", EXTENSION_ROUTE])
@pytest.mark.parametrize(
    "odd",
    [
        pa.array(np.ones(1, np.float16)),
        pa.array([Decimal(1)], pa.decimal256(50, 2)),
        pa.array([Decimal(100)], pa.decimal128(5, -2)),
        pa.array([[Decimal(100)]], pa.list_(pa.decimal128(5, -2))),
        sparse_union([1, 0])[:1],
        sparse_union([5, 9])[:1],
    ],
    ids=lambda odd: str(odd.type),
)
def test_a_type_that_duckdb_lacks_is_named_and_can_be_left_out(path, database, route, odd):
    table = stored({"id": [7], "odd": odd}, path)
    with pytest.raises(duckdb.Error, match=r'store\.nck, column "odd": DuckDB has no type'):
        attach(database, table, route)
        database.sql("from ours").fetchall()
    database.register("fewer", table.to_dataset(["id"]))
    source = f"read_newchunk('{path}', columns := ['id'])" if route == "extension" else "fewer"
    assert database.sql(f"from {source}").fetchall() == [(7,)]


@pytest.mark.parametrize("route", ["dataset", EXTENSION_ROUTE])
def test_a_union_whose_ids_are_its_positions_is_read(path, database, route):
    attach(database, stored({"either": sparse_union([0, 1])}, path), route)
    assert database.sql("from ours").fetchall() == [(1,), ("b",)]


def read_by_extension(database, path, table):
    newchunk.write(table, path, overwrite=True)
    return database.sql(f"from read_newchunk('{path}')").fetchall()


@needs_extension
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("arrow.uuid", ""),
        ("arrow.bool8", ""),
        ("arrow.opaque", '{"type_name": "hugeint", "vendor_name": "DuckDB"}'),
        ("arrow.opaque", '{"type_name": "uhugeint", "vendor_name": "DuckDB"}'),
        ("arrow.opaque", '{"type_name": "time_tz", "vendor_name": "DuckDB"}'),
    ],
)
def test_the_extension_refuses_an_extension_type_of_another_width(path, database, name, parameters):
    field = pa.field("odd", pa.int16(), metadata={"ARROW:extension:name": name, "ARROW:extension:metadata": parameters})
    for column, value in [(field, 1), (pa.field("odd", pa.list_(field)), [1])]:
        with pytest.raises(duckdb.InvalidInputException, match='column "odd": DuckDB has no type'):
            read_by_extension(database, path, pa.table({"odd": [value]}, pa.schema([column])))


@needs_extension
def test_the_extension_reads_the_extension_types_that_duckdb_writes(path, database):
    database.execute("set arrow_lossless_conversion = true")
    query = """select 1::hugeint a, 2::uhugeint b, '01:00:00+02'::timetz c, '101'::bit d, true e, [3::hugeint] f,
        '444a7269-c375-4265-9672-2bec94546faa'::uuid g"""
    assert read_by_extension(database, path, database.sql(query).to_arrow_table()) == database.sql(query).fetchall()


@pytest.mark.parametrize("route", ROUTES)
def test_names_and_literals_stay_values(path, database, route):
    name, text = 'it\'s "a".b or 1=1', "x' or 'a' = 'a"
    nested = pa.array([{"a": [1, None]}, None, {"a": []}])
    attach(database, stored({name: [text, "x", "%"], "n": [1, 2, 3], "nested": nested}, path), route)
    quoted = '"' + name.replace('"', '""') + '"'
    query = f"select n, nested from ours where {quoted} = ?"
    assert database.execute(query, [text]).fetchall() == [(1, {"a": [1, None]})]
    assert database.execute(f"select n from ours where contains({quoted}, ?)", ["%"]).fetchall() == [(3,)]


@pytest.mark.parametrize("route", ROUTES)
def test_an_empty_table(table, database, route):
    table.delete(where="id > 0")
    attach(database, table, route)
    assert database.sql("select count(*), max(city) from ours where id > 1").fetchall() == [(0, None)]


def test_a_dataset_keeps_its_snapshot(table, database):
    attach(database, table, "dataset")
    table.delete(where="id > 1")
    table.compact()
    assert database.sql("select count(*), max(id) from ours").fetchall() == [(4, 4)]


def test_a_filtered_dataset_stays_filtered(table, database):
    database.register("ours", table.to_dataset().filter(pa.compute.field("id") > 1))
    assert database.sql("select id from ours where city = 'Oslo'").fetchall() == [(4,)]


@needs_extension
def test_the_extension_reads_the_last_commit_once_for_each_query(table, database):
    attach(database, table, "extension")
    database.execute("prepare total as select count(*) from ours")
    table.delete(where="id = 4")
    assert database.execute("execute total").fetchall() == [(3,)]

    stop = threading.Event()

    def write():
        while not stop.is_set():
            table.append({"id": [5]})

    writer = threading.Thread(target=write)
    writer.start()
    try:
        query, seen = " union ".join([f"select sum(id) from '{table.path}'"] * 12), set()
        while len(seen) < 20 and writer.is_alive():
            (total,) = database.sql(query).fetchall()
            seen.add(total)
    finally:
        stop.set()
        writer.join()
    assert len(seen) == 20


@needs_extension
def test_the_extension_names_what_it_cannot_open(table, tmp_path, database):
    (tmp_path / "text.nck").write_text("id\n1\n")
    newchunk.write_tensors({"x": np.ones(3)}, tmp_path / "tensors.nck")
    for source, message in [
        (f"'{tmp_path}/absent.nck'", "absent.nck"),
        (f"'{tmp_path}/text.nck'", "text.nck: not a newchunk store"),
        (f"'{tmp_path}/tensors.nck'", "tensors.nck: DuckDB cannot read a table of no columns"),
        ("read_newchunk(null)", "cannot be NULL"),
        (f"read_newchunk('{table.path}', columns := ['cty'])", 'did you mean "city"'),
    ]:
        with pytest.raises(duckdb.Error, match=re.escape(message)):
            database.sql(f"from {source}").fetchall()

    odd = tmp_path / "it's *.NCK"
    newchunk.write({"n": [1]}, odd)
    assert database.execute("from read_newchunk(?)", [str(odd)]).fetchall() == [(1,)]
    assert database.sql(f'from "{odd}"').fetchall() == [(1,)]
    assert database.sql(f"select max(store.id) from '{table.path}'").fetchall() == [(4,)]
    database.execute("set enable_external_access = false")
    with pytest.raises(duckdb.PermissionException):
        database.sql(f"from read_newchunk('{table.path}')").fetchall()


@needs_extension
def test_the_extension_takes_a_table_and_a_version(table, database):
    first = table.version
    table.tag("paper")
    table.delete(where="id > 1")
    newchunk.write({"n": [7]}, table.path, table="other")

    def read(arguments):
        return database.sql(f"select count(*) from read_newchunk('{table.path}', {arguments})").fetchall()[0][0]

    assert [read(f"version := {version}") for version in (first, "'paper'", "null")] == [4, 4, 1]
    assert database.sql(f"from read_newchunk('{table.path}', table_name := 'other')").fetchall() == [(7,)]
    for arguments in ["version := 99", "version := 'absent'", "table_name := 'other', version := 'paper'"]:
        with pytest.raises(duckdb.InvalidInputException, match=r"store\.nck"):
            read(arguments)


@needs_extension
def test_the_extension_reads_a_url_unless_that_is_forbidden(bucket, database):
    url = f"{bucket}/t.nck"
    newchunk.write({"n": range(GROUP + 5)}, url)
    newchunk.open(url).set("n", 0, 100)
    assert database.sql(f"select sum(n) from '{url}' where n <= 100").fetchall() == [(5150,)]
    with pytest.raises(duckdb.IOException, match="the bucket does not exist"):
        database.sql("from read_newchunk('s3://absent/t.nck')").fetchall()
    database.execute("set enable_external_access = false")
    with pytest.raises(duckdb.PermissionException):
        database.sql(f"from read_newchunk('{url}')").fetchall()
