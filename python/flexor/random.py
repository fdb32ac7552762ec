"""Random numbers.

A seed of two integers, which may be traced, fixes them: they are those of TensorFlow's stateless ops. One integer
starts a sequence, so a traced function draws new numbers on each call and the same ones in each process. Outside a
trace it gives the first of that sequence. With no seed the sequence starts anywhere.
"""

import numbers
import secrets
from typing import Any

from flexor import _ops, _trace
from flexor._variable import Variable

__all__ = ["normal", "uniform"]


def _pair(seed: Any) -> Any:
    seed = secrets.randbits(63) if seed is None else seed
    if not isinstance(seed, numbers.Integral):
        return (seed, 0) if getattr(seed, "ndim", 1) == 0 else seed
    if not _trace.active.get():
        return seed, 0
    draws = Variable(-1, name="draws", trainable=False)
    return seed, draws.assign_add(1)


def uniform(shape: Any, minval: Any = 0, maxval: Any = 1, dtype: Any = "float32", seed: Any = None) -> Any:
    """Floats or integers in [minval, maxval)."""
    return _ops.stateless_uniform(shape, _pair(seed), minval=minval, maxval=maxval, dtype=dtype)


def normal(shape: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = "float32", seed: Any = None) -> Any:
    """Floats from a normal distribution."""
    return _ops.stateless_normal(shape, _pair(seed), mean=mean, stddev=stddev, dtype=dtype)
