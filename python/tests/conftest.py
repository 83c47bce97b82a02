import os
import uuid

import pytest
import servers
from every_type import edited_table
from support import readings

import newchunk


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store.nck"


@pytest.fixture
def table(path):
    newchunk.write({"id": [1, 2, 3, 4], "temp": [20.5, None, -0.0, 31.0], "city": ["Oslo", "Lima", None, "Oslo"]}, path)
    return newchunk.open(path)


@pytest.fixture(scope="session")
def plain():
    return readings()


@pytest.fixture(scope="session")
def large_path(plain, tmp_path_factory):
    """A store of four row groups, which no test may change."""
    path = tmp_path_factory.mktemp("large") / "readings.nck"
    newchunk.write(plain, path)
    return path


@pytest.fixture
def large(large_path):
    return newchunk.open(large_path, read_only=True)


@pytest.fixture(scope="session")
def edited(tmp_path_factory):
    """A table that no test may change further."""
    return edited_table(tmp_path_factory.mktemp("edited") / "t.nck")


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    """The port of a MinIO, whose binary NEWCHUNK_MINIO names."""
    if not os.environ.get("NEWCHUNK_MINIO"):
        pytest.skip("NEWCHUNK_MINIO is not set")
    with servers.minio(os.environ["NEWCHUNK_MINIO"], tmp_path_factory.mktemp("minio")) as port:
        yield port


@pytest.fixture
def no_cloud(monkeypatch):
    """Hides the developer's own keys, endpoints and proxies."""
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bucket(minio, no_cloud, monkeypatch):
    """The URL of an empty folder in MinIO, whose keys and endpoint are in the environment."""
    for name, value in servers.environment_for(minio).items():
        monkeypatch.setenv(name, value)
    return f"s3://bucket/{uuid.uuid4().hex}"
