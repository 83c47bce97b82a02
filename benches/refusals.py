"""Feed small files with huge claims to the command, under a memory cap, and time each refusal.

pip install . google-crc32c xxhash
python benches/refusals.py target/release/newchunk [WORD]

Each case must end within a second, with status 1 or 2 and a message. WORD picks the cases whose names hold it.
"""

from __future__ import annotations

import io
import json
import os
import re
import resource
import struct
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product
from pathlib import Path
from typing import Any

import google_crc32c
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

MEMORY_BYTES = 1 << 30
SECONDS = 1.0
ROW_BYTES = 1 << 26
HUGE = (1 << 62) - 1
SAMPLE = Path(__file__).resolve().parent.parent / "samples" / "generated-weather.csv"

# A name, the file's name and bytes, and the command's arguments, in which FILE stands for the file, and URL for
# the same on a web server.
Case = tuple[str, str, bytes, list[str]]
IMPORT = ["import", "FILE", "out.nck"]
EXPORT = ["export", "FILE", "out.arrow"]
SALVAGE = ["backup", "FILE", "out.nck", "--salvage"]

# The command reads no chunks or partitions on their own, so their cases give Python one of these.
IN_PYTHON = """
import sys, newchunk
data = open("t", "rb").read()
try:
    {}
except (newchunk.Error, ValueError) as error:
    sys.exit(str(error))
"""
READ_CHUNK = ["-c", IN_PYTHON.format("newchunk.Chunk.from_bytes(data).to_numpy()")]
READ_PARTITION = ["-c", IN_PYTHON.format("newchunk._native.open_partition(data, False, [], None, [])")]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def zstd(data: bytes) -> bytes:
    return bytes(pa.compress(data, "zstd"))


