"""The random ops whose values are not TensorFlow's, and must follow the same distributions."""

import numpy as np
import tensorflow as tf

from support.data import array, dtypes_of, f32, floats, i32, values
from support.harness import Refused, known, rows
from support.randomness import draw

COUNT = 20000


def same_form(ours, theirs):
    assert (ours[0].dtype, ours[0].shape) == (theirs[0].dtype, theirs[0].shape)


def alike(axis=0):
    """Along an axis, the samples are uncorrelated, and pass Kolmogorov and Smirnov's test against TensorFlow's. Each
    bound fails about one honest sample in a million."""

    def judge(ours, theirs):
        same_form(ours, theirs)
        count = ours[0].shape[axis]
        got, want = (np.moveaxis(x[0], axis, -1).reshape(-1, count).astype(float) for x in (ours, theirs))
        for index, samples in enumerate(zip(got, want, strict=True)):
            first, second = (np.searchsorted(np.sort(x), np.concatenate(samples), "right") for x in samples)
            assert np.abs(first - second).max() < 3.8 * count**0.5, f"distribution {index}"
            signs = (samples[0] > np.median(samples[0])).astype(float)
            signs -= signs.mean()
            assert abs(signs[1:] @ signs[:-1]) < 1.3 * count**0.5, f"distribution {index}"

    return judge


def sampled(op, axis=0, **arguments):
    return draw(op, **arguments).judged_by(alike(axis)).only("static")


def shaped(op, **arguments):
    return draw(op, **arguments).judged_by(same_form)


def f64(items):
    return np.array(items, np.float64)


def shape_for(op, count, parameter):
    """The stateful ops add their parameter's axes themselves."""
    return i32([count] if op.startswith("Random") else [count, *parameter.shape])


@rows("TruncatedNormal", "StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatefulTruncatedNormal")
def test_truncated_normal(op):
    for dtype in dtypes_of(op, "dtype"):
        yield sampled(op, shape=i32([COUNT]), dtype=dtype)
    for shape in [[], [2, 0], [2, 3]]:
        yield shaped(op, shape=i32(shape), dtype=tf.float32)
    yield draw(op, Refused, shape=i32([-1]), dtype=tf.float32).only("dynamic")


@rows("ParameterizedTruncatedNormal", "StatelessParameterizedTruncatedNormal")
def test_bounded_normal(op):
    stateless = op.startswith("Stateless")

    def parameters(*arrays):
        return dict(zip(["means", "stddevs" if stateless else "stdevs", "minvals", "maxvals"], arrays, strict=True))

    low, high = f64([[-1, -np.inf, 3, 20, -200, 1, -50, 100], [2, 0, np.inf, 21, -199.99, 1.001, np.inf, 400]])
    shape = i32([COUNT, 8] if stateless else [8, COUNT])
    yield sampled(op, int(not stateless), shape=shape, **parameters(f64(0.5), f64(2), low, high))
    for dtype in dtypes_of(op, "dtype"):
        yield shaped(op, shape=i32([2, 3, 2]), **parameters(*(array(x, dtype) for x in [[0, 1], 1, -1, 2])))
    yield draw(op, Refused, shape=i32([2]), **parameters(f32(0), f32(0), f32(-1), f32(1)))
    yield draw(op, Refused, shape=i32([2]), **parameters(f32(0), f32(1), f32(1), f32(-1)))
    yield draw(op, Refused, shape=i32([2]), **parameters(floats(3), f32(1), f32(-1), f32(1)))


@rows("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3")
def test_gamma(op):
    alpha = f64([0.05, 0.7, 1, 2.5, 40, 1e7])
    yield sampled(op, shape=shape_for(op, COUNT, alpha), alpha=alpha)
    for dtype, shape in [("float16", ()), ("float32", (2, 3)), ("float32", (0,))]:
        alpha = values(dtype, *shape, low=1)
        yield shaped(op, shape=shape_for(op, 2, alpha), alpha=alpha)
    yield draw(op, Refused, shape=i32([-1]), alpha=f32(1))


@rows("RandomGamma")
def test_gamma_ends_on_any_alpha(op):
    alpha = f64([np.nan, -1, -0.5, 0, np.inf, 1e300])
    yield draw(op, shape=i32([1]), alpha=alpha).giving(f64([[np.nan, np.nan, np.nan, 0, np.inf, 1e300]]))


@rows("RandomPoissonV2", "StatelessRandomPoisson")
def test_poisson(op):
    name = "rate" if op == "RandomPoissonV2" else "lam"
    rate = f64([0, 0.01, 0.7, 4, 30, 900, 2e5, 1e9])
    yield sampled(op, shape=shape_for(op, COUNT, rate), **{name: rate}, dtype=tf.int64)
    for dtype in dtypes_of(op, "dtype"):
        rate = values(dtype, 2, 3, low=1)
        yield shaped(op, shape=shape_for(op, 2, rate), **{name: rate}, dtype=dtype)
    yield draw(op, Refused, shape=i32([-1]), **{name: f32(1)}, dtype=tf.int64)


@rows("StatelessRandomBinomial", "StatefulRandomBinomial")
def test_binomial(op):
    counts, probs = f64([[0, 5, 5, 1, 10, 10, 300, 1e6, 1e6], [0.5, 0, 1, 0.3, 0.5, 0.97, 0.2, 3e-6, 0.4]])
    yield sampled(op, shape=i32([COUNT, 9]), counts=counts, probs=probs)
    for dtype in dtypes_of(op, "dtype"):
        yield shaped(op, shape=i32([4, 2, 3]), counts=f32([[3], [8]]), probs=f32([0, 0.5, 1]), dtype=dtype)
    yield draw(op, Refused, shape=i32([2]), counts=f32([1, 2, 3]), probs=f32(0.5)).only("dynamic")


@rows("Multinomial", "StatelessMultinomial")
def test_multinomial(op):
    logits = f32([[0, 0, 0, 0], [1, -2, 3, 0.5], [-np.inf, 900, np.nan, 901], [-np.inf] * 4])
    yield sampled(op, 1, logits=logits, num_samples=i32(COUNT))
    for dtype in dtypes_of(op):
        yield shaped(op, logits=values(dtype, 2, 3), num_samples=known(i32(5)), output_dtype=tf.int32)
    yield shaped(op, logits=floats(0, 3), num_samples=i32(2))
    yield shaped(op, logits=floats(2, 1), num_samples=i32(0))
    for logits, samples in [(floats(2, 0), 1), (floats(3), 1), (floats(2, 3), -1)]:
        yield draw(op, Refused, logits=logits, num_samples=i32(samples))


@rows("RandomShuffle", "StatelessShuffle")
def test_shuffle(op):
    def same_rows(ours, theirs):
        same_form(ours, [np.asarray(theirs[0])])
        got, want = (sorted(map(repr, np.atleast_1d(x[0]).tolist())) for x in (ours, theirs))
        assert got == want

    def mixed(ours, theirs):
        same_rows(ours, theirs)
        assert abs(np.corrcoef(ours[0], np.arange(COUNT))[0, 1]) < 5 / COUNT**0.5
        assert abs((np.diff(ours[0]) > 0).mean() - 0.5) < 1.5 / COUNT**0.5

    yield draw(op, value=i32(range(COUNT))).judged_by(mixed).only("dynamic")
    for dtype in dtypes_of(op):
        yield draw(op, value=values(dtype, 5, 2)).judged_by(same_rows).only("dynamic")
    for shape in [(), (0, 2), (1,), (3, 0)]:
        yield draw(op, value=floats(*shape)).judged_by(same_rows)
