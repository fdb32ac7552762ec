"""Every public op inside `tf.function`, against the same call made eagerly, which runs Flexor's own kernels."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.op_cases import CASES
from support.tensorflow_derivatives import assert_close, in_graph, inexact, second_order, tangents

pytestmark = pytest.mark.slow

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float64 complex64 complex128 string"


def on_tensors(name, arguments, keywords):
    """The call as a function of a tensor for each of its arrays, and those tensors."""
    leaves = tf.nest.flatten((arguments, keywords))

    def call(*tensors):
        rest = iter(tensors)
        given = [next(rest) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
        positional, named = tf.nest.pack_sequence_as((arguments, keywords), given)
        return tf.nest.flatten(getattr(flexor, name)(*positional, **named))

    return call, [tf.constant(leaf) for leaf in leaves if isinstance(leaf, np.ndarray)]


def every(cases):
    return pytest.mark.parametrize("case", cases, ids=[case[0] for case in cases])


WITH_ARRAYS = [case for case in CASES if on_tensors(*case)[1]]


@every(WITH_ARRAYS)
def test_results(case, tmp_path):
    call, inputs = on_tensors(*case)
    expected, root = call(*inputs), tf.Module()
    assert_close(in_graph(call, inputs)(*inputs), expected)
    if case[0] != "unique" or "size" in case[2]:
        assert_close(in_graph(call, inputs, jit_compile=True)(*inputs), expected)
    root.run = in_graph(call, inputs, sizes="open")
    tf.saved_model.save(root, tmp_path, root.run)
    assert_close(tf.saved_model.load(tmp_path).run(*inputs), expected)
    model = flexor.load(tmp_path)
    found = model(dict(zip(sorted(model.inputs), inputs, strict=True)))
    assert_close([found[f"output_{index}"] for index in range(len(found))], expected)


@every([case for case in WITH_ARRAYS if inexact(on_tensors(*case)[1])])
def test_derivatives(case):
    call, inputs = on_tensors(*case)
    assert_close(in_graph(second_order(call), inputs, sizes="open")(*inputs), second_order(call)(*inputs))
    assert_close(in_graph(tangents(call), inputs)(*inputs), tangents(call)(*inputs))


@every(WITH_ARRAYS)
def test_every_dtype_that_runs_eagerly(case):
    call, inputs = on_tensors(*case)

    def in_dtype(x, dtype):
        if x.dtype != inputs[0].dtype or not (x.dtype.is_floating or x.dtype.is_integer):
            return x
        return tf.as_string(x) if dtype == "string" else tf.cast(tf.abs(tf.cast(x, tf.float32)) * 2 + 1, dtype)

    given, expected = [], []
    for dtype in DTYPES.split():
        if dtype == "string" and ("sort" in case[0] or case[0] == "unique"):
            continue  # TensorFlow has no op that orders them.
        tensors = [in_dtype(x, dtype) for x in inputs]
        try:
            expected += call(*tensors)
        except flexor.Error:
            continue
        given.append(tensors)
    assert_close(tf.function(lambda given: [y for each in given for y in call(*each)])(given), expected)
