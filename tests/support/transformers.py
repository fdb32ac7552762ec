"""Small transformers in plain TensorFlow, and a check of an optimised program against the full computation."""

import os
from unittest import mock

import numpy as np
import tensorflow as tf

import flexor
from support import data
from support.command import json_of
from support.tracing import trace

WIDTH, HEADS, WORDS = 24, 3, 50


def weights(*shape, seed=0):
    """The same for the same shape and seed."""
    return np.float32(np.random.default_rng([seed, *shape]).normal(size=shape) / np.sqrt(shape[0]))


def dense(x, width, seed):
    return tf.tensordot(x, weights(x.shape[-1], width, seed=seed), 1) + weights(width, seed=seed)


def norm(x):
    mean, variance = tf.nn.moments(x, -1, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, weights(x.shape[-1]), 1 + weights(x.shape[-1], seed=1), 1e-5)


def split_heads(x, heads=HEADS):
    return tf.transpose(tf.reshape(x, [tf.shape(x)[0], -1, heads, x.shape[-1] // heads]), [0, 2, 1, 3])


def join_heads(x):
    return tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [tf.shape(x)[0], -1, x.shape[1] * x.shape[3]])


def causal(time):
    return tf.range(time)[:, None] >= tf.range(time)


def adding(mask, amount=-10000.0):
    """What hides the keys that a mask of [batch, time] leaves out."""
    return lambda scores: scores + (1 - tf.cast(mask, "float32"))[:, None, None] * amount


def layer(x, hide, seed, memory=None, turn=lambda heads: heads):
    memory = x if memory is None else memory
    query, key, value = (split_heads(dense(each, WIDTH, seed + i)) for i, each in enumerate((x, memory, memory)))
    attended = tf.nn.softmax(hide(tf.matmul(turn(query), turn(key), transpose_b=True) / 3)) @ value
    x = norm(x + dense(join_heads(attended), WIDTH, seed + 3))
    return norm(x + dense(tf.nn.gelu(dense(x, 2 * WIDTH, seed + 4)), WIDTH, seed + 5))


def embed(ids):
    return tf.gather(weights(WORDS, WIDTH) * 7, ids) + tf.constant(weights(200, WIDTH) * 7)[: tf.shape(ids)[1]]


def random_masks(batch, time):
    """With no padding, padding on the right, on the left, holes, and a row that is all padding."""
    lengths = data.random.integers(1, time + 1, (batch, 1))
    right = np.arange(time) < lengths
    holes = data.random.random((batch, time)) < 0.6
    holes[:, data.random.integers(time)] = True
    return [
        np.int32(mask) for mask in (right | True, right, right[:, ::-1], holes, right & (np.arange(batch) > 0)[:, None])
    ]


def assert_close(got, want, tolerance=1e-5, note=""):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    got, want = np.float64(got), np.float64(want)
    size = np.abs(want[np.isfinite(want)]).max(initial=1)
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * size, err_msg=note)


class Program:
    """A function in Flexor and in TensorFlow."""

    def __init__(self, folder, function, **inputs):
        self.folder, self.names = folder, list(inputs)
        self.reference, self.path = (
            trace(tf.autograph.experimental.do_not_convert(function), **inputs),
            folder / "graph.pb",
        )
        self.path.write_bytes(self.reference.graph.as_graph_def().SerializeToString())
        self.model = flexor.load(self.path, inputs=self.names, outputs="out")

    def __call__(self, *arrays):
        return self.model(dict(zip(self.names, arrays, strict=True)))["out"]

    def check(self, *arrays, tolerance=1e-5):
        assert_close(self(*arrays), self.reference(*arrays).numpy(), tolerance)

    def without(self, passes, *arrays):
        with mock.patch.dict(os.environ, FLEXOR_SKIP_PASSES=passes):
            model = flexor.load(self.path, inputs=self.names, outputs="out")
            return model(dict(zip(self.names, arrays, strict=True)))["out"]

    def steps(self, *arrays):
        """The primitives of one run."""
        np.savez(self.folder / "inputs", **dict(zip(self.names, arrays, strict=True)))
        given = ["--output", "out", "--inputs", self.folder / "inputs.npz", "--profile", "--runs", "1"]
        return [step["step"] for step in json_of("bench", self.path, *given)["profile"]]
