"""Models for the server's tests."""

import shutil

import numpy as np
import tensorflow as tf

from support.models import edited

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64".split()  # noqa: SIM905
DTYPES += ["complex64", "complex128", "string"]
WEIGHTS = np.random.default_rng(0).standard_normal((4, 3)).astype(np.float32)


def signature(function, **specs):
    specs = [tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in specs.items()]
    return tf.function(function, specs, autograph=False)


def score(examples):
    features = {"x": tf.io.FixedLenFeature([1], tf.float32), "bias": tf.io.FixedLenFeature([1], tf.int64, [0])}
    parsed = tf.io.parse_example(examples, features)
    return parsed["x"] * 2 + tf.cast(parsed["bias"], tf.float32)


def classify(examples):
    scores = score(examples)
    return {"scores": tf.concat([scores, -scores], 1), "classes": tf.tile([["up", "down"]], tf.shape(scores))}


def spin(count):
    step = lambda i, total: (i + 1, (total * 31 + i) % 1000003)  # noqa: E731
    return tf.while_loop(lambda i, _: i < count, step, [tf.constant(0, tf.int64)] * 2)[1]


def save_toolbox(path):
    """One model with a signature for each kind of behaviour."""
    root = tf.Module()
    root.weights, root.count = tf.Variable(WEIGHTS), tf.Variable(0)
    root.hidden = signature(lambda: root.count.assign(-1))
    rows, examples, ids = ("float32", [None, 4]), ("string", [None]), ("int32", [None])
    signatures = {
        "serving_default": signature(lambda x: {"y": x @ root.weights}, x=rows),
        "column": signature(lambda x: x / 2 + 2, x=("float32", [None, 1])),
        "pair": signature(
            lambda x, ids: {"doubled": x * 2, "picked": tf.gather(root.weights, ids)},
            x=("float32", [None, None]),
            ids=ids,
        ),
        "centre": signature(lambda x: x - tf.reduce_mean(x, 0), x=rows),
        "fold": signature(lambda x: tf.reshape(x, [-1, 3]), x=("float32", [None])),
        "text": signature(lambda x: {"plain": tf.strings.as_string(tf.strings.length(x)), "raw_bytes": x}, x=examples),
        "classify": signature(classify, inputs=examples),
        "regress": signature(lambda inputs: {"outputs": score(inputs)}, inputs=examples),
        "spin": signature(spin, count=("int64", [])),
        "fill": signature(lambda count: tf.fill([count], 0.125), count=("int32", [])),
        "count": signature(lambda by: root.count.assign_add(by + 1), by=("int32", [])),
        "unsupported": signature(lambda x: tf.io.read_file(x), x=("string", [])),
    }
    signatures["optional"] = signature(
        lambda a, b, c: {"a": a, "b_bytes": b, "c": c}, a=("float32", [None]), b=("string", []), c=("int64", [])
    )
    signatures |= {dtype: signature(lambda x: {"y": tf.identity(x)}, x=(dtype, None)) for dtype in DTYPES}
    tf.saved_model.save(root, str(path), signatures)
    with edited(path) as saved:
        for name, value in {"a": [1.5, float("inf")], "b": b"\xff", "c": 2**40}.items():
            saved.meta_graphs[0].signature_def["optional"].defaults[name].CopyFrom(tf.make_tensor_proto(value))
    return path


def save_scaler(path, factor):
    root = tf.Module()
    root.factor = tf.Variable(float(factor))
    tf.saved_model.save(root, str(path), signature(lambda x: {"y": x * root.factor}, x=("float32", [None])))
    return path


def place(model, path):
    """As a careful user does: the folder appears whole."""
    shutil.copytree(model, staged := path.with_name(f"staged-{path.name}"))
    return staged.rename(path)
