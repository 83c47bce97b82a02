"""Write a Parquet file to MinIO with two Dask workers, of which one is killed, read it back, and count what moved.

python benches/dask_objects.py PATH/TO/minio TABLE.parquet

The workers have no folder in common. Every party reaches MinIO through a relay of its own, which counts bytes and
requests, and the caller reaches the scheduler through another.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python/tests"))

import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.fs
import pyarrow.parquet as pq
from cluster import Cluster
from servers import KEY, SECRET, Relay, environment_for, minio

import newchunk
from newchunk.dask import read_table, write_table

SOURCE, URL = "bucket/source.parquet", "s3://bucket/t.nck"
PARTITION_ROWS = 1 << 19


def partition(group: int, files: pyarrow.fs.FileSystem) -> pd.DataFrame:
    return pq.ParquetFile(SOURCE, filesystem=files).read_row_group(group).to_pandas(types_mapper=pd.ArrowDtype)


def digest(rows: pd.DataFrame) -> pd.Series:
    """The number of rows and the sum of their hashes, which do not depend on how they are divided."""
    texts = [column.cast(pa.string()) for column in pa.Table.from_pandas(rows, preserve_index=False).columns]
    lines = pc.binary_join_element_wise(*texts, "|", null_handling="replace").to_numpy(zero_copy_only=False)
    return pd.Series([len(rows), int((pd.util.hash_array(lines, categorize=False) >> 32).sum())])


def show(who: str, counts: Counter[str]) -> None:
    requests = ", ".join(f"{count} {method}" for method, count in sorted(counts.items()) if method != "bytes")
    print(f"  {who:22}{counts['bytes']:>14,} bytes  {requests}")


def measure(binary: str, source: str, folder: str, stack: ExitStack) -> None:
    port = stack.enter_context(minio(binary, f"{folder}/minio"))
    of_caller, of_workers = (stack.enter_context(Relay(port)) for _ in range(2))
    os.environ.update(environment_for(of_caller.port))
    endpoint = f"http://127.0.0.1:{port}"
    files = pyarrow.fs.S3FileSystem(access_key=KEY, secret_key=SECRET, region="us-east-1", endpoint_override=endpoint)
    rows = pq.read_table(source)
    # Dask cannot hold views.
    plain = pa.schema(
        field.with_type(pa.string()) if field.type == pa.string_view() else field for field in rows.schema
    )
    pq.write_table(rows.cast(plain), SOURCE, filesystem=files, row_group_size=PARTITION_ROWS)
    groups = range(pq.ParquetFile(SOURCE, filesystem=files).num_row_groups)
    frame = dd.from_map(partition, groups, files=files, meta=partition(0, files)[:0])
    cluster = stack.enter_context(Cluster(folder, of_workers.port))

    def report(work: str, started: float) -> int:
        print(f"{work}: {time.perf_counter() - started:.1f} s")
        relays = {"workers and MinIO": of_workers, "caller and MinIO": of_caller, "caller and scheduler": cluster.link}
        counts = {who: relay.take_counts() for who, relay in relays.items()}
        for who, each in counts.items():
            show(who, each)
        return sum(each["bytes"] for who, each in counts.items() if who.startswith("caller"))

    def total(frame: dd.DataFrame) -> list[int]:
        digests = frame.map_partitions(digest, meta=pd.Series([0])).compute(scheduler=cluster.client)
        return digests.groupby(level=0).sum().tolist()

    started = time.perf_counter()
    write_table(frame, URL, scheduler=cluster.client)
    moved = report(f"write {frame.npartitions} partitions", started)
    started, stored = time.perf_counter(), read_table(URL, partition_rows=PARTITION_ROWS)
    found = total(stored)
    moved += report(f"read and hash {stored.npartitions} partitions", started)

    if found != total(frame):
        raise SystemExit("the rows that were read are not those that were written")
    if [worker.poll() is None for worker in cluster.workers] != [True, False]:
        raise SystemExit("no worker was killed")
    size = newchunk.open(URL).file_len
    print(f"{found[0]:,} rows in {size:,} bytes, of which the caller moved {moved / size:.2%} to write and to read")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        measure(sys.argv[1], sys.argv[2], folder, stack)
