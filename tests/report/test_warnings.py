import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.tracing import load_traced, texts

INPUTS = {"x": [None, None], "y": [None]}
TIED = {"x": ("b", "d"), "y": ("b",)}


def column(x):
    return x @ tf.ones([tf.shape(x)[1], 1])


def squares(x, keep):
    return tf.reduce_sum(x * x, 1, keepdims=keep)


@pytest.mark.parametrize("shapes", [None, TIED, {"x": (8, 3), "y": (8,)}])
@pytest.mark.parametrize(
    "loss", [tf.subtract, tf.math.squared_difference, lambda p, y: y * tf.math.log(tf.sigmoid(p)), tf.equal]
)
def test_a_column_against_a_row_is_a_warning(loss, shapes):
    (warning,) = load_traced(lambda x, y: loss(column(x), y), shapes, **INPUTS).warnings
    assert warning.text.endswith("which pairs each row with every other")


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda x, y: x / tf.reduce_sum(x, 1), "the batch axis of [b] meets the size d of [b, d]"),
        (lambda x, y: x * y, "the batch axis of [b] meets the size d of [b, d]"),
        (lambda x, y: column(x) * tf.ones([4]) - y, "the batch axis of [b] meets the size 4 of [b, 4]"),
        (
            lambda x, y: tf.tile(x[:, None], [1, 4, 1]) + x[None],
            "the batch axis of [1, b, d] meets the size 4 of [b, 4, d]",
        ),
    ],
)
def test_a_batch_that_meets_another_axis_is_a_warning(function, text):
    assert texts(load_traced(function, TIED, **INPUTS).warnings) == [text]


@pytest.mark.parametrize("shapes", [None, TIED])
@pytest.mark.parametrize(
    "idiom",
    [
        lambda x, y: y[:, None] - y,
        lambda x, y: tf.expand_dims(y, 1) * tf.reduce_sum(x, 1),
        lambda x, y: tf.reshape(y, [-1, 1]) - y,
        lambda x, y: x[:, None] - x,
        lambda x, y: squares(x, True) + squares(x, False) - 2 * tf.matmul(x, x, transpose_b=True),
        lambda x, y: tf.sequence_mask(tf.cast(y, "int32"), tf.shape(x)[0]),
        lambda x, y: x + tf.transpose(x),
        lambda x, y: x @ x * tf.reduce_sum(x, 1),
        lambda x, y: column(x)[:, 0] - y,
        lambda x, y: x - tf.reduce_mean(x, 0),
    ],
)
def test_idioms_that_look_alike_are_not(idiom, shapes):
    assert load_traced(idiom, shapes, **INPUTS).warnings == []


def test_a_vector_of_features_is_no_batch():
    assert load_traced(lambda x, y: x * y, **INPUTS).warnings == []


@pytest.mark.parametrize(("reduce", "result"), [(tf.reduce_mean, "NaN"), (tf.reduce_max, "an infinity")])
def test_a_reduction_of_what_pooling_has_emptied(reduce, result):
    def pooled(x):
        return reduce(tf.nn.max_pool1d(x, 4, 4, "VALID"), 1)

    free = load_traced(pooled, x=[None, None, 1])
    assert free.warnings == [] and free.sizes == {"x.1": "at least 4"}
    assert texts(free.assumes)[-1].startswith("x.1 >= 4, or else it takes")
    assert texts(load_traced(pooled, {"x": (1, 3, 1)}, x=[None, None, 1]).warnings)[0].endswith(result)
    assert [len(flexor.explain(free, np.ones((1, size, 1))).warnings) for size in (3, 4)] == [1, 0]
