"""Rows that suit any elementwise op. Each packs many cases into one array, since a row costs more than its elements."""

import numpy as np
from tensorflow.python.framework import op_def_registry

from support.data import COMPLEX, array, extremes, values
from support.harness import Row


def operands(op, *arrays):
    """The arrays, under the names of the op's inputs."""
    return {argument.name: x for argument, x in zip(op_def_registry.get(op).input_arg, arrays, strict=True)}


def apply(op, *arrays, kind=Row, **attributes):
    """A row that is run in two forms only: one goes through the run, and the other through folding."""
    return kind(**operands(op, *arrays), **attributes).only("dynamic", "constant")


def samples(dtype, count=37, **bounds):
    """Ordinary values, and then the dtype's extremes."""
    ordinary = values(dtype, count, **bounds)
    return ordinary if dtype in (*COMPLEX, "bool", "string") else np.concatenate([ordinary, extremes(dtype)])


def pairs(x, y):
    """Each element of x with each of y, as two vectors."""
    return np.repeat(x, y.size), np.tile(y, x.size)


def finite(x):
    return x[np.isfinite(x.astype(np.complex128))]


def moderate(x):
    """Without the largest finite floats."""
    return x[~(np.abs(x.astype(np.complex128)) > 1e4) | np.isinf(x.astype(np.complex128))]


def with_values(x, *more):
    return np.concatenate([x, array(more, x.dtype.name)])


def words(text):
    return text.split()
