"""Time writing and scanning one Parquet file's table on one thread and on two.

tpchgen-cli parquet -s 1 --tables lineitem --output-dir sf1
python benches/threads.py sf1/lineitem.parquet
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import pyarrow.parquet as pq

import newchunk


def best_times(source: str) -> tuple[float, float]:
    table = pq.read_table(source)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{run}.nck") for run in range(3)]
        first = paths[0]
        write = min(timeit.repeat(lambda: newchunk.write(table, paths.pop()), number=1, repeat=len(paths)))
        scan = min(timeit.repeat(lambda: newchunk.open(first).to_arrow(string_view=True), number=1, repeat=5))
    return write, scan


def on_threads(count: int) -> list[float]:
    """A process's pool has a fixed size, so each count gets its own process."""
    environment = os.environ | {"RAYON_NUM_THREADS": str(count)}
    output = subprocess.check_output([sys.executable, __file__, sys.argv[1], "--measure"], env=environment)
    return [float(seconds) for seconds in output.split()]


if __name__ == "__main__":
    if "--measure" in sys.argv:
        print(*best_times(sys.argv[1]))
    else:
        for what, one, two in zip(["write", "scan"], on_threads(1), on_threads(2), strict=True):
            print(f"{what}: {one:.3f} s on one thread, {two:.3f} s on two: {one / two:.2f} times as fast")
