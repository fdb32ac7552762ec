"""Sample calls of the public ops, each as (name, arguments, keywords).

`CASES` has those of this file and of every op_cases_*.py beside it, which makes at least one for each op.
"""

import importlib
from pathlib import Path

import numpy as np

from support.data import floats, i32, i64, values

X, Y, POSITIVE, CUBE, IMAGE = floats(3, 5), floats(5), floats(3, 5, low=0.1), floats(2, 3, 4), floats(2, 6, 5, 3)
WHOLE, FLAGS = values("int32", 3, 5), values("bool", 3, 5)


def each(names, *arguments, **named):
    return [(name, arguments, named) for name in names.split()]


# TensorFlow has these ops under the same names, with the same arguments.
TENSORFLOW_CASES = [
    *each("add subtract multiply divide floordiv floormod maximum minimum", X, Y),
    *each("divide floordiv floormod", WHOLE, i32(-3)),
    *each("equal not_equal less less_equal greater greater_equal", WHOLE, WHOLE[0]),
    *each("logical_and logical_or", FLAGS, FLAGS[0]),
    *each("logical_not", FLAGS),
    *each("pow", POSITIVE, Y),
    *each("where", FLAGS, X, Y),
    *each("cast", X, "int32"),
    *each("stop_gradient negative abs sign floor ceil round square exp expm1 sin cos erf tanh sigmoid", X),
    *each("relu leaky_relu elu gelu softplus softmax log_softmax zeros_like ones_like transpose", X),
    *each("abs square", values("complex64", 3)),
    *each("leaky_relu", X, alpha=0.5),
    *each("sqrt rsqrt log log1p", POSITIVE),
    *each("reduce_sum reduce_prod reduce_min reduce_max reduce_mean argmin argmax", X),
    *each("reduce_sum reduce_max reduce_mean", CUBE, axis=(0, -1), keepdims=True),
    *each("reduce_min reduce_mean argmax", WHOLE, 1),
    *each("reduce_all reduce_any", FLAGS, 0),
    *each("softmax log_softmax expand_dims", CUBE, 1),
    *each(
        "unsorted_segment_sum unsorted_segment_prod unsorted_segment_min unsorted_segment_max", X, i32([2, -1, 2]), 4
    ),
    *each("unsorted_segment_mean unsorted_segment_sqrt_n", X, i64([2, 0, 2]), 4),
    *each("unsorted_segment_mean", WHOLE, i64([2, 0, 2]), 4),
    *each("segment_sum segment_prod segment_min segment_max segment_mean", X, i32([0, 2, 2])),
    *each("segment_mean", WHOLE, i32([0, 2, 2])),
    *each("shape size", CUBE),
    *each("zeros ones", (2, 3), "int8"),
    *each("range", 2, 11, 3),
    *each("range", 4),
    *each("reshape", CUBE, (4, -1)),
    *each("squeeze", CUBE[:1], 0),
    *each("transpose", CUBE, (1, 2, 0)),
    *each("broadcast_to", Y, (2, 5)),
    *each("tile", X, (2, 3)),
    *each("concat stack", [X, POSITIVE], axis=-1),
    *each("pad", X, [[1, 0], [2, 3]], constant_values=7),
    *each("strided_slice", CUBE, [1, 2], [0, 0], [1, -1], end_mask=2, shrink_axis_mask=1),
    *each("gather", CUBE, i32([[2, 0]]), axis=1),
    *each("gather", CUBE, i32([[2], [0]]), batch_dims=1),
    *each("gather_nd", CUBE, i32([[1, 2]])),
    *each("boolean_mask", X, FLAGS),
    *each("boolean_mask", CUBE, FLAGS[:, :4], axis=1),
    *each("boolean_mask", CUBE[:, :0], np.array([True, False])),
    *each("sequence_mask", i32([[1, 3], [0, -2]])),
    *each("sequence_mask", i64([1, 3]), 2, dtype="float32"),
    *each("one_hot", i32([1, -1, 3]), 3),
    *each("matmul", X, POSITIVE, transpose_a=True),
    *each("conv", IMAGE, floats(3, 2, 3, 4), 2, "SAME"),
    *each("conv", CUBE, floats(2, 4, 5), dilations=2),
    *each("max_pool avg_pool", IMAGE, (3, 2), 2, "SAME"),
    *each("stateless_uniform stateless_normal", (2, 3), (7, 1)),
]
_OWN_CASES = each("segment_argmin segment_argmax segment_softmax segment_logsumexp", X, i32([2, 0, 2]), 4)


def __getattr__(name):
    """Gathers `CASES` on its first use, so that the other files can import from this one."""
    if name != "CASES":
        raise AttributeError(name)
    files = sorted(Path(__file__).parent.glob("op_cases_*.py"))
    others = [case for file in files for case in importlib.import_module(f"support.{file.stem}").CASES]
    return [*TENSORFLOW_CASES, *_OWN_CASES, *others]
