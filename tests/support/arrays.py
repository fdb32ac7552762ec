"""Shared by the tests of the ops that move elements."""

import tensorflow as tf

# Moving goes by element size, so these stand for all dtypes.
SIZES = ["bool", "float16", "float32", "int64", "complex128", "string"]


def in_version(producer, op):
    """Builds an op that later versions of the graph format have removed."""

    def build(**arguments):
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": producer}))
        return getattr(tf.raw_ops, op)(**arguments)

    return build
