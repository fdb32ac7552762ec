"""Statuses and tensors, and when a failure is found."""

import numpy as np
import pytest
import tensorflow as tf

from support import models
from support.clients import run


@pytest.mark.parametrize("scenario", ["statuses", "tensor_shapes", "late_failures", "compiler_option"])
def test_with_no_model(compare, scenario):
    compare(scenario)


def test_tensors_from_messages(compare, tmp_path):
    messages = {
        "packed": tf.make_tensor_proto(np.arange(6, dtype="float32").reshape(2, 3)),
        "repeated": tf.make_tensor_proto(5, tf.int64, [3]),
        "half": tf.make_tensor_proto([1.5, 2], tf.float16),
        "quantised": tf.make_tensor_proto([(3,)], tf.qint8),
        "texts": tf.make_tensor_proto(["short", "a text that is too long to be stored in place"]),
    }
    files = {name: message.SerializeToString() for name, message in messages.items()}
    compare("tensor_from_proto", *(models.write(tmp_path / name, contents) for name, contents in files.items()))


def test_a_bad_message_leaves_the_tensor_as_it_was(clients, tmp_path):
    cut = tf.make_tensor_proto(np.ones(4, "float32"))
    cut.tensor_content = cut.tensor_content[:-1]
    negative = tf.make_tensor_proto([1.0])
    negative.tensor_shape.dim[0].size = -2
    for contents in [cut.SerializeToString(), negative.SerializeToString(), b"", b"\xff\xff\xff"]:
        models.write(tmp_path / "bad", contents)
        done = run(clients["ours"], "tensor_from_proto", "bad", cwd=tmp_path)
        assert done.stdout == "bad: code 3\n  type 3, 8 bytes, shape 2:00000007 00000008 \n"


def test_a_shape_that_outgrows_its_memory_is_refused(clients):
    done = run(clients["ours"], "tensor_outgrown")
    assert done.stdout == "a handle: code 3\na bitcast: code 3\n"
    assert done.stderr.count("TF_SetShape") == 2


def test_servers_and_plug_ins_are_refused_by_name(clients):
    done = run(clients["ours"], "servers_and_plug_ins")
    assert done.stdout == "a server: code 12\na file system: code 12\n"
    assert "TF_NewServer" in done.stderr and "TF_RegisterFilesystemPlugin" in done.stderr
