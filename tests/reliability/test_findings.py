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
