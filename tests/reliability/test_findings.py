"""The kinds of fault that fuzzing has found."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import hostile, models
from support.command import EXAMPLES, refusal_of

v1 = tf.compat.v1


def test_a_run_that_fails_after_a_training_step_leaves_the_variable_free(tmp_path):
    def build(x):
        weights = v1.Variable([1.0, 2.0], use_resource=True)
        with tf.control_dependencies([weights.initializer]):
            step = tf.raw_ops.ResourceApplyGradientDescent(var=weights.handle, alpha=0.5, delta=[1.0, 1.0])
        with tf.control_dependencies([step]):
            return tf.reshape(tf.concat([weights.read_value(), x], 0), [3])

    model = flexor.load(hostile.saved(tmp_path / "graph.pb", build, x=(tf.float32, [None])), outputs="y")
    with pytest.raises(flexor.InputError, match="Reshape"):
        model(x=[7, 8])
    assert model(x=[7])["y"].tolist() == [0.5, 1.5, 7]


def test_booleans_in_a_file_are_0_or_1(tmp_path):
    graph = hostile.Graph()
    graph.y = graph.add("Cast", graph.add("Const", value=np.ones(3, bool)), DstT=tf.int32)
    graph.nodes[1].attr["value"].tensor.CopyFrom(tf.make_tensor_proto([], tf.bool))
    graph.nodes[1].attr["value"].tensor.tensor_shape.dim[0].size = 3
    graph.nodes[1].attr["value"].tensor.tensor_content = b"\0\2\xff"
    assert flexor.load(graph.write(tmp_path / "graph.pb"), outputs="n1")()["n1"].tobytes() == b"\0\1\1"


def test_an_array_cannot_claim_more_than_its_file_could_hold(tmp_path):
    header = b"{'descr': '<U0', 'fortran_order': False, 'shape': (2000000000,), }"
    path = models.write(tmp_path / "x.npy", b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header)
    assert "strings of no width" in refusal_of("run", EXAMPLES / "maximum/model", "--input", f"x={path}")


def test_ragged_values_need_an_axis(tmp_path):
    def build(x):
        return tf.raw_ops.RaggedTensorToTensor(
            shape=np.int64([2]),
            values=x,
            default_value=0.0,
            row_partition_tensors=[np.int64([0, 1])],
            row_partition_types=["ROW_SPLITS"],
        )

    with pytest.raises(flexor.InputError, match="cannot be a scalar"):
        flexor.load(hostile.saved(tmp_path / "graph.pb", build, x=(tf.float32, None)), outputs="y")(x=1.0)


@pytest.mark.parametrize("count", [2**63 - 1, -(2**63)])
def test_an_attribute_cannot_count_more_axes_than_there_can_be(tmp_path, count):
    graph = hostile.Graph()
    graph.y = graph.add("RaggedGather", graph.x, graph.x, graph.x, PARAMS_RAGGED_RANK=1, OUTPUT_RAGGED_RANK=count)
    with pytest.raises(flexor.UnsupportedError, match="past the limit of 12 axes"):
        flexor.load(graph.write(tmp_path / "graph.pb"), outputs="y")
