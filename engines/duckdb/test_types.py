"""Columns that DuckDB's reader of Arrow would misread. NEWCHUNK_DUCKDB_EXTENSION has the path of a build."""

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
