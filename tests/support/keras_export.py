"""Exports a Keras model, and runs the export in Flexor and in TensorFlow."""

import numpy as np
import tensorflow as tf

import flexor
from support import data
from support.harness import Cancellation


def randomise(model):
    """Weights that start as all zeros or all ones would hide a term."""
    for weight in model.weights:
        value = weight.numpy()
        if value.dtype.kind == "f" and value.size and np.ptp(value) == 0:
            weight.assign(value + data.values(value.dtype.name, *value.shape, low=0, high=0.3))


def run_export(model, folder, arrays):
    """Two dicts of outputs: ours and TensorFlow's."""
    model.export(folder, verbose=False)
    feeds = {given.name: array for given, array in zip(model.inputs, arrays, strict=True)}
    loaded = tf.saved_model.load(folder)
    theirs = loaded.signatures["serving_default"](**{name: tf.constant(array) for name, array in feeds.items()})
    ours = flexor.load(folder, "serving_default")
    assert ours.warnings == ours.problems == []
    return ours(feeds), {name: value.numpy() for name, value in theirs.items()}


def cancellation_in(output):
    """With random weights, only a layer's outputs tell how large its terms are."""
    sizes = np.abs(output[np.isfinite(output)]) if output.dtype.kind in "fc" else []
    return Cancellation(100 * float(np.max(sizes, initial=0)), "layers sum products of both signs, and subtract means")
