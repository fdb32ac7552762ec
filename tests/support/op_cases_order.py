"""Sample calls of the ops that sort, count, repeat and pad."""

import numpy as np

from support.data import f32, i32, i64
from support.op_cases import each

# No two are close, so that a small step changes no order.
X = f32([[3, -1, 4, 1.5, -5], [9, 2, -6, 5, 3.5], [-8, 7, 0.5, -2, 6]])
LENGTHS, IDS = i64([2, 0, 1]), i32([3, 0, 3, 1, 0])

# The arguments' elements decide no size of these.
FIXED_CASES = [
    *each("cumsum sort argsort top_k", X),
    *each("cumsum", X, 1),
    *each("cumsum", IDS > 0),
    *each("sort argsort", X, 0, descending=True),
    *each("sort", X, axis=None),
    *each("sort argsort", IDS),
    *each("top_k", X, 2, axis=0),
    *each("searchsorted", np.sort(X[0]), X[1:], "right"),
    *each("searchsorted", IDS, i32([1, 2]), sorter=np.argsort(IDS)),
    *each("repeat", X, 2, 1),
    *each("repeat", X, LENGTHS, 0, total_repeat_length=4),
    *each("split", X, 3),
    *each("split", X, [1, -1], 1),
    *each("unique", X, size=17, fill_value=-1),
    *each("unique", IDS, True, True, True, size=4),
    *each("unique", X, return_inverse=True, axis=1, size=3),
    *each("bincount", IDS, length=3),
    *each("bincount", IDS, X[0], length=5),
    *each("nonzero", X > 3, size=8, fill_value=-1),
    *each("scatter_nd", i32([[2], [0], [2]]), X, (4, 5)),
    *each("ragged_to_padded", X, LENGTHS, 3, fill=-1),
    *each("padded_to_ragged", X, LENGTHS, 5),
]
CASES = [
    *FIXED_CASES,
    *each("repeat", X, LENGTHS, 0),
    *each("repeat", IDS, IDS),
    *each("unique", X),
    *each("unique", IDS, True, True, True),
    *each("unique", X, return_counts=True, axis=0),
    *each("bincount nonzero", IDS),
    *each("bincount", IDS, X[0], 6),
    *each("nonzero", X > 3),
    *each("ragged_to_padded padded_to_ragged", X, LENGTHS),
]
