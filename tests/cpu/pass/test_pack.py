"""Weights that are packed from a transposed or reshaped source, and tables that a matmul and a gather share."""

import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.data import floats, i32
from support.harness import Cancellation
from support.passes import assert_passes_keep_results
from support.tracing import load_traced

pytestmark = pytest.mark.kernels

PRODUCTS = Cancellation(100, "a sum of products of both signs")
IDS = ("int32", [None, None])

# Of x, which is [2, rows, 12], and of a weight of 12 * 70 * 2 elements in some shape.
OPERANDS = {
    "transposed": lambda x, w: x @ tf.transpose(w(140, 12)),
    "transposed twice": lambda x, w: tf.matmul(x, tf.transpose(w(12, 140)), transpose_b=True),
    "each of a batch": lambda x, w: x @ tf.transpose(w(2, 70, 12), [0, 2, 1]),
    "across the batch": lambda x, w: x @ tf.transpose(w(12, 2, 70), [1, 0, 2]),
    "into a batch": lambda x, w: x @ tf.transpose(w(70, 2, 12), [1, 2, 0]),
    "several axes": lambda x, w: x @ tf.reshape(tf.transpose(w(7, 20, 3, 4), [2, 3, 0, 1]), [12, 140]),
    "all axes reversed": lambda x, w: x @ tf.reshape(tf.transpose(w(7, 20, 12)), [12, 140]),
    "cut elsewhere": lambda x, w: x @ tf.reshape(tf.transpose(w(70, 24)), [12, 140]),
    "reshaped first": lambda x, w: x @ tf.transpose(tf.reshape(w(70, 24), [140, 12])),
    "a list of one": lambda x, w: tf.matmul(x, [w(140, 12)], transpose_b=True),
    "einsum": lambda x, w: tf.einsum("abc,dec->abde", x, w(7, 20, 12)),
}


@pytest.mark.parametrize("name", OPERANDS)
def test_any_order_of_a_weight(name):
    elements = floats(12 * 70 * 2)

    def product(x):
        return tf.tanh(OPERANDS[name](x, lambda *shape: tf.constant(elements.reshape(shape))))

    assert_passes_keep_results(product, [[floats(2, rows, 12)] for rows in (0, 1, 7)], PRODUCTS, x=[2, None, 12])


def test_a_wrong_size_is_reported_against_the_operand_as_it_was_written():
    table = floats(140, 12)
    model = load_traced(lambda x: x @ tf.transpose(table), x=[None, None])
    with pytest.raises(ValueError, match=r"cannot multiply \[1, 5\] by \[12, 140\]"):
        model(x=floats(1, 5))


def tied(words, width, logits):
    elements = floats(words, width, low=-0.1, high=0.1)

    def predict(ids):
        table = tf.constant(elements)

        def step(count, hidden):
            return count + 1, logits(hidden + tf.gather(table, (ids + count) % words), table)[..., :width]

        return logits(tf.while_loop(lambda count, _: count < 2, step, [0, tf.gather(table, ids)])[1], table)

    return predict


LOGITS = {
    "as in Keras": lambda x, table: x @ tf.transpose(table),
    "as in GPT-2": lambda x, table: tf.matmul(x, [table], transpose_b=True),
}


@pytest.mark.parametrize("name", LOGITS)
@pytest.mark.parametrize(("words", "width"), [(131, 9), (1031, 70)])
def test_a_tied_embedding(name, words, width):
    every = np.arange(words, dtype=np.int32)[None, ::-1][:, :140]
    cases = [[every], [data.values("int32", 3, 2, low=0, high=words)], [every[:, :0]], [i32([[words]])], [i32([[-1]])]]
    assert_passes_keep_results(tied(words, width, LOGITS[name]), cases, PRODUCTS, ids=IDS)


def test_a_bad_index_into_a_tied_embedding_names_its_gather():
    with pytest.raises(ValueError, match=r"GatherV2 'GatherV2': indices\[0, 1\] = 131 is not in \[0, 131\)"):
        load_traced(tied(131, 9, LOGITS["as in Keras"]), ids=IDS)(ids=[[0, 131]])
