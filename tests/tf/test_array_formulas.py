"""The sizes that array ops give as formulas, each held against a run."""

import numpy as np
import pytest
import tensorflow as tf

from support.data import floats, i32, i64
from support.harness import Row, build_graph, load_graph


def splits(counts):
    return tf.concat([[0], tf.cumsum(counts)], 0)


def lengths(row_splits):
    return row_splits[1:] - row_splits[:-1]


def stitched(x, ids):
    places = tf.dynamic_partition(tf.range(tf.shape(x)[0]), ids, 3)
    return tf.dynamic_stitch(places, [part + 1 for part in tf.dynamic_partition(x, ids, 3)])


def evenly(x):
    return tf.range(tf.shape(x)[0] + 1) * 3


INPUTS = {"x": floats(5, 2), "ids": i32([0, 2, 1, 1, 0]), "counts": i32([2, 0, 7, 1, 3]), "k": i64(2)}

CASES = {
    "stitch": (stitched, {"x.0", "ids.0"}),
    "parts add up": (lambda x, ids: tf.concat(tf.dynamic_partition(x, ids, 3), 0), {"x.0", "ids.0"}),
    "part": (lambda x, ids: tf.dynamic_partition(x, ids, 3)[1], {"count(ids == 1)"}),
    "repeat": (lambda x, counts: tf.repeat(x, counts, 0), {"sum(counts)"}),
    "bincount": (lambda ids: tf.math.bincount(ids), {"max(ids) + 1"}),
    "bins add up": (lambda ids: tf.zeros([tf.reduce_sum(tf.math.bincount(ids))]), {"ids.0"}),
    "counts add up": (lambda ids: tf.repeat(*tf.unique_with_counts(ids)[::2]), {"ids.0"}),
    "top": (lambda ids, k: tf.math.top_k(ids, k).values, {"k"}),
    "last split": (lambda counts: tf.zeros([splits(counts)[-1]]), {"sum(counts)"}),
    "longest row": (lambda counts: tf.zeros([tf.reduce_max(lengths(splits(counts)))]), {"max(counts)"}),
    "even rows": (lambda x: tf.zeros([tf.reduce_min(lengths(evenly(x)))]), {"3"}),
    "all even rows": (lambda x: tf.zeros([tf.reduce_sum(lengths(evenly(x)))]), {"3*x.0"}),
    "reversed": (lambda counts: tf.zeros([tf.reduce_max(tf.reverse(counts, [0]))]), {"max(counts)"}),
    "padded": (lambda counts: tf.zeros([tf.reduce_sum(tf.pad(counts, [[1, 2]]))]), {"sum(counts)"}),
    "running sizes": (lambda x: tf.zeros([tf.math.cumprod(tf.shape(x))[1]]), {"x.0*x.1"}),
    "diagonal": (lambda x: tf.linalg.diag_part(x), {"min(x.0, x.1)"}),
    "matrix": (lambda counts: tf.linalg.diag(counts), {"counts.0"}),
    "rolled": (lambda counts, k: tf.roll(counts, k, 0), {"counts.0"}),
    "sorted": (lambda counts: tf.sort(counts), {"counts.0"}),
}


@pytest.mark.parametrize("case", CASES)
def test_first_size_is_a_formula(case):
    build, formulas = CASES[case]
    names = build.__code__.co_varnames[: build.__code__.co_argcount]
    graph, feeds, (output,) = build_graph(None, Row(build, **{name: INPUTS[name] for name in names}), ranked=True)
    model = load_graph(graph.as_graph_def(), inputs=list(feeds), outputs=[output])
    assert str(model.outputs[output].shape[0]).replace(" ", "") in {text.replace(" ", "") for text in formulas}
    np.testing.assert_array_equal(model(feeds)[output], build(*(tf.constant(INPUTS[name]) for name in names)))
