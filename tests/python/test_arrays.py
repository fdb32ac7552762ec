"""Results are of the caller's kind, whichever framework that is."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_array_equal

import flexor
from support.data import bfloat16, f32, floats, i32, strings
from support.harness import load_graph


def to_torch(x):
    return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16) if x.dtype == bfloat16 else torch.from_numpy(x)


def to_numpy(x):
    if isinstance(x, torch.Tensor) and x.dtype == torch.bfloat16:
        return x.view(torch.int16).numpy().view(bfloat16)
    return np.asarray(x.numpy() if isinstance(x, tf.Tensor) else x)


def address(x):
    if isinstance(x, tf.Tensor):
        x = torch.from_dlpack(tf.experimental.dlpack.to_dlpack(x))
    return x.data_ptr() if isinstance(x, torch.Tensor) else np.asarray(x).ctypes.data


KINDS = {
    "numpy": (np.asarray, np.ndarray),
    "tensorflow": (tf.constant, tf.Tensor),
    "variable": (tf.Variable, tf.Tensor),
    "torch": (to_torch, torch.Tensor),
    "jax": (jnp.asarray, jax.Array),
}
every_kind = pytest.mark.parametrize(("make", "result_type"), KINDS.values(), ids=KINDS)


@every_kind
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "uint8", "float16", bfloat16, "float32"])
def test_the_result_is_of_the_callers_kind(make, result_type, dtype):
    for shape in [(), (0,), (2, 0), (3, 19)]:
        x, y = (floats(*shape, low=0).astype(dtype) for _ in range(2))
        result = flexor.maximum(make(x), make(y))
        assert isinstance(result, result_type)
        assert_array_equal(to_numpy(result), np.asarray(np.maximum(x, y)), strict=True)


@every_kind
def test_scalars_and_lists_take_the_arrays_kind(make, result_type):
    x = make(f32([1, 5]))
    for result, want in [
        (flexor.maximum(x, 2), [2, 5]),
        (flexor.minimum(2.5, x), [1, 2.5]),
        (flexor.maximum(x, np.float32(2)), [2, 5]),
        (flexor.segment_sum(x, [2, 0], make(i32(3))), [5, 0, 1]),
        (flexor.reshape(x, [make(i32(1)), -1]), [[1, 5]]),
        (flexor.stack([x, x], axis=1), [[1, 1], [5, 5]]),
        (flexor.cast(x, x.dtype), [1, 5]),
    ]:
        assert isinstance(result, result_type)
        assert_array_equal(to_numpy(result), f32(want), strict=True)
    assert to_numpy(flexor.maximum(x, [3, 3])).tolist() == [3, 5]


@pytest.mark.parametrize("name", ["tensorflow", "torch", "jax"])
@pytest.mark.parametrize("dtype", ["float32", bfloat16])
def test_nothing_is_copied(name, dtype):
    theirs = KINDS[name][0](np.ones(4096, dtype))
    kind = flexor._kinds.kind_of(theirs)
    assert kind.view(theirs).ctypes.data == address(theirs)
    ours = flexor.negative(kind.view(theirs))
    assert address(kind.wrap(ours)) == ours.ctypes.data


def test_arrays_need_not_be_contiguous_writable_aligned_or_native():
    x = floats(6, 4)
    frozen = x.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
    for view in [x[::2], x[::-1, ::-1], x.T, np.broadcast_to(x, (2, 6, 4)), frozen, unaligned, x.astype(">f4")]:
        assert_array_equal(flexor.maximum(view, view), view)
    assert flexor.reduce_max(torch.from_numpy(x).T[::2], 1).tolist() == x.T[::2].max(1).tolist()
    assert flexor.tile(strings(["a", "b"]), [2]).tolist() == [b"a", b"b"] * 2
    assert flexor.gather(tf.constant(["a", "b"]), 1).numpy() == b"b"


def test_mixed_dtypes_follow_the_framework():
    pairs = [("int32", "float32"), ("uint8", "int8"), ("float16", "float32"), ("bool", "int32")]
    for make, maximum in [(np.asarray, np.maximum), (to_torch, torch.maximum), (jnp.asarray, jnp.maximum)]:
        for first, second in pairs:
            x, y = make(np.ones(2, first)), make(np.ones(2, second))
            assert flexor.maximum(x, y).dtype == maximum(x, y).dtype
        x = make(i32([1]))
        assert flexor.add(x, 0.5).dtype == (x + 0.5).dtype
    with pytest.raises(ValueError, match="int32 and float32"):
        flexor.maximum(tf.constant([1]), tf.constant([1.0]))
    with pytest.raises(TypeError):
        flexor.maximum(tf.constant([1]), 0.5)


def test_the_elements_of_a_tensor_on_another_device_are_refused():
    with pytest.raises(ValueError, match=r"on meta.*\.cpu\(\)"):
        flexor.Variable(torch.ones(1, device="meta"))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones(1), torch.ones(1), "numpy.ndarray and torch.Tensor"),
        (tf.ones(1), jnp.ones(1), "EagerTensor and jax"),
        (1, [2.0], "needs an array.*int and list"),
        (np.ones(1), {1}, "'y' is a set"),
        (np.ma.masked_array([1]), 1, "MaskedArray"),
        (torch.ones(1).to_sparse(), 1, "to_dense"),
        (np.ones(2), np.ones(3), r"^maximum: cannot broadcast \[2\] with \[3\]"),
        (np.ones(1, "datetime64[s]"), np.ones(1, "datetime64[s]"), "no dtype datetime64"),
        (np.ones(1, complex), 1, "not supported on complex128"),
    ],
)
def test_refusals_name_the_cause(x, y, message):
    with pytest.raises(ValueError, match=message):
        flexor.maximum(x, y)


def test_arguments_are_checked_as_pythons_are():
    x = floats(2)
    for call in [
        lambda: flexor.maximum(x),
        lambda: flexor.maximum(x, x, x),
        lambda: flexor.maximum(x, x=x),
        lambda: flexor.maximum(x, x, z=1),
    ]:
        with pytest.raises(TypeError, match=r"maximum\(\)"):
            call()
    with pytest.raises(ValueError, match="'values' must not be empty"):
        flexor.stack([])


def test_importing_imports_no_framework():
    code = "import sys, flexor; assert not {'tensorflow', 'torch', 'jax', 'dask'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@every_kind
def test_a_models_results_are_of_the_callers_kind(make, result_type):
    with tf.Graph().as_default() as graph:
        tf.add(*(tf.compat.v1.placeholder(tf.float32, [None], name) for name in "xy"), "sum")
    (result,) = load_graph(graph.as_graph_def())(x=[1, 2], y=make(f32([3, 4]))).values()
    assert isinstance(result, result_type) and to_numpy(result).tolist() == [4, 6]


def test_ops_work_inside_tf_function_with_static_shapes():
    scale = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32)])
    def run(x, ids):
        results = [
            flexor.segment_max(flexor.multiply(x, scale), ids, 2, fill=-1),
            flexor.maximum(x, 2),
            flexor.reshape(x, [tf.shape(x)[0], 1, 3]),
            flexor.reduce_sum(flexor.stack([x, x]), tf.constant(1)),
        ]
        assert [result.shape.as_list() for result in results] == [[2, 3], [None, 3], [None, 1, 3], [2, 3]]
        return results

    assert [result.numpy().tolist() for result in run([[1.0, 2, 3]], [1])] == [
        [[-1, -1, -1], [2, 4, 6]],
        [[2, 2, 3]],
        [[[1, 2, 3]]],
        [[1, 2, 3]] * 2,
    ]
