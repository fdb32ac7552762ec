"""Layer and RMS normalisation become one step however they are written, and what only resembles them stays right."""

import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.data import floats
from support.harness import Cancellation, assert_same
from support.passes import assert_passes_keep_results, steps_of
from support.tracing import load_traced

WIDTH = 37
SHIFTED = Cancellation(100, "the mean is taken off, and an offset is added")
GAIN = np.linspace(0.5, 2, WIDTH, dtype="float32")
BIAS = np.linspace(-1, 1, WIDTH, dtype="float32")


def mean(x, axis=-1):
    return tf.reduce_mean(x, axis, keepdims=True)


def standardised(x, axis=-1):
    deviation = x - mean(x, axis)
    return deviation * tf.math.rsqrt(mean(tf.square(deviation), axis) + 1e-5)


def by_moments(x, gain=GAIN, bias=BIAS):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, [-1], keepdims=True), bias, gain, 1e-5)


def by_batch_norm(x):
    """As tf_keras does it, where epsilon is large enough."""
    shape = tf.shape(x)
    rows = tf.reduce_prod(shape[:2])
    channels = tf.reshape(x, [1, rows, tf.reduce_prod(shape[2:]), 1])
    y = tf.compat.v1.nn.fused_batch_norm(channels, tf.ones([rows]), tf.zeros([rows]), data_format="NCHW")[0]
    return tf.reshape(y, shape) * tf.cast(GAIN, x.dtype) + tf.cast(BIAS, x.dtype)


def by_mean_of_squares(x):
    variance = tf.maximum(0.0, mean(x * x) - tf.square(mean(x)))
    return (x - mean(x)) * (tf.math.rsqrt(variance + 1e-2) * GAIN) + BIAS


def by_sums(x):
    deviation = x + -tf.reduce_sum(x, -1)[..., None] * (1 / WIDTH)
    return deviation / (tf.reduce_sum(deviation**2, -1)[..., None] / (WIDTH - 1) + 1e-3) ** 0.5


def root_mean_square(x):
    return x * tf.math.rsqrt(mean(tf.square(x)) + 1e-6)


LAYER_NORMS = {
    "plain": standardised,
    "moments": by_moments,
    "moments, no gain": lambda x: by_moments(x, gain=None),
    "moments, no bias": lambda x: by_moments(x, bias=None),
    "moments, as initialised": lambda x: by_moments(x, np.ones(WIDTH, "float32"), np.zeros(WIDTH, "float32")),
    "batch norm": by_batch_norm,
    "mean of squares": by_mean_of_squares,
    "sums, unbiased": by_sums,
    "division": lambda x: GAIN * (x - mean(x)) / tf.sqrt(mean(tf.square(x - mean(x))) + 1e-7) + BIAS,
    "epsilon after the root": lambda x: GAIN * (x - mean(x)) / (tf.math.reduce_std(x, -1, True) + 1e-2) + BIAS,
    "scalar gain and bias": lambda x: 0.5 - 3 * standardised(x),
    "gain of full rank": lambda x: standardised(x) * GAIN[None, None] + BIAS[None],
    "the mean stays": lambda x: x * tf.math.rsqrt(tf.math.reduce_variance(x, -1, True) + 1e-3) * GAIN,
}

RMS_NORMS = {
    "plain": root_mean_square,
    "gain first": lambda x: GAIN * root_mean_square(x),
    "one plus gain": lambda x: root_mean_square(x) * (1 + GAIN),
    "powers": lambda x: x * tf.pow(mean(tf.pow(x, 2.0)) + 1e-6, -0.5) * GAIN,
    "reciprocal": lambda x: x * tf.math.reciprocal(tf.sqrt(mean(x * x) + 1e-6)) * GAIN + BIAS,
    "length": lambda x: x / (tf.sqrt(tf.reduce_sum(x * x, -1, True)) * WIDTH**-0.5 + 1e-3),
}

FORMS = [("layer_norm", form) for form in LAYER_NORMS.values()] + [("rms_norm", form) for form in RMS_NORMS.values()]
NAMES = [f"layer, {name}" for name in LAYER_NORMS] + [f"rms, {name}" for name in RMS_NORMS]


@pytest.mark.parametrize(("step", "form"), FORMS, ids=NAMES)
def test_each_form_is_one_step(tmp_path, step, form):
    for shape in [None, None, WIDTH], [2, WIDTH, WIDTH], [1, 1, WIDTH]:
        assert steps_of(tmp_path, form, x=shape) == [step]
    cases = [(floats(*shape, WIDTH),) for shape in [(2, 5), (1, 1), (1, WIDTH)]]
    assert_passes_keep_results(form, cases, SHIFTED, x=[None, None, WIDTH])
    assert_passes_keep_results(form, cases[1:2], SHIFTED, x=[1, 1, WIDTH])


