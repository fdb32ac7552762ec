"""Makes the small models in this folder. It is the one example that needs TensorFlow."""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent
random = np.random.default_rng(0)


def save(name: str, function, variables: list[tf.Variable], **inputs: tuple) -> None:
    specs = [tf.TensorSpec(shape, dtype, input_name) for input_name, (dtype, shape) in inputs.items()]
    module = tf.Module()
    module.weights = variables
    folder = HERE / name / "model"
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(module, str(folder), tf.function(function, autograph=False).get_concrete_function(*specs))
    (folder / "fingerprint.pb").unlink()
    (folder / "assets").rmdir()


def reshape_to_max_length() -> None:
    def trim(outputs, length):
        batch, time = tf.shape(outputs)[0], tf.shape(outputs)[1]
        mask = tf.less(tf.range(time), length[:, None], name="mask")
        return {"padded": tf.reshape(tf.boolean_mask(outputs, mask), [batch, tf.reduce_max(length), 500])}

    save("reshape_to_max_length", trim, [], outputs=("float32", [None, None, 500]), length=("int32", [None]))


def tile_by_batch() -> None:
    a = tf.Variable([[1.0, 2, 3, 4, 5]])
    save(
        "tile_by_batch", lambda b: {"tiled": tf.tile(a, tf.stack([tf.shape(b)[0], 1]))}, [a], b=("float32", [None, 12])
    )


def segment_max() -> None:
    def reduce(data, ids, count):
        return {"largest": tf.math.unsorted_segment_max(data, ids, count)}

    save("segment_max", reduce, [], data=("float32", [None, None]), ids=("int32", [None]), count=("int32", []))


def maximum() -> None:
    save("maximum", lambda a, b: {"larger": tf.maximum(a, b)}, [], a=("int32", [None, 3]), b=("int32", [None, 3]))


def graph_network() -> None:
    """One round of message passing, and a score for each graph of a batch."""
    weights = [tf.Variable(random.normal(0, 0.4, shape).astype("float32")) for shape in [(16, 8), (16, 8), (8, 2)]]

    def score(nodes, senders, receivers, graph_ids):
        with tf.name_scope("message"):
            pairs = tf.concat([tf.gather(nodes, senders), tf.gather(nodes, receivers)], 1)
            messages = tf.nn.relu(pairs @ weights[0])
        with tf.name_scope("update"):
            heard = tf.maximum(tf.math.unsorted_segment_max(messages, receivers, tf.shape(nodes)[0]), 0)
            states = tf.tanh(tf.concat([nodes, heard], 1) @ weights[1])
        with tf.name_scope("readout"):
            return {"scores": tf.nn.softmax(tf.math.segment_mean(states, graph_ids) @ weights[2])}

    ids = ("int32", [None])
    save("graph_network", score, weights, nodes=("float32", [None, 8]), senders=ids, receivers=ids, graph_ids=ids)
    # A triangle and a path of four nodes.
    np.savez(
        HERE / "graph_network" / "inputs.npz",
        nodes=random.normal(size=(7, 8)).astype("float32"),
        senders=[0, 1, 2, 3, 4, 5],
        receivers=[1, 2, 0, 4, 5, 6],
        graph_ids=[0, 0, 0, 1, 1, 1, 1],
    )


if __name__ == "__main__":
    for make in (reshape_to_max_length, tile_by_batch, segment_max, maximum, graph_network):
        make()
