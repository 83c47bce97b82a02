#!/usr/bin/env python3
"""Take random rows of a table of embeddings, with newchunk and with Lance, on open handles.

Needs newchunk, pylance, pyarrow and numpy. Both read from the page cache and may use every core.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

import newchunk


def embeddings(rows: int, width: int) -> pa.Table:
    vectors = np.random.default_rng(1).standard_normal((rows, width), dtype=np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return pa.table({"id": np.arange(rows), "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), width)})


def median_ms(take: Callable[[list[int]], pa.Table], table: pa.Table, picks: list[list[int]]) -> float:
    times = []
    for rows in picks:
        start = time.perf_counter()
        taken = take(rows)
        times.append(time.perf_counter() - start)
        if not taken.equals(table.take(rows)):
            raise SystemExit("a take gave the wrong rows")
    return statistics.median(times) * 1e3


def size(path: Path) -> int:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--take", type=int, default=256)
    parser.add_argument("--runs", type=int, default=101)
    args = parser.parse_args()

    table = embeddings(args.rows, args.width)
    rng = np.random.default_rng(2)
    picks = [rng.choice(args.rows, args.take, replace=False).tolist() for _ in range(args.runs)]
    print(f"{args.take} random rows of {args.rows:,} x {args.width} floats, median of {args.runs} takes")
    with tempfile.TemporaryDirectory() as folder:
        for name in ["lance", "fast", "small"]:
            path = Path(folder, name)
            if name == "lance":
                take = lance.write_dataset(table, str(path)).take
            else:
                newchunk.write(table, path, preset=name)
                take = newchunk.open(path).take
            print(f"{name:<6}{median_ms(take, table, picks):>9.3f} ms{size(path):>15,} bytes")


if __name__ == "__main__":
    main()
