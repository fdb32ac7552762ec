"""Graphs from Python functions, for tests of what is known before a run."""

import numpy as np
import tensorflow as tf

from support.harness import load_graph


def trace(function, **inputs):
    """Each input is a shape of float32, or a dtype and a shape. The result is the tensor "out"."""
    specs = [
        tf.TensorSpec(*(reversed(given) if isinstance(given, tuple) else [given]), name=name)
        for name, given in inputs.items()
    ]
    return tf.function(lambda *arguments: tf.identity(function(*arguments), "out")).get_concrete_function(*specs)


def load_traced(function, shapes=None, **inputs):
    return load_graph(trace(function, **inputs).graph.as_graph_def(), inputs=list(inputs), outputs="out", shapes=shapes)


def save_traced(folder, function, **inputs):
    path = folder / "graph.pb"
    path.write_bytes(trace(function, **inputs).graph.as_graph_def().SerializeToString())
    return path


def text_of(shape):
    return None if shape is None else f"[{', '.join(map(str, shape))}]"


def texts(findings):
    return [finding.text for finding in findings]


def zeros(*shape):
    return np.zeros(shape, "float32")


def random_steps(draw, steps, count):
    """The matrices x and y, and the results of so many steps. Each takes the last value and any one so far."""
    values = [tf.compat.v1.placeholder("float32", [None, None], name) for name in "xy"]
    while len(values) < 2 + count:
        try:
            values.append(draw.choice(steps)(draw, values[-1], draw.choice(values)))
        except ValueError:  # TensorFlow could already tell that it fails
            continue
    return values
