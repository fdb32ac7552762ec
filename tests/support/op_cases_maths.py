"""Sample calls of clipping, angles, norms, losses and the layers built on them."""

import numpy as np

from support.data import f32, i32
from support.op_cases import CUBE, POSITIVE, X, Y, each

CASES = [
    *each("clip", X, f32(-1.5), f32(2.5)),
    *each("clip", X, max=Y),
    *each("isnan silu norm reduce_logsumexp layer_norm", X),
    *each("atan2 matmul", X, Y),
    *each("einsum", [X, POSITIVE, Y], "ij,kj,j->ik"),
    *each("norm", CUBE, 3, 1, True),
    *each("norm", CUBE, np.inf, (2, 0)),
    *each("reduce_logsumexp", CUBE, axis=(0, -1), keepdims=True),
    *each("layer_norm", X, Y, POSITIVE[0], epsilon=0.01),
    *each("rms_norm", X, Y, epsilon=0.01),
    *each("gelu", X, approximate=True),
    *each("attention", CUBE, CUBE[::-1] / 2, CUBE + 1, is_causal=True),
    *each(
        "attention",
        CUBE[None],
        CUBE[None, :, :1],
        CUBE[None, :, 1:2],
        CUBE[0, :, :2, None],
        np.tri(2, dtype=bool),
        scale=0.3,
    ),
    *each("dropout", X, 0.25, (7, 1)),
    *each("cross_entropy", X, i32([4, 0, 2])),
    *each("cross_entropy", X, f32(POSITIVE / POSITIVE.sum(0)), 0),
]
