"""Times the eager ops from Python against the fastest of NumPy, TensorFlow, PyTorch and JAX.

usage: eager.py MATCH THREADS...
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import race
from reading import reading

import flexor

M = 1_000_000
LARGE_SEGMENTS = [
    (10 * M, 1, 1000, "uniform"),
    (10 * M, 1, M, "uniform"),
    (M, 16, 10_000, "uniform"),
    (200_000, 256, 1000, "uniform"),
    *[(M, 64, 100_000, order) for order in ("uniform", "sorted", "Zipf")],
]
SWEPT_SEGMENTS = [
    (min(4 * M, 16 * M // width), width, 10_000, "uniform") for width in (1, 2, 3, 4, 7, 8, 16, 33, 64, 100)
]
# Each is summed up by a geometric mean.
GROUPS = {
    "Large segment max": ("max", LARGE_SEGMENTS),
    "Large segment sum": ("sum", LARGE_SEGMENTS),
    "Segment max over widths 1 to 100": ("max", SWEPT_SEGMENTS),
}
PEERS = ["NumPy", "TensorFlow", "PyTorch", "JAX"]
LEAST_FLOOR_BYTES = 10 * M  # Less than this comes from a cache, and a call's overhead matters more.

# An op's inputs, and each way to call it.
Work = tuple[list[np.ndarray], dict[str, Callable[[], Any]]]


def jitted(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    import jax

    compiled, own = jax.jit(function), [jax.numpy.asarray(array) for array in arrays]
    return lambda: compiled(*own).block_until_ready()


def segment_work(kind: str, rows: int, width: int, count: int, order: str) -> Work:
    import jax
    import tensorflow as tf
    import torch

    random = np.random.default_rng(0)
    data = random.random((rows, width) if width > 1 else rows, np.float32)
    ids = (random.zipf(1.2, rows) - 1) % count if order == "Zipf" else random.integers(0, count, rows)
    ids = (np.sort(ids) if order == "sorted" else ids).astype(np.int32)
    shape, start = (count, *data.shape[1:]), 0.0 if kind == "sum" else float(np.finfo(np.float32).min)
    tf_data, tf_ids = tf.constant(data), tf.constant(ids)
    torch_data, torch_ids = torch.from_numpy(data), torch.from_numpy(ids).long()
    spread_ids = torch_ids[:, None].expand(data.shape) if width > 1 else torch_ids
    jax_op = partial(getattr(jax.ops, f"segment_{kind}"), num_segments=count, indices_are_sorted=order == "sorted")

    def numpy_at() -> Any:
        (np.add if kind == "sum" else np.maximum).at(out := np.full(shape, start, np.float32), ids, data)
        return out

    contestants = {
        "Flexor": lambda: getattr(flexor, f"unsorted_segment_{kind}")(data, ids, count),
        "TensorFlow": lambda: getattr(tf.math, f"unsorted_segment_{kind}")(tf_data, tf_ids, count),
        "PyTorch: scatter_reduce": lambda: torch.full(shape, start).scatter_reduce_(
            0, spread_ids, torch_data, "sum" if kind == "sum" else "amax"
        ),
        "JAX": jitted(jax_op, data, ids),
        "NumPy": numpy_at,
    }
    if kind == "sum":
        contestants["PyTorch: index_add"] = lambda: torch.zeros(shape).index_add_(0, torch_ids, torch_data)
    if order == "sorted":
        contestants["TensorFlow: sorted"] = lambda: getattr(tf.math, f"segment_{kind}")(tf_data, tf_ids)
    return [data, ids], contestants


def dense_work(op: str, shapes: list[tuple[int, ...]], *arguments: object) -> Work:
    import jax.numpy as jnp
    import tensorflow as tf
    import torch

    arrays, usual = (
        [np.random.default_rng(i).random(shape, np.float32) for i, shape in enumerate(shapes)],
        op.replace("reduce_", "a"),
    )
    return arrays, {
        "Flexor": partial(getattr(flexor, op), *arrays, *arguments),
        "NumPy": partial(getattr(np, usual), *arrays, *arguments),
        "TensorFlow": partial(getattr(tf, op), *map(tf.constant, arrays), *arguments),
        "PyTorch": partial(getattr(torch, usual), *map(torch.from_numpy, arrays), *arguments),
        "JAX": jitted(lambda *own: getattr(jnp, usual)(*own, *arguments), *arrays),
    }


def segment_name(kind: str, rows: int, width: int, count: int, order: str) -> str:
    return f"segment {kind} ({rows:,}, {width}, {count:,}) {order}"


WORKS: dict[str, Callable[[], Work]] = {
    **{
        segment_name(kind, *size): partial(segment_work, kind, *size)
        for kind in ("max", "sum")
        for size in [*LARGE_SEGMENTS, (1000, 16, 50, "uniform")]
    },
    **{segment_name("max", *size): partial(segment_work, "max", *size) for size in SWEPT_SEGMENTS},
    "maximum, 16M": partial(dense_work, "maximum", [(4096, 4096)] * 2),
    "reduce_max, 16M": partial(dense_work, "reduce_max", [(4096, 4096)]),
    "reduce_max, axis 0 of 4096²": partial(dense_work, "reduce_max", [(4096, 4096)], 0),
    "tile [1, 5] to 1M rows": partial(dense_work, "tile", [(1, 5)], (M, 1)),
    "maximum, 3 elements": partial(dense_work, "maximum", [(3,)] * 2),
}


def enter(name: str) -> None:
    """In a worker. Any failure or wrong answer fails the run, since every framework has these ops."""
    import torch

    flexor.set_threads(race.threads)
    torch.set_num_threads(race.threads)
    race.entries.clear()
    arrays, contestants = WORKS[name]()
    ours = contestants["Flexor"]()
    for way, call in contestants.items():
        # Empty segments differ from one framework to the next, and the sorted op ends at the last id.
        theirs = np.asarray(call())
        own = ours[: len(theirs)] if ours.ndim else ours
        assert np.allclose(np.maximum(own, 0), np.maximum(theirs, 0), rtol=1e-2 if "sum" in name else 0), way
        race.entries[way] = [call]
    if sum(x.nbytes for x in arrays) >= LEAST_FLOOR_BYTES:
        race.entries["floor"] = [reading(arrays)]


def duration(time: race.Time) -> str:
    return f"{time.seconds * 1e3:.1f} ms" if time.seconds > 2e-4 else f"{time.seconds * 1e6:.2f} µs"


def report(workers: list[race.Worker], name: str) -> tuple[float, float]:
    """Prints a row, and returns how many times faster Flexor is than the fastest peer, and than TensorFlow."""
    for worker in workers:
        worker.call(enter, name)
    times = race.race(workers)
    ours, peer = times["Flexor"], min(times[peer] for peer in PEERS)
    ratios = peer.seconds / ours.seconds, times["TensorFlow"].seconds / ours.seconds
    cells = [name, f"{duration(ours)} ({ours.threads})", duration(times["floor"]) if "floor" in times else ""]
    cells += [f"{peer.way}, {duration(peer)} ({peer.threads})", *(f"{ratio:.2f}x" for ratio in ratios)]
    print("|", " | ".join(cells), "|", flush=True)
    return ratios


def main(match: str, thread_counts: list[int]) -> None:
    workers = [race.Worker(threads) for threads in thread_counts]
    print("\n| work | Flexor | floor | fastest peer | against it | against TensorFlow |\n|---|---|---|---|---|---|")
    ratios = {name: report(workers, name) for name in WORKS if match in name}
    for group, (kind, sizes) in GROUPS.items():
        found = [ratios.get(segment_name(kind, *size)) for size in sizes]
        if all(found):
            best, tensorflow = zip(*found, strict=True)
            print(
                f"\n{group}, geometric mean: {statistics.geometric_mean(best):.2f}x the fastest peer "
                f"(least {min(best):.2f}x), {statistics.geometric_mean(tensorflow):.1f}x TensorFlow."
            )


if __name__ == "__main__":
    main(sys.argv[1], list(map(int, sys.argv[2:])))
