"""Holds this build against a build of an earlier commit, on the work of the other suites.

usage: release.py COMMIT MATCH THREADS...
"""

import itertools
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import entering
import race
import workloads

ROOT = race.HERE.parent
ROUNDS, LEAST_ROUNDS, ENOUGH_SECONDS = 40, 9, 8
COPIES = 2  # processes for each build, since where its memory happens to lie can move one's times by a tenth
TRAINING = {"training: decoder": ("train_decoder", ()), "training: graph network": ("train_digits", (1,))}


def run(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, cwd=ROOT).stdout


def build_of(commit: str) -> Path:
    source = race.CACHE / run("git", "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
    source.mkdir(parents=True, exist_ok=True)
    run("git", "archive", "--output", source / "source.tar", source.name)
    run("tar", "-xf", source / "source.tar", "-C", source)
    options = ["-G", "Ninja", "-DFLEXOR_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    run("cmake", "-S", source, "-B", source / "build", *options)
    run("ninja", "-C", source / "build")
    return source / "build"


def use_build(build: Path) -> list[str]:
    """In a worker. Returns the names of all the work."""
    sys.path[:0] = [str(build / "python"), str(ROOT / "examples")]
    import eager

    import flexor

    assert Path(flexor._native.__file__).is_relative_to(build)
    flexor.set_threads(race.threads)
    return [*workloads.CASES, *eager.WORKS, *TRAINING]


def calls_of(name: str) -> race.Calls:
    import eager

    import flexor

    if name in eager.WORKS:
        return [eager.WORKS[name]()[1]["Flexor"]]
    if name in TRAINING:
        example, arguments = __import__(TRAINING[name][0]), TRAINING[name][1]
        step = example.training()[0]
        return [partial(step, *batch) for batch in itertools.islice(example.batches(*arguments), 20)]
    work = workloads.find(name)
    return list(map(partial(partial, flexor.load(work.path)), work.cases))


def enter(name: str) -> list:
    """In a worker. Returns a sample of each answer."""
    race.entries["Flexor"] = calls_of(name)
    return [x.ravel()[:: 1 + x.size // 1000] for call in race.entries["Flexor"] for x in entering.arrays(call())]


def compare(measures: list[Callable[[], float]]) -> list[str]:
    """The measures are of the earlier build and of this one, by turns. The ratio is the median of each round's."""
    rounds, end = [], time.monotonic() + ENOUGH_SECONDS
    while len(rounds) < (ROUNDS if time.monotonic() < end else LEAST_ROUNDS):
        times = [measure() for measure in measures]
        rounds.append((statistics.mean(times[::2]), statistics.mean(times[1::2])))
    medians = [f"{statistics.median(column) * 1e6:,.1f}" for column in zip(*rounds, strict=True)]
    return [*medians, f"{statistics.median(now / before for before, now in rounds):.2f}"]


def race_builds(builds: list[Path], match: str, threads: int) -> None:
    workers = [race.Worker(threads) for _ in builds * COPIES]
    names = [worker.call(use_build, build) for worker, build in zip(workers, builds * COPIES, strict=True)][0]
    for name in [name for name in names if match in name]:
        before, now, *_ = [worker.call(enter, name) for worker in workers]
        if not all(entering.agree(got, want, 1e-3) for got, want in zip(now, before, strict=True)):
            raise race.HarnessError(f"the builds give different answers for {name}")
        turns = [lambda worker=worker: worker.call(race.take_turn, "Flexor", False)[0] for worker in workers]
        print(f"| {name} | {threads} |", " | ".join(compare(turns)), "|", flush=True)
    for worker in workers:
        worker.close()


def cold_start(build: Path) -> float:
    example, start = ROOT / "examples" / "graph_network", time.perf_counter()
    run(build / "flexor", "run", example / "model", "--inputs", example / "inputs.npz")
    return time.perf_counter() - start


def stripped_size(build: Path) -> int:
    run("strip", "-o", race.CACHE / "stripped.so", build / "libflexor.so")
    return (race.CACHE / "stripped.so").stat().st_size


def main(commit: str, match: str, thread_counts: list[int]) -> None:
    builds = [build_of(commit), Path(os.environ["FLEXOR_BUILD"])]
    print(f"\n| work | threads | µs at {commit} | µs now | ratio |\n|---|--:|--:|--:|--:|")
    for threads in thread_counts:
        race_builds(builds, match, threads)
    print("| `flexor run`, from process start | |", " | ".join(compare([partial(cold_start, b) for b in builds])), "|")
    before, now = map(stripped_size, builds)
    print(f"| stripped library, in bytes | | {before:,} | {now:,} | {now / before:.2f} |")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], list(map(int, sys.argv[3:])))
