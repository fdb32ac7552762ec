"""fx_model_signature_def, whose bytes TensorFlow must read as it reads the file's."""

import collections
import contextlib
import ctypes

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2
from tensorflow.python.saved_model import nested_structure_coder

from support.command import BUILD
from support.tracing import save_traced

library = ctypes.CDLL(str(BUILD / "libflexor.so"))
library.fx_model_load.restype = library.fx_model_signature_def.restype = ctypes.c_void_p


class String(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))


@contextlib.contextmanager
def loaded(path):
    model = ctypes.c_void_p()
    assert not library.fx_model_load(bytes(path), None, ctypes.byref(model))
    yield model
    library.fx_model_free(model)


def entries_of(model):
    """The name, address and size of each."""
    entries, name, serialised = [], ctypes.c_char_p(), String()
    while True:
        index = ctypes.c_size_t(len(entries))
        assert not library.fx_model_signature_def(model, index, ctypes.byref(name), ctypes.byref(serialised))
        if name.value is None:
            return entries
        entries.append((name.value.decode(), serialised.data, serialised.size))


def definitions_in(path):
    with loaded(path) as model:
        parse = meta_graph_pb2.SignatureDef.FromString
        return [(name, parse(ctypes.string_at(data, size))) for name, data, size in entries_of(model)]


@pytest.fixture(scope="module")
def saved():
    """A model with each kind of tensor that a signature can hold."""
    with tf.Graph().as_default() as graph:
        v1 = tf.compat.v1
        inputs = {
            "dense": v1.placeholder("float32", [None, 0, 3]),
            "scalar": v1.placeholder("string", []),
            "any": v1.placeholder("int64"),
            "large": v1.placeholder("float32", [2000]),
            "sparse": v1.sparse_placeholder("float64", [None, None]),
            "ragged": v1.ragged.placeholder("int32", 2, []),
        }
        infos = {name: v1.saved_model.build_tensor_info(tensor) for name, tensor in inputs.items()}
    message = saved_model_pb2.SavedModel(saved_model_schema_version=1)
    meta = message.meta_graphs.add(graph_def=graph.as_graph_def())
    serving = meta.signature_def["serving_default"]
    serving.CopyFrom(v1.saved_model.build_signature_def(infos, infos, "tensorflow/serving/classify"))
    serving.inputs["dense"].tensor_shape.dim[0].name = "batch"
    serving.defaults["scalar"].CopyFrom(tf.make_tensor_proto(b"\0\xff"))
    serving.defaults["any"].CopyFrom(tf.make_tensor_proto(-3, "int64"))
    serving.defaults["large"].CopyFrom(tf.make_tensor_proto(np.arange(2000, dtype="float32")))
    state = collections.namedtuple("Pair", "left right")(tf.TensorSpec([None], name="left"), {"on": False, "n": 0})
    spec = serving.outputs["ragged"].composite_tensor.type_spec
    spec.type_state.CopyFrom(nested_structure_coder.encode_structure(state))
    meta.signature_def["empty"].SetInParent()
    meta.signature_def["__saved_model_train_op"].outputs["op"].name = "NoOp"
    return message


@pytest.mark.parametrize("name", ["saved_model.pb", "saved_model.pbtxt"])
def test_they_equal_the_files(saved, tmp_path, name):
    text = name.endswith("txt")
    (tmp_path / name).write_bytes(text_format.MessageToBytes(saved) if text else saved.SerializeToString())
    assert definitions_in(tmp_path) == sorted(saved.meta_graphs[0].signature_def.items())


def test_the_last_of_one_key_counts(saved, tmp_path):
    meta = text_format.MessageToString(saved.meta_graphs[0])
    again = 'signature_def { key: "empty" value { method_name: "last" } } signature_def { key: "serving_default" }'
    (tmp_path / "saved_model.pbtxt").write_text(f"meta_graphs {{ {meta} {again} }}")
    assert [(name, definition.method_name) for name, definition in definitions_in(tmp_path)] == [
        ("__saved_model_train_op", ""),
        ("empty", "last"),
        ("serving_default", ""),
    ]


def test_they_are_made_once(saved, tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    with loaded(tmp_path) as model:
        assert entries_of(model) == entries_of(model)


def test_a_graph_def_has_none(tmp_path):
    assert definitions_in(save_traced(tmp_path, lambda x: x + 1, x=[None])) == []
