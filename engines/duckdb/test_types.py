"""Columns that DuckDB's reader of Arrow would misread. NEWCHUNK_DUCKDB_EXTENSION has the path of a build."""

# ruff: noqa: ANN001, ANN201, ANN202

import os

import duckdb
import pyarrow as pa
import pytest

import newchunk


@pytest.fixture
def database():
    with duckdb.connect(config={"autoinstall_known_extensions": False, "allow_unsigned_extensions": True}) as database:
        database.load_extension(os.environ["NEWCHUNK_DUCKDB_EXTENSION"])
        yield database


@pytest.fixture
def read(database, tmp_path):
    def read(table):
        newchunk.write(table, tmp_path / "store.nck", overwrite=True)
        return database.sql(f"from '{tmp_path}/store.nck'").fetchall()

    return read


def test_the_extension_refuses_a_union_whose_ids_are_not_positions(read):
    def union(ids):
        members = [pa.array([1, 2]), pa.array(["a", "b"])]
        return pa.table({"odd": pa.UnionArray.from_sparse(pa.array(ids, pa.int8()), members, ["n", "text"], ids)})

    assert read(union([0, 1])) == [(1,), ("b",)]
    for ids in ([1, 0], [5, 9]):
        with pytest.raises(duckdb.InvalidInputException, match='column "odd": DuckDB has no type'):
            read(union(ids))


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
def test_the_extension_refuses_an_extension_type_of_another_width(read, name, parameters):
    field = pa.field("odd", pa.int16(), metadata={"ARROW:extension:name": name, "ARROW:extension:metadata": parameters})
    for column, value in [(field, 1), (pa.field("odd", pa.list_(field)), [1])]:
        with pytest.raises(duckdb.InvalidInputException, match='column "odd": DuckDB has no type'):
            read(pa.table({"odd": [value]}, pa.schema([column])))


def test_the_extension_reads_the_extension_types_that_duckdb_writes(database, read):
    database.execute("set arrow_lossless_conversion = true")
    query = """select 1::hugeint a, 2::uhugeint b, '01:00:00+02'::timetz c, '101'::bit d, true e, [3::hugeint] f,
        '444a7269-c375-4265-9672-2bec94546faa'::uuid g"""
    assert read(database.sql(query).to_arrow_table()) == database.sql(query).fetchall()
