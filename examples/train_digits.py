"""Trains a graph network on scikit-learn's digits, each as the set of its inked pixels, and saves it.

usage: train_digits.py [EPOCHS [FOLDER]]

It leaves the held-out digits in FOLDER/digits.txt, for classify_digits.c.
"""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits

import flexor

HIDDEN, CLASSES, BATCH, HELD_OUT = 64, 10, 32, 297
GRAPH = [
    flexor.Spec("float32", ("points", 3)),  # row, column and ink
    flexor.Spec("int32", ("edges",)),
    flexor.Spec("int32", ("edges",)),
    flexor.Spec("int32", ("points",)),
]
LABELS = flexor.Spec("int64", ("digits",))


def initial_weights() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    shapes = {
        "embed": (3, HIDDEN),
        "send": (HIDDEN, HIDDEN),
        "receive": (HIDDEN, HIDDEN),
        "classify": (HIDDEN, CLASSES),
    }
    weights = {name: random.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    weights |= {f"{name}_bias": random.normal(0, 0.1, shape[1]) for name, shape in shapes.items()}
    return {name: value.astype("float32") for name, value in weights.items()}


def graph_of(images: np.ndarray) -> tuple[np.ndarray, ...]:
    """All the images as one graph, in which each point hears from itself and from the points next to it."""
    owners, rows, columns = np.nonzero(images > 3)
    points = np.stack([rows / 2 - 1.75, columns / 2 - 1.75, images[owners, rows, columns] / 8 - 1], 1)
    numbers = np.full((len(images), 10, 10), -1)
    numbers[owners, rows + 1, columns + 1] = np.arange(len(points))
    near = np.stack([numbers[owners, rows + i, columns + j] for i, j in itertools.product(range(3), repeat=2)], 1)
    receivers, which = np.nonzero(near >= 0)
    return points.astype("float32"), *(x.astype("int32") for x in (near[receivers, which], receivers, owners))


def digits() -> tuple[np.ndarray, np.ndarray]:
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    return data.images[order], data.target[order]


def batches(epochs: int) -> Iterator[tuple[np.ndarray, ...]]:
    examples = tuple(x[HELD_OUT:] for x in digits())
    for images, labels in flexor.batches(examples, BATCH, shuffle=True, seed=1, epochs=epochs):
        yield *graph_of(images), labels


def scores_of(weights: dict[str, Any], points: Any, senders: Any, receivers: Any, owners: Any, count: Any) -> Any:
    def layer(name: str, x: Any) -> Any:
        return x @ weights[name] + weights[f"{name}_bias"]

    state = flexor.relu(layer("embed", points))
    heard = flexor.unsorted_segment_max(layer("send", state), receivers, points.shape[0], indices=senders)
    state = flexor.relu(heard + layer("receive", state))
    return layer("classify", flexor.unsorted_segment_max(state, owners, count))


def loss_of(weights: dict[str, Any], graph: tuple[Any, ...], labels: Any) -> Any:
    chances = flexor.log_softmax(scores_of(weights, *graph, labels.shape[0]))
    return -flexor.reduce_mean(flexor.reduce_sum(flexor.one_hot(labels, CLASSES) * chances, -1))


def training() -> tuple[flexor.Function, dict[str, flexor.Variable], flexor.optimizers.Adam]:
    weights = {name: flexor.Variable(value, name=name) for name, value in initial_weights().items()}
    adam = flexor.optimizers.Adam(0.01)

    @flexor.function(input_signature=[*GRAPH, LABELS])
    def step(points: Any, senders: Any, receivers: Any, owners: Any, labels: Any) -> Any:
        loss, gradients = flexor.value_and_grad(loss_of)(weights, (points, senders, receivers, owners), labels)
        adam.apply_gradients((gradients[name], weights[name]) for name in weights)
        return loss

    return step, weights, adam


def main(epochs: int = 20, folder: str = "build/digits") -> None:
    step, weights, adam = training()
    graphs = list(batches(epochs))
    for done, batch in enumerate(graphs):
        adam.learning_rate = 0.01 * (1 - done / len(graphs))
        step(*batch)

    @flexor.function(input_signature=GRAPH)
    def classify(points: Any, senders: Any, receivers: Any, owners: Any) -> dict[str, Any]:
        scores = scores_of(weights, points, senders, receivers, owners, flexor.reduce_max(owners) + 1)
        return {"digits": flexor.argmax(scores, 1)}

    images, labels = (x[:HELD_OUT] for x in digits())
    print(f"{np.sum(classify(*graph_of(images))['digits'] == labels)} of {HELD_OUT} right")
    flexor.save(classify, folder)
    np.savetxt(Path(folder, "digits.txt"), np.column_stack([labels, images.reshape(-1, 64)]), "%d")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])
