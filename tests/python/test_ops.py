"""Each public op against TensorFlow, run at once and traced."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor import _native
from support.data import floats, i32, i64, values
from support.harness import assert_same

X, Y, POSITIVE, CUBE, IMAGE = floats(3, 5), floats(5), floats(3, 5, low=0.1), floats(2, 3, 4), floats(2, 6, 5, 3)
WHOLE, FLAGS = values("int32", 3, 5), values("bool", 3, 5)


def each(names, *arguments, **named):
    return [(name, arguments, named) for name in names.split()]


CASES = [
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
OTHER_NAMES = {"conv": tf.nn.convolution}
SIZES = {"shape", "size", "range"}


@pytest.mark.parametrize(("name", "arguments", "named"), CASES, ids=[case[0] for case in CASES])
def test_op(name, arguments, named):
    theirs = OTHER_NAMES.get(name) or next(
        getattr(m, name) for m in (tf, tf.math, tf.nn, tf.random) if hasattr(m, name)
    )
    want = theirs(*arguments, **named).numpy()
    op = getattr(flexor, name)
    for call in (op, flexor.function(lambda *given: op(*given, **named))):
        assert_same(call(*arguments, **(named if call is op else {})), want.astype(np.int64) if name in SIZES else want)


def test_every_op_has_a_case():
    beyond_tensorflow = {"segment_argmin", "segment_argmax", "segment_softmax", "segment_logsumexp"}
    assert _native.ops.keys() - {case[0] for case in CASES} == beyond_tensorflow


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flexor.reshape(X, (2, -1)), r"reshape: cannot make \[2, -1\] from \[3, 5\]"),
        (lambda: flexor.reduce_max(X, 2), "axis 2 is out of range for rank 2"),
        (lambda: flexor.reduce_max(X, 0.5), "not supported on float64"),
        (lambda: flexor.gather(X, [3]), r"indices\[0\] = 3 is not in \[0, 3\)"),
        (lambda: flexor.boolean_mask(X, FLAGS[0]), "must have the size 5"),
        (lambda: flexor.boolean_mask(X, WHOLE), "'mask' is int32, where bool is needed"),
        (lambda: flexor.tile(X, (2,)), "multiples"),
        (lambda: flexor.cast(X, "real"), "no dtype .real."),
        (lambda: flexor.conv(IMAGE, IMAGE, 1, "FULL"), "'VALID' or 'SAME'"),
        (lambda: flexor.reshape(X, object()), "cannot be read as numbers"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_call_too_long_to_cache_still_runs():
    assert flexor.stack([i32(k) for k in range(200)]).tolist() == list(range(200))
