"""What is folded into convolutions, and each way of running one, against TensorFlow and the unoptimised graph."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data
from support.harness import SESSION, Cancellation, assert_same, load_graph
from support.passes import steps_of

pytestmark = pytest.mark.kernels

PRODUCTS = Cancellation(100, "a sum of up to some thousand products of both signs")
WINOGRAD = Cancellation(400, "Winograd's transforms make the terms larger before they cancel")


def normal(*shape):
    return data.random.standard_normal(shape, np.float32)


def convolve(x, filter_shape, strides=1, padding="SAME", dilations=1):
    weights = normal(*filter_shape) / np.float32(np.sqrt(np.prod(filter_shape[:-1])))
    return tf.nn.conv2d(x, weights, strides, padding, dilations=dilations)


def depthwise(x, taps, stride=1, padding="SAME"):
    return tf.raw_ops.DepthwiseConv2dNative(
        input=x, filter=normal(*taps, x.shape[3], 1), strides=[1, stride, stride, 1], padding=padding
    )


def batch_norm(x):
    scale, offset, mean, deviation = normal(4, x.shape[3])
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, deviation**2 + 0.1, is_training=False)[0]


def pad(x, down, across, **options):
    return tf.pad(x, [(0, 0), down, across, (0, 0)], **options)


@pytest.fixture
def check(monkeypatch):
    """Runs build(x) on each input. Its bits must not depend on the threads."""
    data.reseed()

    def run(build, *inputs, shape=None, cancellation=PRODUCTS):
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, shape or [None, None, None, inputs[0].shape[3]], "x")
            outputs = [tf.identity(y, "y").name for y in tf.nest.flatten(build(x))]
        with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
            expected = [session.run(outputs, {x: value}) for value in inputs]
        for skipped in ("all", "filters", ""):
            monkeypatch.setenv("FLEXOR_SKIP_PASSES", skipped)
            model = load_graph(graph.as_graph_def(), inputs=["x:0"], outputs=outputs)
            for value, wanted in zip(inputs, expected, strict=True):
                flexor.set_threads(1)
                alone = model({"x:0": value})
                flexor.set_threads(3)
                shared = model({"x:0": value})
                for name, want in zip(outputs, wanted, strict=True):
                    assert_same(alone[name], want, cancellation=cancellation)
                    np.testing.assert_array_equal(alone[name], shared[name])

    yield run
    flexor.set_threads(0)


def images(channels):
    return [normal(*size, channels) for size in [(2, 13, 11), (1, 1, 1), (1, 5, 1), (0, 4, 4), (1, 30, 41)]]


@pytest.mark.parametrize("channels", [1, 3, 12, 33])
def test_any_filter(check, channels):
    def build(x):
        filters = itertools.product([(1, 1), (3, 3), (2, 5), (7, 1)], [1, 2, 5, 12, 24, 67])
        slides = itertools.cycle([{}, {"strides": 2}, {"dilations": [2, 3]}, {"strides": [1, 3]}, {}])
        return [
            tf.nn.leaky_relu(convolve(x, (*taps, channels, outputs), **slide) + normal(outputs))
            for (taps, outputs), slide in zip(filters, slides, strict=False)
        ]

    check(build, *images(channels))


def test_long_filter_on_a_line(check):
    check(lambda x: [convolve(x, (1, 101, 1, n), [1, 2], "VALID") for n in (1, 3, 36)], normal(2, 1, 3001, 1))


def test_few_pixels_of_many_channels(check):
    check(
        lambda x: [tf.tanh(convolve(x, (1, 1, 300, n))) for n in (256, 259)], normal(1, 7, 7, 300), normal(1, 1, 2, 300)
    )


@pytest.mark.parametrize("channels", [3, 16, 37])
def test_depthwise(check, channels):
    def build(x):
        slides = itertools.product([(3, 3), (5, 5), (1, 1), (2, 4), (4, 1)], [1, 2])
        layers = [tf.nn.relu6(batch_norm(depthwise(x, taps, stride))) for taps, stride in slides]
        return [*layers, tf.sigmoid(depthwise(x, (3, 3))), convolve(x, (3, 3, 1, channels), dilations=2)]

    check(build, *images(channels), normal(1, 3, 250, channels))


@pytest.mark.parametrize(
    ("channels", "outputs", "columns"), [(64, 32, 3), (37, 45, 3), (8, 8, 39), (12, 20, 7), (40, 16, 4)]
)
def test_winograd(check, channels, outputs, columns):
    def build(x):
        same = tf.nn.relu(batch_norm(convolve(x, (3, columns, channels, outputs))))
        return [same, tf.tanh(convolve(pad(x, (2, 1), (columns, 0)), (3, columns, channels, outputs), padding="VALID"))]

    inputs = [*images(channels), np.abs(normal(9, 8, 7, channels)), normal(1, 5, 290, channels)]
    check(build, *inputs, cancellation=WINOGRAD)
    check(build, inputs[4], shape=inputs[4].shape, cancellation=WINOGRAD)


@pytest.mark.parametrize("fault", [np.nan, np.inf, 3e38])
def test_a_value_that_is_not_finite_reaches_only_its_own_windows(check, fault):
    x = normal(1, 24, 24, 32)
    x[0, 9, 14, 31] = fault

    def build(x):
        layers = [convolve(x, (3, 3, 32, 32)), convolve(x, (3, 3, 32, 1)), convolve(x, (1, 1, 32, 9))]
        return [tf.minimum(tf.nn.relu(layer), 6) for layer in layers]

    check(build, x, shape=x.shape)


ACTIVATIONS = [
    batch_norm,
    lambda x: tf.nn.relu6(batch_norm(batch_norm(x))),
    lambda x: batch_norm(tf.nn.relu(x)),
    lambda x: (normal(11) - x) / normal(1, 1, 11),
    lambda x: -x * 3 + 1,
    lambda x: normal(11) / (x * x + 1),
    lambda x: tf.clip_by_value(x, -0.5, 0.25),
    lambda x: tf.minimum(tf.maximum(x, 1), -1),
    lambda x: tf.maximum(x, normal(11)),
    lambda x: tf.maximum(x, x * normal(11)),
    lambda x: tf.minimum(x, 0) * 0.1 + tf.maximum(x, 0),
    lambda x: tf.nn.relu(x) + normal(11) * (x - tf.abs(x)) * 0.5,
    lambda x: tf.nn.relu(x) - normal(1, 1, 11) * tf.nn.relu(-x),
    lambda x: tf.nn.relu6(tf.nn.leaky_relu(x) + 1),
    lambda x: tf.minimum(tf.nn.leaky_relu(x + 1), 0.5),
    lambda x: tf.where(x > 0, x, x * normal(11)),
    lambda x: tf.where(x > 1, x, x * 2),
    lambda x: tf.where(x < 0, x, 0),
    lambda x: tf.nn.relu(x + 1) + x,
    tf.abs,
    tf.nn.silu,
    lambda x: x * np.float32(np.inf),
    lambda x: x + normal(2, 1, 1, 1),
    lambda x: x + normal(1, 1, 1, 1, 11),
    lambda x: [tf.nn.relu(x), x],
]


def test_maps_after(check):
    x = normal(2, 7, 9, 5)
    x[1, 3, 3, 3] = np.nan
    check(lambda x: [activation(convolve(x, (2, 2, 5, 11))) for activation in ACTIVATIONS], x)


def test_maps_after_a_change_of_shape(check):
    def build(x):
        line = tf.nn.conv1d(x[:, 0], normal(3, 5, 6), 1, "SAME")
        views = [line, *[tf.reshape(convolve(x, (2, 2, 5, 6)), shape) for shape in ([-1, 6], [-1, 3])]]
        return [tf.nn.relu(y * normal(y.shape[-1]) + 1) for y in views]

    x = normal(2, 7, 9, 5)
    check(build, x)
    check(build, x, shape=x.shape)


def test_maps_before(check):
    def build(x):
        inputs = [y for i, activation in enumerate(ACTIVATIONS) for y in tf.nest.flatten(activation(tf.sin(x + i)))]
        return [convolve(y, (1, 1, 11, 20)) for y in inputs] + [convolve(batch_norm(x), (3, 3, 11, 20))]

    check(build, normal(2, 7, 9, 11), normal(2, 40, 41, 11))


def test_joined_inputs(check):
    def build(x):
        joined, layers = x, []
        for outputs in (3, 16, 21, 1):
            layers.append(convolve(tf.nn.leaky_relu(batch_norm(joined)), (1, 1, joined.shape[3], outputs)))
            joined = tf.concat([joined, tf.tanh(layers[-1]), x[..., :0]], -1)
        many = tf.concat([x] * 70, 3)
        lines = tf.concat(
            [tf.concat([x, -x], 1), tf.concat([tf.concat([x, x], 1)[..., :2], tf.concat([x, x], 1)[..., 2:]], 3)], 1
        )
        return [joined, layers[1], lines, *[convolve(tf.nn.relu(y), (1, 1, y.shape[3], 9)) for y in (many, lines)]]

    check(build, *images(5))
    check(build, normal(2, 9, 8, 5), shape=[2, 9, 8, 5])


def test_channels_that_only_the_run_knows_may_be_several_groups(check):
    def build(x):
        return tf.tanh(tf.nn.relu(convolve(x, (3, 3, 1, 12)) * normal(12) + normal(12)))

    check(build, *[normal(1, 5, 6, channels) for channels in (1, 2, 12)], shape=[None] * 4)


def test_padding(check):
    def build(x):
        padded = [
            pad(x, (0, 1), (2, 3)),
            pad(pad(x, (1, 1), (0, 0)), (0, 9), (4, 0)),
            pad(x, (1, 1), (1, 1), constant_values=2),
            pad(batch_norm(x), (200, 0), (0, 200)),
            tf.pad(x, [(1, 0), (1, 1), (1, 1), (0, 0)]),
        ]
        return [
            [convolve(y, (2, 2, 9, 4), 2, "VALID"), convolve(y, (1, 1, 9, 4)), depthwise(y, (2, 3), 2, "VALID")]
            for y in padded
        ]

    check(build, normal(2, 5, 7, 9), normal(1, 1, 1, 9))


@pytest.mark.parametrize("groups", [2, 3])
def test_padding_of_groups(check, groups):
    def build(x):
        padded = [pad(x, (1, 2), (3, 1)), pad(x, (9, 0), (0, 9)), pad(x, (2, 0), (2, 0))]
        slides = [((2, 2), {}), ((1, 1), {}), ((2, 1), {"strides": 2}), ((1, 2), {"dilations": [2, 1]})]
        layers = [
            convolve(y, (*taps, 24 // groups, 36), padding="VALID", **slide) for y in padded for taps, slide in slides
        ]
        return [tf.nn.relu(y + normal(36)) for y in layers]

    check(build, normal(2, 5, 7, 24), normal(1, 1, 1, 24))


@pytest.mark.parametrize("channels", [1, 12])
def test_padding_and_crops_along_three_axes(check, channels):
    def build(x):
        def layer(taps, stride=1):
            padded = tf.pad(x, [(0, 0), (3, 1), (0, 4), (2, 2), (0, 0)])
            return tf.nn.conv3d(padded, normal(*taps, channels, 9) / 9, [1, 1, stride, 1, 1], "VALID")

        cropped = [tf.slice(layer((2, 2, 3)), [0, begin, 0, 1, 0], [-1, -1, -1, -1, -1]) for begin in (2, 4)]
        return [layer((1, 1, 1)), layer((3, 2, 2), 2), *cropped]

    inputs = [normal(*size, channels) for size in [(2, 3, 4, 5), (1, 2, 1, 1), (1, 2, 0, 3)]]
    check(build, *inputs, shape=[None] * 4 + [channels])
    check(build, inputs[0], shape=inputs[0].shape)


def test_pools(check):
    def build(x):
        def layer():
            return batch_norm(convolve(x, (1, 1, 9, 5)))

        means = [tf.nn.avg_pool2d(y, 3, 2, "SAME") for y in (layer(), tf.nn.relu(layer()), convolve(x, (2, 1, 9, 5)))]
        padded = [
            pad(y, (1, 4), (1, 1))
            for y in (layer(), tf.nn.relu(layer()), tf.nn.relu(x), tf.minimum(tf.nn.relu(layer()), -1))
        ]
        return means + [tf.nn.max_pool2d(y, 3, 2, "VALID") for y in padded]

    check(build, normal(2, 7, 10, 9), normal(1, 1, 1, 9))


def test_a_folded_convolution_still_refuses_an_image_that_is_too_small():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, None, None, 2], "x")
        y = tf.nn.relu(convolve(pad(x, (1, 1), (1, 1)), (7, 7, 2, 3), padding="VALID") + 1)
    model = load_graph(graph.as_graph_def(), inputs=["x:0"], outputs=[y.name])
    with pytest.raises(flexor.Error, match=r"Conv2D.*does not fit"):
        model({"x:0": normal(1, 2, 2, 2)})


@pytest.mark.parametrize("known", [False, True])
def test_space_to_batch(check, known):
    def between_blocks(x, inner, block=(2, 3), back=(2, 3), crops=((0, 0), (0, 0))):
        y = inner(tf.space_to_batch(x[:, :6, :6], block, [(2, 4), (3, 3)]))
        return tf.batch_to_space(y, back, crops)

    def plain(x, **options):
        return convolve(x, (2, 2, 5, 3), **{"padding": "VALID", **options})

    def build(x):
        dilated = [
            tf.nn.atrous_conv2d(x, normal(3, 3, 5, 9), 2, "SAME"),
            tf.nn.convolution(x, normal(2, 3, 5, 9), padding="VALID", dilations=[3, 2]),
            tf.nn.depthwise_conv2d(x, normal(3, 3, 5, 1), [1] * 4, "SAME", dilations=[4, 4]),
            tf.nn.convolution(x[:, 0], normal(3, 5, 9), padding="SAME", dilations=4),
        ]
        return [tf.nn.relu(y + 1) for y in dilated] + [
            between_blocks(x, plain, crops=[(1, 2), (0, 3)]),
            between_blocks(x, plain, crops=[(3, 0), (0, 0)]),
            between_blocks(x, plain, back=(3, 2)),
            between_blocks(x, lambda y: plain(y, padding="SAME")),
            between_blocks(x, lambda y: plain(y, strides=2)),
            between_blocks(x, lambda y: tf.nn.relu(plain(y) + 1)),
        ]

    inputs = [normal(2, 9, 14, 5), normal(1, 8, 7, 5), normal(0, 8, 7, 5)]
    check(build, *inputs[: 1 if known else 3], shape=inputs[0].shape if known else None)


def test_a_filter_that_is_scaled_after_many_terms(check):
    def build(x):
        layers = [convolve(x, (*taps, 70, outputs)) for taps in [(1, 1), (3, 3)] for outputs in (1, 5, 37)]
        return [tf.nn.relu(batch_norm(y)) for y in [*layers, depthwise(x, (9, 9))]]

    check(build, normal(2, 13, 11, 70), normal(1, 1, 1, 70), cancellation=WINOGRAD)


def test_two_convolutions_share_the_maps_after_them(check):
    def build(x):
        def layer(taps):
            return batch_norm(convolve(tf.nn.relu(batch_norm(tf.concat([x, -x], 3))), (taps, taps, 10, 5)))

        return [tf.nn.relu(layer(1) + layer(2)), tf.tanh(layer(1) * x), tf.nn.relu(layer(1)) * tf.nn.relu6(layer(2))]

    check(build, *images(5))
    check(build, normal(2, 9, 8, 5), shape=[2, 9, 8, 5])


def test_a_crop_behind_maps(check):
    def build(x):
        y = tf.nn.relu(batch_norm(convolve(pad(x, (2, 2), (2, 2)), (3, 3, 5, 4), padding="VALID")))
        return tf.slice(y, [0, 1, 2, 0], [2, 9, 7, 4])

    check(build, normal(2, 9, 8, 5), shape=[2, 9, 8, 5])


def test_a_dense_block_with_a_shortcut_is_convolutions_alone(tmp_path):
    def block(x):
        joined = x
        for _ in range(3):
            narrow = convolve(tf.nn.relu(batch_norm(joined)), (1, 1, joined.shape[3], 4))
            wide = convolve(pad(tf.nn.relu6(batch_norm(narrow)), (1, 1), (1, 1)), (3, 3, 4, 5), padding="VALID")
            joined = tf.concat([joined, wide], 3)
        branches = [batch_norm(convolve(y, (1, 1, y.shape[3], 6))) for y in (tf.nn.relu(joined), x)]
        return tf.tanh(branches[0] + branches[1])

    assert steps_of(tmp_path, block, x=[2, 9, 8, 5]) == ["convolution"] * 8
