"""The passes do the same with a model's large constants, whose elements they cannot read, as with small ones."""

import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.harness import Cancellation
from support.passes import assert_passes_keep_results, steps_of

pytestmark = pytest.mark.kernels

PRODUCTS = Cancellation(400, "sums of products of both signs, some by Winograd's method")
SMALL, LARGE = 4, 48  # channels, with which no constant is a weight, and every matrix is


def constant(*shape):
    return tf.constant(data.floats(*shape, low=-1, high=1) / np.float32(np.sqrt(np.prod(shape[:-1]))))


def convolve(x, *taps, groups=1):
    n = x.shape[-1]
    return tf.nn.convolution(x, constant(*taps, n // groups, n), padding="VALID")


def pad(x, *amounts):
    return tf.pad(x, [(0, 0), *amounts, (0, 0)])


def row_of_a_table(n):
    return constant(n, n)[1]


def cropped(x, n):
    y = tf.nn.relu(convolve(pad(x, (2, 2), (2, 2)), 3, 3) + row_of_a_table(n))
    return tf.slice(y, [0, 1, 2, 0], [2, 8, 7, n])


def dilated(x, n):
    y = convolve(tf.space_to_batch(x, [2, 2], [(2, 2), (2, 2)]), 3, 3)
    return tf.batch_to_space(tf.nn.relu(y + row_of_a_table(n)), [2, 2], [(0, 0), (0, 0)])


def quantised(x, n):
    stored = tf.constant(data.values("int8", n, n, 3, 3))
    weights = tf.transpose(tf.cast(stored, "float32") * 0.01, [2, 3, 1, 0])
    return tf.nn.relu(tf.nn.conv2d(pad(x, (1, 1), (1, 1)), weights, 1, "VALID") * constant(n) + constant(n))


def volume(x, n):
    y = convolve(pad(tf.expand_dims(x, 0), (2, 1), (0, 3), (1, 1)), 2, 2, 3)
    return tf.slice(y, [0, 1, 0, 1, 0], [1, 3, 8, 7, n])


def joined(x, n):
    return convolve(tf.nn.relu(tf.concat([x, x], 3) * constant(2 * n)), 1, 1)


def heads(x, n):
    return tf.einsum("abcd,def->abcef", x, constant(n, n, n)) + constant(n, n)


def embedded(x, n):
    ids = tf.argmax(x[0, 0], 1)
    return tf.math.unsorted_segment_sum(tf.gather(constant(n, n), ids), ids, n)


def recurrent(x, n):
    def step(state, item):
        return tf.tanh(item @ tf.transpose(constant(n, n)) + state)

    return tf.scan(step, x[0, :, :2], tf.zeros([2, n]))


# Each is a function of x, which is [2, 8, 8, n], and the one step that it becomes.
LAYERS = {
    "padding, a bias and a crop": (cropped, "convolution"),
    "dilation": (dilated, "convolution"),
    "a filter that is computed": (quantised, "convolution"),
    "a prologue of parts": (joined, "convolution"),
    "groups": (
        lambda x, n: tf.slice(tf.tanh(convolve(pad(x, (3, 1), (2, 4)), 2, 3, groups=2)), [0, 1, 0, 0], [2, 9, 11, n]),
        "convolution",
    ),
    "three axes": (volume, "convolution"),
    "heads": (heads, "matmul"),
}


@pytest.mark.parametrize("n", [SMALL, LARGE])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_are_one_step(tmp_path, name, n):
    layer, step = LAYERS[name]
    assert_passes_keep_results(lambda x: layer(x, n), [[data.floats(2, 8, 8, n)]], PRODUCTS, x=[2, 8, 8, n])
    steps = steps_of(tmp_path, lambda x: layer(x, n), x=[2, 8, 8, n])
    assert [other for other in steps if other not in ("reshape", "expand_dims")] == [step]


OTHERS = {
    "a mean pool": lambda x, n: tf.nn.avg_pool2d(convolve(x, 1, 1) / (row_of_a_table(n) + 2), 2, 2, "VALID"),
    "an embedding": embedded,
    "gathered rows": lambda x, n: tf.gather(x[0, 0], tf.argmax(x[0, :, :, 0], 1)) @ constant(n, n),
    "a recurrent layer": recurrent,
}


@pytest.mark.parametrize("name", OTHERS)
def test_weights_give_the_steps_that_constants_do(tmp_path, name):
    def steps_with(n):
        return sorted(steps_of(tmp_path, lambda x: OTHERS[name](x, n), x=[2, 8, 8, n]))

    shape = [2, 8, 8, LARGE]
    assert_passes_keep_results(lambda x: OTHERS[name](x, LARGE), [[data.floats(*shape)]], PRODUCTS, x=shape)
    assert steps_with(LARGE) == steps_with(SMALL)
