"""Races the replacement for TensorFlow's C library against the real one, from one C program.

usage: libtensorflow.py THREADS...
"""

import os
import statistics
import sys
from pathlib import Path

import numpy as np
import workloads
from engine import BUILD, output_of
from race import CACHE, KEEP_MEMORY, ROUNDS

REAL = BUILD.parent / "libtensorflow" / "lib"


def network() -> Path:
    """It has the variables v0 to v3, `init`, a `rate`, and a `loss` of the batch `x` against `y`."""
    import tensorflow as tf

    v1 = tf.compat.v1
    with tf.Graph().as_default() as graph:
        shapes = (64, 256), (256,), (256, 10), (10,)
        w = [v1.Variable(workloads.floats(*s) / 16, name=f"v{i}", use_resource=False) for i, s in enumerate(shapes)]
        x, y = v1.placeholder(tf.float32, [None, 64], "x"), v1.placeholder(tf.float32, [None, 10], "y")
        output = tf.nn.bias_add(tf.nn.relu(tf.nn.bias_add(x @ w[0], w[1])) @ w[2], w[3])
        tf.reduce_mean(tf.math.squared_difference(output, y), name="loss")
        tf.constant(0.01, name="rate")
        v1.global_variables_initializer()
    (CACHE / "network.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return CACHE / "network.pb"


def run_race(title: str, arguments: list, thread_counts: list[int]) -> None:
    libraries = [{}, *({"LD_LIBRARY_PATH": str(REAL), "TF_ENABLE_ONEDNN_OPTS": onednn} for onednn in "01")]
    times: dict[tuple[int, int], list[float]] = {(k, n): [] for k in range(len(libraries)) for n in thread_counts}
    results = []
    for _ in range(ROUNDS):
        for library, threads in times:
            environment = os.environ | KEEP_MEMORY | libraries[library]
            result, seconds = output_of(BUILD / "bench" / "c_api_calls", threads, *arguments, env=environment).split()
            results.append(float(result))
            times[library, threads].append(float(seconds))
    np.testing.assert_allclose(results, results[-1], rtol=1e-3, err_msg=title)
    ours, theirs = (
        min((statistics.median(seen), threads) for (library, threads), seen in times.items() if (library > 0) == real)
        for real in (False, True)
    )
    cells = [f"{seconds * 1e6:.1f} ({threads})" for seconds, threads in (ours, theirs)]
    print(f"| {title} | {' | '.join(cells)} | {theirs[0] / ours[0]:.1f} |", flush=True)


def main(thread_counts: list[int]) -> None:
    if not REAL.is_dir():
        print("\nNot measured: TensorFlow's C library comes through micromamba, which is not installed.")
        return
    print("\n| microseconds for | Flexor | libtensorflow | lead |\n|---|--:|--:|--:|")
    run_race("eager `AddV2` of 2x2", ["AddV2", 2], thread_counts)
    run_race("eager `MatMul` of 128x128", ["MatMul", 128], thread_counts)
    run_race("a training step: 64, 256, 10 units, batch 32", ["train", network()], thread_counts)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])))
