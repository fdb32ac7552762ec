"""Gradients of whole models, against TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.gradients import check_differences, normal
from support.harness import load_graph

layers = tf.keras.layers
v1 = tf.compat.v1

NETWORKS = {
    "gru": ((3, 5, 4), lambda x: layers.GRU(3, return_sequences=True)(x)),
    "lstm": ((3, 5, 4), lambda x: layers.Bidirectional(layers.LSTM(2))(x)),
    "attention": ((2, 5, 4), lambda x: layers.LayerNormalization()(layers.MultiHeadAttention(2, 3)(x, x) + x)),
    "image": (
        (2, 8, 6, 3),
        lambda x: layers.UpSampling2D()(
            layers.MaxPool2D()(layers.BatchNormalization()(layers.SeparableConv2D(4, 3)(x)))
        ),
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_keras_networks(name, tmp_path):
    shape, build = NETWORKS[name]
    given = tf.keras.Input((None, *shape[2:]), name="x")
    theirs = tf.keras.Model(given, build(given))
    for seed, weight in enumerate(theirs.trainable_weights):  # Their values then tell them apart.
        weight.assign(normal(*weight.shape, seed=seed) / 2)
    theirs.export(tmp_path, verbose=False)
    model = flexor.load(tmp_path, "serving_default")
    x = normal(*shape).astype("float32")
    weights = {key: variable for key, variable in model.variables.items() if variable.trainable}

    by_x, by_name = flexor.grad(lambda x, _: flexor.reduce_sum(flexor.sin(model(x=x)["output_0"])), (0, 1))(x, weights)
    with tf.GradientTape() as tape:
        tape.watch(x := tf.constant(x))
        loss = tf.reduce_sum(tf.sin(theirs(x)))
    expected = tape.gradient(loss, [x, *theirs.trainable_weights])
    np.testing.assert_allclose(by_x, expected[0], 1e-3, 1e-4)
    for weight, gradient in zip(theirs.trainable_weights, expected[1:], strict=True):
        found = sum(by_name[key] for key in weights if np.array_equal(weights[key].numpy(), weight.numpy()))
        np.testing.assert_allclose(found, gradient, 1e-3, 1e-4)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_switches_frames_and_tensor_arrays(count):
    def turn(i, h, states):
        h = v1.cond(i > 0, lambda: tf.tanh(h * x) + states.read(i - 1), lambda: h * h)
        return i + 1, h, states.write(i, h)

    def positive_rows(x):
        rows = tf.sin(tf.boolean_mask(x, x[:, 0] > 0))
        return v1.cond(turns < 1, lambda: rows * rows, lambda: rows) * x[0]

    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x, turns = v1.placeholder(tf.float64, [None, 2], "x"), v1.placeholder(tf.int32, [], "turns")
            start = 0, x, tf.TensorArray(tf.float64, turns, clear_after_read=False, element_shape=x.shape)
            _, last, states = v1.while_loop(lambda i, *_: i < turns, turn, start)
            tf.identity(v1.cond(turns > 0, lambda: states.stack()[0] * last, lambda: positive_rows(x)), "y")
    finally:
        v1.enable_control_flow_v2()
    model = load_graph(graph.as_graph_def(), inputs=["x", "turns"], outputs="y")
    check_differences(lambda x, turns: [model(x=x, turns=turns)["y"]], [normal(3, 2), np.int32(count)])
