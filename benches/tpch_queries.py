"""TPC-H queries 1 and 6 through Polars, over newchunk and over Parquet with zstd.

    pip install . polars tpchgen-cli
    python benches/tpch_queries.py [lineitem.parquet]

Without a file, lineitem is generated at scale 1. Each time is the fastest of several runs, includes opening the file,
and reads from the page cache. The answers over the two formats must be equal.
"""

from __future__ import annotations

import argparse
import datetime
import subprocess
import tempfile
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq
from polars import col

import newchunk


def query_1(lineitem: pl.LazyFrame) -> pl.LazyFrame:
    discounted = col("l_extendedprice") * (1 - col("l_discount"))
    return (
        lineitem.filter(col("l_shipdate") <= datetime.date(1998, 9, 2))
        .group_by("l_returnflag", "l_linestatus")
        .agg(
            col("l_quantity", "l_extendedprice").sum().name.prefix("sum_"),
            discounted.sum().alias("discounted"),
            (discounted * (1 + col("l_tax"))).sum().alias("charge"),
            col("l_quantity", "l_extendedprice", "l_discount").mean().round(6).name.prefix("mean_"),
            pl.len(),
        )
        .sort("l_returnflag", "l_linestatus")
    )


def query_6(lineitem: pl.LazyFrame) -> pl.LazyFrame:
    return lineitem.filter(
        col("l_shipdate").is_between(datetime.date(1994, 1, 1), datetime.date(1995, 1, 1), closed="left"),
        col("l_discount").is_between(Decimal("0.05"), Decimal("0.07")),
        col("l_quantity") < 24,
    ).select((col("l_extendedprice") * col("l_discount")).sum())


def with_polars(query: int, path: Path) -> list[Any]:
    lineitem = newchunk.open(path).to_polars() if path.suffix == ".nck" else pl.scan_parquet(path)
    return {1: query_1, 6: query_6}[query](lineitem).collect(engine="streaming").rows()


def seconds(work: Callable[[Path], list[Any]], path: Path) -> float:
    start = time.perf_counter()
    work(path)
    return time.perf_counter() - start


def write_both(source: Path | None, folder: Path) -> tuple[Path, Path]:
    if source is None:
        generate = ["tpchgen-cli", "parquet", "--scale-factor=1", "--tables=lineitem", f"--output-dir={folder}"]
        subprocess.run(generate, check=True)
        source = folder / "lineitem.parquet"
    table, ours, theirs = pq.read_table(source), folder / "fast.nck", folder / "zstd.parquet"
    newchunk.write(table, ours)
    pq.write_table(table, theirs, compression="zstd")
    print(f"{len(table):,} rows: newchunk {ours.stat().st_size:,} bytes, Parquet {theirs.stat().st_size:,} bytes")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("lineitem", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = write_both(arguments.lineitem, Path(folder))
        print(f"{'query':<6}{'newchunk':>12}{'Parquet':>12}{'ratio':>8}")
        for query in (1, 6):
            run = partial(with_polars, query)
            answer, expected = (run(path) for path in paths)
            if answer != expected:
                raise SystemExit(f"query {query}: {answer} for {expected}")
            # The formats take turns, so that a busy moment does not fall on one alone.
            rounds = [[seconds(run, path) for path in paths] for _ in range(arguments.runs)]
            ours, theirs = (min(times) for times in zip(*rounds, strict=True))
            print(f"{query:<6}{ours * 1e3:>9.0f} ms{theirs * 1e3:>9.0f} ms{ours / theirs:>8.2f}")


if __name__ == "__main__":
    main()