def text_cases() -> Iterator[Case]:
    def nested(depth: int, keys: int) -> bytes:
        inner = nested(depth - 1, keys) if depth > 1 else b"0"
        return b"{" + b",".join(b'"%d":%s' % (key, inner) for key in range(keys)) + b"}"

    long = ROW_BYTES - 100
    files = {
        "an endless line.csv": b"x" * 2 * ROW_BYTES,
        "an open quote.csv": b'a\n"' + b"x\n" * ROW_BYTES,
        "a line of delimiters.csv": b"a" + b"," * long + b"\n",
        "a row of delimiters.csv": b"a,b\n" + b"1," * (long // 2) + b"\n",
        "a line of quoted fields.csv": b'"",' * (long // 3) + b"\n",
        "an endless line.jsonl": b'{"a":"' + b"x" * 2 * ROW_BYTES,
        "deep arrays.jsonl": b'{"a":' + b"[" * long + b"\n",
        "deep objects.jsonl": b'{"a":' * (long // 5) + b"\n",
        "a line of values.jsonl": b'{"a":[' + b"0," * (long // 2) + b"0]}\n",
        "a line of keys.jsonl": b"{" + b'"a":0,' * (long // 6) + b'"a":0}\n',
        "an endless item.json": b'[{"a":[' + b"0," * ROW_BYTES,
        "a deep item.json": b'[{"a":' + b"[" * (long // 2) + b"]" * (long // 2) + b"}]",
        "a tree of keys.jsonl": nested(6, 10) + b"\n",
    }
    for name, text in files.items():
        yield f"{Path(name).suffix[1:]}: {Path(name).stem}", f"t{Path(name).suffix}.zst", zstd(text), IMPORT
    yield "csv: an endless device", "t", b"", ["import", "/dev/zero", "out.nck"]
    deep = b"a\n" + b"[" * 1_000_000 + b"\n"
    yield "csv: a deep value", "t.csv.zst", zstd(deep), [*IMPORT, "--type", "a=list<i8>"]
    yield "csv: a deep type", "t.csv", b"a\n1\n", [*IMPORT, "--type", "a=" + "list<" * 20_000 + "i8" + ">" * 20_000]
    yield "csv: a huge NA", "t.csv", b"a,b\n1,\n", [*IMPORT, "--type", "b=fixed_list<i64, 2000000000>"]


def npy(descr: str, shape: str) -> bytes:
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header


def npz(member: bytes, claimed: int | None = None) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", member)
        archive.filelist[0].file_size = claimed or len(member)
    return out.getvalue()


def tensor_cases() -> Iterator[Case]:
    arrays = {
        "a huge shape": npy("'<f8'", f"({1 << 40},)"),
        "a shape that overflows": npy("'<f8'", f"({HUGE}, {HUGE})"),
        "a huge rank": npy("'<f8'", f"({'1,' * 100_000})") + bytes(8),
        "a huge value": npy(f"'<U{1 << 40}'", "()"),
        "no values, but huge ones": npy(f"'|S{1 << 28}'", "(0,)"),
        "a deep shape": npy("'<f8'", "(" * 100_000),
        "a deep type": npy("[" * 100_000, "()"),
        "a huge header": b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
    }
    for name, array in arrays.items():
        yield f"npy: {name}", "t.npy", array, IMPORT
        yield f"npz: {name}", "t.npz", npz(array), IMPORT
    for name, descr, width in [("numbers", "'<f8'", 8), ("strings", f"'|S{1 << 24}'", 1 << 24)]:
        header = npy(descr, f"({(1 << 43) // width},)")
        yield f"npz: a huge member of {name}", "t.npz", npz(header, len(header) + (1 << 43)), IMPORT
    end = struct.pack("<4sQHHIIQQQQ", b"PK\6\6", 44, 45, 45, 0, 0, HUGE, HUGE, 0, 0)
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, 4, 1) + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)
    yield "npz: a huge directory", "t.npz", b"PK\3\4" + end + locator, IMPORT

    def entry(shape: list[int], size: int) -> bytes:
        return json.dumps({"a": {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}}).encode()

    headers = {
        "a huge shape": entry([1 << 40], 1 << 40),
        "a shape that overflows": entry([HUGE, HUGE], 0),
        "a huge rank": entry([0] * 100_000, 0),
        "deep JSON": b'{"a":' * 100_000,
    }
    for name, header in headers.items():
        yield f"safetensors: {name}", "t.safetensors", struct.pack("<Q", len(header)) + header, IMPORT
    yield "safetensors: a deep index", "m.safetensors.index.json", b'{"a":' * 100_000, IMPORT
    yield "safetensors: a huge header", "t.safetensors", struct.pack("<Q", (1 << 31) - 1) + b"{", IMPORT


def deep_table(depth: int) -> Any:
    kind = pa.int8()
    for _ in range(depth):
        kind = pa.struct([("a", kind)])
    return pa.table({"a": pa.nulls(0, kind)})


def parquet(table: Any, **options: Any) -> bytes:
    out = io.BytesIO()
    pq.write_table(table, out, store_schema=False, **options)
    return out.getvalue()


def ipc(table: Any, compression: str | None = None) -> bytes:
    out = io.BytesIO()
    with pa.ipc.new_stream(out, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table)
    return out.getvalue()


def swapped(data: bytes, old: bytes, new: bytes) -> bytes:
    assert old in data
    return data.replace(old, new)


def arrow_cases() -> Iterator[Case]:
    def with_footer(footer: bytes, start: bytes = b"PAR1") -> bytes:
        return start + footer + struct.pack("<I", len(footer)) + b"PAR1"

    # The size of this page takes five bytes, so that the largest fits in its place.
    text = parquet(pa.table({"a": ["x" * (1 << 27)]}), compression="zstd", use_dictionary=False, write_statistics=False)
    page_size = text[7:12]
    files = {
        "a huge footer": b"PAR1" + bytes(20) + b"\xff\xff\xff\x7fPAR1",
        "a huge schema": with_footer(b"\x15\x02\x19\xfc" + varint((1 << 31) - 1)),
        "a deep footer": with_footer(b"\xfc" * 100_000),
        "a deep schema": parquet(deep_table(2000)),
        "a huge page": swapped(text, page_size, varint((1 << 32) - 2)),
    }
    for name, data in files.items():
        yield f"parquet: {name}", "t.parquet", data, IMPORT

    rows = 12_345
    numbers, count = pa.table({"a": pa.repeat(7, rows)}), struct.Struct("<q").pack
    files = {
        "a huge message": b"\xff\xff\xff\xff\xf8\xff\xff\x7f" + bytes(20),
        "a huge count of nulls": swapped(ipc(pa.table({"a": pa.nulls(rows)})), count(rows), count(HUGE)),
        "a huge count of numbers": swapped(ipc(numbers, "zstd"), count(rows), count(1 << 31)),
        "a huge body": swapped(ipc(numbers), count(8 * rows), count(1 << 40)),
        "a deep schema": deep_table(2000).schema.serialize().to_pybytes(),
    }
    for codec, size in product(["zstd", "lz4"], [1 << 31, 1 << 40]):
        files[f"a {codec} buffer of {size}"] = swapped(ipc(numbers, codec), count(8 * rows), count(size))
    for name, data in files.items():
        yield f"ipc: {name}", "t.arrows", data, IMPORT
    out = io.BytesIO()
    with pa.ipc.new_file(out, numbers.schema) as writer:
        writer.write_table(numbers)
    yield "ipc: a huge block", "t.arrow", swapped(out.getvalue(), count(8 * rows), count(1 << 33)), IMPORT
    yield "ipc: a huge footer", "t.arrow", b"ARROW1" + bytes(22) + b"\xff\xff\xff\x7fARROW1", IMPORT


def field(dtype: bytes) -> bytes:
    return b"\1\0\1a" + dtype


def store(dtype: bytes, operations: bytes, body: bytes = b"", *, tables: bytes = b"", next_id: int = 1) -> bytes:
    """A store of one column, as docs/format.md describes it. BODY in `operations` stands for the extent of `body`."""

    def digest(*words: int) -> int:
        return int(xxhash.xxh3_64_intdigest(struct.pack("<4Q", *words)))

    def extent(blob: bytes, offset: int) -> bytes:
        return varint(len(blob)) + varint(offset) + xxhash.xxh3_64_digest(blob)[:3:-1]

    schema = b"\0\1" + field(dtype) + b"\0"
    blobs = schema + body
    operations = operations.replace(b"BODY", extent(body, 1032 + len(schema)))
    record = b"\2" + tables + b"\1" + varint(next_id) + extent(schema, 1032) + b"\1\0" + operations
    commit_hash = xxhash.xxh3_64_intdigest(record, digest(0, 1024, 0, len(blobs)))
    commit = struct.pack("<Q", len(blobs)) + blobs + sized(record) + struct.pack("<Q", commit_hash)
    head = (1, 1024 + len(commit), 1024, commit_hash)
    slot, header = struct.pack("<5Q", *head, digest(*head)), b"\x89NCK\r\n\x1a\n\1".ljust(288, b"\0")
    header += struct.pack("<Q", xxhash.xxh3_64_intdigest(header))
    return ((header.ljust(448, b"\0") + slot).ljust(512, b"\0") + slot).ljust(1024, b"\0") + commit


def store_cases() -> Iterator[Case]:
    def groups(count: int, rows: int) -> bytes:
        return b"\2\0\0" + varint(count) + varint(rows) * count

    # Ten bytes: no statistics, and one chunk, whose extent takes seven.
    piece = b"\5\0\1\0\x0a\0\1\0BODY"

    def tensor(dtype: bytes, dims: list[int], tile: list[int], fill: bytes) -> bytes:
        extents = b"".join(map(varint, [len(dims), *dims, *tile]))
        return b"\x20\1t" + sized(b"\0" + dtype + extents + sized(fill) + b"\0")

    i64, binary, most, na_row = b"\5", b"\x14", 1 << 20, b"\4\1\0"
    huge_list = b"\x31" + field(i64) + varint(2_000_000_000)
    deletions = b"".join(b"\3" + varint(group) + sized(b"\0\0\1") for group in range(10_000))
    files = {
        "a huge count of groups": store(i64, b"\2\0\0" + varint(HUGE)),
        "a huge group": store(i64, groups(1, (1 << 32) - 1)),
        "groups without chunks": store(i64, groups(10_000, most)),
        "masks without end": store(i64, groups(10_000, most) + deletions),
        "a huge record": store(i64, b"\4" + varint(HUGE)),
        "a huge count of labels": store(b"\x15", groups(1, 1) + b"\5\0\6" + varint(HUGE)),
        "a huge count of fields": store(b"\x32" + varint(HUGE), b""),
        "a deep type": store((b"\x30" + field(b"")) * 50_000 + i64, b""),
        "a huge type": store(b"\x26" + varint(1 << 31), b""),
        "a huge NA": store(huge_list, na_row),
        "many wide NAs": store(b"\x26" + varint(1 << 28), na_row * 100),
        "a chunk of wide NAs": store(b"\x26" + varint(1 << 28), groups(1, most) + piece, b"\1"),
        "a deep cascade": store(i64, groups(1, 1) + piece, b"\0" + b"\x0b\0\1" * 40 + b"\2\0"),
        "a huge value": store(binary, groups(1, 1) + piece, b"\0\1\2" + varint(2 * HUGE)),
        "a huge count of bases": store(i64, groups(1, 1) + b"\5\0\1\0" + sized(b"\x80\1" + varint(HUGE))),
        "a huge count of tables": store(i64, b"\x15\1" + varint(HUGE)),
        "a huge key": store(i64, b"\6" + varint(HUGE)),
        "a huge tag": store(i64, b"\x16\1\0\0\0" + varint(HUGE)),
    }
    for name, data in files.items():
        yield f"store: {name}", "t.nck", data, EXPORT
    for name in ["groups without chunks", "a huge NA"]:
        yield f"store: {name}, sorted", "t.nck", files[name], ["compact", "FILE", "--sort-by", "a"]
    files = {
        "a huge tile": tensor(i64, [1 << 40], [1 << 40], bytes(8)),
        "a huge rank": tensor(i64, [1] * 50_000, [1] * 50_000, bytes(8)),
        "a shape that overflows": tensor(i64, [HUGE, HUGE], [1, 1], bytes(8)),
    }
    for name, operation in files.items():
        yield f"store: {name}", "t.nck", store(i64, operation), ["verify", "FILE"]

    table = store(i64, groups(1, 1) + piece, b"\0\2\0")
    for name, text in {
        "deep parentheses": "(" * 100_000,
        "deep negations": "not (" * 20_000,
        "an open quote": "a = '" + "x" * 100_000,
        "a huge name": "b" * 100_000 + " = 1",
        "a huge number": "a = " + "9" * 100_000 + "e",
        "deep arithmetic": "a = " + "-(" * 40_000,
        "a deep list": "a = " + "[" * 100_000,
        "too many places": "a" + " * 0.1" * 20_000 + " = 1",
    }.items():
        yield f"filter: {name}", "t.nck", table, [*EXPORT, "--where", text]
        yield f"update: {name}", "t.nck", table, ["update", "FILE", f"a = {text}"]
    texts = store(b"\x13", na_row)
    yield "filter: a huge pattern", "t.nck", texts, [*EXPORT, "--where", "a like '%" + "x_" * 50_000 + "%'"]
    yield "store: a long tag", "t.nck", table, ["tag", "FILE", "x" * 100_000]
    yield "store: a long table name", "t.nck", table, ["table", "FILE", "rename", "main", "x" * 100_000]
    yield "store: a long message", "t.nck", table, ["delete", "FILE", "--where", "a = 0", "-m", "x" * 100_000]
    last_id = (1 << 32) - 1
    no_table_ids = store(i64, b"", tables=b"\x15" + varint(last_id) + b"\1\0" + sized(b"main"))
    add_table = ["import", str(SAMPLE), "FILE", "--table", "more"]
    yield "store: no id left for a table", "t.nck", no_table_ids, add_table
    add_column = ["column", "FILE", "add", "b", "i8"]
    yield "store: no id left for a column", "t.nck", store(i64, b"", next_id=last_id), add_column
    yield "store: a salvage of a huge record", "t.nck", table[:1024] + struct.pack("<Q", 0) + varint(HUGE), SALVAGE


def head_cases() -> Iterator[Case]:
    def head(length: int, rest: bytes) -> bytes:
        content = b"\x89NCKH\r\n\x1a\1".ljust(28, b"\0") + b"\1\1\0" + varint(length) + rest
        return content + xxhash.xxh3_64_digest(content)[::-1]

    # No recent heads or retired files, and the header of a store. Its segments, held bytes and opening follow.
    start, huge = b"\0\0" + sized(store(b"\5", b"")[:1024]), 1 << 58
    all_of_it = b"\1" + varint(1024) + varint(huge - 1024)
    heads = {
        "a huge count of heads": head(2000, varint(huge)),
        "a huge count of segments": head(2000, start + varint(huge)),
        "huge held bytes": head(huge, start + b"\0" + all_of_it),
        "a huge opening": head(huge, start + all_of_it + bytes(11) + b"\0" + all_of_it),
        "a huge length": head(HUGE, start + bytes(3)),
        "a huge size": head(2000, bytes(1 << 26)),
    }
    for name, data in heads.items():
        yield f"head: {name}", "t.nck", data, ["export", "URL", "out.arrow"]


def chunk_cases() -> Iterator[Case]:
    def chunk(dtype: bytes, rows: int, body: bytes, patches: int = 0) -> bytes:
        content = b"NCc\1\0" + dtype + varint(rows) + sized(body) + varint(patches)
        return content + struct.pack("<I", google_crc32c.value(content))

    i64, binary, most = b"\5", b"\x14", 1 << 20
    chunks = {
        "a huge count of rows": chunk(i64, HUGE, b"\0\2\0"),
        "a huge count of patches": chunk(i64, 1, b"\0\2\0", HUGE),
        "a huge dictionary": chunk(i64, most, b"\0\x08" + varint(HUGE) + b"\2\0\2\0"),
        "a huge decode": chunk(binary, most, b"\0\2" + sized(b"x" * 100_000)),
        "huge values": chunk(binary, most, b"\0\1\2" + varint(1 << 40)),
        "a deep cascade": chunk(i64, 1, b"\0" + b"\x0b\0\1" * 50_000 + b"\2\0"),
        "a deep type": chunk((b"\x30" + field(b"")) * 50_000 + i64, 1, b"\1"),
    }
    for name, data in chunks.items():
        yield f"chunk: {name}", "t", data, READ_CHUNK


def partition_cases() -> Iterator[Case]:
    def partition(*fields: bytes) -> bytes:
        content = b"\1" + b"".join(fields)
        return content + struct.pack("<I", google_crc32c.value(content))

    count, none, some = struct.Struct("<Q").pack, b"\0", b"\1"
    # A path, a snapshot's id and no table. The scan's columns, range, rows and filter follow.
    start = bytes(4) + count(1) + b"t" + bytes(40) + none
    partitions = {
        "a huge path": partition(bytes(4), count(HUGE)),
        "a huge count of columns": partition(start, some, count(HUGE)),
        "a huge count of rows": partition(start, none, none, some, count(HUGE)),
        "a huge filter": partition(start, none * 3, some, count(HUGE)),
        "a deep filter": partition(start, none * 3, some, count(100_000), b"(" * 100_000),
    }
    for name, data in partitions.items():
        yield f"partition: {name}", "t", data, READ_PARTITION


class Handler(BaseHTTPRequestHandler):
    """Serves ranges of one case's bytes, as /t.nck."""

    data = b""

    def do_GET(self) -> None:
        if self.path != "/t.nck":
            self.send_error(404)
            return
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        part = self.data[first : last + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(self.data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        self.wfile.write(part)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def run(command: list[str], folder: str) -> tuple[int, float, str]:
    """The status, the seconds and the message."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, preexec_fn=cap, capture_output=True, check=False)
    return done.returncode, time.perf_counter() - started, done.stderr.decode(errors="replace").strip()


def main(program: str, word: str = "") -> int:
    failures, slowest, count = 0, 0.0, 0
    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for cases in [text_cases, tensor_cases, arrow_cases, store_cases, head_cases, chunk_cases, partition_cases]:
        for name, file, data, arguments in (case for case in cases() if word in case[0]):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, file).write_bytes(data)
                runner = sys.executable if arguments[0] == "-c" else os.path.abspath(program)
                Handler.data, places = data, {"FILE": file, "URL": f"http://127.0.0.1:{server.server_port}/{file}"}
                command = [runner, *(places.get(part, part) for part in arguments)]
                status, seconds, message = run(command, folder)
            passed = (
                status in (1, 2)
                and seconds < SECONDS
                and bool(message)
                and not re.search("panicked|Traceback", message)
            )
            failures, slowest, count = failures + (not passed), max(slowest, seconds), count + 1
            verdict = "ok" if passed else f"FAILED ({status})"
            print(f"{name:40} {len(data):7} B {seconds:5.2f} s  {verdict}  {message[-110:]!r}", flush=True)
    print(f"{count - failures} of {count} refused in time; the slowest took {slowest:.2f} s")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
