"""Holds gradients against finite differences in float64, and against TensorFlow's."""

import numpy as np
import tensorflow as tf

import flexor
from support.harness import load_graph

STEP = 1e-6


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def between(low, high, *shape):
    return np.random.default_rng(shape).uniform(low, high, size=shape)


def like(array, seed):
    real = normal(*np.shape(array), seed=seed)
    return np.asarray(
        real + 1j * normal(*np.shape(array), seed=seed + 100) if np.iscomplexobj(array) else real, array.dtype
    )


def varied(arrays):
    return [index for index, array in enumerate(arrays) if array.dtype.kind in "fc"]


def backward(function, count):
    """From a function's inputs, and then a weight for each of its outputs, to the gradients of the float inputs."""

    def gradients(*given):
        sources = [x for x in given[:count] if x.dtype.startswith(("float", "complex"))]
        with flexor.GradientTape() as tape:
            outputs = function(*given[:count])
        return tape.gradient(outputs, sources, list(given[count:]))

    return gradients


def compiled(function, arrays, fixed):
    specs = [flexor.Spec(x.dtype.name, x.shape if fixed else [None] * x.ndim) for x in arrays]
    return flexor.function(function, specs)


def check_differences(function, arrays, order=2, fixed=False):
    """Along a random direction for each input. The function returns a list."""
    arrays = [np.asarray(array) for array in arrays]
    forward = compiled(function, arrays, fixed)
    weights = [like(output, 10 * order + index) for index, output in enumerate(forward(*arrays))]
    gradients = backward(function, len(arrays))
    found = compiled(gradients, arrays + weights, fixed)(*arrays, *weights)
    for index, gradient in zip(varied(arrays), found, strict=True):
        direction = like(arrays[index], 50 + index)
        ends = [
            forward(*arrays[:index], np.asarray(arrays[index] + step * direction), *arrays[index + 1 :])
            for step in (STEP, -STEP)
        ]
        expected = sum(np.vdot(weight, (a - b) / (2 * STEP)).real for weight, a, b in zip(weights, *ends, strict=True))
        assert (gradient.shape, gradient.dtype) == (arrays[index].shape, arrays[index].dtype)
        np.testing.assert_allclose(np.vdot(gradient, direction).real, expected, 2e-6, 2e-7, err_msg=f"input {index}")
    if order > 1:
        check_differences(gradients, arrays + weights, order - 1, fixed)


def loaded(function, arrays, fixed):
    """A TensorFlow function as a Flexor model, and the call of that in a trace."""
    names = [f"input_{index}" for index in range(len(arrays))]
    specs = [
        tf.TensorSpec(x.shape if fixed else [None] * x.ndim, x.dtype, name)
        for x, name in zip(arrays, names, strict=True)
    ]
    traced = tf.function(lambda *given: tf.identity(function(*given), "out"), autograph=False)
    model = load_graph(traced.get_concrete_function(*specs).graph.as_graph_def(), inputs=names, outputs="out")
    return lambda *given: list(model(dict(zip(names, given, strict=True))).values())


def check_tensorflow(ours, theirs, arrays, fixed=False):
    tensors = [tf.constant(array) for array in arrays]
    sources = [tensors[index] for index in varied(arrays)]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        output = theirs(*tensors)
    weight = like(output.numpy(), 7)
    expected = tape.gradient(output, sources, tf.constant(weight), unconnected_gradients="zero")
    found = compiled(backward(ours, len(arrays)), [*arrays, weight], fixed)(*arrays, weight)
    for gradient, other in zip(found, expected, strict=True):
        tolerance = max(1e-9, 200 * np.finfo(gradient.dtype).eps)
        np.testing.assert_allclose(gradient, tf.convert_to_tensor(other), tolerance, tolerance, strict=True)


def check(function, *arrays, order=2, tensorflow=True):
    """A TensorFlow function, with sizes that are fixed and with sizes that are not. An order of 0 suits a kink."""
    arrays = [np.asarray(array) for array in arrays]
    for fixed in (False, True):
        ours = loaded(function, arrays, fixed)
        if tensorflow:
            check_tensorflow(ours, function, arrays, fixed)
        if order:
            check_differences(ours, arrays, order, fixed)
