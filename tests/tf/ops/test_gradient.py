import numpy as np
import tensorflow as tf
from tensorflow.python.framework.function import Defun

from support.data import floats, i32
from support.harness import Row, rows


def gradient_of(function, *names):
    """A row's builder, from the arguments with these names and then the weights."""

    def build(**inputs):
        arguments = [inputs[name] for name in names]
        made = function(*(argument.dtype for argument in arguments))
        made.add_to_graph(tf.compat.v1.get_default_graph())
        return tf.raw_ops.SymbolicGradient(input=list(inputs.values()), Tout=[x.dtype for x in arguments], f=made)

    return build


def product_and_sine(*dtypes):
    return Defun(*dtypes)(lambda x, y: (x * y, tf.sin(x)))


def reshaped(*dtypes):
    return Defun(*dtypes)(lambda x, shape: tf.reshape(tf.square(x), shape))


def with_its_own_gradient(dtype):
    return Defun(dtype, grad_func=Defun(dtype, dtype)(lambda x, weight: x - weight))(lambda x: x * x)


@rows("SymbolicGradient")
def test_symbolic_gradient(op):
    for dtype in (np.float32, np.float64):
        for shape in ((2, 3), (0, 3), (1, 1)):
            x, y, first, second = (floats(*sizes).astype(dtype) for sizes in (shape, shape[1:], shape, shape))
            yield Row(gradient_of(product_and_sine, "x", "y"), x=x, y=y + 1, first=first * 2, second=second - 1)
    yield Row(gradient_of(reshaped, "x", "shape"), x=floats(2, 3), shape=i32([3, 2]), weight=floats(3, 2))
    yield Row(gradient_of(with_its_own_gradient, "x"), x=floats(3), weight=floats(3) * 3)
