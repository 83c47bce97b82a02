"""Tables and tensors on many machines, through Dask. It needs `pip install "newchunk[dask]"`.

A store at a URL needs nothing shared but the bucket. One on a disk needs the workers to see it, and the folder that
holds it, under the same path as the caller.
"""

try:
    import dask.array
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError('newchunk.dask needs Dask: pip install "newchunk[dask]"') from error

from ._tables import read_table, write_table
from ._tensors import read_tensor, write_tensor

__all__ = ["read_table", "read_tensor", "write_table", "write_tensor"]
