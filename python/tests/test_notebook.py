import dataclasses
import datetime as dt
import pickle
from html.parser import HTMLParser
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from support import GROUP, ROWS
from test_reading import TYPED

import newchunk


def stored(data, path):
    newchunk.write(data, path, overwrite=True)
    return newchunk.open(path)


def test_head_and_tail_count_as_pandas_does(table):
    frame = table.to_pandas()
    for n in (0, 1, 3, 9, -1, -9):
        assert table.head(n)["id"].to_pylist() == frame.head(n)["id"].tolist()
        assert table.tail(n, ["id"]).to_pydict() == {"id": frame.tail(n)["id"].tolist()}
    assert table.head(0).schema == table.schema
    assert (table.shape, table.columns) == ((4, 3), ["id", "temp", "city"])


def test_indexing_gives_columns_rows_and_values(table):
    assert table["city"].to_pylist() == ["Oslo", "Lima", None, "Oslo"]
    assert table[["city", "id"]].column_names == ["city", "id"]
    assert table[1] == table[-3] == table[np.int64(1)] == {"id": 2, "temp": None, "city": "Lima"}
    assert (table[3, "temp"], table[0, ["id"]], table[0, :]["city"]) == (31.0, {"id": 1}, "Oslo")
    assert table[[3, 0, 3], "id"].to_pylist() == [4, 1, 4]
    assert table[pc.greater(table["id"], 2)]["id"].to_pylist() == [3, 4]
    assert "city" in table and "Oslo" not in table
    with table.transaction() as tx:
        tx.append({"id": [5]})
        assert (tx.shape, tx[-1, "id"], table.shape) == ((5, 3), 5, (4, 3))


@pytest.mark.parametrize("rows", [np.s_[GROUP - 2 : GROUP + 2], np.s_[-3:], np.s_[::50_000], np.s_[9:2:-3], np.s_[5:2]])
def test_slices_are_pythons(large, plain, rows):
    assert large[rows] == plain.take(pa.array(range(ROWS)[rows], pa.int64()))


@pytest.mark.parametrize(
    ("error", "key"),
    [
        (KeyError, "town"),
        (KeyError, ["id", "town"]),
        (IndexError, 4),
        (IndexError, -5),
        (IndexError, [True, False]),
        (TypeError, 1.5),
        (TypeError, True),
        (TypeError, ("id", "city")),
        (TypeError, (0, 1)),
        (TypeError, (0, np.array([0, 1]))),
    ],
)
def test_a_wrong_index_is_refused(table, error, key):
    with pytest.raises(error):
        table[key]


def test_other_libraries_still_take_a_table_as_a_stream(table, path):
    with pytest.raises(TypeError, match="not iterable"):
        iter(table)
    assert pa.table(table) == table.to_arrow()
    assert pl.DataFrame(table).shape == (4, 3)
    assert duckdb.from_arrow(table).sum("id").fetchall() == [(10,)]
    assert stored(table, path.with_name("copy.nck")).to_arrow() == table.to_arrow()


def test_describe_has_a_row_for_each_column(table, path):
    temp, city = table.describe(["temp", "city"]).to_pylist()
    assert temp == {
        "column": "temp",
        "type": "f64",
        "count": 3,
        "na_count": 1,
        "nan_count": 0,
        "mean": pytest.approx(51.5 / 3),
        "std_dev": pytest.approx(np.std([20.5, 0, 31], ddof=1)),
        "min": "-0.0",
        "max": "31.0",
    }
    assert (city["mean"], city["min"], city["max"]) == (None, "Lima", "Oslo")

    described = {row["column"]: row for row in stored(TYPED, path).describe().to_pylist()}
    assert list(described) == list(TYPED)
    assert described["u64"]["max"] == str(2**64 - 1) and described["list"]["na_count"] == 1
    assert stored({"f": np.float32([0.1])}, path).describe()["min"].to_pylist() == ["0.1"]


