"""Making a change again after another writer has committed first, which happens only in object storage."""

from __future__ import annotations

import functools
import numbers
import os
import random
import time
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from datetime import time as time_of_day
from typing import ParamSpec, TypeVar
from uuid import UUID

from ._errors import ConflictError
from ._kinds import is_instance

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_LONGEST_PAUSE = 0.5
_SCALARS = (type(None), str, bytes, numbers.Number, date, time_of_day, timedelta, UUID, range, slice, os.PathLike)
_IN_MEMORY = {
    "numpy": ("ndarray", "generic", "dtype"),
    "pandas": ("DataFrame", "Series"),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table", "RecordBatch", "Array", "ChunkedArray", "Scalar", "DataType"),
    "newchunk._tensor": ("Tensor",),
}

# The module's own would move the sequence of a caller who has seeded it.
_random = random.SystemRandom()


def retrying(change: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a method that makes one commit. It runs again for `busy_timeout`, unless it has used up an argument."""

    @functools.wraps(change)
    def run(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        pause, first_loss = 0.02, None
        while True:
            try:
                return change(*arguments, **options)
            except ConflictError as error:
                first_loss = first_loss or time.monotonic()
                if time.monotonic() - first_loss >= error._patience or not _can_be_read_again((arguments[1:], options)):
                    raise
            time.sleep(_random.uniform(0, pause))
            pause = min(2 * pause, _LONGEST_PAUSE)

    return run


def _can_be_read_again(value: object) -> bool:
    if isinstance(value, list | tuple | Mapping):
        return all(map(_can_be_read_again, value.values() if isinstance(value, Mapping) else value))
    if isinstance(value, str | os.PathLike) and os.path.exists(value):
        return os.path.isfile(value) or os.path.isdir(value)
    is_in_memory = any(is_instance(value, module, kind) for module, kinds in _IN_MEMORY.items() for kind in kinds)
    return is_in_memory or value is Ellipsis or isinstance(value, _SCALARS)
