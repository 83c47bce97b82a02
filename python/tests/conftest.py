import pytest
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
