"""Random numbers.

A seed of two integers, which may be traced, fixes them: they are those of TensorFlow's stateless ops. One integer
starts a sequence, so a traced function draws new numbers on each call and the same ones in each process. Outside a
trace it gives the first of that sequence. With no seed the sequence starts anywhere.
"""

from __future__ import annotations

import numbers
import os
from typing import TYPE_CHECKING, Any

from flexor import _kinds, _ops, _trace
from flexor._variable import Variable

if TYPE_CHECKING:
    from flexor._types import Amount, DType, Integers, Operand, Real, Sizes, T

__all__ = ["dropout", "normal", "uniform"]


def _pair(seed: Any, *arguments: Any) -> Any:
    kind = _kinds.tracing_kind(arguments) if seed is None or isinstance(seed, numbers.Integral) else None
    if kind and (fresh := kind.fresh_seed(seed)) is not None:
        return fresh
    seed = int.from_bytes(os.urandom(8)) >> 1 if seed is None else seed
    if not isinstance(seed, numbers.Integral):
        return (seed, 0) if getattr(seed, "ndim", 1) == 0 else seed
    if not _trace.active.get():
        return seed, 0
    draws = Variable(-1, name="draws", trainable=False)
    return seed, draws.assign_add(1)


def uniform(
    shape: Sizes[T],
    minval: Amount[T] = 0,
    maxval: Amount[T] = 1,
    dtype: DType = "float32",
    seed: Sizes[T] | None = None,
) -> T:
    """Floats or integers in [minval, maxval)."""
    return _ops.stateless_uniform(shape, _pair(seed, shape, minval, maxval), minval=minval, maxval=maxval, dtype=dtype)


def normal(
    shape: Sizes[T],
    mean: Amount[T] = 0.0,
    stddev: Amount[T] = 1.0,
    dtype: DType = "float32",
    seed: Sizes[T] | None = None,
) -> T:
    """Floats from a normal distribution."""
    return _ops.stateless_normal(shape, _pair(seed, shape, mean, stddev), mean=mean, stddev=stddev, dtype=dtype)


def dropout(input: Operand[T], rate: Real, seed: Integers | None = None) -> T:
    """Zeroes each element with the probability `rate`, and divides the others by 1 - rate.

    PyTorch's and JAX's compilers run this Python only once, so give it a seed that they trace.
    """
    return _ops.dropout(input, rate, _pair(seed, input, rate))
