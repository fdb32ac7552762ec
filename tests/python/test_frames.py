"""A model takes a DataFrame by the names of its columns."""

import io
import sys
from decimal import Decimal

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from support import objects
from support.command import EXAMPLES, execute, output_of

CSV = """id,age,fare paid,deck,port,alone,note
7,22,7.25,3,S,False,
8,38,71.28,1,C,False,first
9,26,,3,Q,True,
12,54,51.86,1,"X, unknown",True,last
"""


def echo(**specs):
    """A model that gives back its inputs, each given as (dtype, shape)."""
    named = {name: tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in specs.items()}
    return flexor.load(tf.function(lambda **given: given, autograph=False).get_concrete_function(**named))


@pytest.fixture(scope="module")
def one():
    """For each dtype and shape, a function from a column to what the model is given."""
    models = {}

    def feed(column, dtype, shape=(None,), index=None):
        if (dtype, shape) not in models:
            models[dtype, shape] = echo(x=(dtype, shape))
        return models[dtype, shape](pd.DataFrame({"x": column}, index))["x"]

    return feed


@pytest.fixture(scope="module")
def passengers():
    dtypes = {"age": "float32", "fare_paid": "float32", "deck": "int32", "port": "string", "alone": "bool"}
    inputs = {name: keras.Input((1,), dtype=dtype, name=name) for name, dtype in dtypes.items()}
    features = [
        inputs["age"] / 50,
        keras.ops.nan_to_num(inputs["fare_paid"]) / 50,
        keras.layers.CategoryEncoding(4, "multi_hot")(inputs["deck"]),
        keras.layers.StringLookup(vocabulary=["S", "C", "Q"], output_mode="multi_hot")(inputs["port"]),
        keras.ops.cast(inputs["alone"], "float32"),
    ]
    joined = keras.layers.Concatenate()([keras.ops.cast(x, "float32") for x in features])
    model = keras.Model(inputs, keras.layers.Dense(2)(joined))
    defaults = [0.0, np.nan, 0, "", ""]
    rows = tf.io.decode_csv(CSV.splitlines()[1:], defaults, select_cols=[1, 2, 3, 4, 5])
    rows[-1] = rows[-1] == "True"
    return model, model({name: x[:, None] for name, x in zip(dtypes, rows, strict=True)}).numpy()


def test_a_csv_file_gives_what_tensorflow_does(passengers, tmp_path):
    keras_model, want = passengers
    (tmp_path / "rows.csv").write_text(CSV)
    keras_model.export(tmp_path / "model", verbose=False)
    frame = pd.read_csv(tmp_path / "rows.csv")
    for model in flexor.load(keras_model), flexor.load(tmp_path / "model"):
        for same in frame, frame.convert_dtypes(), frame.astype("category"), frame.astype(object), frame.iloc[:, ::-1]:
            assert_allclose(model(same)["output_0"], want, atol=1e-5)
        assert_allclose(model(frame.set_index("id")[::-1])["output_0"], want[::-1], atol=1e-5)
        assert model(pd.read_csv(io.StringIO(CSV.splitlines()[0])))["output_0"].shape == (0, 2)
        with pytest.raises(flexor.InputError, match=r"no columns 'age', 'port'\. Its columns are: 'id', 'fare paid'"):
            model(frame.drop(columns=["age", "port"]))
    assert frame.equals(pd.read_csv(tmp_path / "rows.csv"))


