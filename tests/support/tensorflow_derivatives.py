"""Derivatives of a function of tensors by TensorFlow's own tapes, to be taken eagerly and in a graph."""

import numpy as np
import tensorflow as tf


def inexact(tensors):
    return [x for x in tf.nest.flatten(tensors) if x.dtype.is_floating or x.dtype.is_complex]


def _loss(tensors):
    parts = [tf.cast(tf.math.real(y) + tf.math.imag(y), tf.float64) for y in inexact(tensors)]
    return sum((tf.reduce_sum(tf.tanh(part / 4 + 0.5)) for part in parts), tf.constant(0, tf.float64))


def second_order(call):
    """The gradients of the sum of a curve of each result, and then those of the same sum over these gradients."""

    def derivatives(*inputs):
        sources = inexact(inputs)
        with tf.GradientTape() as outer:
            outer.watch(sources)
            with tf.GradientTape() as inner:
                inner.watch(sources)
                loss = _loss(call(*inputs))
            first = inner.gradient(loss, sources, unconnected_gradients="zero")
            total = _loss(first)
        return first + outer.gradient(total, sources, unconnected_gradients="zero")

    return derivatives


def tangents(call):
    """Along the cosine of each input."""

    def derivatives(*inputs):
        sources = inexact(inputs)
        with tf.autodiff.ForwardAccumulator(sources, [tf.cos(x) for x in sources]) as accumulator:
            results = call(*inputs)
        return accumulator.jvp(inexact(results), "zero")

    return derivatives


def in_graph(call, inputs, sizes="fixed", **options):
    specs = [tf.TensorSpec(x.shape if sizes == "fixed" else [None] * x.ndim, x.dtype) for x in inputs]
    return tf.function(lambda *tensors: call(*tensors), input_signature=specs, autograph=False, **options)


def _array(x):
    return np.asarray(x.numpy(), x.dtype.as_numpy_dtype) if tf.is_tensor(x) else np.asarray(x)


def assert_close(found, expected):
    for got, want in zip(map(_array, found), map(_array, expected), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind in "fcV":
            tolerance = 1e-9 if want.dtype in ("float64", "complex128") else 2e-4 if want.itemsize > 2 else 2e-2
            np.testing.assert_allclose(got.astype(complex), want.astype(complex), tolerance, tolerance)
        else:
            np.testing.assert_array_equal(got, want)
