"""Time `newchunk import` of a CSV file beside DuckDB loading it into a database file.

    tpchgen-cli csv -s 1 --tables lineitem --output-dir sf1
    python benches/csv_import.py target/release/newchunk sf1/lineitem.csv

Each side gets the best of three runs. DuckDB's time leaves out starting Python; newchunk's is that of the whole
process, whose peak resident memory is an upper bound on its heap.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

RUNS = 3


def best_run(load: Callable[[Path], object]) -> str:
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            target = Path(folder, "table")
            start = time.perf_counter()
            load(target)
            runs.append((time.perf_counter() - start, target.stat().st_size))
    seconds, size = min(runs)
    return f"{seconds:6.2f} s  {size / 2**20:5.0f} MiB file"


def main() -> None:
    binary, source = sys.argv[1:]

    def by_newchunk(target: Path) -> None:
        subprocess.run([binary, "import", source, target], check=True, capture_output=True)

    def by_duckdb(target: Path) -> None:
        with duckdb.connect(target) as database:
            database.execute("set enable_progress_bar = false")
            database.execute("create table t as from read_csv(?)", [source])

    ours = best_run(by_newchunk)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"newchunk      {ours}  {peak:4.0f} MiB resident at most")
    print(f"DuckDB {duckdb.__version__:6} {best_run(by_duckdb)}")


if __name__ == "__main__":
    main()
