"""Scores rows with a model on a Dask cluster, and finds each group's best and mean score.

Usage: dask_scoring.py MODEL, for a model from one float32 input of [rows, features] to one output of [rows, scores].
"""

import sys
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import flexor

ROWS, BLOCK_ROWS, GROUPS = 200_000, 25_000, 5


def score(block: Any, model: flexor.Model) -> Any:
    (scores,) = model(dict.fromkeys(model.inputs, block)).values()
    return scores


def main(path: str) -> None:
    model = flexor.load(path)
    (features,), (results,) = model.inputs.values(), model.outputs.values()
    generator = da.random.default_rng(0)
    rows = generator.random((ROWS, features.shape[1]), np.float32, chunks=(BLOCK_ROWS, -1))
    groups = generator.integers(GROUPS, size=ROWS, chunks=BLOCK_ROWS)

    # As a delayed value the model goes to each worker once, files and all, and not with every block.
    shared = dask.delayed(model)
    scores = rows.map_blocks(
        score, shared, chunks=(rows.chunks[0], results.shape[1]), meta=np.empty((0, 0), results.dtype)
    )
    best, mean = flexor.segment_max(scores, groups, GROUPS), flexor.segment_mean(scores, groups, GROUPS)

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        client.run(flexor.set_threads, 1)  # The workers share this machine.
        for group, pair in enumerate(zip(*dask.compute(best, mean), strict=True)):
            print("group {}: best {}, mean {}".format(group, *pair))


if __name__ == "__main__":
    main(*sys.argv[1:])
