"""Small model files, made by TensorFlow."""

from contextlib import contextmanager

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3) - 5
X = np.array([[1, 0, -1, 2], [0.5, 3, 1, 1]], np.float32)
Y = np.maximum(X @ WEIGHTS + 1, 0)


@contextmanager
def session():
    with tf.Graph().as_default(), v1.Session() as opened:
        yield opened


def dense(weights):
    """Builds x -> product -> y in the default graph, and returns its signature."""
    x = v1.placeholder(tf.float32, [None, 4], "x")
    y = tf.nn.relu(tf.matmul(x, weights, name="product") + 1, name="y")
    return v1.saved_model.predict_signature_def({"x": x}, {"y": y})


def frozen():
    with tf.Graph().as_default() as graph:
        dense(tf.constant(WEIGHTS, name="weights"))
    return graph.as_graph_def()


def save_v1(opened, path, signatures, tags=("serve",), as_text=False, **options):
    opened.run(v1.global_variables_initializer())
    builder = v1.saved_model.Builder(str(path))
    builder.add_meta_graph_and_variables(opened, tags, signatures, **options)
    builder.save(as_text)
    return path


def dense_v1(path, resource=False, **options):
    with session() as opened:
        signature = dense(v1.Variable(WEIGHTS, name="weights", use_resource=resource))
        return save_v1(opened, path, {"serving_default": signature}, **options)


def dense_v2(path, signatures=("serving_default",)):
    module = tf.Module()
    module.weights = tf.Variable(WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([None, 4], name="x")], autograph=False)
    def serve(x):
        return {"y": tf.nn.relu(x @ module.weights + 1)}

    tf.saved_model.save(module, str(path), dict.fromkeys(signatures, serve))
    return path


def write(path, content):
    """Writes text, bytes or a message."""
    content = content.SerializeToString() if hasattr(content, "SerializeToString") else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@contextmanager
def edited(folder):
    """Yields a SavedModel's message, and writes it back."""
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    yield saved
    write(folder / "saved_model.pb", saved)
