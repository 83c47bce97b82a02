"""`to_dataset`, through pyarrow, against its own answer on the plain data."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from every_type import COLUMNS
from support import GROUP, ROWS, stored

import newchunk


def random_expression(rng, depth):
    if depth and rng.random() < 0.7:
        left, right = random_expression(rng, depth - 1), random_expression(rng, depth - 1)
        return rng.choice([left & right, left | right, ~(left & right), ~left | right])
    name = rng.choice([name for name in COLUMNS if name not in ("uid", "nothing", "viewed", "months")])
    kind, values = COLUMNS[name]
    field, kind = pc.field(name), pa.string() if name == "label" else kind
    value, listed = pa.scalar(rng.choice([*values, None]), kind), pa.array(rng.choices([*values, None], k=2), kind)
    tests = [field == value, field != value, field < value, pc.scalar(value) <= field, field > value]
    return rng.choice([*tests, field.isin(listed), field.is_null(nan_is_null=rng.random() < 0.5), field.is_valid()])


def test_random_filters_follow_arrows_rules(edited):
    plain = edited.to_arrow([name for name in edited.column_names if name != "viewed"])
    rng, dataset, expected_from = random.Random(2), edited.to_dataset(), ds.dataset(plain)
    for _ in range(200):
        expression = random_expression(rng, rng.choice([0, 1, 2]))
        expected = expected_from.to_table(["id"], expression)
        assert dataset.to_table(["id"], expression) == expected, expression
        assert dataset.count_rows(expression) == len(expected), expression
        assert dataset.head(3, ["id"], expression) == expected.slice(0, 3), expression


def test_engines_get_dictionaries_and_narrow_decimals(large, plain):
    dataset = large.to_dataset()
    assert isinstance(dataset, ds.Dataset)
    assert dataset.schema.field("tag").type == pa.dictionary(pa.int32(), pa.string())
    assert dataset.schema.field("price").type == pa.decimal64(12, 2)
    assert large.to_dataset(["price"], narrow_decimals=False).schema.types == [pa.decimal128(12, 2)]
    table = dataset.to_table(["tag", "price"])
    table.validate(full=True)
    assert table.cast(plain.select(["tag", "price"]).schema) == plain.select(["tag", "price"])
    assert len(table.group_by("tag").aggregate([])) == len(plain["tag"].unique())


def test_columns_filters_and_limits_reach_the_scan(large):
    def chunks_for(work):
        before = large.scan_counts.chunks_decoded
        work()
        return large.scan_counts.chunks_decoded - before

    dataset = large.to_dataset()
    assert chunks_for(lambda: dataset.head(5, ["id"])) == 1
    assert chunks_for(lambda: dataset.take([3, 1], ["id"])) == 1
    assert chunks_for(lambda: dataset.count_rows()) == 0
    assert chunks_for(lambda: dataset.to_table(["id"], (pc.field("id") < 9) & (pc.field("id") * 2 == 4))) == 2


def test_it_serves_wherever_pyarrow_takes_a_dataset(large, tmp_path):
    dataset = large.to_dataset(["id", "tag"])
    few = dataset.filter(pc.field("id") < 4).filter(pc.field("id") > 0)
    assert few.to_table({"twice": pc.field("id") * 2})["twice"].to_pylist() == [2, 4, 6]
    assert few.take([2, 0])["id"].to_pylist() == [3, 1]
    assert [len(batch) for batch in few.to_batches(batch_size=2)] == [2, 1]
    assert few.sort_by([("id", "descending")]).to_table()["id"].to_pylist() == [3, 2, 1]
    assert few.count_rows(pc.match_like(pc.field("tag"), "t_0")) == 2
    assert few.count_rows(pc.scalar(True)) == 3 and len(few.to_table([], pc.field("id") * 2 > 2)) == 2
    assert few.to_table({"one": pc.scalar(1)})["one"].to_pylist() == [1, 1, 1]
    assert dataset.count_rows(pc.scalar(True)) == ROWS and dataset.count_rows(pc.scalar(False)) == 0
    other = ds.dataset(pa.table({"id": [2, ROWS - 1], "n": [5, 6]}))
    assert sorted(large.to_dataset(["id"]).join(other, "id", join_type="inner").to_table()["n"].to_pylist()) == [5, 6]
    assert [fragment.count_rows() for fragment in dataset.get_fragments()] == [GROUP] * 3 + [1000]
    assert ds.Scanner.from_dataset(few).count_rows() == 3
    ds.write_dataset(few, tmp_path / "out", format="parquet")
    assert ds.dataset(tmp_path / "out").count_rows() == 3
    with pytest.raises(pa.ArrowInvalid, match="absent"):
        dataset.to_table(filter=pc.field("absent") == 1)


def test_thousands_of_labels_come_as_plain_text(path):
    labels = pa.array([None, *map(str, range(5000))]).dictionary_encode()
    dataset = stored({"label": labels}, path).to_dataset()
    assert dataset.to_table()["label"].combine_chunks() == labels.dictionary_decode()
    assert dataset.count_rows(pc.field("label") == "77") == 1


def test_text_that_stops_repeating_keeps_its_values(path):
    words = pa.array(["a", "b"] * (GROUP // 2) + [None, *(str(number // 2) for number in range(999))])
    column = stored({"word": words}, path).to_dataset().to_table()["word"]
    column.validate(full=True)
    assert len(column.chunk(0).dictionary) == 502 and column.cast(pa.string()).combine_chunks() == words


def test_a_stream_keeps_its_order_and_reads_little_ahead(path):
    newchunk.write({"id": np.arange(40 * GROUP)}, path)
    table = newchunk.open(path)
    reader = table.to_dataset().scanner().to_reader()
    assert [reader.read_next_batch()["id"][0].as_py() for _ in range(3)] == [0, GROUP, 2 * GROUP]
    assert table.scan_counts.chunks_decoded <= 6
    assert np.array_equal(reader.read_all()["id"], np.arange(3 * GROUP, 40 * GROUP))
