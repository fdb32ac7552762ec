"""Ops that TensorFlow still runs in old graphs, and no longer lets new ones hold."""

import tensorflow as tf


def in_old_graph(op):
    """The function for a harness row."""

    def build(**arguments):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 1}))  # which lowers this graph's version
        return getattr(tf.raw_ops, op)(**arguments)

    return build