def test_repr_shows_the_first_values(table, large):
    assert repr(table).splitlines()[1:] == [
        "  'id': i64     1, 2, 3, 4",
        "  'temp': f64   20.5, None, -0.0, 31.0",
        "  'city': utf8  'Oslo', 'Lima', None, 'Oslo'",
    ]
    assert all(line.endswith(", …") and len(line) <= 100 for line in repr(large).splitlines()[1:])


class Page(HTMLParser):
    def __init__(self, table):
        super().__init__()
        self.tags, self.rows = set(), []
        self.feed(table._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, text):
        if self.rows:
            self.rows[-1][-1] += text


def test_html_has_both_ends_and_keeps_text_as_text(path):
    texts = ["<script>alert(1)</script>", "a &amp; b", "</td></table>", "\x1b[2J\u202e", "x" * 10**6] * 4
    table = stored({"<b>name</b>": texts, "f": np.full(20, 0.1, np.float32)}, path.with_name("<img src=x>.nck"))
    page = Page(table)
    assert page.tags == {"div", "p", "table", "thead", "tbody", "tr", "th", "td", "small"}
    assert page.rows[:2] == [["", "<b>name</b>", "f"], ["", "utf8", "f32"]]
    assert [row[0] for row in page.rows[2:]] == [*"01234…", "15", "16", "17", "18", "19"]
    assert [row[1] for row in page.rows[2:7]] == [*texts[:3], "\\x1b[2J\\u202e", "x" * 39 + "…"]
    assert page.rows[2][2] == "0.1" and "\x1b" not in repr(table)


def test_any_table_can_be_shown(path):
    far = {
        "far": pa.array([2**62, None, 0], pa.timestamp("s")),
        "inner": pa.array([[2**31 - 1], None, []], pa.list_(pa.date32())),
    }
    table = stored({**TYPED, **far}, path)
    assert "cannot be read" not in repr(table) + table._repr_html_()
    assert len(Page(stored(pa.table(TYPED).slice(0, 0), path)).rows) == 2
    wide = stored({f"c{n}": [n] for n in range(100)}, path)
    assert len(repr(wide).splitlines()) == 32 and Page(wide).rows[0][-2:] == ["c29", "…"]
    assert pickle.loads(pickle.dumps(wide))._repr_html_() is None


def test_a_damaged_column_does_not_hide_the_others(path):
    noise = np.random.default_rng(0).integers(0, 2**63, 50_000)
    newchunk.write({"id": np.arange(50_000), "noise": noise}, path)
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    table = newchunk.open(path)
    assert "0, 1, 2" in repr(table) and "cannot be read" in repr(table)
    assert "49999" in table._repr_html_() and "damaged" in table._repr_html_()


@dataclasses.dataclass
class Reading:
    id: int
    city: str


class Place(NamedTuple):
    city: str


def test_append_takes_records(table):
    assert table.append([{"id": 5, "city": "Bern"}, {"temp": 7, "id": 6}]) == 2
    assert table.append({"id": 7, "temp": None}) == 1
    assert table.append(Reading(n, "Kyiv") for n in (8, 9)) == 2
    assert table.append(Place("Doha")) + table.append([Place("Rome")]) == 2
    assert table[4:].to_pydict() == {
        "id": [5, 6, 7, 8, 9, None, None],
        "temp": [None, 7.0, *[None] * 5],
        "city": ["Bern", None, None, "Kyiv", "Kyiv", "Doha", "Rome"],
    }


@pytest.mark.parametrize(
    ("error", "message", "data"),
    [
        (KeyError, "town", [{"id": 5}, {"town": "Bern"}]),
        (ValueError, "id", [{"id": 5}, {"id": 6.5}]),
        (TypeError, "record 1", [{"id": 5}, (6, 1.0, "Bern")]),
        (ValueError, "record 1", [{"id": 5}, {}]),
        (TypeError, "not one str", {"id": [5, 6], "city": "Bern"}),
    ],
)
def test_a_wrong_record_adds_nothing(table, error, message, data):
    with pytest.raises(error, match=message):
        table.append(data)
    assert len(table) == 4


