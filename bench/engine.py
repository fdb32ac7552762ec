"""The engine's own costs: matmul against the peak, a step's overhead, inference, starting, memory and size."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from race import CACHE

import flexor

BUILD = Path(os.environ["FLEXOR_BUILD"])
ROUNDS = 15


def output_of(*command: object, **options: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def interleaved(*measures: Callable[[], float]) -> list[float]:
    return [
        statistics.median(column)
        for column in zip(*([measure() for measure in measures] for _ in range(ROUNDS)), strict=True)
    ]


def graph_file(name: str, function: Callable, *shapes: list) -> Path:
    import tensorflow as tf

    specs = [tf.TensorSpec(shape, name=input_name) for input_name, shape in zip("xy", shapes, strict=False)]
    traced = tf.function(function, autograph=False).get_concrete_function(*specs)
    (CACHE / name).write_bytes(traced.graph.as_graph_def().SerializeToString())
    return CACHE / name


def matmul() -> str:
    x, y = workloads.floats(1024, 1024), workloads.floats(1024, 1024)
    fed = partial(flexor.load(graph_file("fed.pb", lambda x, y: x @ y, [None, None], [None, None])), x=x, y=y)
    packed = partial(flexor.load(graph_file("packed.pb", lambda x: x @ y, [None, 1024])), x=x)
    for call in (fed, packed):
        np.testing.assert_allclose(call()["Identity:0"], x @ y, atol=1e-3)
    rates = [lambda call=call: 2 * 1024**3 / 1e9 / seconds(call) for call in (fed, packed)]
    peak, *ours = interleaved(lambda: float(output_of(BUILD / "bench" / "peak")), *rates)
    return f"{ours[0] / peak:.0%} of {peak:.0f} GFLOP/s with both fed; {ours[1] / peak:.0%} with constant weights"


def chain(iterations: int) -> Path:
    """Steps that cannot be fused with one another."""
    import tensorflow as tf

    def steps(x):
        for _ in range(iterations):
            x = tf.transpose(tf.concat([x[:, 1:], tf.reduce_max(x, 1, keepdims=True)], 1) + 1)[::-1]
            x = tf.transpose(x)
        return x

    return graph_file(f"chain{iterations}.pb", steps, [None, 3])


def step_overhead() -> str:
    path = chain(100)
    steps = sum(
        step["calls"]
        for step in json.loads(output_of(BUILD / "flexor", "bench", path, "--profile", "--json", "--runs", 1))[
            "profile"
        ]
    )
    model, cases = flexor.load(path), [workloads.floats(1 + rows % 4, 3) for rows in range(40)]
    times = interleaved(*(partial(seconds, lambda xs=xs: [model(x=x) for x in xs]) for xs in (cases, cases[1:2] * 40)))
    return "{:.0f} ns with sizes changing; {:.0f} ns at one size".format(*(time / 40 / steps * 1e9 for time in times))


def inference() -> str:
    small, large = interleaved(
        *(
            partial(seconds, partial(output_of, BUILD / "flexor", "check", chain(iterations)))
            for iterations in (200, 2000)
        )
    )
    return f"{small * 1e3:.0f} ms for 200 iterations of the chain, and {large / small:.1f} times that for 2,000"


def start() -> str:
    library = BUILD.parent / "libtensorflow" / "lib"
    if not library.is_dir():
        return "not measured: TensorFlow's C library comes through micromamba, which is not installed"
    path = workloads.model_path("mlp")
    (signature,) = json.loads(output_of(BUILD / "flexor", "show", path, "--signature", "serving_default", "--json"))[
        "signatures"
    ]
    nodes = [signature[side][0]["tensor"].removesuffix(":0") for side in ("inputs", "outputs")]
    real = os.environ | {"LD_LIBRARY_PATH": str(library)}
    programs = [
        partial(output_of, BUILD / "bench" / "first_result", path),
        partial(output_of, BUILD / "bench" / "first_result_tensorflow", path, *nodes, env=real),
    ]
    (answer, memory, _), (expected, their_memory, _) = (program().split() for program in programs)
    np.testing.assert_allclose(float(answer), float(expected), rtol=1e-4)
    ours, theirs = interleaved(*(partial(seconds, program) for program in programs))
    own = f"{ours * 1e3:.1f} ms and {int(memory) / 1e3:.1f} MB"
    other = f"{theirs * 1e3:.0f} ms and {int(their_memory) / 1e3:.0f} MB"
    return f"{own}; TensorFlow's C API {other}; {theirs / ours:.0f}x sooner"


def memory_line(name: str) -> int:
    return next(
        int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name)
    )


def print_gnn_memory(peer: str) -> None:
    """In a process of its own: the peak, and what the runs add to a process that has loaded the model."""
    path, case = workloads.model_path("gnn"), workloads.graph_case(20000, 200000, 4)
    if peer == "Flexor":
        call = partial(flexor.load(path), case)
    else:
        import peers

        call = peers.OPENERS[peer](workloads.Workload("gnn", path, [case]), 2)(case)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_line("VmRSS")
    for _ in range(3):
        call()
    print(memory_line("VmHWM"), memory_line("VmHWM") - before)


def gnn_memory() -> str:
    workloads.model_path("gnn")
    ours, theirs = (
        [int(word) / 1e3 for word in output_of(sys.executable, __file__, peer).split()]
        for peer in ("Flexor", "TensorFlow: inline")
    )
    return f"{ours[0]:.0f} MB, of which the runs add {ours[1]:.0f}; TensorFlow {theirs[0]:.0f} MB and {theirs[1]:.0f}"


def library_size() -> str:
    output_of("strip", "-o", CACHE / "stripped.so", BUILD / "libflexor.so")
    return f"{(CACHE / 'stripped.so').stat().st_size / 1e6:.1f} MB"


def main() -> None:
    flexor.set_threads(1)
    print("\n| measure | figure |\n|---|---|")
    for name, measure in [
        ("matmul at 1024³, one thread, against the FMA peak", matmul),
        ("a step on tiny tensors", step_overhead),
        ("`flexor check`, process start and compiling included", inference),
        ("process start to the first result of `mlp`, from C", start),
        ("peak memory of a Python process that runs the large `gnn`", gnn_memory),
        ("stripped library", library_size),
    ]:
        print(f"| {name} | {measure()} |", flush=True)


if __name__ == "__main__":
    print_gnn_memory(sys.argv[1]) if sys.argv[1:] else main()
