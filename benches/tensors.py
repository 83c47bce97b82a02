#!/usr/bin/env python3
"""Time reads of whole arrays, and of a thin slice along each axis, beside Blosc2 and Zarr.

    python benches/tensors.py [ARRAY.npy ...]

Without arguments it measures generated arrays. Each library writes a file with its default settings, and is then read
through an open handle, with the file in the page cache. Every result is compared with the array. Needs the newchunk
package, blosc2 and zarr. The exit status is 1 if a peer wins any read.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import blosc2
import numpy as np
import zarr
from numpy.typing import NDArray

import newchunk

Array = NDArray[Any]
Key = tuple[slice | int, ...]

ROUNDS = 15
POSITIONS = 9


def write_newchunk(array: Array, path: Path) -> Any:
    newchunk.write_tensors({"x": array}, path)
    return newchunk.open_tensors(path)["x"]


def write_blosc2(array: Array, path: Path) -> Any:
    blosc2.asarray(array, urlpath=str(path))
    return blosc2.open(str(path), mode="r")


def write_zarr(array: Array, path: Path) -> Any:
    zarr.create_array(path, data=array)
    return zarr.open_array(path, mode="r")


WRITERS: dict[str, Callable[[Array, Path], Any]] = {
    "newchunk": write_newchunk,
    "blosc2": write_blosc2,
    "zarr": write_zarr,
}


def generated() -> Iterator[tuple[str, Array]]:
    rng = np.random.default_rng(0)
    x, y, z = np.ogrid[:256, :256, :256]
    field = np.sin(x / 40) * np.cos(y / 25) + z / 100 + rng.normal(0, 0.01, (256, 256, 256))
    yield "field", field.astype(np.float32)
    slopes = rng.integers(-2, 3, (3000, 3000))
    yield "terrain", (slopes.cumsum(0).cumsum(1) // 16).astype(np.int16)
    yield "embeddings", rng.normal(0, 1, (20_000, 768)).astype(np.float16)


def reads(shape: tuple[int, ...]) -> Iterator[tuple[str, list[Key]]]:
    """Each kind of read, with the keys that it is averaged over."""
    yield "whole", [(slice(None),) * len(shape)]
    for axis, extent in enumerate(shape):
        positions = np.linspace(0, extent - 1, POSITIONS).astype(int)
        yield f"axis {axis}", [(slice(None),) * axis + (int(position),) for position in positions]


def seconds(handle: Any, keys: list[Key]) -> float:
    start = time.perf_counter()
    for key in keys:
        handle[key]
    return (time.perf_counter() - start) / len(keys)


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def measure(name: str, array: Array, folder: Path) -> Iterator[float]:
    """Prints a line for each read, and yields newchunk's time as a share of the best peer's."""
    handles = {library: write(array, folder / library) for library, write in WRITERS.items()}
    print(f"\n{name}: {array.dtype} {list(array.shape)}")
    print(f"{'bytes':<12}" + "".join(f"{size_on_disk(folder / library):>14,}" for library in handles))
    for label, keys in reads(array.shape):
        for library, handle in handles.items():
            if any(np.asarray(handle[key]).tobytes() != array[key].tobytes() for key in keys):
                sys.exit(f"{name}, {label}: {library} returned other values")
        # The libraries take turns, so that a busy moment does not fall on one alone.
        rounds = [[seconds(handle, keys) for handle in handles.values()] for _ in range(ROUNDS)]
        ours, *peers = best = [min(times) for times in zip(*rounds, strict=True)]
        print(
            f"{label + ', µs':<12}" + "".join(f"{1e6 * time:>14,.0f}" for time in best) + f"{ours / min(peers):>8.2f}"
        )
        yield ours / min(peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("arrays", nargs="*", type=Path, metavar="ARRAY.npy")
    paths = parser.parse_args().arrays
    print(" " * 12 + "".join(f"{library:>14}" for library in WRITERS) + f"{'ratio':>8}")
    ratios: list[float] = []
    for name, array in ((path.stem, np.load(path)) for path in paths) if paths else generated():
        with tempfile.TemporaryDirectory() as folder:
            ratios.extend(measure(name, array, Path(folder)))
    print(f"\nnewchunk / best peer: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    sys.exit(max(ratios) > 1)


if __name__ == "__main__":
    main()
