"""Eager contexts: their cached programs, their functions and their random state."""

import re

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import function_pb2

from support import models
from support.clients import run

PAIR = tf.TensorSpec([2], tf.int32)
GENERIC = """
signature {
  name: "generic" input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" }
  attr { name: "T" type: "type" }
}
node_def { name: "negated" op: "Neg" input: "x" attr { key: "T" value { placeholder: "T" } } }
ret { key: "y" value: "negated:y:0" }
"""


@pytest.fixture
def define(tmp_path):
    def write(name, body, *specs, file=None):
        definition = function_pb2.FunctionDef()
        definition.CopyFrom(tf.function(body, autograph=False).get_concrete_function(*specs).function_def)
        definition.signature.name = name
        return models.write(tmp_path / (file or name), definition.SerializeToString())

    return write


def accumulate(variable, step):
    tf.raw_ops.AssignAddVariableOp(resource=variable, value=step)
    return tf.raw_ops.ReadVariableOp(resource=variable, dtype=tf.int32)


@pytest.mark.parametrize(
    "scenario", ["eager_again", "eager_reseeding", "eager_threads", "eager_inquiries", "log_listeners"]
)
def test_with_no_function(compare, scenario):
    compare(scenario)


def test_one_program_serves_all_sizes_and_values_until_the_caches_are_cleared(clients):
    assert re.findall(r"compiled in turn \[(\d)\]", run(clients["ours"], "eager_compilations").stderr) == ["0", "4"]


def test_functions(compare, define, tmp_path):
    vector = tf.TensorSpec([None], tf.int32)
    compare(
        "eager_functions",
        define("twice", lambda x: x * x * x, vector, file="other"),
        define("twice", lambda x: x + x, vector),
        define("small", lambda x: x[0] < 30, vector),
        define("accumulate", accumulate, tf.TensorSpec([], tf.resource), PAIR),
        define("draw", lambda: tf.raw_ops.RandomUniform(shape=[2], dtype=tf.float32, seed=3)),
        models.write(tmp_path / "generic", text_format.Parse(GENERIC, function_pb2.FunctionDef()).SerializeToString()),
    )


def test_what_a_handle_cannot_stand_for_is_refused(clients, define):
    def listed(variable, step):
        return tf.raw_ops.TensorListFromTensor(tensor=accumulate(variable, step), element_shape=-1)

    function = define("listed", listed, tf.TensorSpec([], tf.resource), PAIR)
    done = run(clients["ours"], "eager_list_with_state", function)
    assert done.stdout.endswith("listed: code 12\nReadVariableOp: code 3\n")
    assert "gives a list and has the stateful op" in done.stderr and "another context" in done.stderr
