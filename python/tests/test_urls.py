"""Stores and files in MinIO, from Python and from the command."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from servers import KEY, SECRET, options_for
from support import command, run_python

import newchunk
from newchunk import _native


@pytest.fixture
def url(bucket):
    return f"{bucket}/a store+1%.nck"


@pytest.fixture
def s3(minio, bucket):
    """The bucket's folder through pyarrow, which shares no code with us."""
    endpoint = f"http://127.0.0.1:{minio}"
    files = pyarrow.fs.S3FileSystem(access_key=KEY, secret_key=SECRET, region="us-east-1", endpoint_override=endpoint)
    return pyarrow.fs.SubTreeFileSystem(bucket.removeprefix("s3://"), files)


@pytest.fixture
def options(minio, bucket, monkeypatch):
    """Options that work, where the environment's keys do not."""
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    return {"storage_options": options_for(minio)}


def everything_in(s3):
    found = s3.get_file_info(pyarrow.fs.FileSelector("", recursive=True))
    return {each.path: s3.open_input_file(each.path).read() for each in found if each.is_file}


def test_options_reach_every_way_to_a_table(url, bucket, options, plain, s3, path):
    plain = plain.select(["id", "tag"])
    newchunk.write(plain, url, **options)
    table = newchunk.open(url, **options)
    assert table.path == url and table.to_arrow() == plain
    copy = pickle.loads(pickle.dumps(table))
    table.set("id", 0, 1000)
    total = sum(range(len(plain)))
    dataset = copy.to_dataset()  # noqa: F841
    assert duckdb.sql("select sum(id) from dataset").fetchall() == [(total,)]
    assert table.to_polars().select(pl.col("id").sum()).collect().item() == total + 1000

    pq.write_table(plain[:3], "more.parquet", filesystem=s3)
    assert table.append(f"{bucket}/more.parquet") == 3
    newchunk.write({"n": [1]}, url, table="other", **options)
    table.refresh()
    assert pickle.loads(pickle.dumps(table.table("other"))).to_arrow().to_pydict() == {"n": [1]}
    table.backup(f"{bucket}/copy.nck")
    table.backup(path)
    newchunk.open(path).backup(f"{bucket}/again.nck", **options)
    for name in ["copy", "again"]:
        assert newchunk.open(f"{bucket}/{name}.nck", **options).to_arrow() == table.to_arrow()
    with pytest.raises(FileExistsError):
        newchunk.write(plain, url, **options)
    assert not any(SECRET.encode() in content for content in [*everything_in(s3).values(), path.read_bytes()])


def test_tensors_are_written_edited_and_pickled(url, options):
    cube = np.arange(24_000.0).reshape(20, 30, 40)
    newchunk.write_tensors({"x": cube}, url, tile_shape=(10, 10, 10), **options)
    store = newchunk.open_tensors(url, **options)
    before = pickle.dumps(store["x"])
    store["x"][3] = 0
    assert np.array_equal(pickle.loads(before), cube)
    cube[3] = 0
    assert np.array_equal(newchunk.open_tensors(url, **options)["x"], cube)


def test_a_missing_bucket_and_a_denied_request_are_named_as_that(url, bucket, minio, path):
    calls = [
        newchunk.open,
        lambda url, **options: newchunk.write({"n": [1]}, url, **options),
        lambda url, **options: newchunk.write(url, path, **options),
    ]
    for call in calls:
        with pytest.raises(FileNotFoundError, match=r"s3://absent/t\.nck: the bucket does not exist"):
            call("s3://absent/t.nck")
        with pytest.raises(PermissionError, match="the request was denied") as raised:
            call(url, storage_options={"aws_secret_access_key": "hush-hush"})
        assert "hush" not in str(raised.value) and KEY not in str(raised.value)
    with pytest.raises(FileNotFoundError, match="no such object"):
        newchunk.open(url)


def test_single_edits_that_race_all_commit(url):
    newchunk.write({"n": [0]}, url)

    def add(_):
        table = newchunk.open(url, busy_timeout=60)
        for _ in range(5):
            table.update({"n": "n + 1"})
        add_one = [sys.executable, "-m", "newchunk", "update", url, "n = n + 1", "--quiet"]
        subprocess.run(add_one, check=True)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, range(3)))
    assert newchunk.open(url).to_arrow()["n"].to_pylist() == [18]


def test_an_edit_whose_rows_are_used_up_is_not_run_again(url):
    newchunk.write({"n": [0]}, url)
    table, rival = newchunk.open(url), newchunk.open(url)

    def rows():
        yield {"n": [1]}
        rival.append({"n": [2]})

    with pytest.raises(newchunk.ConflictError):
        table.append(rows())
    with pytest.raises(newchunk.ConflictError), table.transaction() as transaction:
        transaction.append({"n": [3]})
        rival.append({"n": [4]})
    assert newchunk.open(url).to_arrow()["n"].to_pylist() == [0, 2, 4]


def test_a_forked_child_uses_the_handle_that_it_inherits(url):
    newchunk.write({"n": np.random.default_rng(1).integers(0, 2**60, 500_000)}, url)
    code = """
        import os, sys, newchunk
        table = newchunk.open(sys.argv[1], cache_bytes=0)
        first = table.to_arrow()
        if not os.fork():
            table.set("n", 0, 7)
            os._exit(table.to_arrow()[1:] != first[1:])
        assert os.wait()[1] == 0 and table.to_arrow() == first
        table.refresh()
        print(table.take([0])["n"][0])
    """
    assert run_python(code, url) == "7\n"


