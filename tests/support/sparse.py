"""Seeded sparse and ragged inputs, as their component arrays."""

import numpy as np

from support.data import i64, random, values


def sparse(dtype, *shape, density=0.4, shuffled=False, **bounds):
    """Indices, values and dense shape."""
    indices = i64(np.argwhere(random.random(shape) < density))
    if shuffled:
        indices = random.permutation(indices)
    return indices, values(dtype, len(indices), **bounds), i64(shape)


def splits_of(lengths, dtype="int64"):
    return np.concatenate([[0], np.cumsum(lengths)]).astype(dtype)


def ragged(dtype, rows, depth=1, inner=(), splits_dtype="int64", **bounds):
    """A list of row splits, outermost first, and the values."""
    splits = []
    for _ in range(depth):
        splits.append(splits_of(random.integers(0, 5, rows), splits_dtype))
        rows = splits[-1][-1]
    return splits, values(dtype, rows, *inner, **bounds)


def named(names, parts):
    """Keywords for a row, from names with spaces between them."""
    return dict(zip(names.split(), parts, strict=True))
