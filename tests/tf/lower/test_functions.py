"""Functions are found, given their arguments and run as in TensorFlow, or are refused by name."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal
from tensorflow.python.framework.function import Defun
from tensorflow.python.ops import gen_functional_ops

import flexor
from support.models import v1
from support.text_graphs import FLOAT, X, attributes, definition, function, graph, in_flexor, in_tensorflow, inner, node

GENERIC, LIST, MIXED = 'type_attr: "T"', 'type_attr: "T" number_attr: "N"', 'type_list_attr: "L"'
DECLARE_T, DECLARE_N = 'attr { name: "T" type: "type" }', 'attr { name: "N" type: "int" }'
T, N = 'placeholder: "T"', 'placeholder: "N"'
ONE = "tensor { dtype: DT_INT32 tensor_shape {} int_val: 1 }"

THREE = function(
    "three",
    {"a": FLOAT},
    {"minus": (FLOAT, "m:y:0"), "square": (FLOAT, "s:y:0"), "size": (FLOAT, "b:y:0")},
    *(inner(name, op, "a", T=FLOAT) for name, op in [("m", "Neg"), ("s", "Square"), ("b", "Abs")]),
)
ROWS = function(
    "rows",
    {"a": GENERIC},
    {"parts": (LIST, "u:output"), "whole": (GENERIC, "m:y:0")},
    inner("u", "Unpack", "a", T=T, num=N, axis='placeholder: "along"'),
    inner("m", "Neg", "a", T=T),
    signature=DECLARE_T + DECLARE_N + 'attr { name: "along" type: "int" default_value { i: 0 } }',
)
JOIN = function(
    "join",
    {"parts": LIST, "last": GENERIC},
    {"sum": (GENERIC, "d:z:0")},
    inner("p", "Pack", "parts", T=T, N=N),
    inner("s", "Mul", "p:output:0", "parts:1", T=T),
    inner("d", "Sub", "s:z", "last", T=T),
    signature=DECLARE_T + DECLARE_N,
)
PASS = function(
    "pass",
    {"all": MIXED},
    {"same": (MIXED, "i:output")},
    inner("i", "IdentityN", "all", T='placeholder: "L"'),
    signature='attr { name: "L" type: "list(type)" }',
)
FLOATS = "list { type: [DT_FLOAT] }"
LEAK = function(
    "leak",
    {"a": FLOAT},
    {"b": (FLOAT, "l:activations:0")},
    inner("l", "LeakyRelu", "a", T=FLOAT, alpha='placeholder: "slope"'),
    signature='attr { name: "slope" type: "float" }',
)
LEAK_BY_SHARE = f"""func {{ name: "leak" {attributes(slope='placeholder: "share"')} }}"""
FORWARD = function(
    "forward",
    {"a": FLOAT},
    {"b": (FLOAT, "c:output:0")},
    inner("c", "PartitionedCall", "a", Tin=FLOATS, Tout=FLOATS, f=LEAK_BY_SHARE),
    signature='attr { name: "share" type: "float" }',
)


def around(result, *nodes, kind=FLOAT):
    """A graph that calls a function of these nodes, whose argument is a."""
    outer = function("outer", {"a": FLOAT}, {"b": (kind, result)}, *nodes)
    return graph(node("y", "outer", "x"), functions=[outer, THREE, ROWS, JOIN, PASS, LEAK, FORWARD])


CALL = inner("c", "three", "a")
SPLIT = inner("r", "rows", "a", T=FLOAT, N="i: 2")
COLUMNS = inner("r", "rows", "a", T=FLOAT, N="i: 3", along="i: 1")
TOP = inner("k", "Const", dtype="type: DT_INT32", value=ONE), inner("t", "TopKV2", "a", "k:output:0", T=FLOAT)
TWO_FLOATS = "list { type: [DT_FLOAT, DT_FLOAT] }"

VALID = {
    "first output": around("c:minus:0", CALL),
    "second output": around("c:square:0", CALL),
    "output with no index": around("c:size", CALL),
    "item of a list": around("r:parts:1", SPLIT),
    "output after a list": around("r:whole:0", SPLIT),
    "attribute in place of its default": around("r:parts:2", COLUMNS),
    "one function with two sets of attributes": around(
        "second:b:0", inner("first", "leak", "a", slope="f: 0.5"), inner("second", "leak", "first:b:0", slope="f: 3")
    ),
    "list as an argument": around("j:sum:0", SPLIT, inner("j", "join", "r:parts", "a", T=FLOAT, N="i: 2")),
    "list of types": around("p:same:1", CALL, inner("p", "pass", "a", "c:square:0", L=TWO_FLOATS)),
    "attribute handed on": around("f:b:0", inner("f", "forward", "a", share="f: 0.25")),
    "equal functions of one name": graph(node("y", "three", "x"), functions=[THREE, THREE]),
}


@pytest.mark.parametrize("name", VALID)
def test_what_tensorflow_runs(name, tmp_path):
    message = definition(VALID[name])
    for content in (message, VALID[name]):
        assert_array_equal(in_flexor(content, tmp_path), in_tensorflow(message))


INVALID = {
    "three has no output named 'cube'": around("c:cube:0", CALL),
    "'c', and does not say to which": around("c", CALL),
    "'c:minus:1', but that list has 1 tensor": around("c:minus:1", CALL),
    "'r:parts:2', but that list has 2 tensors": around("r:parts:2", SPLIT),
    "Neg has no output named 'z'": around("m:z:0", inner("m", "Neg", "a", T=FLOAT)),
    "TopKV2 has no output named 'value'": around("t:value:0", *TOP),
    "'t:values:1', but that list has 1 tensor": around("t:values:1", *TOP, kind="type: DT_INT32"),
    "an argument has no named outputs": around("a:output:0"),
    "returns 2 tensors as 'b'": around("r:parts", SPLIT),
    "'b' of 'outer' must be float32, not int32": around("t:indices:0", *TOP),
    "'a' of 'three' must be float32, not int32": around("c:minus:0", *TOP, inner("c", "three", "t:indices:0")),
    "gives 2 arguments to 'three', which takes 1": around("c:minus:0", inner("c", "three", "a", "a")),
    "lacks the attribute 'N', which the function 'rows' needs": around("r:whole:0", inner("r", "rows", "a", T=FLOAT)),
    "'N' must be int, not float": around("r:whole:0", inner("r", "rows", "a", T=FLOAT, N="f: 2")),
    "'axis' stands for 'where'": graph(node("y", "Pack", "x", T=FLOAT, N="i: 1", axis='placeholder: "where"')),
    "'x:output:0', which it does not have": graph(node("y", "Neg", "x:output:0", T=FLOAT)),
    "function 'absent', which the graph does not have": graph(
        node("y", "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f='func { name: "absent" }')
    ),
    "gives 3 values, but its Tout lists 1": graph(
        node("y", "PartitionedCall", "x", Tin=FLOATS, Tout=FLOATS, f='func { name: "three" }'), functions=[THREE]
    ),
    "two different functions are named 'three'": graph(
        node("y", "three", "x"), functions=[THREE, THREE.replace("Neg", "Exp")]
    ),
    "'Neg' has the name of an op": graph(node("y", "Neg", "x", T=FLOAT), functions=[THREE.replace("three", "Neg")]),
}


@pytest.mark.parametrize("message", INVALID)
def test_what_tensorflow_refuses(message, tmp_path):
    with pytest.raises(tf.errors.OpError):
        in_tensorflow(definition(INVALID[message]))
    with pytest.raises(flexor.ModelError, match=message):
        in_flexor(definition(INVALID[message]), tmp_path)


NUMBERS = itertools.count()


def add_unheeded(handle, x):
    tf.raw_ops.AssignAddVariableOp(resource=handle, value=x)
    return tf.identity(x)


def old_function(body):
    return Defun(tf.resource, tf.float32, func_name=f"f{next(NUMBERS)}")(body)


def add_in_a_branch(handle, x):
    unused, taken = tf.raw_ops.Switch(data=x, pred=x > 0)
    add_unheeded(handle, taken), add_unheeded(handle, 10 * unused)
    return x


def add_in_a_loop(handle, x):
    def body(i):
        with tf.control_dependencies([tf.raw_ops.AssignAddVariableOp(resource=handle, value=i)]):
            return i + 1

    v1.disable_control_flow_v2()
    try:
        tf.while_loop(lambda i: i < 4, body, [x])
    finally:
        v1.enable_control_flow_v2()
    return x


def call_by(op):
    return lambda handle, x: op([handle, x], [tf.float32], old_function(add_unheeded))[0]


CALLERS = {
    "name": lambda handle, x: old_function(add_unheeded)(handle, x),
    "name, unheeded": lambda handle, x: old_function(lambda h, y: (old_function(add_unheeded)(h, y), y)[1])(handle, x),
    "name, with a branch": lambda handle, x: old_function(add_in_a_branch)(handle, x),
    "name, with a loop": lambda handle, x: old_function(add_in_a_loop)(handle, x),
    "StatefulPartitionedCall": call_by(gen_functional_ops.stateful_partitioned_call),
    "PartitionedCall": call_by(gen_functional_ops.partitioned_call),
    "If": call_by(lambda inputs, types, f: gen_functional_ops._if(inputs[1] > 0, inputs, types, f, f)),
    "Case": call_by(lambda inputs, types, f: gen_functional_ops.case(tf.cast(inputs[1], "int32"), inputs, types, [f])),
    "While": lambda handle, x: gen_functional_ops._while(
        [handle, x], old_function(lambda h, y: y < 4), old_function(lambda h, y: (h, add_unheeded(h, y) + 1))
    )[1],
}


def read_after(call, lowered=False):
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [], "x")
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="total")
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=x)]):
            called = call(handle, x)
        with tf.control_dependencies([called]):
            tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32, name="y")
    message = built.as_graph_def()
    for caller in message.node:
        if caller.name == called.op.name:
            caller.attr["_lower_using_switch_merge"].b = lowered
    return message


@pytest.mark.parametrize("lowered", [False, True])
@pytest.mark.parametrize("caller", CALLERS)
def test_effects_that_a_function_does_not_list(caller, lowered, tmp_path):
    message = read_after(CALLERS[caller], lowered)
    assert in_flexor(message, tmp_path, np.float32(2)) == in_tensorflow(message, 2)


def test_an_unlisted_effect_that_fails_or_is_not_supported(tmp_path):
    message = read_after(lambda *inputs: old_function(lambda h, x: (tf.Assert(x < 0, [x]), x)[1])(*inputs))
    with pytest.raises(tf.errors.InvalidArgumentError):
        in_tensorflow(message, 2)
    with pytest.raises(flexor.InputError, match="assertion failed"):
        in_flexor(message, tmp_path, np.float32(2))

    destroy = lambda h, x: (tf.raw_ops.DestroyResourceOp(resource=h), x)[1]  # noqa: E731
    with pytest.raises(flexor.UnsupportedError, match="DestroyResourceOp"):
        in_flexor(read_after(lambda *inputs: old_function(destroy)(*inputs)), tmp_path)


def test_attributes_that_grow_without_end_are_refused(tmp_path):
    twice = f"""func {{ name: "grow" {attributes(a='placeholder: "g"', b='placeholder: "g"')} }}"""
    grow = function("grow", {"a": FLOAT}, {"b": (FLOAT, "c:b:0")}, inner("c", "grow", "a", g=twice))
    with pytest.raises(flexor.UnsupportedError, match="past the limit"):
        in_flexor(graph(node("y", "grow", "x", g="i: 1"), functions=[grow]), tmp_path, X)
