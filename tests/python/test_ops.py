"""Each public op against TensorFlow, run at once and traced."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor import _native
from support.data import i32
from support.harness import assert_same
from support.op_cases import CASES, FLAGS, IMAGE, TENSORFLOW_CASES, WHOLE, X

OTHER_NAMES = {"conv": tf.nn.convolution}
SIZES = {"shape", "size", "range"}


@pytest.mark.parametrize(("name", "arguments", "named"), TENSORFLOW_CASES, ids=[case[0] for case in TENSORFLOW_CASES])
def test_op(name, arguments, named):
    theirs = OTHER_NAMES.get(name) or next(
        getattr(m, name) for m in (tf, tf.math, tf.nn, tf.random) if hasattr(m, name)
    )
    want = theirs(*arguments, **named).numpy()
    op = getattr(flexor, name)
    for call in (op, flexor.function(lambda *given: op(*given, **named))):
        assert_same(call(*arguments, **(named if call is op else {})), want.astype(np.int64) if name in SIZES else want)


def test_every_op_has_a_case():
    assert _native.ops.keys() == {case[0] for case in CASES}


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
