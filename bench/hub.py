"""The transformers suite: models from Hugging Face's hub against every peer, and the figures that Flexor aims at."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import hub_conversions
import hub_entering
import hub_models
import hub_peers
import numpy as np
import race
from hub_entering import READING, first_token_of
from hub_peers import DECODERS, WAYS

PEERS = ["TensorFlow", "XLA", "OpenVINO", "ONNX Runtime", "PyTorch", "CTranslate2"]
NARROW_PEERS = ["ONNX Runtime int8", "CTranslate2 int8"]
OURS = {"Flexor": "float32", "Flexor int8": "int8", "Flexor bfloat16": "bfloat16"}
ITEM_SIZES = {"float32": 4, "int8": 1, "bfloat16": 2}
FAILURES = race.CACHE / "transformers_failures.log"


@dataclass
class Outcome:
    """Of one row."""

    model: str
    row: int
    times: dict[str, race.Time] = field(default_factory=dict)  # by contestant
    closenesses: dict[str, float] = field(default_factory=dict)  # by way, as hub_entering.judge gives them
    failures: dict[str, str] = field(default_factory=dict)  # by way

    @property
    def title(self) -> str:
        return f"{self.model} {hub_models.MODELS[self.model].rows[self.row]}"

    @property
    def task(self) -> str:
        return hub_models.MODELS[self.model].task

    def lead(self, ours: str, peers: list[str]) -> float | None:
        """Over the fastest of the peers, if any of them ran."""
        fastest = min((self.times[peer].seconds for peer in peers if peer in self.times), default=None)
        return fastest and fastest / self.times[ours].seconds

    def closeness(self, contestant: str) -> float:
        return self.closenesses[self.times[contestant].way]

    def step_seconds(self, ours: str) -> float:
        return (self.times[ours].seconds - self.times[first_token_of(ours)].seconds) / (hub_models.NEW_TOKENS - 1)


# ---- Running ----


def ways_of(name: str) -> list[str]:
    return [way for way, each in WAYS.items() if hub_models.MODELS[name].task in each.tasks]


def weight_bytes(name: str) -> int:
    return sum(path.stat().st_size for path in (hub_models.FOLDER / name / "model" / "variables").glob("*.data-*"))


def in_parallel(function: Callable, items: list) -> list:
    with ThreadPoolExecutor(max(race.default_thread_counts())) as pool:
        return list(pool.map(function, items))


def call_alone(job: tuple) -> None:
    with closing(race.Worker(1)) as worker:
        worker.call(*job)


def make_missing(names: list[str]) -> None:
    """Every conversion is known to work, so one that fails is a fault of the benchmark."""
    in_parallel(call_alone, [(hub_models.export, name) for name in names if not (hub_models.FOLDER / name).exists()])
    needed = {(name, WAYS[way].conversion) for name in names for way in ways_of(name) if WAYS[way].conversion}
    needed |= {(name, "settings") for name in names if hub_models.MODELS[name].task in DECODERS}
    missing = [each for each in sorted(needed) if not hub_conversions.folder_of(*each).exists()]
    in_parallel(call_alone, [(hub_conversions.convert, *each) for each in missing])


def start_worker(name: str, outcomes: list[Outcome], choice: tuple[str, int, bool]) -> race.Worker:
    """Each engine has processes of its own, since several bring their own OpenMP runtimes."""
    engine, threads, onednn = choice
    worker, rows = race.Worker(threads, onednn), [outcome.row for outcome in outcomes]
    is_stepped = engine == "Flexor" and hub_models.MODELS[name].task == "generate"
    for way in [way for way in ways_of(name) if way.startswith(engine)]:
        try:
            verdicts = worker.call(hub_entering.enter, name, way, rows)
        except race.EndedError as error:
            raise race.HarnessError(f"{way} crashes on {name}, with {error}") from None
        for outcome in outcomes:
            verdict = verdicts[outcome.row]
            (outcome.failures if isinstance(verdict, str) else outcome.closenesses)[way] = verdict
            if engine == "Flexor" and way in outcome.failures:
                raise race.HarnessError(f"{way} fails on {outcome.title}: {verdict}")
        if is_stepped:
            worker.call(hub_entering.enter_first_token, name, way, rows)
    if is_stepped:
        worker.call(hub_entering.enter_reading, weight_bytes(name) - hub_peers.settings_of(name)["unread_bytes"], rows)
    return worker


def run_races(name: str, rows: list[int], thread_counts: list[int]) -> Iterator[Outcome]:
    outcomes = [Outcome(name, row) for row in rows]
    engines = [each for each in [*PEERS, "Flexor"] if any(way.startswith(each) for way in ways_of(name))]
    choices = [(engine, threads, False) for engine in ("TensorFlow", "XLA") for threads in thread_counts]
    choices += [(engine, threads, True) for engine in engines for threads in thread_counts]
    workers = in_parallel(partial(start_worker, name, outcomes), choices)
    for outcome in outcomes:
        for worker in workers:
            worker.call(hub_entering.choose_row, outcome.row)
        outcome.times = race.race(workers)
        yield outcome
    for worker in workers:
        worker.close()


def peak_bytes(outcome: Outcome, weights: str) -> int:
    """Of the command, from process start, with malloc as a user has it."""
    work, inputs = hub_peers.workload_of(outcome.model), race.CACHE / "inputs.npz"
    np.savez(inputs, **work.cases[outcome.row])
    command = [Path(os.environ["FLEXOR_BUILD"], "flexor"), "bench", work.path, "--inputs", inputs, "--runs", "2"]
    command += ["--signature", work.signature, "--weights", weights, "--json"]
    usual = {name: value for name, value in os.environ.items() if name not in race.KEEP_MEMORY}
    return json.loads(subprocess.run(command, env=usual, check=True, stdout=subprocess.PIPE).stdout)[
        "peak_memory_bytes"
    ]


# ---- Printing ----


def print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_head(text: str, *titles: str, texts: int = 1) -> None:
    print(f"\n{text}\n")
    print_cells(*titles)
    print("|---" * texts + "|--:" * (len(titles) - texts) + "|")


def millis(seconds: float) -> str:
    return f"{seconds * 1e3:,.{2 if seconds < 0.01 else 1 if seconds < 0.1 else 0}f}"


def time_cell(outcome: Outcome, contestant: str) -> str:
    if contestant in outcome.times:
        return millis(outcome.times[contestant].seconds)
    return "fails" if contestant in map(race.contestant_of, outcome.failures) else ""


def ratio_cell(ratio: float | None) -> str:
    return f"{ratio:.2f}" if ratio else ""


def print_narrow(outcomes: list[Outcome]) -> None:
    def cell(outcome: Outcome, contestant: str) -> str:
        if contestant not in outcome.times:
            return time_cell(outcome, contestant)
        style = ".0%" if outcome.task in DECODERS else ".4f"
        return f"{time_cell(outcome, contestant)} ({outcome.closeness(contestant):{style}})"

    contestants = ["Flexor bfloat16", "Flexor int8", *NARROW_PEERS]
    text = (
        "With narrow weights. In brackets: a batch's least cosine to float32, or the share of tokens that are the same."
    )
    print_head(text, "row", *contestants, "int8's lead")
    for outcome in outcomes:
        lead = outcome.lead("Flexor int8", NARROW_PEERS)
        print_cells(outcome.title, *(cell(outcome, each) for each in contestants), ratio_cell(lead))


def print_steps(generators: list[Outcome]) -> None:
    print_head("Milliseconds for each token after the first.", "row", f"{READING} in float32", *OURS)
    for outcome in generators:
        print_cells(outcome.title, time_cell(outcome, READING), *(millis(outcome.step_seconds(each)) for each in OURS))


def print_memory(outcomes: list[Outcome]) -> None:
    text = "Flexor's peak memory in MB. In brackets: over the weights in that dtype, and the MB beyond 1.15 times them."
    print_head(text, "row", "weights in float32", *OURS.values())
    for outcome in outcomes:
        cells = []
        for weights in OURS.values():
            peak, size = peak_bytes(outcome, weights), weight_bytes(outcome.model) * ITEM_SIZES[weights] / 4
            cells.append(f"{peak / 1e6:.0f} ({peak / size:.2f}, {(peak - 1.15 * size) / 1e6:+.0f})")
        print_cells(outcome.title, f"{weight_bytes(outcome.model) / 1e6:.0f}", *cells)


def targets(outcomes: list[Outcome]) -> Iterator[tuple[str, str, str, float, float | None]]:
    """What is measured, on which row, "at least" or "at most", the bound, and the figure."""
    encoders = [outcome for outcome in outcomes if outcome.task not in DECODERS]
    for outcome in outcomes:
        if outcome.task != "generate":
            bound = 1.2 if outcome.task == "transcribe" else 1.8 if "padded" in outcome.title else 1.15
            yield "lead over the fastest peer", outcome.title, "at least", bound, outcome.lead("Flexor", PEERS)
    for outcome in encoders:
        lead = outcome.lead("Flexor int8", ["ONNX Runtime int8"])
        yield "int8's lead over ONNX Runtime's", outcome.title, "at least", 1.2, lead
    for outcome in encoders:
        yield "int8's cosine to float32", outcome.title, "at least", 0.99, outcome.closeness("Flexor int8")
    generators = {outcome.row: outcome for outcome in outcomes if outcome.task == "generate"}
    if one := generators.get(0):
        floor, step, narrow = one.times[READING].seconds, one.step_seconds("Flexor"), one.step_seconds("Flexor int8")
        yield f"a step over {READING}", one.title, "at most", 1.15, step / floor
        yield "int8's speed over that reading's", one.title, "at least", 2.5, floor / narrow
        yield "int8's speed over float32's", one.title, "at least", 2.5, step / narrow
    if one and (four := generators.get(1)):
        for ours in ("Flexor", "Flexor int8"):
            ratio = four.step_seconds(ours) / one.step_seconds(ours)
            yield f"a step over one at batch 1, in {OURS[ours]}", four.title, "at most", 1.3, ratio


def print_targets(outcomes: list[Outcome]) -> None:
    print_head("The targets.", "measure", "row", "target", "figure", "met", texts=3)
    for measure, title, side, bound, figure in targets(outcomes):
        if figure:
            met = figure >= bound if side == "at least" else figure <= bound
            print_cells(
                measure, title, f"{side} {bound}", f"{figure:.{4 if bound < 1 else 2}f}", "yes" if met else "no"
            )


def print_ways(outcomes: list[Outcome]) -> None:
    print("\nEach contestant's fastest way, with its thread count in brackets:\n")
    for outcome in outcomes:
        best = [outcome.times[each] for each in [*OURS, *PEERS, *NARROW_PEERS] if each in outcome.times]
        print(f"- {outcome.title}:", "; ".join(f"{time.way} ({time.threads})" for time in best))


def print_failures(outcomes: list[Outcome]) -> None:
    failures = [(f"{each.title}, {way}", error) for each in outcomes for way, error in each.failures.items()]
    FAILURES.write_text("".join(f"== {title}\n{error}\n\n" for title, error in failures))
    if failures:
        print(f"\nThe peers' own errors, which {FAILURES} has in full:\n")
    for title, error in failures:
        print(f"- {title}: {' '.join(error.split())[:240]}")


def main(match: str, thread_counts: list[int]) -> None:
    chosen = {
        name: rows
        for name, model in hub_models.MODELS.items()
        if (rows := [index for index, row in enumerate(model.rows) if match in f"{name} {row}"])
    }
    if not chosen:
        return
    # PyTorch is the tests' own, since a second copy would take 5 GB. Workers inherit the path.
    sys.path.append(sysconfig.get_path("purelib", vars={"base": race.HERE.parent / ".venv"}))
    make_missing(list(chosen))
    print_head("Milliseconds a call, in float32.", "row", "Flexor", *PEERS, "lead")
    outcomes = []
    for name, rows in chosen.items():
        for outcome in run_races(name, rows, thread_counts):
            cells = [time_cell(outcome, each) for each in ["Flexor", *PEERS]]
            print_cells(outcome.title, *cells, ratio_cell(outcome.lead("Flexor", PEERS)))
            outcomes.append(outcome)
    print_narrow(outcomes)
    if generators := [outcome for outcome in outcomes if outcome.task == "generate"]:
        print_steps(generators)
    print_memory([outcome for outcome in outcomes if outcome.row == chosen[outcome.model][0]])
    print_targets(outcomes)
    print_ways(outcomes)
    print_failures(outcomes)
