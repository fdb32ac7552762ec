"""`explain` and `load`, on what lives in the process."""

import gc
import pickle
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import flexor
from flexor import Spec
from support.tracing import text_of, texts

X, LENGTH = np.arange(24, dtype="float32").reshape(2, 4, 3), np.int32([3, 3])
SPECS = tf.TensorSpec([None, None, None]), tf.TensorSpec([None], "int32")


def trim(x, length, library=tf):
    rows = library.boolean_mask(x, library.sequence_mask(length, library.shape(x)[1]))
    return library.reshape(rows, [library.shape(x)[0], library.reduce_max(length), library.shape(x)[2]])


def own_trim(x, length):
    rows = flexor.boolean_mask(x, flexor.sequence_mask(length, x.shape[1]))
    return flexor.reshape(rows, [x.shape[0], flexor.reduce_max(length), x.shape[2]])


FORMS = {
    "plain": lambda: trim,
    "tf.function": lambda: tf.function(trim),
    "with a signature": lambda: tf.function(trim, SPECS),
    "concrete": lambda: tf.function(trim).get_concrete_function(*SPECS),
    "flexor.function": lambda: flexor.function(own_trim),
    "flexor.function with a signature": lambda: flexor.function(own_trim, SPECS),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("examples", [(X, LENGTH), (tf.constant(X), [3, 3]), SPECS])
def test_each_form_is_explained_with_its_sizes_open(form, examples):
    report = flexor.explain(FORMS[form](), *examples)
    assert text_of(report.outputs["output_0"].shape) == "[x.0, max(length), x.2]"
    assert report.problems == report.warnings == [] and any("max(length)" in text for text in texts(report.requires))
    assert "its data gives max(length)" in report.why("output_0")
    assert "output_0: float32 [x.0, max(length), x.2]" in str(report) and str(report).endswith("no problems")


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_loaded_and_its_examples_are_checked(form):
    model = flexor.load(FORMS[form](), examples=[X, LENGTH])
    np.testing.assert_array_equal(model(x=X[:1], length=[2])["output_0"], X[:1, :2])
    (problem,) = flexor.explain(FORMS[form](), X, np.int32([3, 2])).problems
    assert problem.op.lower() == "reshape" and problem.text.startswith("on the examples, it needs ")


def test_a_graph_a_path_and_a_loaded_model_take_examples_in_order_or_by_name(tmp_path):
    traced = tf.function(lambda x, y: x @ y).get_concrete_function(tf.TensorSpec(None), tf.TensorSpec([None, 2]))
    definition, x = traced.graph.as_graph_def(), np.ones((2, 3))
    (tmp_path / "graph.pb").write_bytes(definition.SerializeToString())
    for thing in definition, tmp_path / "graph.pb", flexor.load(definition, shapes={"x": (None, None)}):
        for examples in (x, x.T), ({"y": x.T, "x": x},):
            assert flexor.explain(thing, *examples).problems == []
        assert "it needs y.0 == x.1, but 2 != 3" in flexor.explain(thing, x, x[:, :2]).problems[0].text
        with pytest.raises(flexor.InputError, match="an example for each input.*x:0, y:0"):
            flexor.explain(thing, x)


def test_arguments_may_be_nested_constant_or_named():
    def joined(parts, Scale, twice):  # noqa: N803
        return {"all": tf.concat([parts["first"], parts["second"]], 0) * Scale * (1 + twice), "none": None}

    report = flexor.explain(joined, {"first": X, "second": Spec("float32", ("n", 4, None))}, np.float32(2), True)
    assert sorted(report.inputs) == ["Scale", "parts_first", "parts_second"]
    assert text_of(report.outputs["all"].shape) == "[parts_first.0 + n, 4, parts_first.2]"


def test_sizes_that_the_code_needs_stay_fixed():
    report = flexor.explain(lambda x: tf.add_n(tf.unstack(x, axis=-1)), X)
    assert text_of(report.inputs["x"].shape) == "[x.0, x.1, 3]"


def test_layers_that_are_built_on_the_way_work_afterwards():
    network = keras.Sequential([layers.Conv1D(2, 2), layers.GlobalMaxPooling1D()])
    model = flexor.load(network, examples=[X])
    assert model.sizes == {"inputs.1": "at least 2", "inputs.2": "3"}
    np.testing.assert_allclose(model(inputs=X)["output_0"], network(X), rtol=1e-5)


def words_and_numbers():
    words, numbers = keras.Input((None,), dtype="string", name="Words"), keras.Input((3,), name="numbers")
    meaning = layers.Embedding(3, 3)(layers.StringLookup(vocabulary=["a", "b"])(words))
    total = layers.Add()([layers.GlobalAveragePooling1D()(meaning), layers.Dropout(0.5)(numbers)])
    return keras.Model({"Words": words, "numbers": numbers}, {"total": layers.BatchNormalization()(total)})


def test_a_keras_model_brings_its_names_tables_and_weights():
    network, inputs = words_and_numbers(), {"Words": tf.constant([["a", "z"]]), "numbers": tf.ones([1, 3])}
    expected, model = network(inputs)["total"], flexor.load(network)
    del network
    gc.collect()
    for copy in model, pickle.loads(pickle.dumps(model)):
        np.testing.assert_allclose(copy(inputs)["total"], expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_keras_files_load(tmp_path, name):
    network = keras.Sequential([keras.Input((None, 3), name="x"), layers.Conv1D(2, 3)])
    network.save(tmp_path / name)
    np.testing.assert_allclose(flexor.load(tmp_path / name)(x=X)["output_0"], network(X), rtol=1e-5, atol=1e-5)
    assert text_of(flexor.explain(tmp_path / name).outputs["output_0"].shape) == "[x.0, x.1 - 2, 2]"


def test_an_unsupported_op_is_explained_and_not_loaded():
    root = tf.function(lambda x: tf.raw_ops.MatrixSquareRoot(input=x), [tf.TensorSpec([2, 2])])
    assert [problem.op for problem in flexor.explain(root).problems] == ["MatrixSquareRoot"]
    with pytest.raises(flexor.UnsupportedError, match="MatrixSquareRoot"):
        flexor.load(root)


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (trim, "'trim' has no signature. Give an example"),
        (tf.function(trim), "'trim' has no signature"),
        (flexor.function(own_trim), "has no signature"),
        (keras.Sequential([layers.Dense(1)]), "'Sequential' has no signature"),
        (3, "give a path, .* and not int"),
    ],
)
def test_what_cannot_be_traced_is_refused_and_leaves_no_files(thing, message, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for use in flexor.load, flexor.explain:
        with pytest.raises(flexor.InputError, match=message):
            use(thing)
    assert list(tmp_path.glob("flexor-*")) == []


def test_the_files_of_a_live_model_last_as_long_as_it_does(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    model = flexor.load(FORMS["concrete"]())
    assert len(list(tmp_path.glob("flexor-*"))) == 1
    del model
    gc.collect()
    assert list(tmp_path.glob("flexor-*")) == []


def test_the_names_of_sizes_are_saved_and_can_be_narrowed(tmp_path):
    specs = Spec("float32", ("batch", None)), Spec("float32", ("batch", "time"))
    flexor.save(flexor.function(lambda x, y: flexor.concat([x, y], 1), specs), tmp_path)
    assert text_of(flexor.load(tmp_path).outputs["output_0"].shape) == "[batch, x.1 + time]"
    narrowed = flexor.load(tmp_path, shapes={"x": (None, 2), "y": (None, "t")})
    assert text_of(narrowed.outputs["output_0"].shape) == "[batch, t + 2]"
