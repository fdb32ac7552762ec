"""Protobuf's text format reads as the binary one does."""

import pytest
import tensorflow as tf
from google.protobuf import text_format
from numpy.testing import assert_array_equal

import flexor
from support import data, models
from support.harness import assert_same
from support.models import X, Y


def load(folder, text, **options):
    return flexor.load(models.write(folder / "graph.pbtxt", text), **options)


def constant(dtype, fields):
    return f"""node {{ name: "c" op: "Const" attr {{ key: "dtype" value {{ type: {dtype} }} }}
        attr {{ key: "value" value {{ tensor {{ dtype: {dtype} {fields} }} }} }} }}"""


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "# é {\n" + text.replace("\n", ' # "a comment }\n') + "# the end",
        lambda text: text.replace(" {", ": <").replace("}", ">;").replace('"', "'"),
        lambda text: text.replace(
            "node {", 'node { new { a: [1, -2e-3] b: "}" [x.y/z.Z] { c: C } d [{}, <>] } e: -inf,'
        ),
        lambda text: text.replace("\n", " "),
    ],
)
def test_layouts(tmp_path, change):
    assert_array_equal(load(tmp_path, change(str(models.frozen())))(x=X)["y:0"], Y)


@pytest.mark.parametrize("short", [False, True])
def test_constants_of_every_dtype(tmp_path, short):
    arrays = [data.extremes(dtype) for dtype in data.FLOATS + data.INTEGERS]
    arrays += [data.values(dtype, 9) for dtype in ["bool", "string", *data.COMPLEX]]
    arrays += [item for array in arrays for item in array.reshape(-1, 1)]  # One element is listed, and not packed.
    with tf.Graph().as_default() as graph:
        names = [tf.constant(array).name for array in arrays]
    text = text_format.MessageToString(graph.as_graph_def(), use_short_repeated_primitives=short)
    outputs = load(tmp_path, text, outputs=names)()
    for name, array in zip(names, arrays, strict=True):
        assert_same(outputs[name], array, 0)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("DT_INT32", "int_val: [0x1F, -010] int_val: - 3"),
        ("DT_FLOAT", "float_val: [1f, -.5e+1, -Infinity]"),
        ("DT_BOOL", "bool_val: [t, False, 1]"),
        ("DT_STRING", r"""string_val: ["a" 'b"' "\n\0\377\x41", "\u00e9\U0001F600é"]"""),
    ],
)
def test_spellings(tmp_path, dtype, values):
    text = constant(dtype, "tensor_shape { dim { size: 4 } } " + values)
    expected = tf.make_ndarray(
        text_format.Parse(text.replace("- 3", "-3"), models.v1.GraphDef()).node[0].attr["value"].tensor
    )
    assert_same(load(tmp_path, text, outputs="c")()["c"], expected, 0)


def test_a_saved_model_with_functions(tmp_path):
    with models.edited(models.dense_v2(tmp_path)) as saved:
        models.write(
            tmp_path / "saved_model.pbtxt",
            text_format.MessageToString(saved, descriptor_pool=saved.DESCRIPTOR.file.pool),
        )
    (tmp_path / "saved_model.pb").unlink()
    assert_array_equal(flexor.load(tmp_path)(x=X)["y"], Y)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'node {\r\n  name: "é" op: Const\r\n}',
            "line 2, column 17: expected a quoted string for 'op', but found `Const`",
        ),
        ('node {\n name: "a"\n', "line 3, column 1: .* the end of the file. Is it cut off"),
        ('node {\n name: "a\n}', "line 2, .* a string that its line does not close"),
        (r'node { name: "a\q" }', "line 1, column 16: expected a valid escape"),
        (constant("DT_FLAOT", ""), "line 1, .* a dtype such as DT_FLOAT"),
        (constant("DT_INT32", "int_val: 2147483648"), "line 2, .* fits 32 bits"),
        (constant("DT_FLOAT", "float_val: 1.2.3"), "line 2, .* a number for 'float_val'"),
        (constant("DT_FLOAT", "float_vals: 1"), "line 2, .* but found `float_vals`"),
        pytest.param("node " + "{ a " * 100_000, "at most 100 deep", id="nesting"),
        ("node {}".encode("utf-16"), "UTF-16 text. Save it as UTF-8"),
    ],
)
def test_errors_give_the_place(tmp_path, text, message):
    with pytest.raises(flexor.ModelError, match="graph.pbtxt'.*" + message):
        load(tmp_path, text)
