"""Races every peer on one workload in this process, and writes the times as JSON. run.py starts it.

usage: race.py WORKLOAD THREADS CACHE RESULT [PEER_TO_LEAVE_OUT...]
"""

import json
import signal
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
import workloads
from peers import OPENERS
from quiet import wait_for_quiet

ROUNDS = 5
TURN_SECONDS = 0.04
ENOUGH_SECONDS = 3  # after which a slow peer gets no more turns

PATIENCE_SECONDS = 45  # for a peer to answer all the cases once, after which an alarm ends the process

Calls = list[Callable[[], object]]


def arrays(results: object) -> list[np.ndarray]:
    return [np.array(x) for x in tf.nest.flatten(results)]


def agree(got: np.ndarray, want: np.ndarray, tolerance: float) -> bool:
    if got.shape != want.shape or (got.dtype.kind in "OSU") != (want.dtype.kind in "OSU"):
        return False
    if want.dtype.kind in "OSU":
        return [x.encode() if isinstance(x, str) else x for x in got.flat] == list(want.flat)
    return np.allclose(got, want, tolerance, tolerance * np.abs(want).max(initial=0), equal_nan=True)


def answers_rightly(calls: Calls, expected: list[list[np.ndarray]], tolerance: float) -> bool:
    """Converters rename and reorder outputs, so each need only be among those given."""
    for call, wanted in zip(calls, expected, strict=True):
        results = arrays(call())
        if not all(any(agree(got, want, tolerance) for got in results) for want in wanted):
            return False
    return True


def seconds_a_call(calls: Calls) -> float:
    wait_for_quiet()
    calls[-1]()
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < TURN_SECONDS:
        for call in calls:
            call()
        count += len(calls)
    return (time.perf_counter() - start) / count


def race(entries: dict[str, Calls], announce: Callable[[str], object]) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in entries}
    for _ in range(ROUNDS):
        for name, calls in entries.items():
            if sum(times[name]) * len(calls) < ENOUGH_SECONDS:
                announce(name)
                times[name].append(seconds_a_call(calls))
    return {name: statistics.median(seen) for name, seen in times.items()}


def main(name: str, threads: int, cache: Path, result: Path, left_out: list[str]) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    work = workloads.find(name, cache)
    converted = cache / work.name.split()[0]
    converted.mkdir(parents=True, exist_ok=True)
    entries, failures, expected = {}, {}, None

    def announce(peer: str) -> None:
        result.write_text(json.dumps({"running": peer}))

    for peer, opener in OPENERS.items():
        if peer in left_out:
            continue
        announce(peer)
        try:
            calls = list(map(opener(work, threads, converted), work.cases))
            signal.alarm(PATIENCE_SECONDS)
            expected = expected or [arrays(call()) for call in calls]
            if answers_rightly(calls, expected, work.tolerance):
                entries[peer] = calls
            else:
                failures[peer] = "wrong"
        except Exception as error:  # Each peer has failures of its own kinds.
            print(f"{peer}: {error}"[:2000], file=sys.stderr)
            failures[peer] = "cannot"
        signal.alarm(0)
    changing = race(entries, announce)
    same = race({peer: [calls[len(calls) // 2]] for peer, calls in entries.items()}, announce)
    result.write_text(json.dumps({"name": work.name, "changing": changing, "same": same, "failures": failures}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), sys.argv[5:])
