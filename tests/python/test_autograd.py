"""Eager ops under the frameworks' own autograd."""

import numpy as np
import pytest
import tensorflow as tf
import torch

import flexor
from support.gradients import normal

X, Y, IDS = normal(4, 3), normal(3), [2, 0, 2, 0]
CALLS = {
    "maximum": flexor.maximum,
    "a number": lambda x, y: flexor.minimum(0.3, x) * y,
    "reduce_max": lambda x, y: flexor.reduce_max(x, axis=0) * flexor.reduce_mean(y),
    "layout": lambda x, y: flexor.stack([flexor.reshape(x, (-1, 6)), flexor.tile(y[None], [2, 2])], axis=1),
    "gather": lambda x, y: flexor.gather(x, IDS[:3], axis=1) * flexor.gather_nd(y, [[2], [2], [0]]),
    "mask": lambda x, y: flexor.boolean_mask(flexor.where(x > 0, x, y), x[:, 0] > 0),
    "segment max": lambda x, y: flexor.segment_max(x, IDS, 3, fill=y[0]),
    "weighted sum": lambda x, y: flexor.unsorted_segment_sum(x, [1, 1, 0], 2, indices=[3, 3, 1], weights=y),
    "segment softmax": lambda x, y: flexor.segment_softmax(x * y, IDS),
    "matmul": lambda x, y: flexor.softmax(flexor.matmul(x, x * y, transpose_b=True)),
    "conv": lambda x, y: flexor.conv(x[None], y[None, :, None], padding="SAME"),
}


def leaves(*arrays):
    return [torch.tensor(array, requires_grad=True) for array in arrays]


@pytest.mark.parametrize("name", CALLS)
def test_gradcheck(name):
    assert torch.autograd.gradcheck(CALLS[name], leaves(X, Y))
    assert torch.autograd.gradgradcheck(CALLS[name], leaves(X, Y), fast_mode=True)


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function], ids=["eager", "tf.function"])
@pytest.mark.parametrize("name", CALLS)
def test_tapes_give_what_torch_does(name, wrap):
    def derivatives(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                loss = tf.reduce_sum(tf.sin(CALLS[name](x, variable)))
            first = inner.gradient(loss, [x, variable])
            total = sum(tf.reduce_sum(tf.sin(tf.convert_to_tensor(each))) for each in first)
        return *first, *outer.gradient(total, [x, variable])

    variable, tensors = tf.Variable(Y), leaves(X, Y)
    first = torch.autograd.grad(CALLS[name](*tensors).sin().sum(), tensors, create_graph=True)
    second = torch.autograd.grad(sum(each.sin().sum() for each in first), tensors)
    for found, expected in zip(wrap(derivatives)(tf.constant(X)), first + second, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(found), expected.detach(), atol=1e-12)


@pytest.mark.parametrize("op", ["maximum", "minimum"])
def test_ties_follow_the_callers_framework(op):
    tensors = leaves(Y, Y)
    getattr(flexor, op)(*tensors).sum().backward()
    assert [tensor.grad.tolist() for tensor in tensors] == [[0.5] * 3] * 2
    variables = [tf.Variable(Y), tf.Variable(Y)]
    with tf.GradientTape() as tape:
        result = getattr(flexor, op)(*variables)
    assert [gradient.numpy().tolist() for gradient in tape.gradient(result, variables)] == [[1] * 3, [0] * 3]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_each_tensor_gets_a_gradient_of_its_dtype(dtype):
    x, y = torch.ones(2, 3, dtype=dtype, requires_grad=True), torch.ones(3, requires_grad=True)
    flexor.add(flexor.reduce_sum(x, 0), y).sum().backward()
    assert (x.grad.dtype, x.grad.tolist(), y.grad.tolist()) == (dtype, [[1] * 3] * 2, [1] * 3)


def test_only_what_can_vary_requires_a_gradient():
    (x,) = leaves(X)
    assert not any(op(x).requires_grad for op in (flexor.argmax, flexor.stop_gradient, flexor.zeros_like))
    with torch.no_grad():
        assert not flexor.exp(x).requires_grad


def test_torch_notices_ids_that_change_before_the_gradient():
    ids = torch.tensor(IDS)
    result = flexor.segment_sum(*leaves(X), ids).sum()
    ids += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward()
