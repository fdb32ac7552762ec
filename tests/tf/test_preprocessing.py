"""Whole models that start from text and features."""

import keras
import pytest
import tensorflow as tf

import flexor
from support.data import i64, strings
from support.harness import assert_same

layers = keras.layers
SENTENCES = strings([["The cat sat, on THE mat!"], [""], ["über cat  dog"]])
WORDS = strings([["cat", "dog"], ["", "emu"], ["mat", "cat"]])
NUMBERS = i64([[12, 36], [0, -4], [1138, 12]])
VOCABULARY = ["cat", "mat", "the", "the cat", "a"]
WEIGHTED = {"vocabulary": VOCABULARY, "output_mode": "tf_idf", "idf_weights": [1.0, 2, 3, 4, 5]}

CASES = {
    "tokens": (lambda: layers.TextVectorization(vocabulary=VOCABULARY), SENTENCES),
    "padded": (lambda: layers.TextVectorization(vocabulary=VOCABULARY, output_sequence_length=4), SENTENCES),
    "bigrams": (lambda: layers.TextVectorization(vocabulary=VOCABULARY, ngrams=2, output_mode="multi_hot"), SENTENCES),
    "characters": (lambda: layers.TextVectorization(vocabulary=VOCABULARY, split="character"), SENTENCES),
    "tf_idf": (lambda: layers.TextVectorization(**WEIGHTED), SENTENCES),
    "strings": (lambda: layers.StringLookup(vocabulary=VOCABULARY, num_oov_indices=3, mask_token=""), WORDS),
    "counts": (lambda: layers.StringLookup(vocabulary=VOCABULARY, output_mode="count"), WORDS),
    "inverse": (lambda: layers.StringLookup(vocabulary=VOCABULARY, invert=True), NUMBERS % 7),
    "integers": (lambda: layers.IntegerLookup(vocabulary=[12, 36], num_oov_indices=2, output_mode="one_hot"), NUMBERS),
    "hashing": (lambda: layers.Hashing(7, mask_value=""), WORDS),
    "salted": (lambda: layers.Hashing(7, salt=[1, 2]), NUMBERS),
    "crossing": (lambda: layers.HashedCrossing(5), (WORDS[:, :1], NUMBERS[:, :1])),
    "crossing_one_hot": (lambda: layers.HashedCrossing(5, output_mode="one_hot"), (WORDS[:, 0], WORDS[:, 1])),
}


@pytest.mark.parametrize("case", CASES)
def test_keras_layers(tmp_path, case):
    make, given = CASES[case]
    feeds = {f"x{index}": x for index, x in enumerate(tf.nest.flatten(given))}
    inputs = [keras.Input(x.shape[1:], dtype=tf.as_dtype(x.dtype).name, name=name) for name, x in feeds.items()]
    keras.Model(inputs, make()(tf.nest.pack_sequence_as(given, inputs))).export(tmp_path, verbose=False)
    theirs = tf.saved_model.load(tmp_path)
    expected = theirs.signatures["serving_default"](**{name: tf.constant(x) for name, x in feeds.items()})
    results = flexor.load(tmp_path)(feeds)
    for name, want in expected.items():
        assert_same(results[name], want.numpy())


def example(**features):
    made = tf.train.Example()
    for key, items in features.items():
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(items[0])]
        getattr(made.features.feature[key], kind).value.extend(items)
    return made.SerializeToString()


def test_feature_columns(tmp_path):
    (tmp_path / "words").write_text("cat\ndog\n")
    examples = strings([example(word=[b"dog", b"emu"], age=[3.0], id=[4, 9]), example(age=[50.0], word=[b"cat"])])
    v1, kinds = tf.compat.v1, tf.feature_column
    with tf.Graph().as_default(), v1.Session() as session:
        age = kinds.bucketized_column(kinds.numeric_column("age"), [10, 40])
        word = kinds.categorical_column_with_vocabulary_file("word", str(tmp_path / "words"), num_oov_buckets=2)
        columns = [
            age,
            kinds.embedding_column(word, 3),
            kinds.indicator_column(kinds.categorical_column_with_vocabulary_list("id", [4, 5])),
            kinds.embedding_column(kinds.categorical_column_with_hash_bucket("id", 10, tf.int64), 2, "sqrtn"),
            kinds.indicator_column(kinds.crossed_column([age, "word"], 8)),
        ]
        x = v1.placeholder(tf.string, [None])
        y = v1.feature_column.input_layer(tf.io.parse_example(x, kinds.make_parse_example_spec(columns)), columns)
        session.run([v1.global_variables_initializer(), v1.tables_initializer()])
        expected = session.run(y, {x: examples})
        v1.saved_model.simple_save(session, str(tmp_path / "model"), {"x": x}, {"y": y}, v1.tables_initializer())
    (tmp_path / "words").unlink()
    assert_same(flexor.load(tmp_path / "model")({"x": examples})["y"], expected)
