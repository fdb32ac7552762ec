import numpy as np
import tensorflow as tf

import flexor
from support.data import f32, i64, strings
from support.harness import Either, Refused, Row, assert_same, known, load_graph, rows


def feature(items):
    """A dtype stands for an empty list of it, and None for a feature of no kind."""
    made = tf.train.Feature()
    if items is not None:
        kind = items if isinstance(items, type) else type(items[0])
        values = {bytes: made.bytes_list, float: made.float_list, int: made.int64_list}[kind]
        values.SetInParent()
        values.value.extend([] if isinstance(items, type) else items)
    return made


def record(lists=None, **context):
    made = tf.train.SequenceExample(context={"feature": {key: feature(items) for key, items in context.items()}})
    for key, steps in (lists or {}).items():
        made.feature_lists.feature_list[key].feature.extend(map(feature, steps))
    return made.SerializeToString()


EXAMPLES = strings(
    [
        record(age=[1.5], ids=[1, -2, 2**62, 4], words=[b"a", b"\0\xff"], box=[1, 2, 3, 4], name=[b"x"], other=[1]),
        record(age=[2.0], ids=int, words=None, name=None),
        record(age=[0.0], words=[b"old"]) + record(age=[np.inf], ids=[7, 8], words=[b"new" * 9000, b"", b"c"]),
    ]
)
CONTEXT = {
    "sparse_keys": ["words", "absent"],
    "sparse_types": [tf.string, tf.float32],
    "dense_keys": ["age", "box", "name"],
    "dense_defaults": [f32([]), i64([[9, 8], [7, 6]]), strings(["none"])],
    "dense_shapes": [[], [2, 2], [1]],
}
PADDED = {"dense_keys": ["ids"], "dense_defaults": [i64(-1)], "dense_shapes": [[None, 2]]}


def same_but_for_splits(ours, theirs):
    """TensorFlow leaves the row splits of a lone example unset. They are the int32 outputs."""
    for got, want in zip(ours, theirs, strict=True):
        if got.dtype != np.int32:
            assert_same(got, want)


@rows("ParseExample", "ParseExampleV2", "ParseSingleExample")
def test_examples(op):
    def row(kind, serialized, **changes):
        options = CONTEXT | changes
        if op != "ParseExample":
            options["num_sparse"] = len(options["sparse_keys"])
        if op != "ParseSingleExample":
            options["names"] = known(strings([]))
        if op == "ParseExampleV2":
            keys, types = (["ids"], [tf.int64]) if options["dense_keys"] != ["ids"] else (["box"], [tf.int64])
            options |= {"ragged_keys": keys, "ragged_value_types": types, "ragged_split_types": [tf.int32]}
        made = kind(serialized=serialized, **options)
        return made if serialized.ndim else made.judged_by(same_but_for_splits)

    batches = [EXAMPLES, EXAMPLES[:0]] if op != "ParseSingleExample" else []
    for serialized in batches + ([strings(example) for example in EXAMPLES] if op != "ParseExample" else []):
        yield row(Row, serialized)
        yield row(Row, serialized, **PADDED)

    def alone(example):
        return strings(example if op == "ParseSingleExample" else [example])

    age = {"age": [1.0]}
    for bad in [{}, {"age": [1]}, {"age": [1.0, 2.0]}, {"age": float}, age | {"words": [1]}, age | {"box": int}]:
        yield row(Refused, alone(record(**bad)))
    yield row(Refused, alone(record(ids=[1, 2, 3])), **PADDED)
    yield row(Refused, alone(record(age=[2.0])[:-3]))
    yield row(Refused, alone(EXAMPLES[0]), dense_defaults=[f32([]), i64([1, 2, 3, 4]), strings(["none"])])
    yield row(Either, alone(b""), **PADDED)


SEQUENCES = strings(
    [
        record({"xy": [[1.0, 2.0], [3.0, 4.0]], "tags": [[b"a"], bytes, [b"b", b"c"]], "n": [[1], [2, 3]]}, age=[1.0]),
        record({"xy": [], "label": [[b"yes"]], "n": [None]}, age=[2.0], words=[b"w"], box=[1, 2, 3, 4], ids=[5]),
        record({"xy": [[5.0, 6.0]], "tags": [[b"d"]]}, age=[3.0]),
    ]
)


@rows("ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample")
def test_sequences(op):
    options = {f"context_{name}": value for name, value in CONTEXT.items()}
    lists = {"sparse_keys": ["tags"], "sparse_types": [tf.string], "dense_keys": ["xy", "label"]}
    lists |= {"dense_types": [tf.float32, tf.string], "dense_shapes": [[2], []]}
    lists["dense_missing_assumed_empty"] = [False, True] if op.endswith("V2") else ["label"]
    if op.endswith("V2"):
        lists |= {"ragged_keys": ["n"], "ragged_value_types": [tf.int64], "ragged_split_types": [tf.int32]}
        options |= {"context_ragged_keys": ["ids"], "context_ragged_value_types": [tf.int64]}
        options["context_ragged_split_types"] = [tf.int32]
    options |= {f"feature_list_{name}": value for name, value in lists.items()}
    options["debug_name"] = "" if "Single" in op else known(strings([]))
    if "Single" not in op:
        options |= {"Ncontext_sparse": 2, "Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
        options |= {} if op.endswith("V2") else {"Ncontext_dense": 3}
        yield Row(serialized=SEQUENCES, **options)
    for sequence in SEQUENCES if op != "ParseSequenceExample" else []:
        yield Row(serialized=strings(sequence), **options).judged_by(same_but_for_splits)
    for bad in [{}, {"xy": [[1.0]]}, {"xy": [[1, 2]]}, {"xy": [], "tags": [[1]]}]:
        serialized = record(bad, age=[1.0])
        yield Refused(serialized=strings(serialized if "Single" in op else [serialized]), **options)
    yield Refused(serialized=strings(b"\n\5" if "Single" in op else [b"\n\5"]), **options)


def test_the_count_of_a_features_values_has_a_name():
    with tf.Graph().as_default() as graph:
        examples = tf.compat.v1.placeholder(tf.string, [None], "examples")
        ids = tf.io.parse_example(examples, {"ids": tf.io.VarLenFeature(tf.int64)})["ids"]
    model = load_graph(graph.as_graph_def(), inputs=["examples:0"], outputs=[ids.indices.name, ids.values.name])
    assert [str(spec.shape[0]) for spec in model.outputs.values()] == ["values(examples.ids)"] * 2


def test_a_damaged_sequence_is_parsed_or_refused_by_its_position():
    with tf.Graph().as_default() as graph:
        serialized = tf.compat.v1.placeholder(tf.string, [None], "x")
        context = {"age": tf.io.FixedLenFeature([], tf.float32, 0.0)}
        lists = {"xy": tf.io.FixedLenSequenceFeature([2], tf.float32, True), "tags": tf.io.VarLenFeature(tf.string)}
        parsed = tf.nest.flatten(tf.io.parse_sequence_example(serialized, context, lists), expand_composites=True)
    model = load_graph(graph.as_graph_def(), inputs=["x:0"], outputs=[tensor.name for tensor in parsed])
    whole, refusals = SEQUENCES[0], []
    for at in range(len(whole)):
        for damaged in [whole[:at], *(whole[:at] + bytes([byte]) + whole[at + 1 :] for byte in [0, 0x12, 0xFF])]:
            try:
                model({"x:0": [whole, damaged]})
            except flexor.InputError as error:
                refusals.append(str(error))
    assert refusals
    assert all("example 1: " in refusal for refusal in refusals)