@pytest.mark.parametrize("options", [{}, {"dtype_backend": "pyarrow"}], ids=["numpy", "arrow"])
def test_a_parquet_file(one, tmp_path, options):
    columns = {
        "count": ([1, 2], "int32", (None,)),
        "text": (["a", "é"], "string", (None,)),
        "price": ([Decimal("1.5"), None], "float32", (None,)),
        "gap": ([1, None], "float64", (None,)),
        "vector": ([[1.0, None], [3.0, 4.0]], "float32", (None, 2)),
        "matrix": ([[[1, 2]], [[3, 4]]], "int32", (None, 1, 2)),
        "words": ([["a", "b"], ["c", "d"]], "string", (None, None)),
    }
    pd.DataFrame({name: cells for name, (cells, _, _) in columns.items()}).to_parquet(tmp_path / "rows")
    frame = pd.read_parquet(tmp_path / "rows", **options)
    for name, (cells, dtype, shape) in columns.items():
        want = np.char.encode(cells).astype(object) if dtype == "string" else np.array(cells, dtype)
        assert_array_equal(one(frame[name], dtype, shape), want, strict=True)
        assert one(frame[name][:0], dtype, shape).ndim == want.ndim
    with pytest.raises(flexor.InputError, match="missing value in row 1"):
        one(frame["gap"], "int32")


def nested(*cells):
    """As Parquet's lists of lists are read."""
    return pd.Series([np.fromiter(map(np.array, cell), object) for cell in cells])


@pytest.mark.parametrize(
    ("column", "dtype", "shape", "want"),
    [
        ([1, 2], "float32", (None, 1, 1), [[[1]], [[2]]]),
        ([1.0, 2.0], "int32", (None,), [1, 2]),
        ([0, 1], "bool", (None,), [False, True]),
        ([True, False], "float32", None, [1, 0]),
        (pd.array([2**62 + 1], "Int64"), "int64", (None,), [2**62 + 1]),
        (pd.array([1, None], "Int8"), "float32", (None,), [1, np.nan]),
        (pd.array([True, None], "boolean"), "float32", (None,), [1, np.nan]),
        (pd.Categorical([5, None, 7]), "float32", (None,), [5, np.nan, 7]),
        (pd.arrays.SparseArray([0, 3]), "int32", (None,), [0, 3]),
        ([Decimal("0.5"), None, pd.NA], "float32", (None,), [0.5, np.nan, np.nan]),
        (["é", b"\xff\0"], "string", (None,), ["é".encode(), b"\xff\0"]),
        (pd.Categorical(["b", "a"]), "string", (None, 1), [[b"b"], [b"a"]]),
        ([[1, 2], (3, 4), np.array([5, 6])], "float32", (None, 2), [[1, 2], [3, 4], [5, 6]]),
        ([[1], [2]], "float32", (None, 1, 1), [[[1]], [[2]]]),
        (nested([[1, 2]], [[3, 4]]), "int32", (None, 1, 2), [[[1, 2]], [[3, 4]]]),
        ([["a", "b"], np.array(["c", "d"])], "string", (None, None), [[b"a", b"b"], [b"c", b"d"]]),
        ([[], []], "string", (None, None), [[], []]),
        (np.empty(0), "string", (None, 1), np.empty((0, 1))),
        (np.empty(0, object), "int32", (None, 1, 2), np.empty((0, 1, 2))),
    ],
)
def test_a_column_becomes_its_input(one, column, dtype, shape, want):
    assert_array_equal(one(column, dtype, shape), np.array(want, dtype.replace("string", "O")), strict=True)


@pytest.mark.parametrize(
    ("column", "dtype", "shape", "message"),
    [
        ([1, 2, np.nan], "int32", (None,), "a missing value in row 2, which the int32 input 'x' cannot hold"),
        (pd.array([1, None], "Int64"), "int64", (None,), "a missing value in row 1"),
        ([True, None], "bool", (None,), "a missing value in row 1"),
        (["a", None], "string", (None,), "a missing value in row 1"),
        (pd.Categorical([None, "a"]), "string", (None,), "a missing value in row 0"),
        ([1, 2, 2.5, 3.5], "int32", (None,), "2.5 in row 2: .* int32"),
        ([1, 2**40], "int32", (None,), "1099511627776 in row 1"),
        ([0, 1, 2], "bool", (None,), "2 in row 2"),
        ([1.5, "n/a"], "float32", (None,), "'n/a' in row 1: .* must be float32"),
        ([2134], "string", (None,), "2134 in row 0: .* must be string"),
        (pd.to_datetime(["2020-01-01"]), "float32", (None,), "Timestamp.* in row 0"),
        ([[1, 2], [3, 4], [5]], "float32", (None, 2), r"the shape \[1\] in row 2, but \[2\] before"),
        ([["a"], ["b", "c"]], "string", (None, None), r"the shape \[2\] in row 1, but \[1\] before"),
        ([[1, 2], None], "float32", (None, 2), "a missing value in row 1"),
        ([None, [1, 2]], "float32", (None, 2), "a missing value in row 0"),
        ([["a"], [None]], "string", (None, 1), r"\[None\] in row 1"),
        (nested([[1, 2], [3]]), "int32", (None, 1, 2), "in row 0: its lists differ in length"),
    ],
)
def test_a_bad_value_is_refused_by_column_and_row(one, column, dtype, shape, message):
    with pytest.raises(flexor.InputError, match=f"^the column 'x' has .*{message}"):
        one(column, dtype, shape)


