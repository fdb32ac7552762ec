"""GELU and gates become one function however they are written, and what only resembles them stays right."""

import math
import os
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
import torch

from support.data import f32, floats
from support.harness import Cancellation, assert_same
from support.passes import assert_passes_keep_results, steps_of
from support.tracing import load_traced

SLOPE = math.sqrt(2 / math.pi)
TAIL = Cancellation(40, "1 + erf and 1 + tanh cancel below 0")

EXACT = {
    "tf.nn": tf.nn.gelu,
    "distribution": lambda x: x * (0.5 * (1.0 + tf.math.erf(x / tf.sqrt(2.0)))),
    "half first": lambda x: 0.5 * x * (1 + tf.math.erf(x * 0.5**0.5)),
    "half last": lambda x: x * (tf.math.erf(x / math.sqrt(2)) + 1) / 2,
    "multiplied out": lambda x: 0.5 * x + 0.5 * x * tf.math.erf(x * 0.5**0.5),
    "one less the tail": lambda x: x * (1 - tf.math.erfc(x * 0.5**0.5) / 2),
    "mirrored": lambda x: x * (1 - tf.math.erf(-x * 0.5**0.5)) * 0.5,
}
BY_TANH = {
    "tf.nn": lambda x: tf.nn.gelu(x, approximate=True),
    "power": lambda x: x * (0.5 * (1.0 + tf.tanh(tf.sqrt(2.0 / math.pi) * (x + 0.044715 * tf.pow(x, 3))))),
    "factored": lambda x: 0.5 * x * (1.0 + tf.tanh(x * 0.7978845608 * (1.0 + 0.044715 * x * x))),
    "sigmoid": lambda x: x * tf.sigmoid(2 * SLOPE * x + 2 * SLOPE * 0.044715 * x * x * x),
}
FORMS = {
    **{f"exact, {name}": form for name, form in EXACT.items()},
    **{f"tanh, {name}": form for name, form in BY_TANH.items()},
    "silu": tf.nn.silu,
    "sigmoid first": lambda x: tf.sigmoid(x) * x,
    "sigmoid written out": lambda x: x * (1 / (1 + tf.exp(-x))),
    "silu as a quotient": lambda x: x / (tf.exp(-x) + 1),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_is_one_map(tmp_path, name):
    with mock.patch.dict(os.environ, FLEXOR_SKIP_PASSES="fusion"):
        assert steps_of(tmp_path, FORMS[name], x=[None, 5]) == ["map"]
    cases = [floats(0, 5), floats(1, 1), floats(7, 37), f32([[0, -0.0, 1e-30, 30, -30, 1e12, -1e12, np.nan, np.inf]])]
    assert_passes_keep_results(FORMS[name], [(x,) for x in cases], TAIL, x=[None, None])


@pytest.mark.kernels
def test_the_negative_tail_keeps_its_digits():
    x = np.linspace(-12.9, 13, 100_001, dtype="float32")
    wide = torch.tensor(x, dtype=torch.float64)
    for form, exact, given in [
        (EXACT["distribution"], wide * torch.special.erfc(-wide * 0.5**0.5) / 2, x > -13),
        (BY_TANH["power"], wide * torch.sigmoid(2 * SLOPE * (wide + 0.044715 * wide**3)), x > -9.9),
        (tf.nn.silu, wide * torch.sigmoid(wide), x > -13),
    ]:
        model = load_traced(form, x=[None])
        error = np.abs(model({"x": x})["out"] / exact.numpy() - 1)
        assert (error <= 2.0**-23 * (4 + np.minimum(x, 0) ** 2))[given].all()
        ends = f32([-np.inf, -3e38, -100, 100, 3e38, np.inf, np.nan])
        assert_same(model({"x": ends})["out"], f32([np.nan, 0, 0, 100, 3e38, np.inf, np.nan]), 0)


def test_it_is_a_products_epilogue(tmp_path):
    weights, bias = floats(16, 40) / 4, floats(40)
    for activation in tf.nn.gelu, BY_TANH["power"], tf.nn.silu, lambda x: x * tf.sigmoid(1.702 * x):

        def layer(x, activation=activation):
            return activation(x @ weights + bias)

        assert len(steps_of(tmp_path, layer, x=[None, 16])) == 1
        assert_passes_keep_results(layer, [(floats(9, 16),)], Cancellation(100, "a product"), x=[None, 16])


NEAR_MISSES = {
    "another slope": lambda x, y: 0.5 * x * (1 + tf.math.erf(x * 0.707)),
    "another sign": lambda x, y: 0.5 * x * (1 - tf.math.erf(x * 0.5**0.5)),
    "the other tail": lambda x, y: 0.5 * x * tf.math.erfc(x * 0.5**0.5),
    "no half": lambda x, y: x * (1 + tf.math.erf(x * 0.5**0.5)),
    "another factor": lambda x, y: 0.5 * y * (1 + tf.math.erf(x * 0.5**0.5)),
    "another cubic": lambda x, y: 0.5 * x * (1 + tf.tanh(SLOPE * (x + 0.0447 * x**3))),
    "a square": lambda x, y: 0.5 * x * (1 + tf.tanh(SLOPE * (x + 0.044715 * x**2))),
    "the cube of another": lambda x, y: 0.5 * x * (1 + tf.tanh(SLOPE * (x + 0.044715 * y**3))),
    "halves that broadcast": lambda x, y: np.full((2, 1, 1), 0.5, "float32") * x * (1 + tf.math.erf(x * 0.5**0.5)),
    "halves that differ": lambda x, y: f32([0.5, 0.5, 0.6]) * x * (1 + tf.math.erf(x * 0.5**0.5)),
    "its erf is used": lambda x, y: EXACT["half first"](x) + tf.math.erf(x * 0.5**0.5),
    "of a sum": lambda x, y: tf.nn.gelu(x + y) * y,
    "of itself": lambda x, y: BY_TANH["power"](tf.nn.gelu(tf.nn.gelu(x))),
    "a gate": lambda x, y: y * tf.sigmoid(x),
    "a gate that is used": lambda x, y: y * tf.sigmoid(x) + (1 - tf.sigmoid(x)),
    "not one plus the power": lambda x, y: y / (2 + tf.exp(-x)),
    "a power that is not negated": lambda x, y: y / (1 + tf.exp(x)),
    "a narrow gate": lambda x, y: tf.sigmoid(x[:1]) * y,
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_stay_right(name):
    cases = [(floats(*left), floats(*right)) for left, right in [((4, 3), (4, 3)), ((4, 3), (1, 3)), ((4, 3), (4, 2))]]
    assert_passes_keep_results(NEAR_MISSES[name], cases, TAIL, x=[None, None], y=[None, None])
    assert_passes_keep_results(NEAR_MISSES[name], cases[:1], TAIL, x=[4, 3], y=[4, 3])
