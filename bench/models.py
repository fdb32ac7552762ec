"""Whole models against every peer: a table for each thread count, and the README's chart."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean

import workloads

PEERS = ["TensorFlow", "XLA", "OpenVINO", "ONNX-Runtime", "LiteRT"]


def run_race(name: str, threads: int, cache: Path, left_out: dict[str, str]) -> dict:
    """A peer that ends the process is left out from then on."""
    result = cache / "race.json"
    while True:
        command = [sys.executable, Path(__file__).with_name("race.py"), name, str(threads), cache, result, *left_out]
        result.write_text("{}")
        with open(cache / "race.log", "a") as log:
            status = subprocess.run(command, stdout=log, stderr=log).returncode
        outcome = json.loads(result.read_text())
        if "Flexor" in outcome.get("changing", {}):
            return outcome | {"failures": outcome["failures"] | left_out}
        if outcome.get("running", "Flexor") == "Flexor":
            sys.exit(f"Flexor fails on {name}. See {cache / 'race.log'}")
        left_out[outcome["running"]] = "too slow" if status == -signal.SIGALRM else "crashes"


def best(times: dict[str, float], peers: list[str]) -> float | None:
    return min((seconds for way, seconds in times.items() if way.split()[0] in peers), default=None)


def lead(outcome: dict, peers: list[str], kind: str = "changing") -> float:
    return best(outcome[kind], peers) / outcome[kind]["Flexor"]


def micros(seconds: float) -> str:
    return f"{seconds * 1e6:,.{seconds < 1e-4:d}f}"


def print_row(outcome: dict) -> None:
    times = [best(outcome["changing"], [peer]) for peer in ["Flexor", *PEERS]]
    cells = [
        micros(time) if time else outcome["failures"][peer]
        for time, peer in zip(times, ["Flexor", *PEERS], strict=True)
    ]
    leads = [lead(outcome, ["TensorFlow"]), lead(outcome, PEERS), lead(outcome, PEERS, "same")]
    print("|", " | ".join([outcome["name"], *cells, *(f"{ratio:.2f}" for ratio in leads)]), "|", flush=True)


def draw_chart(outcomes: list[dict], threads: int, path: Path) -> None:
    from matplotlib.figure import Figure

    outcomes = sorted(outcomes, key=lambda outcome: lead(outcome, PEERS))
    figure = Figure((8, 0.3 * len(outcomes) + 1.2), layout="constrained")
    axes, ratios = figure.subplots(), [lead(outcome, PEERS) for outcome in outcomes]
    colours = ["#1560bd" if ratio >= 1 else "#c2570c" for ratio in ratios]
    bars = axes.barh([outcome["name"] for outcome in outcomes], [ratio - 1 for ratio in ratios], left=1, color=colours)
    fastest = [min(PEERS, key=lambda peer: best(outcome["changing"], [peer]) or 1e9) for outcome in outcomes]
    for bar, ratio, peer in zip(bars, ratios, fastest, strict=True):
        axes.text(
            max(ratio, 1) * 1.03, bar.get_center()[1], f"{ratio:.1f}x {peer.replace('-', ' ')}", va="center", size=8
        )
    axes.set(
        xscale="log", xlim=(0.5, 2 * max(ratios)), title=f"Flexor's speed over the fastest peer's, on {threads} threads"
    )
    ticks = [tick for tick in (0.5, 1, 2, 4, 8, 16) if tick <= 2 * max(ratios)]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.margins(y=0.01)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main(names: list[str], thread_counts: list[int], cache: Path) -> None:
    left_out: dict[str, dict[str, str]] = {name: {} for name in names}
    for threads in thread_counts:
        print(f"\n{threads} thread(s), in microseconds a call, with sizes changing\n")
        print("| workload | Flexor |", " | ".join(PEERS), "| x TensorFlow | x fastest | x fastest, same size |")
        print("|---" + "|--:" * (len(PEERS) + 4) + "|", flush=True)
        outcomes = []
        for name in names:
            outcomes.append(run_race(name, threads, cache, left_out[name]))
            print_row(outcomes[-1])
        dynamic = [outcome for outcome in outcomes if outcome["name"] not in workloads.DENSE]
        if dynamic:
            columns = [(["TensorFlow"], "changing"), (PEERS, "changing"), (PEERS, "same")]
            means = [f"**{geometric_mean(lead(outcome, *column) for outcome in dynamic):.2f}**" for column in columns]
            print("| **dynamic, geometric mean** |" + " |" * (len(PEERS) + 1), " | ".join(means), "|")
        draw_chart(outcomes, threads, cache / "speed.png")