def test_a_row_is_also_named_by_its_label(one):
    with pytest.raises(flexor.InputError, match=r"row 1 \(index 'same'\)"):
        one(["a", None], "string", index=["same", "same"])


def test_keywords_and_duplicate_labels():
    model = echo(a_b=("float32", [None]), c=("float32", [None]))
    frame = pd.DataFrame([[1, 2, 3, 4, 5]], columns=["a b", "a_b", "c", "c", 0])
    assert {name: x.tolist() for name, x in model(frame, c=[9]).items()} == {"a_b": [2], "c": [9]}
    with pytest.raises(flexor.InputError, match="2 columns for the input 'c'"):
        model(frame)
    with pytest.raises(flexor.InputError, match="2 columns for the input 'a_b': 'a b', 'a-b'"):
        model(frame.rename(columns={"a_b": "a-b"}), c=[9])
    with pytest.raises(flexor.InputError, match="no input 'd'"):
        model(frame, c=[9], d=[1])
    with pytest.raises(flexor.InputError, match=r"Its columns are: \(none\)"):
        model(pd.DataFrame())
    with pytest.raises(flexor.InputError, match="28, 29 and 970 more"):
        model(pd.DataFrame(np.zeros((1, 1000))))


def test_a_frame_for_one_input_is_still_an_array():
    model, frame = echo(x=("float32", [None, 2])), pd.DataFrame({"x": [1.0], "y": [2.0]})
    assert model(x=frame)["x"].tolist() == model({"x": frame})["x"].tolist() == [[1, 2]]
    with pytest.raises(flexor.InputError, match=r"name the input: model\(\{'x': frame\}\)"):
        model(frame.rename(columns={"x": "w"}))
    with pytest.raises(flexor.InputError, match="give the inputs by name"):
        model(frame["x"])


def test_a_graph_def_and_a_trace():
    with tf.Graph().as_default() as graph:
        tf.negative(tf.compat.v1.placeholder(tf.float32, [None], "x"), "y")
    model, frame = flexor.load(graph), pd.DataFrame({"x": [1, 2]})
    assert model(frame)["y:0"].tolist() == [-1, -2]
    assert flexor.function(lambda by: by * model(frame)["y:0"])(np.float32(2)).tolist() == [-2, -4]


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    floats, integers = tf.TensorSpec([None]), tf.TensorSpec([None], tf.int32)
    ragged = tf.RaggedTensorSpec([None, None])

    def score(features, scale=2.0, training=False):
        total = sum(tf.cast(x, tf.float32) for x in features.values())
        return total * scale * (-1 if training else 1) + 100 * features["a"].dtype.is_integer

    scalar = tf.TensorSpec([])
    root = objects.module_of(
        score=objects.traced(
            score,
            ({"a": floats}, scalar),
            ({"a": integers}, scalar),
            ({"a": floats, "b": floats}, scalar),
            ({"a": floats, "b": floats, "c": floats}, scalar, True),
        ),
        pair=objects.traced(lambda user, item: user["id"] - item["id"], ({"id": floats}, {"id": floats})),
        whole=objects.traced(lambda x: x, (tf.TensorSpec([None, 2]),), ({"a": floats},)),
        sums=objects.traced(lambda features: tf.reduce_sum(features["tags"], 1), ({"tags": ragged},)),
    )
    sums = objects.traced(lambda tags: tf.reduce_sum(tags, 1)).get_concrete_function(ragged)
    spec = {"a": tf.io.FixedLenFeature([], tf.float32)}
    parse = objects.traced(lambda examples: tf.io.parse_example(examples, spec))
    signatures = {"flat_sums": sums, "parse": parse.get_concrete_function(tf.TensorSpec([None], tf.string))}
    folder = objects.save(tmp_path_factory.mktemp("functions"), root, signatures)
    return lambda name, **options: flexor.load(folder, name, **options)