def test_clean_up_deletes_what_a_compaction_left(url, s3, table):
    newchunk.write({"n": np.random.default_rng(1).integers(0, 2**60, 100_000)}, url)
    hosted = newchunk.open(url)
    hosted.compact()
    before = everything_in(s3)
    assert hosted.clean_up() == table.clean_up() == (0, 0)
    cleaned = hosted.clean_up(timedelta())
    gone = before.keys() - everything_in(s3).keys()
    assert gone and cleaned == (len(gone), sum(len(before[name]) for name in gone))
    newchunk.open(url).verify()
    with pytest.raises(ValueError, match="negative"):
        hosted.clean_up(-timedelta(1))


@pytest.mark.parametrize("extension", ["parquet", "csv", "csv.gz", "jsonl", "arrow", "nck"])
def test_the_command_exports_to_a_url_and_imports_from_it(bucket, table, tmp_path, extension):
    output = f"{bucket}/out.{extension}"
    command("export", table.path, output)
    command("export", table.path, output, status=2)
    command("export", table.path, output, "--force")
    command("import", output, f"{bucket}/back.nck")
    assert newchunk.open(f"{bucket}/back.nck").to_arrow().to_pydict() == table.to_arrow().to_pydict()


def test_an_export_of_many_parts_is_what_another_reader_finds(bucket, path, s3):
    data = pa.table({"n": np.random.default_rng(1).integers(0, 2**62, 2_200_000)})
    newchunk.write(data, path)
    command("export", path, f"{bucket}/big.parquet", "--compression", "none")
    assert s3.get_file_info("big.parquet").size > 16 << 20 and pq.read_table("big.parquet", filesystem=s3) == data
    newchunk.write(f"{bucket}/big.parquet", path, overwrite=True)
    assert newchunk.open(path).to_arrow() == data


def test_a_folder_of_partitions_is_imported(bucket, s3):
    data = pa.table({"n": range(6), "city": ["a b", "a b", "c/d", "c/d", "e", "e"]})
    pq.write_to_dataset(data, "sales", ["city"], filesystem=s3)
    s3.open_output_stream("sales/_SUCCESS").close()
    for source in [f"{bucket}/sales", f"{bucket}/sales/"]:
        newchunk.write(source, f"{bucket}/sales/all.nck", overwrite=True)
        assert newchunk.open(f"{bucket}/sales/all.nck").to_arrow().to_pydict() == data.to_pydict()


def test_every_command_takes_a_url(url, bucket, options, table, tmp_path, capfd):
    flags = [f"--storage-option={key}={value}" for key, value in options["storage_options"].items()]
    np.save(tmp_path / "x.npy", np.arange(6))
    tensors = f"{bucket}/x.nck"
    lines = [
        ["import", table.path, url, "--key", "id"],
        ["import", table.path, url, "--upsert"],
        ["set", url, "temp", 0, 1.5],
        ["update", url, "temp = temp * 2"],
        ["tag", url, "doubled"],
        ["delete", url, "--where", "id = 4"],
        ["column", url, "drop", "city"],
        ["retention", url, "--versions", 0],
        ["restore", url, "doubled"],
        ["compact", url],
        ["clean-up", url, "--grace", "0s"],
        ["backup", url, f"{bucket}/copy.nck"],
        *([name, url] for name in ["show", "info", "index", "table", "log", "verify"]),
        ["diff", url, "doubled"],
        ["bench", url, "--summary"],
        ["import", tmp_path / "x.npy", tensors],
        ["export", tensors, f"{bucket}/x.npy"],
        ["import", f"{bucket}/x.npy", tensors, "--append"],
        ["import", tensors, tensors, "--append"],
        ["export", tensors, f"{bucket}/x.npz"],
        ["import", f"{bucket}/x.npz", tmp_path / "x.nck"],
    ]
    for line in lines:
        command(*line, *flags)
    assert newchunk.open(f"{bucket}/copy.nck", **options).to_arrow()["temp"].to_pylist() == [3, None, 0, 62]
    assert newchunk.open_tensors(tmp_path / "x.nck")["x"][:].tolist() == [*range(6)] * 4
    command("export", url, url, "--force", *flags, status=2)
    command("show", url, status=1)
    assert _native.run_command(["newchunk", "show", url, "--storage-option", SECRET]) == 2
    printed = "".join(capfd.readouterr())
    assert "the request was denied" in printed and "KEY=VALUE" in printed and SECRET not in printed


def test_the_examples_of_the_manual_run(bucket, tmp_path):
    """They are fenced as `py` and `bash`, so that nothing runs them without these keys and this endpoint."""
    root = Path(__file__).parents[2]
    page = (root / "docs/object-storage.md").read_text().replace("s3://bucket", bucket)
    python, shell = ("".join(re.findall(rf"^```{fence}\n(.*?)^```", page, re.M | re.S)) for fence in ["py", "bash"])
    assert python and shell
    run_python(python, cwd=tmp_path)
    (tmp_path / "samples").symlink_to(root / "samples")
    as_command = 'newchunk() { "$0" -m newchunk "$@"; }\n'
    subprocess.run(["bash", "-ec", as_command + shell, sys.executable], cwd=tmp_path, check=True)
