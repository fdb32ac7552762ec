"""Trains a GRU decoder on batches whose size and length change, with one trace. Run it again, and it resumes.

usage: train_decoder.py [STEPS [CHECKPOINT]]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

import flexor

WORDS, WIDTH, HIDDEN, LONGEST, BATCH = 24, 32, 64, 24, 32
SIGNATURE = [flexor.Spec("int64", ("batch", "time")), flexor.Spec("int64", ("batch",))]


def initial_weights() -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    shapes = {
        "embedding": (WORDS, WIDTH),
        "inputs": (WIDTH, 3 * HIDDEN),
        "gates": (HIDDEN, 2 * HIDDEN),
        "candidate": (HIDDEN, HIDDEN),
        "words": (HIDDEN, WORDS),
    }
    weights = {name: random.normal(0, shape[0] ** -0.5, shape).astype("float32") for name, shape in shapes.items()}
    return weights | {"bias": np.zeros(3 * HIDDEN, "float32")}


def batches(start: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sentences that count in steps of their own. As in bucketed data, those of one batch have one length, and the
    padding after them varies."""
    random = np.random.default_rng(1)
    first, stride = random.integers(WORDS, size=(300, 1)), random.integers(1, 4, size=(300, 1))
    sentences = (first + stride * np.arange(LONGEST + 4)) % WORDS
    rows = flexor.batches((sentences,), BATCH, shuffle=True, seed=2, epochs=None, start=start)
    for step, (words,) in enumerate(rows, start):
        length = 8 + step * 7 % (LONGEST - 7)
        yield np.ascontiguousarray(words[:, : length + 1 + step % 4]), np.full(len(words), length)


def loss_of(weights: dict[str, Any], words: Any, length: Any) -> Any:
    """How badly each word predicts the next."""

    def advance(state: Any, given: Any) -> Any:
        gates = flexor.sigmoid(given[:, : 2 * HIDDEN] + state @ weights["gates"])
        update, reset = gates[:, :HIDDEN], gates[:, HIDDEN:]
        candidate = flexor.tanh(given[:, 2 * HIDDEN :] + (reset * state) @ weights["candidate"])
        return update * state + (1 - update) * candidate

    batch = words.shape[0]
    embedded = flexor.gather(weights["embedding"], flexor.transpose(words[:, :-1]))
    states = flexor.scan(advance, embedded @ weights["inputs"] + weights["bias"], flexor.zeros((batch, HIDDEN)))
    outputs = flexor.transpose(states, (1, 0, 2))

    rows = flexor.boolean_mask(outputs, flexor.sequence_mask(length, outputs.shape[1]))
    trimmed = flexor.reshape(rows, (batch, flexor.reduce_max(length), HIDDEN))  # (batch, max(length), 64)
    wanted = flexor.one_hot(words[:, 1 : 1 + trimmed.shape[1]], WORDS)
    return -flexor.reduce_mean(flexor.reduce_sum(wanted * flexor.log_softmax(trimmed @ weights["words"]), -1))


def training() -> tuple[flexor.Function, dict[str, flexor.Variable], flexor.optimizers.Adam]:
    weights = {name: flexor.Variable(value, name=name) for name, value in initial_weights().items()}
    adam = flexor.optimizers.Adam(0.01)

    @flexor.function(input_signature=SIGNATURE)
    def step(words: Any, length: Any) -> Any:
        loss, gradients = flexor.value_and_grad(loss_of)(weights, words, length)
        adam.apply_gradients((gradients[name], weights[name]) for name in weights)
        return loss

    return step, weights, adam


def main(steps: int = 200, prefix: str = "build/decoder/checkpoint") -> None:
    step, weights, adam = training()
    checkpoint = flexor.Checkpoint(weights=weights, adam=adam)
    try:
        checkpoint.restore(prefix)
        print(f"resuming after step {int(adam.iterations)}")
    except flexor.NotFoundError:
        print("starting")
    start = int(adam.iterations)
    for done, batch in zip(range(start + 1, steps + 1), batches(start), strict=False):
        loss = step(*batch)
        print(f"\r[{'#' * (30 * done // steps):30}] {done}/{steps}  loss {loss:.6f}", end="", flush=True)
        if done % 25 == 0 or done == steps:
            checkpoint.save(prefix)
    print(f"\ntraces: {step.trace_count}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *sys.argv[2:3])
