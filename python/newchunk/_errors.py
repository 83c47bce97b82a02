"""Exceptions. A wrong call raises the built-in `TypeError`, `ValueError`, `IndexError` or `OSError`."""


class Error(Exception):
    """The base of newchunk's own exceptions."""


class UnknownNameError(Error, KeyError):
    """No column, table, tensor or tag has this name, or no version this number."""

    def __str__(self) -> str:
        # KeyError would quote the whole message.
        return Exception.__str__(self)


class CorruptError(Error):
    """Stored bytes are truncated or altered. The message names the place."""


class NotAStoreError(Error, ValueError):
    """The file is not a newchunk store."""


class UnsupportedError(Error):
    """The data is well formed, but this release cannot handle it."""


class ReadOnlyError(Error, PermissionError):
    """The handle was opened with `read_only=True`."""


class BusyError(Error, TimeoutError):
    """Another writer held the store for longer than `busy_timeout`."""


class ConflictError(Error):
    """Another handle has moved the rows that these numbers refer to. Call `refresh` and look them up again.

    In object storage, a commit also raises it if another writer has committed first. Nothing has then changed.
    """

    # The seconds for which the same change may be tried again.
    _patience: float = 0


class CommitUnknownError(Error, OSError):
    """The last write or sync of a commit failed, so it may or may not have happened. Reopen the store to find out."""


class SnapshotExpiredError(Error):
    """The store has been compacted or replaced since the snapshot was taken."""


class InternalError(Error, RuntimeError):
    """A bug in newchunk. Nothing of the call was committed, and the handle can still be used."""
