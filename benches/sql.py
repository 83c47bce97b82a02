"""The ten queries of queries.sql through DuckDB: over Parquet with zstd, a dataset, and the extension.

    pip install . duckdb tpchgen-cli
    python benches/sql.py FOLDER [--extension $(engines/duckdb/build)]

TPC-H is generated in the folder, in both formats, unless it is there. The benchmark of engines/datafusion reads the
same folder. Each time is the fastest of several runs from the page cache, and the answers must be equal.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

import newchunk

TABLES = ["lineitem", "orders", "customer", "part"]
QUERIES = dict(re.findall(r"-- (.*)\n([^;]*);", Path(__file__).with_name("queries.sql").read_text()))
PARQUET_GROUP_ROWS = 122_880


def generate(folder: Path, scale: float) -> None:
    raw = folder / "generated"
    command = ["tpchgen-cli", "parquet", f"--scale-factor={scale}", f"--tables={','.join(TABLES)}"]
    subprocess.run([*command, f"--output-dir={raw}"], check=True)
    for name in TABLES:
        with pq.ParquetFile(raw / f"{name}.parquet") as source:
            schema = source.schema_arrow
            with pq.ParquetWriter(folder / f"{name}.parquet", schema, compression="zstd") as writer:
                for batch in source.iter_batches(PARQUET_GROUP_ROWS):
                    writer.write(batch)
            newchunk.write(pa.RecordBatchReader.from_batches(schema, source.iter_batches()), folder / f"{name}.nck")
        (raw / f"{name}.parquet").unlink()
    raw.rmdir()


def connect(route: str, folder: Path, extension: str | None) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "allow_unsigned_extensions": True})
    if route == "extension":
        database.load_extension(extension)
    for name in TABLES:
        if route == "dataset":
            database.register(name, newchunk.open(folder / f"{name}.nck").to_dataset())
        else:
            function, suffix = ("read_parquet", "parquet") if route == "Parquet" else ("read_newchunk", "nck")
            database.table_function(function, [f"{folder / name}.{suffix}"]).create_view(name)
    return database


def seconds(database: duckdb.DuckDBPyConnection, query: str) -> float:
    start = time.perf_counter()
    database.sql(query).fetchall()
    return time.perf_counter() - start


def peak_mebibytes(database: duckdb.DuckDBPyConnection, query: str) -> int:
    """The most memory that the process holds while the query runs, without the pages of mapped files. Linux only."""
    with ThreadPoolExecutor(1) as pool:
        running, peak = pool.submit(seconds, database, query), 0
        while not running.done():
            peak = max(peak, int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]))
            time.sleep(0.005)
        running.result()
    return peak >> 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--extension")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--memory", metavar="ROUTE", help="only the peak memory of the first query, by this route")
    arguments = parser.parse_args()
    if not (arguments.folder / f"{TABLES[-1]}.nck").exists():
        generate(arguments.folder, arguments.scale)
    if arguments.memory:
        database = connect(arguments.memory, arguments.folder, arguments.extension)
        print(f"{peak_mebibytes(database, QUERIES['aggregate'])} MiB")
        return

    routes = ["Parquet", "dataset"] + ["extension"] * bool(arguments.extension)
    databases = [connect(route, arguments.folder, arguments.extension) for route in routes]
    print(f"{'ms':<16}" + "".join(f"{route:>12}" for route in routes))
    ratios = []
    for label, query in QUERIES.items():
        expected, *answers = (database.sql(query).fetchall() for database in databases)
        if any(answer != expected for answer in answers):
            raise SystemExit(f"{label}: the answers differ")
        # The routes take turns, so that a busy moment does not fall on one alone.
        rounds = [[seconds(database, query) for database in databases] for _ in range(arguments.runs)]
        times = [min(each) for each in zip(*rounds, strict=True)]
        ratios.append([each / times[0] for each in times])
        print(f"{label:<16}" + "".join(f"{each * 1e3:>12.1f}" for each in times), flush=True)
    for label, summary in [("geometric mean", geometric_mean), ("worst", max)]:
        print(f"{label:<16}" + "".join(f"{summary(each):>12.2f}" for each in zip(*ratios, strict=True)))


if __name__ == "__main__":
    main()
