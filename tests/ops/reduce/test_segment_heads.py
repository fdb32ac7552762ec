"""Weights for each head: shaped as the ids, and then as any prefix of a row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import flexor
from support.gradients import check_differences, normal
from support.saving import assert_saves

pytestmark = pytest.mark.kernels

IDS, INDICES = np.array([2, 0, -1, 2, 0, 2]), np.array([1, 1, 0, 3, 2, 0])
KINDS = ["sum", "mean", "prod", "min", "max", "argmax", "logsumexp", "softmax"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("row", [(4, 16), (3, 5), (2, 1), (0, 2), (2, 0)])
def test_weights_multiply_their_heads(kind, row):
    op = getattr(flexor, f"segment_{kind}")
    for dtype in ("float32", "float64", "float16"):
        table = (normal(4, *row) * 4).round().astype(dtype)
        for axes in range(3):
            weights = (normal(6, *row[:axes], seed=1) * 2).round().astype(dtype)
            rows = table[INDICES] * weights.reshape(weights.shape + (1,) * (2 - axes))
            for ids in (IDS, np.sort(IDS)):
                want = op(rows, ids, 4)
                assert_allclose(op(table, ids, 4, indices=INDICES, weights=weights), want, rtol=1e-5, strict=True)
                assert_allclose(op(table[INDICES], ids, 4, weights=weights), want, rtol=1e-5, strict=True)


@pytest.mark.parametrize("kind", ["sum", "softmax"])
@pytest.mark.parametrize("shape", [(), (6, 1), (6, 3), (5, 2), (6, 2, 2), (6, 2, 3, 1)])
def test_other_shapes_are_refused(kind, shape):
    with pytest.raises(ValueError, match="shape|weights must have rank"):
        getattr(flexor, f"segment_{kind}")(normal(4, 2, 3), IDS, indices=INDICES, weights=np.ones(shape))


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max", "softmax"])
def test_gradients(kind):
    op = getattr(flexor, f"segment_{kind}")

    def reduce(table, rows, weights):
        return [op(table, IDS, 4, indices=INDICES, weights=weights), op(rows, IDS, 4, weights=weights)]

    check_differences(reduce, [normal(4, 2, 3), normal(6, 2, 3, seed=1), normal(6, 2, seed=2)])


def test_saving(tmp_path):
    def reduce(x, weights):
        return [flexor.segment_max(x, IDS, 4, indices=INDICES, weights=weights)]

    assert_saves(tmp_path, reduce, {"x": normal(4, 2, 3), "weights": normal(6, 2)})
