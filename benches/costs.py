"""Time work that could cost far more than it needs to, each beside a reference.

python benches/costs.py [WORD]

Each ratio should stay below 2. WORD picks the cases whose names hold it.
"""

from __future__ import annotations

import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import newchunk

MB = 1 << 20
RANDOM = np.random.default_rng(1)

# What was measured, our figure, that of the reference, and their unit.
Row = tuple[str, float, float, str]


def best_ms(work: Callable[[], object], runs: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return 1000 * min(once() for _ in range(runs))


def written_mb() -> float:
    """Needs Linux."""
    return int(dict(line.split() for line in Path("/proc/self/io").read_text().splitlines())["wchar:"]) / MB


def numpy_peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / MB


def embeddings(path: Path) -> Iterator[Row]:
    vectors = RANDOM.standard_normal((50_000, 768), np.float32)
    newchunk.write({"emb": vectors}, path)
    table, start = newchunk.open(path), written_mb()
    fresh = best_ms(lambda: newchunk.open(path).take([7]), 200)
    for row in RANDOM.choice(np.arange(8, len(vectors)), 3100, replace=False):
        table.set("emb", [int(row)], vectors[row - 1][None])
    yield "3,100 embeddings set one by one; their size", written_mb() - start, 3100 * 768 * 4 / MB, "MiB"
    yield "then open and read a row; before", best_ms(lambda: newchunk.open(path).take([7]), 200), fresh, "ms"
    one, listed = (lambda: table.set("emb", 5, vectors[0])), (lambda: table.set("emb", [5], vectors[:1]))
    yield "set one embedding; as a list of one", best_ms(one, 20), best_ms(listed, 20), "ms"


def rollups(path: Path) -> Iterator[Row]:
    block = {"count": RANDOM.integers(0, 10_000, MB), "price": RANDOM.integers(0, 100_000, MB) / 100}
    newchunk.write((block for _ in range(200)), path)
    streamed = best_ms(lambda: sum(map(len, newchunk.open(path).to_batches())))
    for name in block:
        ours = best_ms(lambda name=name: newchunk.open(path).rollups(name))
        yield f"rollups of 210 million {name}s; streaming two columns", ours, streamed, "ms"


def sorting(path: Path) -> Iterator[Row]:
    rows = 5_000_000
    text = pa.array(RANDOM.integers(0, 1_000_000, rows)).cast(pa.string())
    table = pa.table({"key": RANDOM.integers(0, 1 << 40, rows), "x": RANDOM.random(rows), "text": text})
    for key in ("key", "text"):
        ours = best_ms(lambda key=key: newchunk.write(table, path, overwrite=True, sort_by=key), 2)
        theirs = best_ms(lambda key=key: table.sort_by(key), 2)
        yield f"write 5 million rows sorted by {key}; pyarrow's sort alone", ours, theirs, "ms"


def noise(path: Path) -> Iterator[Row]:
    table = pa.table({"b": [RANDOM.bytes(MB) for _ in range(200)]})
    theirs = best_ms(lambda: pq.write_table(table, path.with_suffix(".parquet"), compression="zstd"))
    ours = best_ms(lambda: newchunk.write(table, path, overwrite=True))
    yield "write incompressible 1 MiB values; Parquet with zstd", ours, theirs, "ms"


def tensor_mask(path: Path) -> Iterator[Row]:
    values = RANDOM.standard_normal((4000, 4000), np.float32)
    newchunk.write_tensors({"x": values}, path)
    tensor, mask = newchunk.open_tensors(path)["x"], values > 0
    ours, theirs = (lambda: tensor[mask]), (lambda: tensor[:][mask])
    yield "read a tensor by a mask; read it whole and mask", best_ms(ours), best_ms(theirs), "ms"
    yield "the same, in memory", numpy_peak_mb(ours), numpy_peak_mb(theirs), "MiB"


def tensor_appends(path: Path) -> Iterator[Row]:
    rows = RANDOM.standard_normal((2000, 1, 768), np.float32)
    newchunk.write_tensors({"x": rows[0, :0]}, path)
    tensor, start = newchunk.open_tensors(path)["x"], written_mb()
    for row in rows:
        tensor.append(row)
    yield "2,000 one-row appends to a tensor; their size", written_mb() - start, rows.nbytes / MB, "MiB"


def history(path: Path) -> Iterator[Row]:
    rows, commits = 2 * MB, 20_000
    values = {name: RANDOM.integers(0, 1 << 40, rows) for name in "abcd"}

    def open_ms(version: str | None = None) -> float:
        return best_ms(lambda: newchunk.open(path, version=version).take([7]), 200)

    newchunk.write(values, path)
    table, fresh, size = newchunk.open(path), open_ms(), path.stat().st_size
    table.tag("start")
    table.set_retention(versions=commits)
    opens = []
    for commit, row in enumerate(RANDOM.integers(0, rows, commits), 1):
        table.set("a", int(row), commit)
        if commit % 100 == 0 and (commit <= 1000 or commit > commits - 1000):
            opens.append(open_ms())
    yield "one committed cell, on average; the most allowed", (table.file_len - size) / commits, 512, "B"
    yield "open and read a row after 20,000 commits; after 1,000", sum(opens[10:]) / 10, sum(opens[:10]) / 10, "ms"
    yield "the same at a tag; before any commit", open_ms("start"), fresh, "ms"
    before = table.file_len
    table.compact()
    yield "compacted with all those versions; before", table.file_len / MB, before / MB, "MiB"
    table.set_retention()
    table.delete(range(0, rows, 1000))
    table.compact()
    yield "compacted with one tag and scattered edits; one version", table.file_len / MB, size / MB, "MiB"


def main(word: str = "") -> None:
    for case in (embeddings, rollups, sorting, noise, tensor_mask, tensor_appends, history):
        if word in case.__name__:
            with tempfile.TemporaryDirectory() as folder:
                for name, ours, reference, unit in case(Path(folder) / "costs.nck"):
                    print(f"{name:62}{ours:10.2f}{reference:10.2f} {unit:4}{ours / reference:6.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
