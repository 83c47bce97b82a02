"""DuckDB and Polars over a store, each against its own answer on the plain data."""

import datetime as dt
import decimal
import random

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from every_type import COLUMNS, array
from polars import col
from polars.testing import assert_frame_equal
from support import GROUP

import newchunk

NAN = float("nan")

# Each filter, with the row groups of the four that it lets the scan skip.
POLARS_FILTERS = [
    (col("id") >= 3 * GROUP, 3),
    (pl.lit(GROUP) > col("id"), 3),
    (col("id") < 0, 4),
    (col("id").is_in([5, 3 * GROUP]), 2),
    (col("id").is_between(GROUP, GROUP + 5, closed="none"), 3),
    ((col("id") < 5) | (col("id") > 3 * GROUP), 2),
    ((col("id") < 5) | (col("count") % 2 == 0), 0),
    ((col("id") < 5) & (col("count") % 2 == 0), 3),
    (col("level") > 49_200, 2),
    (~(col("level") <= 49_200), 2),
    ((col("level") > 49_200) & (col("id") < 100), 3),
    ((col("level") > 49_200) | (col("id") == GROUP), 1),
    (col("level") == NAN, 0),
    (col("level") < NAN, 0),
    (col("level") != 0.5, 0),
    (col("level").is_nan(), 3),
    (col("ratio") <= 0.1, 3),
    (col("count").is_null(), 3),
    (col("count").is_in([None, 99], nulls_equal=True), 0),
    (col("count").ne_missing(3), 0),
    (col("tag") == "t00", 3),
    (col("tag").str.ends_with("7"), 0),
    (col("side") == "east", 3),
    (col("side") > "south", 0),
    (col("day") < dt.date(2019, 5, 1), 3),
    (col("time") < dt.datetime(1970, 1, 1, 1), 3),
    (col("price") < decimal.Decimal("2.50"), 3),
    (col("price") < 2, 3),
    (col("price").is_between(decimal.Decimal("1.00"), decimal.Decimal("2.50")), 3),
    (col("price") < decimal.Decimal("2.505"), 0),
    (col("price").cast(pl.Decimal(38, 0)) <= 2, 0),
    (col("late"), 3),
    (col("id").map_batches(lambda ids: ids == 7, pl.Boolean, is_elementwise=True), 0),
]


@pytest.fixture(scope="module")
def frame(plain):
    return pl.DataFrame(plain)


@pytest.mark.parametrize(("predicate", "skipped"), POLARS_FILTERS, ids=lambda value: str(value)[:50])
def test_polars_filters(large, frame, predicate, skipped):
    def query(source):
        return source.filter(predicate).select("id", "level").collect()

    assert_frame_equal(query(large.to_polars()), query(frame.lazy()))
    assert large.scan_counts.groups_skipped == skipped


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    "query",
    [
        lambda f: f.select(pl.len()),
        lambda f: f.head(10).filter(col("id") > 7),
        lambda f: f.filter(col("id") > GROUP).head(3),
        lambda f: f.filter(col("count") > 2).sort("level", descending=True, nulls_last=True).head(3),
        lambda f: f.sort("id", descending=True).head(2).select("tag", "id"),
        lambda f: f.group_by("side").agg(col("count").sum(), col("level").max(), col("tag").null_count()).sort("side"),
        lambda f: f.select("id", "tag").join(f.filter(col("id") < 3).select("id", "day"), on="id").sort("id"),
    ],
)
def test_polars_queries(large, frame, query, engine):
    assert_frame_equal(query(large.to_polars()).collect(engine=engine), query(frame.lazy()).collect(engine=engine))


IN_POLARS = [name for name in COLUMNS if name not in ("months", "uid")]


def random_predicate(rng, schema, depth):
    if depth and rng.random() < 0.7:
        left, right = (random_predicate(rng, schema, depth - 1) for _ in range(2))
        return rng.choice([left & right, left | right, ~(left & right), ~left | right])
    name = rng.choice([name for name in IN_POLARS if name != "nothing"])
    listed = pl.Series(array(name, rng.choices(COLUMNS[name][1], k=2))).cast(
        pl.String if name == "label" else schema[name]
    )
    column, (low, high) = col(name), (pl.lit(value, listed.dtype) for value in listed)
    between = column.is_between(low, high, closed=rng.choice(["both", "left", "right", "none"]))
    comparisons = [column == low, column != low, column < low, column <= low, column > low, low <= column]
    return rng.choice([*comparisons, between, between, column.is_in(listed.implode()), column.is_null()])


