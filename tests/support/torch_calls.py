"""Calls that PyTorch's tests share, with their equals in its own ops."""

import tensorflow as tf
import torch

import flexor
from support import gradients
from support.harness import load_graph

IDS = torch.tensor([2, 0, 1, 1, 0, 2, 2])


def normal(*shape):
    return torch.tensor(gradients.normal(*shape))


def attend(x, ids, count):
    return flexor.segment_sum(x * flexor.segment_softmax(x, ids, count), ids, count)


def attend_in_torch(x, ids, count):
    marks = (ids == torch.arange(count)[:, None]).to(x.dtype)
    return marks @ (x * x.exp() / (marks.T @ marks @ x.exp()))


def loaded_square():
    with tf.Graph().as_default() as graph:
        tf.square(tf.compat.v1.placeholder(tf.float32, None, "x"), "y")
    model = load_graph(graph.as_graph_def())
    return lambda x: model(x=x)["y:0"]


class Squarer:
    @flexor.function
    def square(self, x):
        return x * x


nested, squarer = flexor.function(lambda batch, n: {"y": batch["x"][0] ** n, "n": 1}), Squarer()
SQUARES = {
    "op": flexor.square,
    "function": flexor.function(lambda x: x * x),
    "signature": flexor.function(lambda x: x * x, [flexor.Spec("float32", None)]),
    "nested": lambda x: nested({"x": [x]}, n=2)["y"],
    "method": lambda x: squarer.square(x),
    "gradient": flexor.grad(lambda x: flexor.reduce_sum(x**3) / 3),
    "model": loaded_square(),
}
