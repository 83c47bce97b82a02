"""The stores that workers write, for the caller to join in one commit.

Each run of a task writes a file with a new name, and returns that name. Only returned files are joined, one for each
task, so a task that dies or runs twice can neither lose rows nor double them.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from .._inputs import StrPath


@contextmanager
def parts_folder(path: StrPath) -> Iterator[str]:
    """A folder beside the store, which is removed afterwards."""
    parent, name = os.path.split(os.path.abspath(path))
    folder = tempfile.mkdtemp(prefix=f".{name[:100]}.parts-", dir=parent)
    try:
        # Workers may run as other users, with the rights that they have to the store's own folder.
        shutil.copymode(parent, folder)
        yield folder
    finally:
        # Tasks may still be running after a failure. Once the folder is renamed, they can add nothing to it.
        os.rename(folder, f"{folder}-done")
        shutil.rmtree(f"{folder}-done", ignore_errors=True)


def new_part(folder: str) -> str:
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"this worker cannot see {folder}: the workers must share the store's file system")
    return os.path.join(folder, f"{uuid.uuid4().hex}.nck")


def check_absent(path: StrPath) -> None:
    """The commit checks again, but the cluster should not do all the work first."""
    if os.path.lexists(path):
        raise FileExistsError(f"{os.fspath(path)} exists, and overwrite=True was not given")