def test_an_upsert_leaves_alone_the_fields_that_a_record_lacks(table):
    table.upsert([{"id": 1, "temp": 1.0}, {"id": 2, "city": "Bern"}, {"id": 4, "city": None}], on="id")
    assert table[["temp", "city"]].to_pydict() == {"temp": [1.0, None, 0, 31.0], "city": ["Oslo", "Bern", None, None]}


def test_records_make_a_table_and_dicts_of_columns_stay_parts(path):
    records = [{"tags": ["a"], "at": dt.date(2024, 1, 1), "more": {"x": 1}}, {"tags": [], "at": None, "more": None}]
    assert stored(records, path).to_arrow().to_pylist() == records
    assert stored([{"n": [1, 2]}, {"n": [3]}], path)["n"].to_pylist() == [1, 2, 3]
    assert stored([{"hash": 2**64 - 1}, {"hash": None}], path)["hash"].to_pylist() == [2**64 - 1, None]
    many = stored(({"n": n, "late": 0.5} if n > GROUP else {"n": n} for n in range(GROUP + 9)), path)
    assert many.shape == (GROUP + 9, 2) and many.count("late = 0.5") == 8


def test_write_takes_lazy_frames(path, large):
    kind = pl.Enum(["b", "a"])
    frame = pl.LazyFrame({"n": range(300_000)}).with_columns(k=pl.lit("a", kind), s=pl.col("n").cast(pl.String))
    for lazy in (frame, frame.filter(pl.col("n") < 0), large.to_polars().head(70_000)):
        assert stored(lazy, path).to_polars().collect().equals(lazy.collect())
    assert len(stored([frame.head(2), frame.head(3).collect()], path)) == 5
    with pytest.raises(pl.exceptions.InvalidOperationError):
        stored(frame.select(pl.col("n").cast(pl.UInt8)), path)
    assert len(newchunk.open(path)) == 5


def test_write_takes_datasets(path, tmp_path, table):
    rows = pa.table({"n": range(6), "year": [2023] * 3 + [2024] * 3})
    pq.write_to_dataset(rows, tmp_path / "parts", ["year"])
    dataset, copy = ds.dataset(tmp_path / "parts", partitioning="hive"), tmp_path / "copy.nck"
    assert stored(dataset, copy).to_arrow().to_pydict() == rows.to_pydict()
    assert stored(dataset.filter(pc.field("n") > 9), copy).shape == (0, 2)
    assert stored(dataset.scanner(["n"], filter=pc.field("year") == 2024), copy)["n"].to_pylist() == [3, 4, 5]
    assert table.append(table.to_dataset()) == 4
    assert table[4:] == table[:4]


def test_reads_give_row_numbers(path):
    table = stored({"n": np.arange(3 * GROUP)}, path)
    table.delete(range(10))
    for options in ({}, {"reverse": True, "limit": GROUP + 5}, {"where": "n % 1000 = 0"}, {"where": "n < 0"}):
        whole = table.to_arrow(row_numbers=True, **options)
        assert whole.column_names == ["row_number", "n"]
        assert whole["n"] == table.to_arrow(**options)["n"] == pc.add(whole["row_number"], 10)
        assert table.to_batches(row_numbers=True, **options).read_all() == whole
        pd.testing.assert_frame_equal(table.to_pandas(row_numbers=True, **options), whole.to_pandas())
    picked = table.to_batches(rows=[GROUP, 3, 4, 3], where="n != 14", row_numbers="at").read_all()
    assert picked.to_pydict() == {"at": [GROUP, 3, 3], "n": [GROUP + 10, 13, 13]}
    assert table.to_arrow([], "n = 12", row_numbers=True).to_pydict() == {"row_number": [2]}
    with pytest.raises(ValueError, match="another name"):
        table.to_arrow(row_numbers="n")
