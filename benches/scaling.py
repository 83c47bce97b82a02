"""Time each kind of work at one size and at ten times that size.

python benches/scaling.py [WORD]

A ratio is of processor time on one thread, the best of three, so that the disk's syncs hide nothing. WORD picks the
cases whose names hold it.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import run
from typing import Any

os.environ["RAYON_NUM_THREADS"] = "1"

import numpy as np
import pyarrow as pa

import newchunk

# Ten, with room for noise, and for data that has outgrown a cache.
MOST = 14.0

# Prepares work of a size at a path, and returns the part that is timed.
Work = Callable[[], object]
Case = Callable[[Path, int], Work]


def long(rows: int) -> Any:
    numbers = np.random.default_rng(1).integers(0, 10_000, rows)
    return pa.table({"id": np.arange(rows), "x": numbers / 100, "text": pa.array(numbers).cast(pa.string())})


def wide(columns: int) -> Any:
    return pa.table({f"c{column}": np.arange(20) + column for column in range(columns)})


def stored(path: Path, table: Any) -> newchunk.Table:
    newchunk.write(table, path)
    return newchunk.open(path)


def write_and_read(make: Callable[[int], Any]) -> Case:
    def prepare(path: Path, size: int) -> Work:
        table = make(size)
        return lambda: stored(path, table).to_arrow()

    return prepare


def through_file(make: Callable[[int], Any], extension: str) -> Case:
    def prepare(path: Path, size: int) -> Work:
        newchunk.write(make(size), path)
        text, command = path.with_suffix(extension), [sys.executable, "-m", "newchunk"]
        steps = [["export", str(path), str(text)], ["import", str(text), str(path.with_stem("again"))]]
        return lambda: [run(command + step, check=True, capture_output=True) for step in steps]

    return prepare


def delete_and_compact(make: Callable[[int], Any]) -> Case:
    def prepare(path: Path, size: int) -> Work:
        table = stored(path, make(size))
        return lambda: (table.delete(range(0, len(table), 7)), table.compact(), table.verify())  # type: ignore[func-returns-value]

    return prepare


def repeated(start: Callable[[Path, int], Any], change: Callable[[Any, int], object], *, commits: bool) -> Case:
    """Makes as many changes as the size says: a commit each, or all in one."""

    def prepare(path: Path, size: int) -> Work:
        store = start(path, size)

        def work() -> None:
            if commits:
                for step in range(size):
                    change(store, step)
            else:
                with store.transaction() as tx:
                    for step in range(size):
                        change(tx, step)

        return work

    return prepare


def a_table(path: Path, _size: int) -> newchunk.Table:
    return stored(path, long(200_000))


def tensors(count: Callable[[int], int]) -> Callable[[Path, int], newchunk.TensorStore]:
    def start(path: Path, size: int) -> newchunk.TensorStore:
        newchunk.write_tensors({f"old {nth}": CELLS for nth in range(count(size))}, path)
        return newchunk.open_tensors(path)

    return start


def a_tiled_tensor(path: Path, size: int) -> newchunk.TensorStore:
    store = tensors(lambda _: 1)(path, size)
    store.create("t", (size, 4), "int64", tile_shape=(1, 4))
    return store


ROW, CELLS = long(1), np.arange(4)
CHANGES: dict[str, tuple[Callable[[Path, int], Any], Callable[[Any, int], object]]] = {
    "cells set": (a_table, lambda table, step: table.set("x", step * 7919 % 200_000, step / 4)),
    "rows appended": (a_table, lambda table, _: table.append(ROW)),
    "rows deleted": (a_table, lambda table, step: table.delete(step * 7919 % 100_000)),
    "tensors added": (tensors(lambda _: 1), lambda store, step: store.put(f"new {step}", CELLS)),
    "tensors removed": (tensors(lambda size: size + 1), lambda store, step: store.__delitem__(f"old {step}")),
    "tiles written": (a_tiled_tensor, lambda store, step: store["t"].__setitem__(step, CELLS)),
}
CASES: dict[str, tuple[int, Case]] = {
    "rows: write and read": (500_000, write_and_read(long)),
    "rows: through CSV": (500_000, through_file(long, ".csv")),
    "rows: through JSON Lines": (200_000, through_file(long, ".jsonl")),
    "rows: through Parquet": (500_000, through_file(long, ".parquet")),
    "rows: delete, compact, verify": (500_000, delete_and_compact(long)),
    "columns: write and read": (5_000, write_and_read(wide)),
    "columns: through CSV": (5_000, through_file(wide, ".csv")),
    "columns: through JSON Lines": (1_600, through_file(wide, ".jsonl")),
    "columns: through Parquet": (5_000, through_file(wide, ".parquet")),
    "columns: delete, compact, verify": (5_000, delete_and_compact(wide)),
    **{f"commits: {name}": (2_000, repeated(*change, commits=True)) for name, change in CHANGES.items()},
    **{f"edits in one commit: {name}": (2_000, repeated(*change, commits=False)) for name, change in CHANGES.items()},
}


def processor_time() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def seconds(case: Case, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        work = case(Path(folder, "t.nck"), size)
        started = processor_time()
        work()
        return processor_time() - started


def main(word: str = "") -> int:
    worst = 0.0
    for name, (size, case) in CASES.items():
        if word in name:
            small, large = (min(seconds(case, count) for _ in range(3)) for count in (size, 10 * size))
            print(f"{name:40} {size:8} {small:7.3f} s {large:7.3f} s {large / small:6.1f} times", flush=True)
            worst = max(worst, large / small)
    return int(worst > MOST)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
