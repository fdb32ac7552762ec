"""Times the eager ops from Python against the fastest of NumPy, TensorFlow, PyTorch and JAX.

Every contestant's answer is checked first. They then take turns, and each figure is the best of the turns.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
import torch
from quiet import wait_for_quiet

import flexor

M = 1_000_000
SEGMENT_SIZES = [
    (10 * M, 1, 1000, "uniform"),
    (10 * M, 1, M, "uniform"),
    (M, 16, 10_000, "uniform"),
    (200_000, 256, 1000, "uniform"),
    *[(M, 64, 100_000, order) for order in ("uniform", "sorted", "Zipf")],
]
TURNS, TURN_SECONDS = 9, 0.02
OUTCLASSED = 2.5  # A peer this many times slower than another gets no more than two turns.
random = np.random.default_rng(0)


@dataclass
class Work:
    name: str
    bytes_moved: int
    contestants: dict[str, Callable[[], Any]]  # Flexor's first. Each name starts with its framework.


def jitted(function: Callable[..., Any], *arrays: Any) -> Callable[[], Any]:
    compiled, own = jax.jit(function), [jnp.asarray(array) for array in arrays]
    return lambda: compiled(*own).block_until_ready()


def segment_work(kind: str, rows: int, width: int, count: int, order: str) -> Work:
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
        "PyTorch scatter_reduce": lambda: torch.full(shape, start).scatter_reduce_(
            0, spread_ids, torch_data, "sum" if kind == "sum" else "amax"
        ),
        "JAX": jitted(jax_op, data, ids),
        "NumPy": numpy_at,
    }
    if kind == "sum":
        contestants["PyTorch index_add"] = lambda: torch.zeros(shape).index_add_(0, torch_ids, torch_data)
    if order == "sorted":
        contestants["TensorFlow sorted"] = lambda: getattr(tf.math, f"segment_{kind}")(tf_data, tf_ids)
    return Work(
        f"segment {kind} ({rows:,}, {width}, {count:,}) {order}",
        data.nbytes + ids.nbytes + 4 * count * width,
        contestants,
    )


def dense_work(name: str, arrays: list[Any], out_bytes: int, *functions: Callable[..., Any]) -> Work:
    ours, numpy, tensorflow, pytorch, jax_function = functions
    contestants = {
        "Flexor": partial(ours, *arrays),
        "NumPy": partial(numpy, *arrays),
        "TensorFlow": partial(tensorflow, *map(tf.constant, arrays)),
        "PyTorch": partial(pytorch, *map(torch.from_numpy, arrays)),
        "JAX": jitted(jax_function, *arrays),
    }
    return Work(name, sum(array.nbytes for array in arrays) + out_bytes, contestants)


def dense_works() -> Iterator[Work]:
    x, y = random.random((2, 4096, 4096), np.float32)
    maxima = [flexor.maximum, np.maximum, tf.maximum, torch.maximum, jnp.maximum]
    reductions = [flexor.reduce_max, np.max, tf.reduce_max, torch.amax, jnp.max]
    tiles = [flexor.tile, np.tile, tf.tile, torch.tile, jnp.tile]
    yield dense_work("maximum, 16M", [x, y], x.nbytes, *maxima)
    yield dense_work("reduce_max, 16M", [x], 0, *reductions)
    yield dense_work("reduce_max, axis 0 of 4096²", [x], 0, *(lambda x, f=f: f(x, 0) for f in reductions))
    yield dense_work("tile [1, 5] to 1M rows", [x[:1, :5]], 20 * M, *(lambda x, f=f: f(x, (M, 1)) for f in tiles))
    yield dense_work("maximum, 3 elements", [x[0, :3], y[0, :3]], 12, *maxima)


def seconds_per_call(call: Callable[[], Any], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def measure(work: Work) -> dict[str, float]:
    ours = work.contestants["Flexor"]()
    repeats = {}
    for name, call in work.contestants.items():
        # Empty segments differ from one framework to the next, and the sorted op ends at the last id.
        theirs = np.asarray(call())
        own = ours[: len(theirs)] if ours.ndim else ours
        assert np.allclose(np.maximum(own, 0), np.maximum(theirs, 0), rtol=1e-2 if "sum" in work.name else 0), name
        repeats[name] = 1
    times: dict[str, list[float]] = {name: [] for name in repeats}
    for turn in range(TURNS):
        best_peer = min(min(each, default=np.inf) for name, each in times.items() if name != "Flexor")
        for name, call in work.contestants.items():
            if turn and name != "Flexor" and min(times[name]) > OUTCLASSED * best_peer * (1 if turn > 1 else 3):
                continue
            wait_for_quiet()
            times[name].append(seconds_per_call(call, repeats[name]))
            repeats[name] = max(1, int(TURN_SECONDS / times[name][-1]))
    return {name: min(each) for name, each in times.items()}


def bandwidth() -> float:
    """Bytes a second that NumPy reads from memory on all processors."""
    parts = [np.ones(64 * M // 4, np.int32) for _ in range(2 * len(os.sched_getaffinity(0)))]
    with ThreadPoolExecutor(len(parts) // 2) as pool:
        return sum(part.nbytes for part in parts) / min(
            seconds_per_call(lambda: list(pool.map(np.max, parts)), 1) for _ in range(9)
        )


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds > 1e-4 else f"{seconds * 1e6:.2f} µs"


def report(work: Work, rate: float) -> tuple[float, float]:
    """Prints a row, and returns how many times faster Flexor is than the fastest peer, and than TensorFlow."""
    times = measure(work)
    ours, peer = times.pop("Flexor"), min(times, key=times.__getitem__)
    ratios = times[peer] / ours, times["TensorFlow"] / ours
    cells = [work.name, duration(ours), duration(work.bytes_moved / rate), f"{peer}, {duration(times[peer])}"]
    print("|", " | ".join([*cells, *(f"{ratio:.2f}x" for ratio in ratios)]), "|", flush=True)
    return ratios


def main(groups: tuple[str, ...] = ("max", "sum", "dense")) -> None:
    rate, summaries = bandwidth(), []
    print(f"Floors are bytes read and written over {rate / 1e9:.1f} GB/s.\n")
    print("| work | Flexor | floor | fastest peer | against it | against TensorFlow |\n|---|---|---|---|---|---|")
    for group in groups:
        if group == "dense":
            for work in dense_works():
                report(work, rate)
            continue
        best, tensorflow = zip(*(report(segment_work(group, *size), rate) for size in SEGMENT_SIZES), strict=True)
        report(segment_work(group, 1000, 16, 50, "uniform"), rate)
        means = [statistics.geometric_mean(ratios) for ratios in (best, tensorflow)]
        summaries.append(
            f"Large segment {group}, geometric mean: {means[0]:.2f}x the fastest peer "
            f"(least {min(best):.2f}x), {means[1]:.1f}x TensorFlow."
        )
    print("", *summaries, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["max", "sum", "dense"], help="max, sum or dense")
    main(tuple(parser.parse_args().groups))
