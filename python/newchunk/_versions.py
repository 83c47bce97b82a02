"""What the history of a store tells, and salvage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from . import _native
from ._inputs import StrPath
from ._places import Storage, StorageOptions

if TYPE_CHECKING:
    import pyarrow as pa

#: The number of a commit, or a tag.
Version = int | str


@dataclass(frozen=True)
class Commit:
    """One version in the history of a store. The summary holds no values. Release 0.1.0 noted no time or summary."""

    version: int
    time: datetime | None
    summary: str
    message: str | None
    tags: tuple[str, ...]


def history_of(store: _native.Store) -> list[Commit]:
    def time(millis: int | None) -> datetime | None:
        return None if millis is None else datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=millis)

    return [
        Commit(version, time(millis), summary, message, tuple(tags))
        for version, millis, summary, message, tags in store.history()
    ]


class Retention(NamedTuple):
    """Which earlier versions a compaction keeps, as `set_retention` takes them."""

    versions: int | None
    age: timedelta | None


class Diff:
    """What has changed in a table since a version. Each table of rows is read when it is first used.

    Rows are matched by the table's key. Without one, whole rows are compared wherever they stand, so a row in which a
    cell was set is one removed and one added. Only the columns that both versions have are compared. It is false if
    nothing differs.
    """

    def __init__(self, rows: Sequence[_native.Scan], added_columns: list[str], removed_columns: list[str]) -> None:
        self._rows = rows
        #: The columns that only the newer version has. One that was renamed is in both.
        self.added_columns = added_columns
        #: The columns that only the older version has.
        self.removed_columns = removed_columns

    @cached_property
    def added(self) -> pa.Table:
        """The rows that only the newer version has."""
        return self._rows[0].read_all()

    @cached_property
    def removed(self) -> pa.Table:
        """The rows that only the older version has."""
        return self._rows[1].read_all()

    @cached_property
    def changed(self) -> pa.Table:
        """The rows that have kept their key and changed another value, as the newer version has them."""
        return self._rows[2].read_all()

    @cached_property
    def changed_from(self) -> pa.Table:
        """The same rows in the same order, as the older version has them."""
        return self._rows[3].read_all()

    def __bool__(self) -> bool:
        return bool(self.added_columns or self.removed_columns) or any(rows.count() for rows in self._rows)

    def __repr__(self) -> str:
        added, removed, changed, _ = (rows.count() for rows in self._rows)
        columns = "".join(
            f"; columns {title}: {names}"
            for title, names in (("added", self.added_columns), ("removed", self.removed_columns))
            if names
        )
        return f"<newchunk.Diff: {added:,} rows added, {removed:,} removed, {changed:,} changed{columns}>"


def salvage(
    damaged: StrPath, path: StrPath, *, overwrite: bool = False, storage_options: StorageOptions | None = None
) -> tuple[int, int]:
    """Copy the last whole commit of a store that was cut short to a new file, as `backup` would.

    The damaged file stays as it is. Returns the version that was saved, and how many later ones are lost.
    """
    return _native.salvage(damaged, path, overwrite, Storage.of(storage_options))
