"""Which graphs may have their calls joined, and why the others may not. Each that may is also run both ways."""

import jax.numpy as jnp
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import flexor
from support import data, stablehlo
from support.batching import assert_joins, is_pure, loaded, obstacle_in, obstacle_of, signature_of
from support.keras_export import randomise
from support.programs import old_style
from support.tracing import save_traced

MATRIX, SEQUENCE, IMAGE = [None, 4], [None, None, 4], [None, None, None, 4]
IDS, TEXT = ("int32", [None, None]), ("string", [None])
W = np.arange(16, dtype="float32").reshape(4, 4) / 16
OPEN_SIZE = 4  # as many as there are rows, so that a confusion of the two would not fail


def size(x, axis=0):
    return tf.shape(x)[axis]


def checked(check, x):
    with tf.control_dependencies([check]):
        return tf.identity(x)


def recurrent(x, steps=None):
    """The states of a time-major loop."""
    items = tf.TensorArray("float32", size(x, 1)).unstack(tf.transpose(x, [1, 0, 2]))
    state, states = tf.zeros([size(x), 4]), tf.TensorArray("float32", size(x, 1), element_shape=MATRIX)
    for step in tf.range(size(x, 1) if steps is None else steps):
        state = tf.tanh(state @ W + items.read(step))
        states = states.write(step, state)
    return tf.transpose(states.stack(), [1, 0, 2])


def attention(x):
    heads = tf.transpose(tf.reshape(x, [size(x), -1, 2, 2]), [0, 2, 1, 3])
    mixed = tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)) @ heads
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [size(x), -1, 4])


def decoded(file):
    return tf.image.resize(tf.io.decode_png(file, 3), [4, 4])


def as_png(row):
    return tf.io.encode_png(tf.fill([size(tf.strings.bytes_split(row)) + 1, 2, 3], tf.constant(7, "uint8")))


def parsed(x, feature):
    return tf.io.parse_example(x, {"f": feature})["f"]


def batch_norm(x, training):
    statistics = {} if training else {"mean": W[0], "variance": W[1]}
    return tf.compat.v1.nn.fused_batch_norm(x, W[2], W[3], is_training=training, **statistics)[0]


def merged_both_ways(x):
    return tf.reshape(tf.reshape(x, [-1]) + tf.reshape(tf.transpose(x), [-1]), tf.shape(x))


def listed(x, declared):
    return tf.TensorArray("float32", 1, element_shape=declared, infer_shape=False).write(0, x).stack()[0]


def until_small(x):
    return tf.while_loop(lambda y: tf.reduce_max(y) > 1, lambda y: [y / 2], [x])[0]


def shown(detail, x):
    """The detail is computed, though no output depends on it."""
    return checked(tf.raw_ops.Assert(condition=size(x, 1) > 0, data=[detail]), x)


def over_rows(x, write, start=0, step=1):
    """A loop like map_fn's, in which `write` takes the list, a row's number and that row."""
    results = tf.TensorArray(x.dtype, size(x), element_shape=x.shape[1:], clear_after_read=False)
    return tf.while_loop(
        lambda i, _: i < size(x), lambda i, a: (i + step, write(a, i, tf.gather(x, i))), [start, results]
    )[1].stack()


def never_written(x):
    """With no iteration the list stacks to [0, 5], whatever its items would have been."""
    item = tf.cond(size(x, 1) > 2, lambda: tf.transpose(x), lambda: tf.transpose(x)[..., None])
    items = tf.TensorArray("float32", size(x, 1) - 4, element_shape=[5], infer_shape=False)
    items = tf.while_loop(lambda i, _: i < size(x, 1) - 4, lambda i, a: (i + 1, a.write(i, item)), [0, items])[1]
    return tf.reduce_sum(items.stack(), [0, 1])


