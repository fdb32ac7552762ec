"""pandas' Series, DataFrames, indexes and arrays. They count as the NumPy arrays of their values, without labels.

Only a frame that stands for several of a model's inputs goes by its labels: see `_frames`.
"""

from typing import Any

import numpy as np

from flexor._call import type_name
from flexor._errors import InputError
from flexor._kinds import Kind


class Pandas(Kind):
    name, becomes_numpy = "pandas", True

    def view(self, value: Any) -> Any:
        if value.ndim == 1:
            return _column(value)
        if all(isinstance(dtype, np.dtype) and dtype == value.dtypes.iloc[0] for dtype in value.dtypes):
            return value.to_numpy()
        try:
            return np.stack([_column(column) for _, column in value.items()], 1)
        except TypeError:
            dtypes = " and ".join(dict.fromkeys(map(str, value.dtypes)))
            raise InputError(f"the columns of a {type_name(value)} must have a common dtype, not {dtypes}") from None


def _column(value: Any) -> Any:
    """pandas' own conversion would give a nullable column a dtype that depends on whether anything is missing."""
    dtype = value.dtype
    if isinstance(dtype, np.dtype):
        return value.to_numpy()
    own = getattr(dtype, "numpy_dtype", None) if dtype.kind in "biuf" else None
    if dtype.kind == "f":
        return value.to_numpy(own, na_value=np.nan)
    if value.isna().any():
        raise InputError(
            f"a {type_name(value)} of {dtype} has missing values, which only floats can hold. "
            "Use .fillna(value), or .astype(float) to make them NaN"
        )
    return value.to_numpy(own)
