"""Graphs that would take all the time or memory there is."""

import tensorflow as tf

from support import models

v1 = tf.compat.v1


def saved(path, build, **inputs):
    """Writes the graph of `build`, whose output is y. Each input is a (dtype, shape)."""
    with tf.Graph().as_default() as graph:
        tf.identity(build(*(v1.placeholder(*kind, name) for name, kind in inputs.items())), "y")
    return models.write(path, graph.as_graph_def())


def counter(path):
    """Counts up to x by twos, and so never ends if x is odd."""

    def count(x):
        return tf.while_loop(lambda i: tf.not_equal(i, x), lambda i: [i + 2], [tf.constant(0, tf.int64)])[0]

    return saved(path, count, x=(tf.int64, []))


def filler(path):
    """Makes x bytes."""
    return saved(path, lambda x: tf.fill([x], tf.constant(1, tf.int8)), x=(tf.int64, []))
