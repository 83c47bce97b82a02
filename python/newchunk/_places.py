"""Where a store may be other than on a disk: at a URL, or in a file object."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import Protocol, TypeAlias

StorageOptions: TypeAlias = Mapping[str, str | int | bool | None]


class Storage(tuple[tuple[str, str], ...]):
    """Storage options as the native module takes them. It never shows their values."""

    __slots__ = ()

    @staticmethod
    def of(options: StorageOptions | Storage | None) -> Storage:
        if isinstance(options, Storage):
            return options
        if options is not None and not isinstance(options, Mapping):
            raise TypeError(f"storage_options must be a dict, not {type(options).__name__}")
        given = {key: value for key, value in (options or {}).items() if value is not None}
        for key, value in given.items():
            if not isinstance(value, str | int):
                raise TypeError(
                    f"the storage option {key!r} must be text, a number or a bool, not {type(value).__name__}"
                )
        return Storage(
            (key, str(value).lower() if isinstance(value, bool) else str(value)) for key, value in given.items()
        )

    def __repr__(self) -> str:
        return f"<storage options {[key for key, _ in self]}>"


class SeekableFile(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def seek(self, offset: int, whence: int = ..., /) -> object: ...
    def tell(self) -> int: ...


class FileRanges:
    """A file object as the native module reads it, from any thread."""

    def __init__(self, file: SeekableFile) -> None:
        if not all(hasattr(file, method) for method in ("read", "seek", "tell")):
            raise TypeError(f"expected a path, a URL or a seekable file, not {type(file).__name__}")
        self._file, self._lock, self._process = file, threading.Lock(), os.getpid()
        if isinstance(file.read(0), str):
            raise TypeError("the file must be open in binary mode")
        name = getattr(file, "name", None)
        self.name = name if isinstance(name, str) else f"<{type(file).__name__}>"

    def size(self) -> int:
        with self._turn():
            self._file.seek(0, os.SEEK_END)
            return self._file.tell()

    def read(self, start: int, end: int) -> bytes:
        parts = []
        with self._turn():
            self._file.seek(start)
            while start < end:
                if not (part := self._file.read(end - start)):
                    raise EOFError("the file has become shorter")
                parts.append(part)
                start += len(part)
        return b"".join(parts)

    def _turn(self) -> threading.Lock:
        if self._process != os.getpid():
            raise OSError("a forked process shares the position of its parent's file object: open the file again")
        return self._lock
