"""Exports small Keras models with narrow weights, on the back end that KERAS_BACKEND names: FOLDER MODE..."""

import sys
from pathlib import Path

import keras
import numpy as np

WORDS, WIDTH = 140, 256
CONFIGS = {
    "int8 weights": lambda: keras.quantizers.Int8QuantizationConfig(activation_quantizer=None),
    "int4 by column": lambda: keras.quantizers.Int4QuantizationConfig(block_size=None),
}


def export(folder, mode):
    """A mode is a dtype policy or a way to quantise, or one of each with a comma between."""
    keras.utils.set_random_seed(0)
    parts = mode.split(", ")
    quantised = parts.pop() if parts[-1].startswith("int") else None
    policy = parts[0] if parts else "float32"
    ids = keras.Input((None,), dtype="int32", name="ids")
    table = keras.layers.ReversibleEmbedding(WORDS, WIDTH, dtype=policy)
    x = keras.layers.Dense(136, activation="relu", bias_initializer="normal", dtype=policy)(table(ids))
    x = keras.layers.EinsumDense("abc,cde->abde", (None, 4, 40), bias_axes="de", dtype=policy)(x)
    x = keras.layers.EinsumDense("abcd,cde->abe", (None, WIDTH), dtype=policy)(x)
    model = keras.Model(ids, {"out": table(x, reverse=True)})
    if quantised:
        model.quantize(quantised[:4], config=CONFIGS.get(quantised, lambda: None)())
    model(np.zeros((1, 1), "int32"))
    model.export(folder / mode, verbose=False)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export(Path(sys.argv[1]), name)
