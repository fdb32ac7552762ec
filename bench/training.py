"""Races a training step of each model in examples/ against tf.function, and prints a table as Markdown.

usage: training.py [THREADS]
"""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from quiet import wait_for_quiet

import flexor

STEPS, ROUNDS = 20, 9


def seconds_a_step(step: Callable[..., Any], batches: list[tuple[Any, ...]]) -> float:
    wait_for_quiet()
    start = time.perf_counter()
    for batch in batches:
        float(step(*batch))
    return (time.perf_counter() - start) / len(batches)


def race(threads: int) -> None:
    """TensorFlow's threads can be set only once in a process."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    flexor.set_threads(threads)
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "examples"))
    import train_decoder
    import train_digits
    import training_peers

    for name, example, peer, stream in [
        ("GRU decoder", train_decoder, training_peers.decoder, train_decoder.batches()),
        ("graph network", train_digits, training_peers.graph_network, train_digits.batches(1)),
    ]:
        batches = list(itertools.islice(stream, STEPS))
        sides = [(example.training()[0], batches), (peer(example), [tuple(map(tf.constant, x)) for x in batches])]
        losses = [[float(step(*batch)) for batch in given] for step, given in sides]
        np.testing.assert_allclose(*losses, rtol=2e-3, err_msg=f"the losses of the {name} differ")
        rounds = [[seconds_a_step(*side) for side in sides] for _ in range(ROUNDS)]
        ours, theirs = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"| {name} | {threads} | {ours:.2f} ms | {theirs:.2f} ms | {theirs / ours:.1f}x |", flush=True)


def main() -> None:
    print("| training step | threads | Flexor | tf.function | speed-up |\n|---|--:|--:|--:|--:|", flush=True)
    for threads in (1, 2):
        subprocess.run([sys.executable, __file__, str(threads)], check=True)


if __name__ == "__main__":
    race(int(sys.argv[1])) if sys.argv[1:] else main()
