"""How far a float32 convolution is from the exact one. The tolerances against TensorFlow are too wide to show that."""

import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.harness import load_graph

pytestmark = pytest.mark.kernels

DIRECT = 4e-7  # TensorFlow's own error is up to 3.5e-7 on these cases


def relative_error(image_shape, filter_shape):
    """The root mean square of the error, over that of the result. The image is positive, as it is after a ReLU."""
    image = np.abs(data.random.standard_normal((1, *image_shape, filter_shape[2]), np.float32))
    weights = data.random.standard_normal(filter_shape, np.float32)
    with tf.Graph().as_default() as graph:
        y = tf.nn.conv2d(tf.compat.v1.placeholder(tf.float32, image.shape, "x"), weights, 1, "VALID")
    found = load_graph(graph.as_graph_def(), inputs=["x:0"], outputs=[y.name])({"x:0": image})[y.name]
    windows = np.lib.stride_tricks.sliding_window_view(image.astype(np.float64), filter_shape[:2], (1, 2))
    exact = np.tensordot(windows, weights.astype(np.float64), ((4, 5, 3), (0, 1, 2)))
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("image_shape", "filter_shape"),
    [
        ((29, 561), (7, 561, 1, 64)),
        ((9, 9), (3, 3, 512, 37)),
        ((7, 7), (1, 1, 2048, 12)),
        ((7, 7), (1, 1, 289, 70)),
        ((7, 7), (1, 1, 576, 32)),
    ],
)
def test_the_error_of_a_direct_convolution_stays_that_of_a_short_sum(monkeypatch, image_shape, filter_shape):
    monkeypatch.setenv("FLEXOR_SKIP_PASSES", "winograd")
    assert relative_error(image_shape, filter_shape) < DIRECT


@pytest.mark.parametrize(("channels", "bound"), [(32, 5e-7), (256, 1e-6), (1024, 1.1e-6)])
def test_the_error_of_winograd(channels, bound):
    assert relative_error((26, 26), (3, 3, channels, 32)) < bound


def test_winograd_can_be_left_out(monkeypatch):
    assert relative_error((26, 26), (3, 3, 256, 32)) > DIRECT
    monkeypatch.setenv("FLEXOR_SKIP_PASSES", "winograd")
    assert relative_error((26, 26), (3, 3, 256, 32)) < DIRECT