@pytest.mark.kernels
@pytest.mark.parametrize(("step", "form"), [("layer_norm", standardised), ("rms_norm", root_mean_square)])
def test_rows_of_any_width(tmp_path, step, form):
    assert steps_of(tmp_path, form, x=[None, None]) == [step]
    shapes = [(3, width) for width in [*range(36), 63, 64, 65, 2049, 5000]] + [(0, 4), (700, 100)]
    assert_passes_keep_results(form, [(floats(*shape),) for shape in shapes], SHIFTED, x=[None, None])
    assert_passes_keep_results(form, [(floats(9),)], SHIFTED, x=[None])


@pytest.mark.kernels
@pytest.mark.parametrize("form", [standardised, by_moments, root_mean_square])
def test_nan_and_infinities_stay_in_their_rows(form):
    x = floats(6, WIDTH)
    x[0, 3], x[1, 36], x[2, 0], x[3, :2], x[4] = np.nan, np.inf, -np.inf, (np.inf, -np.inf), 0
    assert_passes_keep_results(form, [(x,)], SHIFTED, x=[None, WIDTH])


@pytest.mark.kernels
@pytest.mark.parametrize("width", [5, 384, 300_000])
def test_a_large_mean_costs_no_accuracy(width):
    x = (data.random.normal(size=(5, width)) + np.array([[0], [0.9], [30], [1e4], [-1e6]])).astype("float32")
    exact = x - x.mean(-1, "float64", keepdims=True)
    exact /= np.sqrt(np.mean(exact**2, -1, keepdims=True) + 1e-5)
    got = load_traced(standardised, x=[None, None])({"x": x})["out"]
    assert_same(got, exact.astype("float32"), 2e-6, Cancellation(4, "the mean is rounded"))


@pytest.mark.kernels
def test_a_constant_row_gives_the_offset():
    x = np.repeat(np.array([[0.1], [-3e7], [1e25]], "float32"), WIDTH, 1)
    assert_same(load_traced(by_moments, x=[None, WIDTH])({"x": x})["out"], np.tile(BIAS, (3, 1)))


def test_several_trailing_axes_are_one_row(tmp_path):
    def form(x):
        return standardised(x, [1, 2]) * GAIN[:12].reshape(3, 4)

    steps = steps_of(tmp_path, form, x=[None, 3, 4])
    assert steps.count("layer_norm") == 1 and not {"reduce", "map", "fused_map"} & set(steps)
    assert_passes_keep_results(form, [(floats(rows, 3, 4),) for rows in (0, 1, 5)], SHIFTED, x=[None, 3, 4])


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_inside_the_casts_of_a_narrow_model(tmp_path, dtype):
    def form(x):
        return tf.cast(by_moments(tf.cast(x, "float32")), dtype)

    assert sorted(steps_of(tmp_path, form, x=(dtype, [None, WIDTH]))) == ["layer_norm", "map", "map"]
    x = data.values(dtype, 4, WIDTH)
    assert_same(load_traced(form, x=(dtype, [None, WIDTH]))({"x": x})["out"], form(x).numpy(), None, SHIFTED)


def test_batch_norm_of_a_narrow_model_leaves_no_reshape(tmp_path):
    given = ("bfloat16", [None, None, WIDTH])
    assert sorted(steps_of(tmp_path, by_batch_norm, x=given)) == ["fused_map", "layer_norm", "map"]
    x = data.values("bfloat16", 2, 3, WIDTH)
    roundings = Cancellation(2**18, "each step is rounded to bfloat16, and an offset is added")
    assert_same(load_traced(by_batch_norm, x=given)({"x": x})["out"], by_batch_norm(x).numpy(), None, roundings)


def test_batch_norm_of_sizes_that_data_decides(tmp_path):
    def form(x, rows):
        return by_batch_norm(tf.reshape(x, [tf.maximum(rows, 1), -1, WIDTH]))

    inputs = {"x": [None, WIDTH], "rows": ("int32", [])}
    np.savez(tmp_path / "inputs", x=floats(6, WIDTH), rows=np.int32(2))
    assert "layer_norm" in steps_of(tmp_path, form, "--inputs", tmp_path / "inputs.npz", **inputs)
    assert_passes_keep_results(form, [(floats(6, WIDTH), np.int32(rows)) for rows in (2, 4)], SHIFTED, **inputs)


