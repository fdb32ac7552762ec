"""The partial results of Dask's blocks: their dtype, and how they merge."""

from typing import Any

import dask.array as da
import numpy as np


def _is_float(dtype: Any) -> bool:
    return bool(dtype.kind in "fV")


def widened(x: Any, mean: bool) -> Any:
    """Partial results are kept in the dtype in which one call would accumulate."""
    if _is_float(x.dtype):
        return x.astype(np.float32) if x.dtype.itemsize < 4 else x
    return x.astype(np.int64) if mean and x.dtype.kind in "iu" and x.dtype != np.uint64 else x


def tree(reduce: Any, x: Any, axis: Any, keepdims: bool = False) -> Any:
    return da.reduction(x, reduce, reduce, axis, keepdims, x.dtype, meta=np.empty((), x.dtype))


def quotient(total: Any, count: Any, dtype: Any) -> Any:
    if dtype.kind not in "iu":
        return (total / count).astype(dtype)
    count = da.maximum(count, 1).astype(total.dtype)
    return ((total - da.fmod(total, count)) // count).astype(dtype)
