"""An attribute, dtype or version is read as TensorFlow reads it, or is refused by name."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import flexor
from support import models
from support.text_graphs import FLOAT, X, definition, graph, in_flexor, in_tensorflow, node

KINDS = {
    "int": "i: 1",
    "float": "f: 1",
    "bool": "b: true",
    "string": 's: "1"',
    "type": "type: DT_INT32",
    "shape": "shape {}",
    "tensor": "tensor { dtype: DT_INT32 }",
    "func": 'func { name: "f" }',
    "list(int)": "list { i: 1 }",
    "list(float)": "list { f: 1 }",
    "list(type)": "list { type: DT_INT32 }",
}
READERS = {
    ("axis", "int"): lambda value: node("y", "Pack", "x", T=FLOAT, N="i: 1", axis=value),
    ("alpha", "float"): lambda value: node("y", "LeakyRelu", "x", T=FLOAT, alpha=value),
    ("transpose_a", "bool"): lambda value: node("y", "MatMul", "x", "x", T=FLOAT, transpose_a=value),
    ("fill", "string"): lambda value: node("y", "AsString", "x", T=FLOAT, fill=value),
    ("out_type", "type"): lambda value: node("y", "Shape", "x", T=FLOAT, out_type=value),
    ("shape", "shape"): lambda value: node("y", "EnsureShape", "x", T=FLOAT, shape=value),
    ("value", "tensor"): lambda value: node("y", "Const", dtype=KINDS["type"], value=value),
    ("f", "func"): lambda value: node("y", "PartitionedCall", "x", f=value),
    ("squeeze_dims", "list(int)"): lambda value: node("y", "Squeeze", "x", T=FLOAT, squeeze_dims=value),
    ("boundaries", "list(float)"): lambda value: node("y", "Bucketize", "x", T=FLOAT, boundaries=value),
}


@pytest.mark.parametrize(("name", "wanted"), READERS)
def test_an_attribute_of_another_kind(name, wanted, tmp_path):
    for kind, value in (KINDS | ({} if "list" in wanted else {"empty": ""})).items():
        if kind != wanted:
            with pytest.raises(flexor.ModelError) as refusal:
                in_flexor(graph(READERS[name, wanted](value)), tmp_path)
            assert f"attribute '{name}' must be {wanted}, not {kind}" in str(refusal.value)


def constant(name, *sizes):
    dims = " ".join(f"dim {{ size: {size} }}" for size in sizes)
    return node(
        name, "Const", dtype=FLOAT, value=f"tensor {{ dtype: DT_FLOAT tensor_shape {{ {dims} }} float_val: 2 }}"
    )


def window(op, **values):
    values = {"T": FLOAT, "strides": "list { i: [1, 1, 1, 1] }", "padding": 's: "VALID"'} | values
    inputs = ["image"] if "ksize" in values else ["image", "filter"]
    filters = constant("filter", 2, 2, 1, *[1] * (op == "Conv2D"))
    return graph(constant("image", 1, 4, 4, 1), filters, node("y", op, *inputs, "^x", **values))


def variables(second, read):
    handle = {"shared_name": 's: "v"', "shape": "shape { unknown_rank: true }"}
    return graph(
        node("first", "VarHandleOp", dtype=FLOAT, **handle),
        node("set", "AssignVariableOp", "first", "x", dtype=FLOAT),
        node("second", "VarHandleOp", "^set", dtype=second, **handle),
        node("y", "ReadVariableOp", "second", dtype=read),
    )


NEGATION = node("y", "Neg", "x", T=FLOAT)
TWOS = "list { i: [1, 2, 2, 1] }"
REFUSED = {
    "'T' is int32, but none of its tensors": graph(node("y", "Neg", "x", T="type: DT_INT32")),
    "'T' must be type, not string": graph(node("y", "Neg", "x", T='s: "float"')),
    "unknown dtype 77": graph(node("y", "Cast", "x", SrcT=FLOAT, DstT="type: 77")),
    "'x' cannot be an input.*'shape' must be shape": graph(NEGATION).replace(
        "attr {", 'attr { key: "shape" value { list { i: [2, 3] } } } attr {', 1
    ),
    "dtype is float32, but its value is of int32": graph(node("y", "Const", dtype=FLOAT, value=KINDS["tensor"])),
    "dtype is int32, but the variable 'v' is of float32": variables(FLOAT, KINDS["type"]),
    "'v' is already one of float32": variables(KINDS["type"], KINDS["type"]),
    "padding 'same'": window("Conv2D", padding='s: "same"'),
    "'padding' holds a NUL": window("Conv2D", padding=r's: "SAME\000R"'),
    "data_format 'NDHWC'": window("Conv2D", data_format='s: "NDHWC"'),
    "padding is not EXPLICIT": window("Conv2D", explicit_paddings="list { i: [0, 0, 1, 1, 1, 1, 0, 0] }"),
    "lacks the attribute 'rates'": window("Dilation2D"),
    "version 99999 or later": graph(NEGATION, versions="min_consumer: 99999"),
    "bad_consumers": graph(NEGATION, versions=f"bad_consumers: [2474, {tf.version.GRAPH_DEF_VERSION}]"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_tensorflow_refuses(message, tmp_path):
    with pytest.raises(tf.errors.OpError):
        in_tensorflow(definition(REFUSED[message]))
    with pytest.raises((flexor.ModelError, flexor.UnsupportedError), match=message):
        in_flexor(definition(REFUSED[message]), tmp_path)


def truths(content):
    value = f'tensor {{ dtype: DT_BOOL tensor_shape {{ dim {{ size: 3 }} }} tensor_content: "{content}" }}'
    flags = node("flags", "Const", dtype="type: DT_BOOL", value=value)
    return graph(flags, node("y", "Cast", "flags", "^x", SrcT="type: DT_BOOL", DstT=FLOAT))


ACCEPTED = {
    "an empty value as a list": graph(node("y", "Squeeze", "x", T=FLOAT, squeeze_dims="")),
    "an attribute that no op has": graph(node("y", "Neg", "x", T=FLOAT, novelty="i: 1")),
    "an attribute of another op": window("MaxPool", ksize=TWOS, dilations=TWOS, rates=TWOS),
    "a version that is old enough": graph(NEGATION, versions="min_consumer: 12 bad_consumers: 13"),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_tensorflow_accepts(name, tmp_path):
    message = definition(ACCEPTED[name])
    assert_array_equal(in_flexor(message, tmp_path), in_tensorflow(message), strict=True)


def test_the_last_attribute_of_a_name_counts(tmp_path):
    message = definition(graph())
    encoded = (
        b"".join(
            definition(node("y", "LeakyRelu", T=FLOAT, alpha=f"f: {alpha}")).node[0].SerializeToString()
            for alpha in (0.25, 0.5)
        )
        + tf.compat.v1.NodeDef(input=["x"]).SerializeToString()
    )
    content = message.SerializeToString() + bytes([0x0A, len(encoded)]) + encoded
    assert_array_equal(in_flexor(content, tmp_path), in_tensorflow(message.FromString(content)))
    assert_array_equal(in_flexor(content, tmp_path), np.maximum(X, X / 2))


def test_any_byte_but_zero_is_true(tmp_path):
    assert_array_equal(in_flexor(truths(r"\377\000\002"), tmp_path), [1, 0, 1])


def test_anonymous_variables_are_apart(tmp_path):
    with tf.Graph().as_default() as built:
        x = tf.compat.v1.placeholder(tf.float32, [2, 3], "x")
        anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
        first, second = (tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[2, 3], shared_name=anonymous) for _ in "12")
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=first, value=x)]):
            last = tf.raw_ops.AssignVariableOp(resource=second, value=-x)
        with tf.control_dependencies([last]):
            tf.raw_ops.ReadVariableOp(resource=first, dtype=tf.float32, name="y")
    assert_array_equal(in_flexor(built.as_graph_def(), tmp_path), in_tensorflow(built.as_graph_def()))


def test_an_output_of_an_unknown_encoding(tmp_path):
    folder = models.dense_v1(tmp_path / "model")
    with models.edited(folder) as saved:
        saved.meta_graphs[0].signature_def["serving_default"].outputs["other"].composite_tensor.SetInParent()
    with pytest.raises(flexor.UnsupportedError, match="output 'other' is not a tensor"):
        flexor.load(folder)
    assert_array_equal(flexor.load(folder, outputs="y")(x=models.X)["y"], models.Y)