def test_random_queries_agree_with_polars_on_the_plain_data(edited):
    ours, own = edited.to_polars(["id", *IN_POLARS]), pl.DataFrame(edited.to_arrow(["id", *IN_POLARS])).lazy()
    rng, schema, matched = random.Random(3), ours.collect_schema(), 0
    assert schema == own.collect_schema()
    for _ in range(250):
        predicate, name = random_predicate(rng, schema, rng.choice([0, 0, 0, 1, 2])), rng.choice(IN_POLARS)
        shape = rng.randrange(5)

        def answer(source, predicate=predicate, name=name, shape=shape):
            kept = source.filter(predicate)
            return [
                kept.select("id", name),
                kept.select("id").head(7),
                kept.group_by("word").agg(col("price").sum(), pl.len()).sort("word"),
                kept.select("id").join(source.select(col("id") + 1, name), on="id").sort("id"),
                kept.select("id", "word").join(own.head(3).select("word"), on="word").sort("id"),
            ][shape].collect()

        expected = answer(own)
        assert_frame_equal(answer(ours), expected, check_exact=True)
        matched += len(expected) > 1
    assert matched > 100


def test_polars_stops_at_a_limit(large):
    assert large.to_polars().select("id").head(5).collect()["id"].to_list() == [0, 1, 2, 3, 4]
    assert large.scan_counts.chunks_decoded == 1


SQL_FILTERS = [
    (f"id >= {3 * GROUP}", True),
    (f"id in (5, 77, {3 * GROUP})", True),
    ("id < 100 and tag like '%0'", True),
    ("level < 30", True),
    ("level > 49200", False),
    ("level = 'nan'::double", False),
    ("level <> 0.5 and id < 100", True),
    ("count is null", True),
    ("tag = 't00'", True),
    ("side = 'east'", True),
    ("day < date '2019-05-01'", True),
    ("time < timestamp '1970-01-01 01:00'", True),
    ("price between 0.5 and 2.5", True),
    ("count % 2 = 0 or id = 1", False),
]


@pytest.fixture(scope="module")
def database(plain):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.register("arrow", plain)
        database.execute("create table own as select * from arrow")
        yield database


@pytest.mark.parametrize(("where", "must_skip"), SQL_FILTERS)
def test_duckdb_filters(large, database, where, must_skip):
    def answer(source):
        # As text, since a NaN is not equal to itself.
        query = f"select count(*), sum(id), max(level), count(level), min(tag) from {source} where {where}"
        return repr(database.sql(query).fetchall())

    database.register("pushed", large.to_polars())
    assert answer("pushed") == answer("own")
    assert large.scan_counts.groups_skipped > 0 or not must_skip


def test_duckdb_queries_an_open_table_directly(large, database):
    query = (
        "select side, count(*), sum(count), max(level) from {} where level > 100 or tag is null group by 1 order by 1"
    )
    for _ in range(2):
        assert repr(database.sql(query.format("large")).fetchall()) == repr(
            database.sql(query.format("own")).fetchall()
        )


def test_pushdown_decodes_fewer_chunks_than_the_bare_stream(large, database):
    def chunks_for(work):
        before = large.scan_counts.chunks_decoded
        assert work() == sum(range(10))
        return large.scan_counts.chunks_decoded - before

    database.register("bare", large)
    database.register("lazy", large.to_polars())
    query = "select sum(id) from {} where id < 10"
    assert chunks_for(lambda: database.sql(query.format("bare")).fetchall()[0][0]) == 4 * len(large.schema)
    # One chunk, read once for the filter and once for the rows that pass.
    assert chunks_for(lambda: database.sql(query.format("lazy")).fetchall()[0][0]) == 2
    assert chunks_for(lambda: large.to_polars().filter(col("id") < 10).select(col("id").sum()).collect().item()) == 2


def test_a_column_that_polars_cannot_hold_is_named_and_can_be_left_out(path):
    newchunk.write({"n": [1], "wide": pa.array([1], pa.decimal256(50, 0))}, path)
    with pytest.raises(newchunk.UnsupportedError, match="'wide'"):
        newchunk.open(path).to_polars()
    assert newchunk.open(path).to_polars(["n"]).collect().rows() == [(1,)]
