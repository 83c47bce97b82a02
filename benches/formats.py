"""How compare.py writes, opens, reads and updates each format."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import lance
import pyarrow as pa
import pyarrow.parquet as pq
import vortex
from vortex.io import VortexWriteOptions

import newchunk


@dataclass(frozen=True)
class Format:
    name: str
    write: Callable[[pa.Table, Path], object]
    open: Callable[[Path], AbstractContextManager[Any]]
    scan: Callable[[Any], pa.Table]
    take: Callable[[Any, list[int]], pa.Table]
    update: Callable[[Any, str, int], object] | None = None


def newchunk_format(preset: str) -> Format:
    return Format(
        f"newchunk {preset}",
        write=lambda table, path: newchunk.write(table, path, preset=preset),
        open=lambda path: nullcontext(newchunk.open(path)),
        scan=lambda store: store.to_arrow(string_view=True),
        take=lambda store, rows: store.take(rows),
        update=lambda store, column, row: store.set(column, row, row),
    )


def take_from_parquet(file: pq.ParquetFile, rows: list[int]) -> pa.Table:
    """Reads only the row groups that hold the rows, which is the least that pyarrow can read."""
    parts, start = [], 0
    for group in range(file.num_row_groups):
        end = start + file.metadata.row_group(group).num_rows
        if inside := [row - start for row in rows if start <= row < end]:
            parts.append(file.read_row_group(group).take(inside))
        start = end
    return pa.concat_tables(parts)


def parquet_format(compression: str, level: int | None) -> Format:
    return Format(
        f"Parquet {compression} {level or ''}".strip(),
        write=lambda table, path: pq.write_table(table, path, compression=compression, compression_level=level),
        open=pq.ParquetFile,
        scan=lambda file: file.read(),
        take=take_from_parquet,
    )


def vortex_format(name: str, options: VortexWriteOptions) -> Format:
    return Format(
        name,
        write=lambda table, path: options.write(table, str(path)),
        open=lambda path: nullcontext(vortex.open(str(path))),
        scan=lambda file: file.to_arrow().read_all(),
        take=lambda file, rows: file.to_arrow(indices=vortex.array(pa.array(rows, pa.uint64()))).read_all(),
    )


def open_duckdb(path: Path) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(path, config={"storage_compatibility_version": "latest"})


def write_duckdb(table: pa.Table, path: Path) -> None:
    with open_duckdb(path) as database:
        database.from_arrow(table).create("data")


def update_duckdb(database: duckdb.DuckDBPyConnection, column: str, row: int) -> None:
    quoted = column.replace('"', '""')
    database.execute(f'update data set "{quoted}" = {row} where rowid = {row}')


FORMATS = [
    newchunk_format("fast"),
    newchunk_format("small"),
    parquet_format("snappy", None),
    parquet_format("zstd", 3),
    vortex_format("Vortex", VortexWriteOptions.default()),
    vortex_format("Vortex compact", VortexWriteOptions.compact()),
    Format(
        "Lance",
        write=lambda table, path: lance.write_dataset(table, str(path)),
        open=lambda path: nullcontext(lance.dataset(str(path))),
        scan=lambda dataset: dataset.to_table(),
        take=lambda dataset, rows: dataset.take(rows),
    ),
    Format(
        "DuckDB",
        write=write_duckdb,
        open=open_duckdb,
        scan=lambda database: database.sql("from data").to_arrow_table(),
        take=lambda database, rows: database.sql(f"from data where rowid in ({str(rows)[1:-1]})").to_arrow_table(),
        update=update_duckdb,
    ),
]