INDEPENDENT = {
    "dense": (lambda x: tf.nn.softmax(tf.nn.relu(x @ W + W[0])), MATRIX),
    "rows_as_columns": (lambda x: tf.transpose(tf.matmul(W, x, transpose_b=True)), MATRIX),
    "any_rank": (lambda x: x * 2 + 1, None),
    "tensordot": (lambda x: tf.tensordot(x, W, 1), SEQUENCE),
    "einsum": (lambda x: tf.einsum("tbc,bsc->bts", tf.einsum("btc,cd->tbd", x, W), x), SEQUENCE),
    "attention": (attention, SEQUENCE),
    "flatten": (lambda x: tf.reshape(x, [-1, 12]), [None, 3, 4]),
    "merged_and_split": (lambda x: tf.reshape(tf.reshape(x, [-1, 4]) @ W, tf.shape(x)), SEQUENCE),
    "convolution": (lambda x: tf.nn.max_pool(tf.nn.conv2d(x, W[None, None], 1, "VALID"), 2, 2, "SAME"), IMAGE),
    "dilation": (lambda x: tf.nn.atrous_conv2d(x, np.stack([W, W])[None], 2, "SAME"), IMAGE),
    "transposed_convolution": (
        lambda x: tf.nn.conv2d_transpose(x, W[None, None], tf.shape(x) * [1, 2, 2, 1], 2),
        IMAGE,
    ),
    "batch_norm": (lambda x: batch_norm(x, False), IMAGE),
    "resize": (lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 2), IMAGE),
    "embedding": (lambda x: tf.reduce_mean(tf.gather(W, x), 1), IDS),
    "one_hot": (lambda x: tf.one_hot(x, 5), IDS),
    "gather_in_rows": (lambda x: tf.gather(x, tf.argsort(x), batch_dims=1), MATRIX),
    "own_row_by_number": (lambda x: tf.gather_nd(x, tf.stack([tf.range(size(x)), x[:, 0]], 1)), IDS),
    "gather_nd_in_rows": (lambda x: tf.gather_nd(x, x[:, :, None], batch_dims=1), IDS),
    "counts_in_rows": (lambda x: tf.math.bincount(x, minlength=4, maxlength=4, axis=-1), IDS),
    "words_of_fixed_number": (lambda x: tf.strings.split(x).to_tensor(shape=[None, 3]), TEXT),
    "top_k": (lambda x: tf.math.top_k(x, 2)[1], MATRIX),
    "along_rows": (lambda x: tf.cumsum(x[:, ::-1], 1) / tf.cast(size(x, 1), "float32"), SEQUENCE),
    "positions_in_a_row": (lambda x: x + tf.range(size(x, 1)), IDS),
    "class_token": (lambda x: tf.concat([tf.tile(W[None, :1], [size(x), 1, 1]), x], 1), SEQUENCE),
    "only_the_batch_size": (lambda x: tf.fill([size(x), 2], 3), MATRIX),
    "mask_of_fixed_width": (lambda x: tf.sequence_mask(x[:, 0], 5), IDS),
    "assertion": (lambda x: checked(tf.debugging.assert_non_negative(x), x), IDS),
    "assertion_of_a_bound": (lambda x: checked(tf.debugging.assert_less(tf.reduce_max(x), 9), x), IDS),
    "branch_on_a_later_size": (lambda x: tf.cond(size(x, 1) > 2, lambda: x[:, :2], lambda: -x), SEQUENCE),
    "list": (lambda x: listed(x, MATRIX), MATRIX),
    "recurrent": (recurrent, SEQUENCE),
    "map_fn": (lambda x: tf.map_fn(lambda row: row / tf.reduce_sum(tf.unique(row)[0]), x), MATRIX),
    "loop_over_rows": (lambda x: over_rows(x, lambda a, i, row: a.write(i, row * 2)), MATRIX),
    "own_row_of_an_inner_loop": (
        lambda x: over_rows(x, lambda a, i, row: a.write(i, tf.gather(tf.map_fn(lambda other: other * row, x), i))),
        MATRIX,
    ),
    "copies_kept_apart": (lambda x: tf.reduce_sum(tf.reshape(tf.tile(x, [2, 1]), [2, -1, 4]), 0), MATRIX),
    "words_by_a_separator": (lambda x: tf.strings.split(x, "a").to_tensor(shape=[None, 2]), TEXT),
    "images": (lambda x: tf.map_fn(lambda row: decoded(as_png(row)), x, fn_output_signature="float32"), TEXT),
    "hashing": (lambda x: tf.strings.to_hash_bucket_fast(tf.strings.lower(x) + "!", 100), TEXT),
    "dense_feature": (lambda x: parsed(tf.strings.substr(x, 0, 0), tf.io.FixedLenFeature([4], "float32", W[1])), TEXT),
}

