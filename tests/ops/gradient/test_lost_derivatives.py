"""A derivative that a framework cannot take through Flexor is an error, and a call that needs none still works."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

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


def tangent(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, torch.ones_like(x)))).tangent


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
def test_backward_is_refused_where_it_must_pass_through(square):
    x, scale = torch.tensor([3.0], requires_grad=True), torch.ones(1, requires_grad=True)
    with refused(r"PyTorch cannot differentiate.*flexor\.grad.*detach"):
        (square(x) + x).backward()
    assert torch.autograd.grad(square(x) * scale, scale)[0].item() == pytest.approx(9)
    assert torch.autograd.grad(square(x.detach()) * x, x)[0].item() == pytest.approx(9)
    with torch.no_grad():
        assert square(x).numpy() == pytest.approx([9])


@every_opaque
@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
@pytest.mark.parametrize("derivative", [tape_gradient, accumulated])
def test_tensorflow_is_refused_where_it_must_pass_through(square, make, derivative):
    x = make([3.0])
    with refused(r"TensorFlow cannot differentiate.*stop_gradient"):
        derivative(lambda x: square(x) + x, x)
    assert derivative(lambda x: square(tf.stop_gradient(x)) * x, x).numpy() == pytest.approx([9])


@every_opaque
def test_the_tape_of_py_function_stops_no_call(square):
    assert tf.function(lambda x: tf.py_function(square, [x], tf.float32))([3.0]).numpy() == pytest.approx([9])


def test_results_that_are_integers_need_no_derivative():
    x = torch.tensor([1.0, 3.0], requires_grad=True)
    for pick in flexor.argmax, flexor.function(flexor.argmax):
        assert torch.autograd.grad(x[pick(x)], x)[0].tolist() == [0, 1]
        assert tangent(lambda x, pick=pick: x * pick(x), x.detach()).tolist() == [1, 1]


TRANSFORMS = {
    "dual": tangent,
    "dual under no_grad": lambda f, x: torch.no_grad()(tangent)(f, x),
    "jvp": lambda f, x: torch.func.jvp(f, (x,), (x,)),
    "grad": lambda f, x: torch.func.grad(lambda x: f(x).sum())(x),
    "vmap": lambda f, x: torch.vmap(f)(x[None]),
    "jacobian": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
    "functionalize": lambda f, x: torch.func.functionalize(f)(x),
    "make_fx": lambda f, x: make_fx(f)(x),
    "make_fx before dispatch": lambda f, x: make_fx(f, pre_dispatch=True)(x),
    "make_fx on fakes": lambda f, x: make_fx(f, tracing_mode="fake")(x),
}


@every_call
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_torchs_transforms_are_refused(square, transform):
    with refused(r"flexor\.grad|reverse mode"):
        TRANSFORMS[transform](lambda x: square(x) + x, torch.tensor([3.0]))


@every_call
def test_calls_beside_a_transform_still_work(square):
    x = torch.tensor([3.0])
    assert tangent(lambda y: square(y.detach()) * y, x).item() == pytest.approx(9)
    assert torch.vmap(lambda y: square(x) * y)(torch.ones(1, 1)).item() == pytest.approx(9)
    with FlopCounterMode(display=False):
        assert square(x).item() == pytest.approx(9)


def test_a_tangent_on_an_incoming_gradient_is_refused():
    x = torch.tensor([3.0], requires_grad=True)
    y = flexor.square(x)
    with refused("forward-mode"):
        tangent(lambda given: torch.autograd.grad(y, x, given)[0], torch.ones(1))


@pytest.mark.parametrize("make", [tf.constant, tf.Variable])
def test_an_accumulator_follows_eager_ops_and_is_refused_in_a_graph(make):
    def cube(x):
        return flexor.square(x) * x

    x = make([3.0])
    assert accumulated(cube, x).numpy() == [27]
    assert accumulated(lambda x: tape_gradient(cube, x), x).numpy() == [18]
    with refused(r"forward-mode derivative inside tf\.function"):
        tf.function(lambda: accumulated(cube, x))()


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
def test_jaxs_transforms_are_refused(square, transform):
    with pytest.raises(flexor.InputError, match="pure_callback"):
        transform(lambda x: square(x))(jnp.ones(1))