def test_a_function_takes_it_as_its_dict_of_features(functions):
    model, frame = functions("score"), pd.DataFrame({"a": [1.0], "b": [10], "c": [20], "other": ["x"]})
    for call in model, lambda frame, **rest: model(features=frame, **rest):
        assert call(frame)["output_0"].tolist() == [22]
        assert call(frame, scale=1)["output_0"].tolist() == [11]
        assert call(frame, training=True)["output_0"].tolist() == [-62]
        assert call(frame[["a"]])["output_0"].tolist() == [2]
        assert call(frame[["a"]].astype(int))["output_0"].tolist() == [102]
        with pytest.raises(flexor.InputError, match="the column 'b' has 'x'"):
            call(frame.assign(b="x"))
        with pytest.raises(flexor.InputError, match="has no column 'a'"):
            call(frame[["other"]])
    assert model(frame, features={"b": [0.0]})["output_0"].tolist() == [2]
    for fixed in functions("score.trace_0"), functions("score", shapes={"a": [1]}):
        assert fixed(frame)["output_0"].tolist() == [2]


def test_each_dict_may_have_a_frame(functions):
    model, users, items = functions("pair"), pd.DataFrame({"id": [5]}), pd.DataFrame({"id": [3]})
    assert model(user=users, item=items)["output_0"].tolist() == [2]
    assert model(pd.DataFrame({"user.id": [5]}), item=items)["output_0"].tolist() == [2]
    with pytest.raises(flexor.InputError, match="the DataFrame for 'item' has no column 'id'"):
        model(user=users, item=items.add_prefix("item_"))
    assert functions("whole")(x=pd.DataFrame({"a": [1.0], "b": [2.0]}))["output_0"].tolist() == [[1, 2]]


@pytest.mark.parametrize("name", ["sums", "flat_sums"])
def test_lists_feed_a_ragged_input(functions, name):
    model, frame = functions(name), pd.DataFrame({"tags": [[1, 2], [], np.array([4.5])]})
    assert model(frame)["output_0"].tolist() == [3, 0, 4.5]
    assert model(frame[:0])["output_0"].tolist() == []
    with pytest.raises(flexor.InputError, match="has 3 in row 1: .* each cell must be a list"):
        model(pd.DataFrame({"tags": [[1], 3]}))


def test_a_model_of_examples_says_what_to_do(functions, tmp_path):
    model, example = functions("parse"), tf.train.Example()
    with pytest.raises(flexor.InputError, match=r"parses 'examples' as serialised tf\.train\.Examples"):
        model(frame := pd.DataFrame({"a": [1.5]}))
    frame.to_json(rows := tmp_path / "rows.jsonl", orient="records", lines=True)
    assert "1.5" in output_of("run", model._files.folder, "--signature", "parse", "--inputs", rows)
    example.features.feature["a"].float_list.value.append(1.5)
    assert model(pd.DataFrame({"examples": [example.SerializeToString()]}))["a"].tolist() == [1.5]


def test_pandas_is_not_imported():
    code = f"import flexor, sys; flexor.load('{EXAMPLES}/tile_by_batch/model')(b=[[0] * 12])"
    assert execute(sys.executable, "-c", code + "; print('pandas' in sys.modules)").stdout == "False\n"
