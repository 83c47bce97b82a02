"""Measure newchunk beside Parquet, Vortex, Lance and DuckDB on a folder of Parquet files, and print Markdown.

    pip install . vortex-data pylance duckdb
    python benches/compare.py FOLDER --chart size-and-speed.svg

Each format writes the same in-memory table and reads it back from the page cache, on every core.
"""

from __future__ import annotations

import argparse
import html
import math
import random
import statistics
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from formats import FORMATS, Format

MEASURES = ["size", "write", "scan", "100 rows", "1 row", "open + 1 row", "update"]
OURS = [form.name for form in FORMATS if form.name.startswith("newchunk")]
PEERS = [form.name for form in FORMATS if form.name not in OURS]
RUNS = 3
Figures = dict[str, dict[str, float]]


def load(file: Path) -> pa.Table:
    """The table without views, from which pyarrow cannot take rows."""
    table = pq.read_table(file)
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    fields = [field.with_type(plain.get(field.type, field.type)) for field in table.schema]
    return table.cast(pa.schema(fields)).combine_chunks()


def times(work: Callable[[], object], runs: int = RUNS) -> list[float]:
    return timeit.repeat(work, number=1, repeat=runs)


def measure(form: Format, table: pa.Table, folder: Path) -> dict[str, float]:
    dice, paths = random.Random(7), [folder / f"{run}.data" for run in range(RUNS)]
    path = paths[0]

    def rows(count: int) -> list[int]:
        return sorted(dice.sample(range(len(table)), min(count, len(table))))

    def afresh(read: Callable[[object], pa.Table]) -> pa.Table:
        with form.open(path) as handle:
            return read(handle)

    figures = {"write": min(times(lambda: form.write(table, paths.pop())))}
    figures["size"] = sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
    figures["scan"] = min(times(lambda: afresh(form.scan)))
    figures["open + 1 row"] = statistics.median(times(lambda: afresh(lambda handle: form.take(handle, rows(1)))))
    numbers = [field.name for field in table.schema if field.type in (pa.int64(), pa.float64())]
    with form.open(path) as handle:
        figures["1 row"] = statistics.median(times(lambda: form.take(handle, rows(1)), 7))
        figures["100 rows"] = statistics.median(times(lambda: form.take(handle, rows(100)), 7))
        if (update := form.update) and numbers:
            figures["update"] = statistics.median(times(lambda: update(handle, dice.choice(numbers), rows(1)[0]), 11))
    return figures


def best_peer(figures: Figures, what: str) -> str | None:
    return min((name for name in PEERS if what in figures[name]), key=lambda name: figures[name][what], default=None)


def ratios(figures: Figures, name: str) -> dict[str, float]:
    """Each figure of a format, divided by that of the best peer."""
    pairs = ((what, best_peer(figures, what)) for what in figures[name])
    return {what: figures[name][what] / figures[peer][what] for what, peer in pairs if peer}


def means(results: dict[str, Figures], name: str) -> dict[str, float]:
    each = [ratios(figures, name) for figures in results.values()]
    found = {what: [table[what] for table in each if what in table] for what in MEASURES}
    return {what: statistics.geometric_mean(values) for what, values in found.items() if values}


def as_text(name: str) -> str:
    """A file name that Markdown shows as it is."""
    return "".join(char if char.isalnum() or char in " _" else f"&#{ord(char)};" for char in name)


def print_table(title: str, rows: dict[str, dict[str, float]], mark_losses: bool) -> None:
    def cell(ratio: float | None) -> str:
        return "" if ratio is None else f"**{ratio:.2f}**" if mark_losses and ratio > 1 else f"{ratio:.2f}"

    print(f"| {title} | {' | '.join(MEASURES)} |\n|---{'|--:' * len(MEASURES)}|")
    for name, row in rows.items():
        print(f"| {as_text(name)} | {' | '.join(cell(row.get(what)) for what in MEASURES)} |")
    print()


def print_totals(results: dict[str, Figures]) -> None:
    """Sizes, writes and scans added up over the tables, and the other times for the median table."""

    def cell(name: str, what: str) -> str:
        values = [figures[name][what] for figures in results.values() if what in figures[name]]
        if what == "size":
            return f"{sum(values) / 1e6:.1f} MB"
        if what in ("write", "scan"):
            return f"{sum(values) * 1e3:,.0f} ms"
        return f"{statistics.median(values) * 1e3:.2f} ms" if values else ""

    print(f"| format | {' | '.join(MEASURES)} |\n|---{'|--:' * len(MEASURES)}|")
    for name in OURS + PEERS:
        print(f"| {name} | {' | '.join(cell(name, what) for what in MEASURES)} |")
    print()


def chart(points: dict[str, dict[str, float]]) -> str:
    """Size against scan time, both on logarithmic axes."""

    def axis(what: str, start: int, end: int) -> tuple[Callable[[float], float], list[float]]:
        logs = [math.log2(point[what]) for point in points.values()]
        low, high = math.floor(min(logs) - 0.01), math.ceil(max(logs) + 0.01)
        ticks = [2.0**power for power in range(low, high + 1)]
        return lambda value: round(start + (math.log2(value) - low) / (high - low) * (end - start), 1), ticks

    (x, sizes), (y, scans) = axis("size", 70, 690), axis("scan", 370, 20)
    parts = ['<rect width="720" height="420" fill="white"/>']
    parts += [f'<path d="M{x(at)} 20V370" stroke="#ddd"/><text x="{x(at) - 8}" y="388">{at:g}</text>' for at in sizes]
    parts += [f'<path d="M70 {y(at)}H690" stroke="#ddd"/><text x="34" y="{y(at) + 4}">{at:g}</text>' for at in scans]
    for name, point in points.items():
        left, top, colour = x(point["size"]), y(point["scan"]), "#b3400c" if name in OURS else "#456"
        parts.append(f'<circle cx="{left}" cy="{top}" r="5" fill="{colour}"/>')
        parts.append(f'<text x="{left + 9}" y="{top + 4}" fill="{colour}">{html.escape(name)}</text>')
    parts.append('<text x="250" y="410">file size, divided by the smallest peer\'s</text>')
    parts.append('<text transform="translate(18 320) rotate(-90)">scan time, divided by the fastest peer\'s</text>')
    head = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 420" font-family="sans-serif" font-size="13">'
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chart", type=Path, help="write an SVG chart of size against scan time")
    args = parser.parse_args()
    results: dict[str, Figures] = {}
    for file in sorted(args.folder.glob("*.parquet")):
        table = load(file)
        for form in FORMATS if len(table) else []:
            with tempfile.TemporaryDirectory() as folder:
                results.setdefault(file.stem, {})[form.name] = measure(form, table, Path(folder))
    if not results:
        parser.error(f"{args.folder} holds no Parquet file with rows")
    overall = {name: means(results, name) for name in OURS + PEERS}
    print_totals(results)
    print_table("geometric mean", overall, mark_losses=False)
    for name in OURS:
        print_table(name, {stem: ratios(figures, name) for stem, figures in results.items()}, mark_losses=True)
    if args.chart:
        args.chart.write_text(chart(overall))


if __name__ == "__main__":
    main()