def test_gains_and_epsilon_that_are_fed(tmp_path):
    def form(x, gain, epsilon):
        return (x - mean(x)) * tf.math.rsqrt(tf.math.reduce_variance(x, -1, True) + epsilon) * gain + gain

    inputs = {"x": [None, WIDTH], "gain": [WIDTH], "epsilon": []}
    assert steps_of(tmp_path, form, **inputs) == ["layer_norm"]
    assert_passes_keep_results(form, [(floats(3, WIDTH), BIAS, np.float32(0.5))], SHIFTED, **inputs)


def test_a_gain_of_the_wrong_size_still_fails():
    cases = [(floats(2, width), floats(size)) for width, size in [(4, 4), (4, 1), (1, 4), (4, 3), (0, 2)]]
    for form in lambda x, gain: standardised(x) * gain, lambda x, gain: by_moments(x, gain, gain):
        assert_passes_keep_results(form, cases, SHIFTED, x=[None, None], gain=[None])


def test_rounding_by_a_large_offset_is_kept():
    model = load_traced(lambda x: standardised(x) + 1.5 * 2**23 - 1.5 * 2**23, x=[None, WIDTH])
    got = model({"x": floats(3, WIDTH)})["out"]
    assert got.any() and (got == got.round()).all()


def with_deviation(x, deviation, spread):
    return deviation * tf.math.rsqrt(spread + 1e-3)


# Of a cube, so that whatever lies along the wrong axis still broadcasts.
NEAR_MISSES = {
    "first axis": lambda x: standardised(x, 0),
    "middle axis": lambda x: standardised(x, 1) * GAIN,
    "outer axes": lambda x: standardised(x, [0, 2]),
    "mean of another axis": lambda x: with_deviation(x, x - mean(x, 1), mean(tf.square(x - mean(x, 1)))),
    "variance of another axis": lambda x: with_deviation(x, x - mean(x), mean(tf.square(x - mean(x)), 1)),
    "mean not kept": lambda x: with_deviation(x, x - tf.reduce_mean(x, -1), tf.math.reduce_variance(x, -1, True)),
    "spread not kept": lambda x: with_deviation(x, x, tf.reduce_mean(x * x, -1)),
    "spread reshaped across": lambda x: with_deviation(x, x, tf.reduce_mean(x * x, -1)[:, None]),
    "centred, by the squares": lambda x: with_deviation(x, x - mean(x), mean(x * x)),
    "nearly the mean": lambda x: with_deviation(x, x - 0.999 * mean(x), tf.math.reduce_variance(x, -1, True)),
    "fourth powers": lambda x: with_deviation(x, x, mean(tf.square(x * x))),
    "weighted squares": lambda x: with_deviation(x, x, mean(x * x * GAIN)),
    "the greatest square": lambda x: with_deviation(x, x, tf.reduce_max(x * x, -1, keepdims=True)),
    "another's spread": lambda x: with_deviation(x, x, mean(tf.square(x + 1))),
    "an epsilon for each column": lambda x: x * tf.math.rsqrt(mean(x * x) + GAIN),
    "a floor on the spread": lambda x: x * tf.math.rsqrt(tf.maximum(mean(x * x), 3.0)),
    "two epsilons": lambda x: x * tf.math.rsqrt(mean(x * x) + 1) + x * tf.math.rsqrt(mean(x * x) + 2),
    "times the root": lambda x: x * tf.sqrt(mean(x * x) + 1),
    "a gain for each row": lambda x: standardised(x) * GAIN[:, None] + BIAS[:, None, None],
    "a gain inside, for each row": lambda x: by_moments(x, GAIN[:, None]),
    "a gain that adds an axis": lambda x: standardised(x) * np.stack([GAIN, BIAS])[:, None, None],
    "ones that add an axis": lambda x: standardised(x) * np.ones((2, 1, 1, 1), "float32"),
    "a gain of zeros": lambda x: by_moments(x, np.zeros(WIDTH, "float32")),
    "a residual": lambda x: root_mean_square(x) + x,
    "squared": lambda x: tf.square(standardised(x)),
    "twice": lambda x: standardised(root_mean_square(x) * GAIN + BIAS),
    "its parts are used": lambda x: by_moments(x) + mean(x) * tf.nn.moments(x, [-1], keepdims=True)[1],
    "used before its gain": lambda x: tf.stack([standardised(x), standardised(x) * GAIN + BIAS]),
    "its input is used after": lambda x: tf.stack([standardised(x + 1), x + 1]),
    "means in reverse": lambda x: with_deviation(x, x, mean(x * x)[::-1]),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_stay_right(name):
    cases = [(floats(WIDTH, WIDTH, WIDTH),)]
    for shape in [WIDTH] * 3, [None] * 3:
        assert_passes_keep_results(NEAR_MISSES[name], cases, SHIFTED, x=shape)
