"""A derivative that a framework cannot take through Flexor is an error, and a call that needs none still works."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch

import flexor
from support.harness import load_graph


def loaded_square():
    with tf.Graph().as_default() as graph:
        tf.square(tf.compat.v1.placeholder(tf.float32, None, "x"), "y")
    model = load_graph(graph.as_graph_def())
    return lambda x: model(x=x)["y:0"]


def closure(x):
    return flexor.function(lambda one: one * x * x)(flexor.ones_like(x))


OPAQUE = {
    "function": flexor.function(lambda x: x * x),
    "signature": flexor.function(lambda x: x * x, [flexor.Spec("float32", None)]),
    "nested": lambda x: flexor.function(lambda batch: {"y": batch["x"][0] ** 2, "n": 1})({"x": [x]})["y"],
    "gradient": flexor.grad(lambda x: flexor.reduce_sum(x**3) / 3),
    "model": loaded_square(),
    "closure": closure,
}
every_opaque = pytest.mark.parametrize("square", OPAQUE.values(), ids=OPAQUE)
every_call = pytest.mark.parametrize("square", [flexor.square, *OPAQUE.values()], ids=["op", *OPAQUE])


def refused(words):
    return pytest.raises(flexor.UnsupportedError, match=words)


def tape_gradient(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.gradient(y, x)


def accumulated(function, x):
    with tf.autodiff.ForwardAccumulator(x, tf.ones(x.shape)) as accumulator:
        y = function(x)
    return accumulator.jvp(y)


@every_opaque
@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
@pytest.mark.parametrize("derivative", [tape_gradient, accumulated])
def test_tensorflow_differentiates_by_arguments_and_is_refused_a_closure(square, make, derivative):
    x = make([3.0])
    if square is closure:
        with refused(r"TensorFlow cannot differentiate.*stop_gradient"):
            derivative(lambda x: square(x) + x, x)
    else:
        assert derivative(lambda x: square(x) + x, x).numpy() == pytest.approx([7])
    assert derivative(lambda x: square(tf.stop_gradient(x)) * x, x).numpy() == pytest.approx([9])


@every_opaque
def test_the_tape_of_py_function_stops_no_call(square):
    assert tf.function(lambda x: tf.py_function(square, [x], tf.float32))([3.0]).numpy() == pytest.approx([9])


@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
def test_an_accumulator_follows_ops_eagerly_and_in_a_graph(make):
    def cube(x):
        return flexor.square(x) * x

    x = make([3.0])
    assert accumulated(cube, x).numpy() == [27]
    assert accumulated(lambda x: tape_gradient(cube, x), x).numpy() == [18]
    assert tf.function(lambda: accumulated(cube, x))().numpy() == [27]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: OPAQUE["model"]([x, x]),
        lambda x: flexor.add(np.ones(1, "float32"), [x]),
        lambda x: flexor.pad(np.ones(1, "float32"), [[1, 1]], constant_values=x),
        lambda x: flexor.random.normal([1], mean=x, seed=1),
    ],
)
def test_a_tracked_tensor_is_not_read_as_plain_numbers(call):
    with refused("PyTorch cannot differentiate by a tensor"):
        call(torch.tensor(3.0, requires_grad=True))
    with refused("TensorFlow cannot differentiate by a tensor"):
        tape_gradient(call, tf.constant(3.0))


def test_a_list_of_tensors_is_differentiated_only_by_tensorflow():
    assert tape_gradient(lambda x: flexor.multiply(tf.ones(2), [x, 2 * x]), tf.constant(3.0)) == 3
    with refused("in a list"):
        flexor.multiply(torch.ones(1), [torch.tensor(3.0, requires_grad=True)])


@every_call
@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, jax.jacfwd, jax.jacrev])
def test_jaxs_transforms_lose_nothing(square, transform):
    x = jnp.full(1, 3.0)
    if square is closure:
        with pytest.raises(flexor.InputError, match="closure"):
            transform(square)(x)
    else:
        assert transform(lambda x: square(x))(x) == transform(jnp.square)(x)