DEPENDENT = {
    "mean": (lambda x: x - tf.reduce_mean(x, 0), MATRIX, "Mean 'Mean' reduces across rows"),
    "greatest": (lambda x: x - tf.reduce_max(x), IDS, "Max 'Max' reduces across rows"),
    "softmax": (lambda x: tf.nn.softmax(x, 0), MATRIX, "Softmax 'Softmax' works across rows"),
    "scan": (lambda x: tf.cumsum(x), MATRIX, "Cumsum 'Cumsum' works across rows"),
    "sort": (lambda x: tf.sort(x), [None], "TopKV2 'sort/TopKV2'"),
    "reverse": (lambda x: x[::-1], MATRIX, "StridedSlice 'strided_slice' moves data between rows"),
    "roll": (lambda x: tf.roll(x, 1, 0), MATRIX, "Roll 'Roll'"),
    "first_row": (lambda x: x - x[0], MATRIX, "moves data between rows"),
    "unique": (lambda x: tf.unique(x)[1], [None], "Unique 'Unique' is not known to keep rows apart"),
    "similarities": (lambda x: tf.matmul(x, x, transpose_b=True), MATRIX, "multiplies across rows"),
    "outer_sum": (lambda x: x[:, None] + x, [None], "AddV2 'add' pairs rows with other rows"),
    "by_position": (lambda x: x + W, MATRIX, "AddV2 'add' pairs rows with other rows, or with fixed positions"),
    "gather": (lambda x: tf.gather(x, x[:, 0]), IDS, "GatherV2 'GatherV2' gathers across rows"),
    "row_from_data": (lambda x: tf.gather_nd(x, tf.stack([x[:, 0], tf.range(size(x))], 1)), IDS, "Range 'range'"),
    "next_row": (lambda x: tf.gather(x, (tf.range(size(x)) + 1) % size(x)), IDS, "Range 'range'"),
    "counts_of_all": (lambda x: tf.math.bincount(x[:, 0], minlength=4, maxlength=4), IDS, "works across rows"),
    "batch_norm": (lambda x: batch_norm(x, True), IMAGE, "FusedBatchNormV3"),
    "divided_by_size": (lambda x: x / tf.cast(size(x), "float32"), MATRIX, "depends on the size of the batch"),
    "row_numbers": (lambda x: x[:, 0] + tf.range(size(x)), IDS, "Range 'range' gives each row its place in the batch"),
    "width_from_size": (lambda x: x[:, : size(x)], MATRIX, "StridedSlice"),
    "pad_to_longest": (lambda x: tf.sequence_mask(x[:, 0]), IDS, "reduces across rows"),
    "sum_of_padded": (lambda x: tf.reduce_sum(1 - tf.sequence_mask(x[:, 0], dtype="int32"), 1), IDS, "across rows"),
    "padded_words": (lambda x: tf.strings.split(x).to_tensor(), TEXT, "depends on the lengths of other rows"),
    "words_of_another_split": (
        lambda x: tf.strings.split(x).with_values(tf.strings.split(x, "a").values).to_tensor(shape=[None, 3]),
        TEXT,
        "RaggedTensorToTensor",
    ),
    "padded_feature": (lambda x: parsed(x, tf.io.FixedLenSequenceFeature([], "int64", True)), TEXT, "ParseExample"),
    "interleaved": (lambda x: tf.reshape(tf.transpose(x), [-1, 4]), MATRIX, "Reshape 'Reshape' is not shown to keep"),
    "merged_both_ways": (merged_both_ways, SEQUENCE, "AddV2 'add' pairs rows with other rows"),
    "list_of_a_fixed_batch": (lambda x: listed(x, [4, 4]), MATRIX, "rows of a list"),
    "rows_cut_in_two": (lambda x: tf.reshape(tf.reshape(x, [-1, 2])[:, ::-1], [-1, 3]), [None, 3], "Reshape"),
    "open_size_of_nothing": (lambda x: tf.reshape(tf.reshape(x, [-1, 4]), [-1, size(x, 1), 4]), SEQUENCE, "Reshape"),
    "squeezed_if_alone": (lambda x: tf.squeeze(x), MATRIX, "Squeeze 'Squeeze' has a rank that the graph does not fix"),
    "branch": (lambda x: tf.cond(size(x) > 1, lambda: x, lambda: -x), MATRIX, "takes one branch for the whole batch"),
    "loop": (until_small, MATRIX, "'while' repeats as often as the whole batch decides"),
    "loop_to_longest": (lambda x: recurrent(x, tf.reduce_max(tf.argmax(x, 1, "int32"))), SEQUENCE, "as often as"),
    "carried_between_rows": (lambda x: tf.scan(tf.add, x, W[0]), MATRIX, "carries a value from row to row"),
    "whole_batch_in_map_fn": (lambda x: tf.map_fn(lambda row: row + tf.reduce_sum(x), x), MATRIX, "across rows"),
    "assertion_of_any": (lambda x: checked(tf.Assert(tf.reduce_any(x > 0), [0]), x), IDS, "Any 'Any'"),
    "assertion_of_size": (lambda x: checked(tf.debugging.assert_greater(size(x), 1), x), MATRIX, "batch"),
    "size_is_fixed_later": (lambda x: tf.ensure_shape(x, [4, 4]), MATRIX, "checks the batch as a whole"),
    "check_behind_a_known_condition": (
        lambda x: tf.cond(size(x[1] + x) > 0, lambda: x, lambda: -x),
        MATRIX,
        "StridedSlice 'strided_slice' moves data between rows",
    ),
    "gather_behind_a_known_size": (lambda x: x + tf.minimum(size(tf.gather(x, x)), 1), IDS, "gathers across rows"),
    "step_from_size": (lambda x: shown(tf.range(0, 4, size(x) - 1), x), IDS, "size of the batch"),
    "range_of_floats": (lambda x: shown(tf.range(2.0, tf.cast(size(x), "float32"), 0.5), x), IDS, "size of the batch"),
    "divided_only_if_alone": (
        lambda x: shown(tf.ones([tf.maximum(2 - size(x), 0)], "int32") // (size(x, 1) - 4), x),
        IDS,
        "size of the batch",
    ),
    "list_that_stays_empty": (never_written, [None, None], "rows"),
    "row_number_in_a_loop": (lambda x: over_rows(x, lambda a, i, row: a.write(i, row + i)), IDS, "a row's place"),
    "earlier_result": (lambda x: over_rows(x, lambda a, i, row: a.write(i, row + a.read(0))), MATRIX, "of a list"),
    "every_other_row": (lambda x: over_rows(x, lambda a, i, row: a.write(i, row), step=2), MATRIX, "as often as"),
    "all_but_the_first_row": (
        lambda x: over_rows(x, lambda a, i, row: a.write(i, row), start=1),
        MATRIX,
        "as often as",
    ),
    "copies_regrouped": (lambda x: tf.reshape(tf.tile(x, [2, 1]), [size(x), -1]), MATRIX, "Reshape"),
    "segments_from_data": (lambda x: tf.math.unsorted_segment_sum(x, x[:, 0], size(x)), IDS, "UnsortedSegmentSum"),
    "scatter": (lambda x: tf.tensor_scatter_nd_add(x, x[:, :1], x), IDS, "TensorScatterAdd"),
    "range_of_all_rows": (lambda x: tf.quantization.quantize_and_dequantize_v2(x, 0, 0), MATRIX, "across rows"),
    "random": (lambda x: x + tf.random.uniform([]), MATRIX, "makes random numbers"),
    "printing": (lambda x: checked(tf.print("hello"), x), MATRIX, "prints"),
    "fixed_input": (tf.abs, [1, 4], "the input 'x' has a fixed first size"),
    "scalar_input": (tf.abs, [], "the input 'x' is a scalar"),
    "wrong_for_one_rank": (lambda x: x + W[0], None, "AddV2 'add'"),
    "constant_output": (lambda x: tf.shape(x)[1:], SEQUENCE, "has no batch axis"),
    "transposed_output": (tf.transpose, MATRIX, "does not have the batch as its first axis"),
    "longer_output": (lambda x: tf.reshape(x, [-1]), MATRIX, "does not have one row for each row of the inputs"),
    "tiled_output": (lambda x: tf.tile(x, [2, 1]), MATRIX, "does not have one row for each row of the inputs"),
}


def some_rows(count, given):
    dtype, shape = given if isinstance(given, tuple) else ("float32", given or MATRIX)
    shape = [count, *(each or OPEN_SIZE for each in shape[1:])]
    if dtype == "string":
        words = np.array([b"A cat", b"", b"the dog and the cat", b"dog"], object)
        return words[data.values("int32", *shape, low=0, high=4)]
    return data.values(dtype, *shape, low=0, high=4)


def assert_independent(path, given, **selection):
    assert obstacle_of(path, **selection) is None
    model = flexor.load(path, **selection)
    for counts in [(1, 3), (2, 1, 2), (1,)]:
        assert assert_joins(model, [{"x": some_rows(n, given)} for n in counts])


@pytest.mark.parametrize("name", INDEPENDENT)
def test_rows_are_independent(name, tmp_path):
    function, given = INDEPENDENT[name]
    assert_independent(save_traced(tmp_path, function, x=given), given, inputs=["x"], outputs=["out"])


@pytest.mark.parametrize("name", DEPENDENT)
def test_the_obstacle_is_named(name, tmp_path):
    function, given, reason = DEPENDENT[name]
    assert reason in obstacle_of(save_traced(tmp_path, function, x=given), inputs=["x"], outputs=["out"])


def test_loops_of_tensorflow_1(tmp_path):
    with old_style(), tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder("float32", MATRIX, "x")
        tf.identity(tf.map_fn(tf.cumsum, x), "mapped")
        tf.identity(x + tf.foldl(tf.add, x, W[0]), "folded")
    (path := tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert_independent(path, MATRIX, outputs=["mapped"])
    assert "carries a value from row to row" in obstacle_of(path, outputs=["folded"])


def test_what_the_lowering_of_stablehlo_leaves_behind_is_no_obstacle(tmp_path):
    exported = stablehlo.export(lambda x: jnp.take(W, x, 0), [some_rows(2, IDS)], ["b, _"])
    graph = stablehlo.graph_of(exported.mlir_module_serialized, exported.in_avals, ["float32"])
    (path := tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    assert obstacle_of(path, inputs=["x0"], outputs=["y0"]) is None


def test_every_input_needs_a_batch_axis(tmp_path):
    assert obstacle_of(save_traced(tmp_path, tf.add, x=MATRIX, y=[None, 1])) is None
    assert obstacle_of(save_traced(tmp_path, tf.add, x=MATRIX, y=[4])) == "the input 'y' has a fixed first size"
    assert obstacle_of(save_traced(tmp_path, tf.add, x=None, y=None)) == "the input 'x' has no known rank"


def keras_sequences():
    ids = keras.Input([None], dtype="int32", name="x")
    x = layers.Embedding(4, 4, mask_zero=True)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 2)(x, x, use_causal_mask=True))
    return keras.Model(ids, layers.GRU(3)(layers.Bidirectional(layers.LSTM(2, return_sequences=True))(x))), IDS


def keras_images():
    images = keras.Input([8, 8, 4], name="x")
    x = layers.BatchNormalization()(layers.SeparableConv2D(4, 3, dilation_rate=2, padding="same")(images))
    x = layers.GroupNormalization(2)(layers.Conv2DTranspose(4, 2, 2)(layers.UpSampling2D()(layers.Dropout(0.5)(x))))
    return keras.Model(images, layers.Dense(3)(layers.Flatten()(layers.AveragePooling2D(8)(x)))), [None, 8, 8, 4]


def keras_text():
    text = keras.Input([], dtype="string", name="x")
    ids = layers.TextVectorization(vocabulary=["cat", "dog"], output_sequence_length=4)(text)
    return keras.Model(text, layers.GlobalAveragePooling1D()(layers.Embedding(4, 2)(ids))), TEXT


@pytest.mark.parametrize("make", [keras_sequences, keras_images, keras_text])
def test_keras_exports(make, tmp_path):
    model, given = make()
    randomise(model)
    model.export(tmp_path, verbose=False)
    assert_independent(tmp_path, given)


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    module, folder = tf.Module(), tmp_path_factory.mktemp("stateful")
    module.centres = tf.Variable(False)
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1", "2"], [1.0, 2]), 0)
    functions = {
        "looks_up": lambda x: module.table.lookup(tf.strings.as_string(tf.cast(x, "int32"))),
        "branches": lambda x: tf.cond(module.centres, lambda: x - tf.reduce_mean(x), lambda: x),
        "writes": lambda x: checked(module.centres.assign(True), x),
        "prints": lambda x: checked(tf.print(x), x),
        "draws": lambda x: x + tf.random.normal([]),
        "asserts": lambda x: checked(tf.debugging.assert_positive(x), x),
    }
    spec = tf.TensorSpec(MATRIX, name="x")
    tf.saved_model.save(module, folder, {k: tf.function(f).get_concrete_function(spec) for k, f in functions.items()})
    return folder


def test_a_run_that_only_reads_is_pure(stateful):
    pure = [
        name
        for name in ["looks_up", "branches", "asserts", "writes", "prints", "draws"]
        if is_pure(stateful, name=name)
    ]
    assert pure == ["looks_up", "branches", "asserts"]
    assert obstacle_of(stateful, name="looks_up") is None
    assert obstacle_of(stateful, name="writes").endswith("changes state")


def test_an_effect_counts_before_its_rank_is_known(tmp_path):
    assert not is_pure(save_traced(tmp_path, tf.random.shuffle, x=None), inputs=["x"], outputs=["out"])


def test_an_effect_counts_if_only_an_empty_input_has_it(tmp_path):
    def draws_if_empty(x):
        return tf.cond(tf.size(x[1:]) == tf.size(x), lambda: tf.random.uniform([]), lambda: 0.0)

    assert not is_pure(save_traced(tmp_path, draws_if_empty, x=[None]), inputs=["x"], outputs=["out"])


def test_a_verdict_does_not_outlive_a_variable_that_it_rests_on(stateful):
    with loaded(stateful) as model:
        branches = signature_of(model, "branches")
        assert obstacle_in(branches) is None
        signature_of(model, "writes")
        assert "reduces across rows" in obstacle_in(branches)
