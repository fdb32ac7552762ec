"""Where only sizes can make a run fail, the requirements hold just when it succeeds, unless an assumption is broken."""

import contextlib
import itertools
import random
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import flexor
from support.harness import SESSION, load_graph
from support.tracing import random_steps, texts


def some_size(draw, x):
    a, b, k = tf.shape(x)[0], tf.shape(x)[1], draw.choice([1, 2, 3, 5])
    return draw.choice([lambda: a, lambda: b, lambda: b + k, lambda: a // 2, lambda: a % 3, lambda: k])()


def positions(draw, x):
    row, column, k = tf.range(tf.shape(x)[0])[:, None], tf.range(tf.shape(x)[1]), draw.choice([1, 2, 3])
    forms = [
        lambda: column + 0 * row,
        lambda: row * k + column,
        lambda: row - column + k,
        lambda: tf.abs(row - column),
        lambda: tf.clip_by_value(column - row, -k, k) + k,
        lambda: tf.tile(column[None] // k, [tf.shape(x)[0], 1]),
    ]
    return draw.choice(forms)()


def as_image(window):
    return lambda draw, x, y: window(x[None, :, :, None], draw.choice([1, 2, 3]), draw.choice([1, 2]))[0, :, :, 0]


def rows_by_loop(draw, x, y):
    row = draw.choice([lambda i: y[i], lambda i: tf.gather(y, i), lambda i: tf.ones([i + 1]), lambda i: y[0] + x[i]])
    return tf.map_fn(
        tf.autograph.experimental.do_not_convert(row),
        tf.range(tf.shape(x)[0]),
        fn_output_signature=tf.TensorSpec([None]),
        infer_shape=False,
    )


def written_rows(draw, x, y):
    rows = tf.TensorArray(x.dtype, 2, infer_shape=False).write(0, tf.reduce_sum(x, 0)).write(1, tf.reduce_sum(y, 0))
    return tf.ensure_shape(rows.stack(), [2, None])


def branch(draw, x, y):
    first, second = (draw.choice(STEPS[:12]) for _ in range(2))
    return tf.cond(
        tf.greater(some_size(draw, x), some_size(draw, y)), lambda: first(draw, x, y), lambda: second(draw, y, x)
    )


STEPS = [
    lambda draw, x, y: x + y,
    lambda draw, x, y: x * tf.reduce_sum(y, draw.choice([0, 1])),
    lambda draw, x, y: tf.where(x > 0, y, tf.ones([draw.choice([1, 2, 4]), 1])),
    lambda draw, x, y: x - tf.ones([6, 5])[: tf.shape(x)[0], : tf.shape(x)[1]],
    lambda draw, x, y: tf.broadcast_to(x, tf.shape(y)),
    lambda draw, x, y: tf.concat([x, y], draw.choice([0, 1])),
    lambda draw, x, y: tf.matmul(x, y, transpose_b=draw.choice([False, True])),
    lambda draw, x, y: x[draw.choice([0, 1, 4]) :: draw.choice([1, 2, 3])],
    lambda draw, x, y: x[:, : some_size(draw, y)],
    lambda draw, x, y: tf.reshape(x, [draw.choice([2, 3, some_size(draw, y)]), -1]),
    lambda draw, x, y: tf.gather(x, tf.range(some_size(draw, y)), axis=draw.choice([0, 1])),
    lambda draw, x, y: x + tf.gather(tf.ones([draw.choice([4, 6, 9])]), positions(draw, x)),
    lambda draw, x, y: tf.gather_nd(x, tf.stack([tf.range(tf.shape(y)[0])] * 2, 1))[None],
    lambda draw, x, y: tf.tensor_scatter_nd_add(x, tf.range(tf.shape(y)[0])[:, None], y),
    lambda draw, x, y: tf.math.unsorted_segment_sum(x, tf.range(tf.shape(x)[0]) // 2, some_size(draw, y)),
    lambda draw, x, y: tf.transpose(x),
    lambda draw, x, y: tf.reshape(x, [tf.shape(x)[0] * 2, tf.shape(x)[1] // 2]),
    lambda draw, x, y: tf.tile(x, [2, 1]),
    lambda draw, x, y: tf.pad(x, [[1, 2], [0, 1]], draw.choice(["CONSTANT", "REFLECT"])),
    lambda draw, x, y: tf.slice(x, [1, 0], [some_size(draw, y), -1]),
    lambda draw, x, y: tf.split(x, 2, 1)[1],
    lambda draw, x, y: tf.math.top_k(x, some_size(draw, y))[0],
    lambda draw, x, y: tf.einsum("ab,cb->ac", x, y),
    lambda draw, x, y: x + tf.range(tf.cast(tf.shape(y)[1], x.dtype)),
    as_image(lambda image, size, stride: tf.nn.conv2d(image, tf.ones([size, size, 1, 1]), stride, "VALID")),
    as_image(lambda image, size, stride: tf.nn.max_pool2d(image, size, stride, "SAME")),
    lambda draw, x, y: tf.map_fn(lambda pair: pair[0] + tf.reduce_sum(pair[1]), (x, y), fn_output_signature=x.dtype),
    rows_by_loop,
    written_rows,
    branch,
]


def random_graph(draw):
    with tf.Graph().as_default() as graph:
        values = random_steps(draw, STEPS, 3)
        tf.add_n([tf.reduce_sum(value) for value in values], "out")
    return graph


def assert_reads_as_python(condition, sizes):
    if isinstance(condition, flexor.Dim) and isinstance(value := condition.subs(sizes), int):
        text = re.sub(r"\b[xy]\.\d", lambda axis: str(sizes[axis[0]]), str(condition))
        # The value may turn out not to depend on a part that names data or that divides by 0.
        with contextlib.suppress(NameError, SyntaxError, ZeroDivisionError):
            assert eval(text, {"broadcast": lambda a, b: b if a == 1 else a}) == value, condition


def verdict(report, sizes):
    """Whether the findings admit these sizes; None if they break an assumption, and so are not judged."""

    def values(findings):
        conditions = [finding.condition for finding in findings]
        return [x.subs(sizes) if isinstance(x, flexor.Dim) else x for x in conditions]

    try:
        assumed, required = values(report.assumes), values(report.requires)
        for finding in report.requires:
            assert_reads_as_python(finding.condition, sizes)
    except flexor.InputError:  # A formula divides by a size that is assumed not to be 0.
        return None
    if not all(value == 1 for value in assumed):
        return None
    for text in texts(report.problems):
        if 0 in sizes.values() or ("empty input" in text and ", if " in text):
            return None
        if "one of them is 1" not in text and ", if " not in text:
            return False
    return 0 not in required


def succeeds(run, *arguments):
    try:
        run(*arguments)
    except (tf.errors.InvalidArgumentError, flexor.InputError):
        return False
    return True


def sweep_random_graphs(seeds):
    outcomes, lenient = [], 0
    for seed in seeds:
        draw = random.Random(seed)
        graph = random_graph(draw)
        model = load_graph(graph.as_graph_def(), inputs=["x:0", "y:0"], outputs="out:0")
        with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
            for _ in range(30):
                x = [draw.choice([1, 1, 2, 3, 4, 5, 6, 8]) for _ in range(2)]
                y = [draw.choice([size, size, x[0], 1, draw.randrange(8)]) for size in x]
                admitted = verdict(model, {"x.0": x[0], "x.1": x[1], "y.0": y[0], "y.1": y[1]})
                if admitted is not None:
                    feeds = {"x:0": np.ones(x), "y:0": np.ones(y)}
                    outcomes.append(succeeds(model, feeds))
                    lenient += outcomes[-1] != succeeds(session.run, "out:0", feeds)
                    assert admitted == outcomes[-1], f"with seed {seed}, {x} and {y}: {flexor.explain(model)}"
    assert min(outcomes.count(True), outcomes.count(False)) > 3 * len(seeds)
    assert lenient < len(outcomes) / 25  # A few of TensorFlow's ops check less, or more, of an empty tensor.


@pytest.mark.parametrize("batch", range(4))
def test_random_graphs(batch):
    sweep_random_graphs(range(25 * batch, 25 * (batch + 1)))


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(1, 5))
def test_more_random_graphs(batch):
    sweep_random_graphs(range(250 * batch, 250 * (batch + 1)))


class Positions(keras.Layer):
    def __init__(self, rows):
        super().__init__()
        self.table = layers.Embedding(rows, 2)

    def call(self, x):
        return x + self.table(keras.ops.arange(keras.ops.shape(x)[1]))

    def compute_output_shape(self, shape):
        return shape


def random_block(draw, x, depth):
    """Down and up again, with a skip connection around."""
    padding, factor = draw.choice(["same", "same", "valid"]), draw.choice([2, 2, 3])
    downs = [
        layers.MaxPooling1D(factor, padding=padding),
        layers.Conv1D(2, 3, strides=factor, padding=padding),
        keras.Sequential([layers.ZeroPadding1D(1), layers.Conv1D(2, 3, strides=factor)]),
    ]
    y = draw.choice(downs)(x)
    y = draw.choice([Positions(draw.choice([12, 20])), layers.Dense(2), layers.Dense(2)])(y)
    y = random_block(draw, y, depth - 1) if depth else y
    y = draw.choice([layers.UpSampling1D(factor), layers.Conv1DTranspose(2, 3, strides=factor, padding=padding)])(y)
    return layers.Dense(2)(draw.choice([layers.Add(), layers.Concatenate()])([x, y]))


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))])
def test_random_keras_models(seed):
    draw = random.Random(seed)
    x = keras.Input((None, 2), name="x")
    network = keras.Model(x, random_block(draw, x, seed % 3))
    report = flexor.explain(network)
    run = tf.function(network).get_concrete_function(tf.TensorSpec([None, None, 2]))
    judged = {size: verdict(report, {"x.0": 2, "x.1": size}) for size in range(1, 70)}
    judged = {size: admitted for size, admitted in judged.items() if admitted is not None}
    assert judged == {size: succeeds(run, tf.ones([2, size, 2])) for size in judged}, report
    assert len(judged) > 20 or report.problems


def assert_lengths_are_judged_as_they_run(function):
    run = tf.function(function).get_concrete_function(tf.TensorSpec([None, None, 2], name="x"))
    report = flexor.explain(run)
    working = {size: succeeds(run, tf.ones([2, size, 2])) for size in range(1, 9)}
    assert {size: verdict(report, {"x.0": 2, "x.1": size}) for size in working} == working, report
    return [size for size in working if working[size]]


@pytest.mark.parametrize("sequences", [False, True])
@pytest.mark.parametrize("kind", [layers.LSTM, layers.GRU, layers.SimpleRNN])
def test_a_recurrent_layer_needs_a_step(kind, sequences):
    x = keras.Input((None, 2))
    network = keras.Model(x, kind(3, return_sequences=sequences)(layers.Conv1D(2, 5)(x)))
    assert assert_lengths_are_judged_as_they_run(lambda x: network(x)) == [5, 6, 7, 8]


@pytest.mark.parametrize("declared", [None, [None, 2], [2, None], [2, 2]])
@pytest.mark.parametrize("read", ["stack", "first"])
def test_a_list_of_an_open_shape_needs_an_iteration(read, declared):
    def last_row(x):
        rows = tf.TensorArray(x.dtype, 1, element_shape=declared, infer_shape=False)
        for step in tf.range(tf.maximum(tf.shape(x)[1] - 3, 0)):
            rows = rows.write(0, x[:, step])
        return rows.stack() if read == "stack" else rows.read(0)

    assert assert_lengths_are_judged_as_they_run(last_row)[0] == (1 if declared == [2, 2] else 4)


@pytest.mark.parametrize("declared", [None, [None, 2], [2, None]])
def test_a_list_is_joined_if_it_has_an_item_or_a_width(declared):
    def joined(x):
        count = tf.maximum(tf.shape(x)[1] - 3, 0)
        rows = tf.TensorArray(x.dtype, count, element_shape=declared, infer_shape=False)
        for step in tf.range(count):
            rows = rows.write(step, x[:, step])
        return rows.concat()

    assert assert_lengths_are_judged_as_they_run(joined)[0] == (1 if declared == [None, 2] else 4)


def test_the_nearest_sizes_are_the_nearest_that_run():
    x = keras.Input((None, 2), name="x")
    inner = Positions(9)(layers.Conv1D(2, 3, strides=6, padding="same")(x))
    model = flexor.load(keras.Model(x, layers.Concatenate()([x, layers.UpSampling1D(6)(inner)])))
    errors = {}
    for size in range(1, 70):
        try:
            model(x=np.ones((1, size, 2)))
        except flexor.InputError as error:
            errors[size] = str(error)
    working = [size for size in range(1, 70) if size not in errors]
    assert working == list(range(6, 55, 6))
    assert model.sizes == {"x.1": "a multiple of 6, from 6 to 54"}
    for size, error in errors.items():
        below, above = (list(side) for _, side in itertools.groupby([0, *working, 99], lambda other: other > size))  # noqa: B023
        nearest = [other for other in (below[-1], above[0]) if other in working]
        told = f"sizes that work for x.1 are {nearest[0]} and" if nearest[1:] else "size that works for x.1 is"
        assert f"the nearest {told} {nearest[-1]}\n" in error
