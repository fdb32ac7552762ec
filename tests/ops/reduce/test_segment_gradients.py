"""The fused gradients of float32 segment ops, against the general ones of float64 and against plain ops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from support.gradients import backward, check_differences, compiled, normal
from support.saving import assert_saves

pytestmark = pytest.mark.kernels

IDS, INDICES = np.array([2, 0, -1, 2, 0, 2, -3]), np.array([1, 1, 0, 3, 2, 0, 3], np.int32)


def gathered(kind):
    op = getattr(flexor, f"segment_{kind}")
    return lambda x, ids, indices, *weights: [op(x, ids, 5, indices=indices, weights=weights[0] if weights else None)]


def orders(function, arrays):
    """The first and second derivatives, with every size open, as functions and their arguments."""
    for order in range(2):
        given = [normal(*y.shape, seed=order).astype(y.dtype) for y in compiled(function, arrays, False)(*arrays)]
        function, arrays = backward(function, len(arrays)), [*arrays, *given]
        yield compiled(function, arrays, False), arrays


def single(arrays):
    return [x.astype("float32") if x.dtype.kind == "f" else x for x in arrays]


def assert_single_agrees(function, arrays):
    for (ours, narrow), (general, wide) in zip(orders(function, single(arrays)), orders(function, arrays), strict=True):
        for got, want in zip(ours(*narrow), general(*wide), strict=True):
            assert_allclose(got, want.astype("float32"), 1e-4, 1e-4, strict=True)


@pytest.mark.parametrize("kind", ["sum", "mean"])
@pytest.mark.parametrize(("row", "head_axes"), [((), 0), ((70,), 0), ((3, 8), 1), ((2, 3), 2), ((2, 0), 1)])
def test_weights_of_sums(kind, row, head_axes):
    weights, op = normal(7, *row[:head_axes], seed=1), getattr(flexor, f"segment_{kind}")
    assert_single_agrees(gathered(kind), [normal(4, *row), IDS, INDICES, weights])
    assert_single_agrees(lambda x, ids, w: [op(x, ids, 5, weights=w)], [normal(7, *row), IDS, weights])


@pytest.mark.parametrize("kind", ["min", "max"])
@pytest.mark.parametrize("row", [(), (37,)])
def test_gathered_extremes_share_their_ties(kind, row):
    assert_single_agrees(gathered(kind), [normal(4, *row).round(), IDS, INDICES])


def test_ids_of_two_axes():
    arrays = [normal(4, 2, 3), IDS[:6].reshape(2, 3), INDICES[:6].reshape(2, 3), normal(2, 3, 2)]
    check_differences(gathered("mean"), arrays)
    assert_single_agrees(gathered("mean"), arrays)


def test_complex_weights():
    check_differences(gathered("sum"), [normal(4, 2) + 1j, IDS, INDICES, normal(7) - 2j])


@pytest.mark.parametrize("count", [0, 2])
def test_dropped_rows_get_nothing(count):
    def total(x, weights):
        sums = flexor.segment_sum(x, [-1, -2], count, indices=[0, 1], weights=weights)
        return flexor.reduce_sum(sums * np.inf) + flexor.reduce_sum(flexor.segment_max(x, [-1], count, indices=[0]))

    by_x, by_weights = flexor.grad(total, (0, 1))(np.full((2, 3), np.inf, "float32"), np.full(2, np.nan, "float32"))
    assert not by_x.any() and not by_weights.any()


@pytest.mark.parametrize("kind", ["sum", "mean", "max"])
def test_many_edges_agree_with_separate_ops(kind):
    random, op = np.random.default_rng(0), getattr(flexor, f"segment_{kind}")
    ids, indices = random.integers(-1, 300, 6000), random.integers(0, 200, 6000)
    arrays = single([normal(200, 4, 8), normal(6000, 4), normal(300, 4, 8)])

    def fused(x, weights):
        return [op(x, ids, 300, indices=indices, weights=None if kind == "max" else weights)]

    def separate(x, weights):
        return [op(flexor.gather(x, indices) * (1 if kind == "max" else weights[:, :, None]), ids, 300)]

    found = [compiled(backward(function, 2), arrays, False)(*arrays) for function in (fused, separate)]
    for got, want in zip(*found, strict=True):
        assert_allclose(got, want, 1e-4, 1e-4)


@pytest.mark.parametrize("shape", [(5000,), (3000, 8), (700, 3, 5), (6, 2100), (0, 2), (4, 0)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softmax_and_argmax(shape, dtype):
    x = (normal(*shape) * 30).round().astype(dtype)
    ids = np.random.default_rng(0).integers(-1, 4, len(x))
    x[ids < 0] = np.nan
    for own in (ids, np.sort(ids), abs(ids)):
        shares, positions = np.zeros_like(x), np.full((5, *shape[1:]), -1)
        for segment in np.unique(own[own >= 0]):
            rows = x[own == segment]
            powers = np.exp(rows - rows.max(0), dtype="float64")
            shares[own == segment] = powers / powers.sum(0)
            positions[segment] = np.flatnonzero(own == segment)[rows.argmax(0)]
        assert_allclose(flexor.segment_softmax(x, own), shares, 2e-5, 1e-35, strict=True)
        assert_array_equal(flexor.segment_argmax(x, own, 5), positions, strict=True)


def test_softmax_refuses_bad_ids():
    for ids, count, message in [([0, 2], 2, r"segment_ids\[1\] = 2"), ([0], 2, "shape"), ([-1, -1], -1, "negative")]:
        with pytest.raises(ValueError, match=message):
            flexor.segment_softmax(np.ones(2), ids, count)


def test_gradients_save(tmp_path):
    def loss(x, weights, ids, indices):
        shares = flexor.segment_softmax(weights, ids)
        sums = flexor.segment_mean(x, ids, 5, indices=indices, weights=shares)
        return flexor.reduce_sum(flexor.sin(sums + flexor.segment_max(x, ids, 5, indices=indices)))

    def gradients(x, weights, ids, indices):
        return flexor.grad(loss, (0, 1))(x, weights, ids, indices)

    x, weights = single([normal(4, 2, 3), normal(7, 2)])
    assert_saves(tmp_path, gradients, {"x": x, "weights": weights, "ids": IDS, "indices": INDICES}, tolerance=1e-4)
