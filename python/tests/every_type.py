"""An edited table of every flat type that engines have, and random SQL conditions on it."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
from support import GROUP

import newchunk

NAN, INF = float("nan"), float("inf")
FLOATS = [0.0, -0.0, 0.1, 2.5, -7.0, NAN, -NAN, INF, -INF]
MOMENTS = [dt.datetime(2024, 3, 31, hour) for hour in (0, 1, 2)] + [dt.datetime(1969, 12, 31, 23, 59, 59)]

# Each column's type, and the few values that it holds, so that bounds are often met exactly.
COLUMNS = {
    "flag": (pa.bool_(), [False, True]),
    **{f"i{bits}": (pa.type_for_alias(f"int{bits}"), [-(2 ** (bits - 1)), -1, 0, 3, 100]) for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (pa.type_for_alias(f"uint{bits}"), [0, 3, 100, 2**bits - 1]) for bits in (8, 16, 32, 64)},
    "f32": (pa.float32(), [float(np.float32(value)) for value in FLOATS]),
    "f64": (pa.float64(), FLOATS),
    "finite": (pa.float64(), [0.0, 0.1, 2.5]),
    "price": (pa.decimal128(9, 2), [Decimal(text) for text in ("-1.50", "0.05", "0.07", "9999999.99")]),
    "wide": (pa.decimal128(30, 4), [Decimal(text) for text in ("-1.5", "0.0001", "1" + "0" * 25)]),
    "day": (pa.date32(), [moment.date() for moment in MOMENTS]),
    "clock": (pa.time32("s"), [moment.time() for moment in MOMENTS]),
    "naive": (pa.timestamp("us"), MOMENTS),
    "nanos": (pa.timestamp("ns"), MOMENTS),
    "zoned": (pa.timestamp("s", "Europe/Oslo"), [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]),
    "zoned_nanos": (pa.timestamp("ns", "UTC"), [moment.replace(tzinfo=dt.UTC) for moment in MOMENTS]),
    "fine_clock": (pa.time64("ns"), [moment.time() for moment in MOMENTS]),
    "long_day": (pa.date64(), [moment.date() for moment in MOMENTS]),
    "months": (
        pa.month_day_nano_interval(),
        [pa.MonthDayNano(parts) for parts in [(1, 0, 0), (0, 30, 0), (0, 1, 1000)]],
    ),
    "span": (pa.duration("ms"), [dt.timedelta(seconds=seconds) for seconds in (-1, 0, 90)]),
    "word": (pa.string(), ["", "a", "ab", "o'clock", "é", "50%_\\", "a long value that no view holds inline"]),
    "viewed": (pa.string_view(), ["a", "b"]),
    "label": (pa.dictionary(pa.int8(), pa.string(), ordered=True), ["low", "medium", "high"]),
    "bytes": (pa.binary(), [b"", b"\x00", b"\xff\xfe"]),
    "pair": (pa.binary(2), [b"ab", b"\xff\x00"]),
    "uid": (pa.uuid(), [uuid.UUID(int=number) for number in (1, 2**127)]),
    "nothing": (pa.null(), [None]),
}


def array(name, values):
    kind = COLUMNS[name][0]
    return pa.array([value and value.bytes for value in values] if name == "uid" else values, kind)


def edited_table(path):
    """A table of two row groups and a tail, with patches, new values and deleted rows."""
    rng = np.random.default_rng(5)

    def rows(start, count):
        columns = {"id": np.arange(start, start + count)}
        for name, (_, values) in COLUMNS.items():
            # The last value is left for the edits.
            choices = array(name, [*values[:-1], None]) if name != "viewed" else pa.array(["a", None])
            columns[name] = choices.take(rng.integers(0, len(choices), count)).cast(COLUMNS[name][0])
        return pa.table(columns)

    newchunk.write(rows(0, GROUP + 3000), path)
    table = newchunk.open(path, auto_compact=False)
    with table.transaction() as tx:
        for name, (_, values) in COLUMNS.items():
            for value in (values[-1], None):
                tx.set(name, rng.integers(0, len(tx), 3).tolist(), array(name, [value] * 3))
        tx.delete(where="id % 1000 = 17 or id between 2000 and 64000")
        tx.append(rows(GROUP + 3000, 9))
    return table


def random_condition(rng, prefix, params, depth):
    if depth and rng.random() < 0.7:
        left, right = (random_condition(rng, prefix, params, depth - 1) for _ in range(2))
        return f"{rng.choice(['', '', 'not '])}({left} {rng.choice(['and', 'or'])} {right})"
    name = rng.choice([*COLUMNS, "id"])
    values = COLUMNS[name][1] if name != "id" else [5, 1999, GROUP, GROUP + 3004]
    test = rng.choice(["= ?", "<> ?", "< ?", "<= ?", "> ?", ">= ?", "between ? and ?", "in (?, ?)", "is null"])
    test = rng.choice([test, test, test, "is not null", "not in (?, ?)", f"> ? and {prefix}{name} < ?"])
    if name in ("word", "label") and rng.random() < 0.4:
        test, values = (
            rng.choice(["like ?", "not like ?", "ilike ?"]),
            ["a%", "%o%", "%w", "_", "A_", "%\\", "50%", "%"],
        )
    for value in rng.choices(values, k=test.count("?")):
        value = dt.timedelta(days=30 * value.months + value.days) if name == "months" else value
        is_float = isinstance(value, float)
        # DuckDB would take a NaN parameter for NULL.
        test = test.replace("?", f"'{value}'::{'float' if name == 'f32' else 'double'}" if is_float else "$", 1)
        params += [] if is_float else [value]
    return f"({prefix}{name} {test.replace('$', '?::time_ns' if name == 'fine_clock' else '?')})"
