"""`flexor serve` beside TensorFlow behind uvicorn and grpcio: requests a second, latency, costs and starting.

The load generator shares the machine's processors with the server that it loads.
"""

import json
import os
import shutil
import signal
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import race
from serving_load import Load, Request, Server, free_ports, predictions_in

CONNECTIONS = 1, 32
ROUNDS, STARTS, TRIAL_SECONDS = 3, 3, 1
PROCESSORS = len(os.sched_getaffinity(0))
PEERS = {"REST": "TensorFlow, uvicorn", "gRPC": "TensorFlow, grpcio"}


class Case(NamedTuple):
    """A request is one row of this shape. It goes through strided convolutions, and then through dense layers."""

    row: tuple[int, ...]
    filters: tuple[int, ...]
    widths: tuple[int, ...]
    turn_seconds: int = 1
    tries_batching: bool = False
    shows_usual: bool = False  # the peer with an eager call, which is slower but is what most people write


CASES = {
    "small MLP": Case((16,), (), (64, 64, 4), shows_usual=True),
    "image CNN": Case((224, 224, 3), (16, 32, 64), (10,), turn_seconds=2),
    "large MLP": Case((128,), (), (2048, 2048, 2048, 10), tries_batching=True),
}
STARTED = "small MLP"


class Settings(NamedTuple):
    """A peer's. Its processes share out the processors as TensorFlow's threads."""

    processes: int = PROCESSORS
    onednn: bool = True
    handlers: int = 0
    usual: bool = False

    def __str__(self) -> str:
        parts = [
            f"{self.processes} x {PROCESSORS // self.processes} threads",
            "oneDNN" * self.onednn,
            "eager" * self.usual,
        ]
        return ", ".join(filter(None, [*parts, f"a pool of {self.handlers}" * bool(self.handlers)]))


def choices_for(protocol: str) -> dict[str, list]:
    choices = {"processes": sorted({1, PROCESSORS}), "onednn": [True, False]}
    return choices | {"handlers": [0, 4]} if protocol == "gRPC" else choices


def base_path(name: str) -> Path:
    return race.CACHE / "serving" / name.replace(" ", "_")


@cache
def make(name: str) -> dict[str, Request]:
    """Saves a model, and gives its request in each protocol."""
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2

    case, random = CASES[name], np.random.default_rng(0)

    def layer(*shape: int) -> tuple:
        scale = np.sqrt(2 / np.prod(shape[:-1]))
        return tuple(tf.Variable(np.float32(random.normal(0, scale, size))) for size in (shape, shape[-1]))

    root, sizes = tf.Module(), [case.row[-1], *case.filters, *case.widths]
    root.layers = [layer(*[3, 3] * (i < len(case.filters)), *sizes[i : i + 2]) for i in range(len(sizes) - 1)]

    @tf.function(input_signature=[tf.TensorSpec([None, *case.row], name="x")], autograph=False)
    def predict(x: tf.Tensor) -> dict:
        for weights, bias in root.layers[: len(case.filters)]:
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, weights, 2, "SAME"), bias))
        x = tf.reduce_mean(x, [1, 2]) if case.filters else x
        for weights, bias in root.layers[len(case.filters) : -1]:
            x = tf.nn.relu(tf.nn.bias_add(x @ weights, bias))
        return {"y": tf.nn.softmax(tf.nn.bias_add(x @ root.layers[-1][0], root.layers[-1][1]))}

    shutil.rmtree(base_path(name), ignore_errors=True)
    tf.saved_model.save(root, str(base_path(name) / "1"), predict)
    rows = random.random((1, *case.row)).round(4)
    want = predict(np.float32(rows))["y"].numpy()
    message = predict_pb2.PredictRequest(model_spec={"name": "m"}, inputs={"x": tf.make_tensor_proto(np.float32(rows))})

    def output_in(reply: bytes) -> np.ndarray:
        return tf.make_ndarray(predict_pb2.PredictResponse.FromString(reply).outputs["y"])

    return {
        "REST": Request("REST", json.dumps({"instances": rows.tolist()}).encode(), want, predictions_in),
        "gRPC": Request("gRPC", message.SerializeToString(), want, output_in),
    }


def start_flexor(name: str, protocol: str, *flags: str) -> Server:
    ports = dict(zip(PEERS, free_ports(2), strict=True))
    command = [Path(os.environ["FLEXOR_BUILD"], "flexor"), "serve", "--model_name=m"]
    command += [f"--model_base_path={base_path(name)}", f"--rest_api_port={ports['REST']}", f"--port={ports['gRPC']}"]
    return Server("Flexor", [*command, *flags], ports[protocol], make(name)[protocol])


def start_peer(name: str, protocol: str, settings: Settings) -> Server:
    (port,), threads = free_ports(1), PROCESSORS // settings.processes
    command = [sys.executable, race.HERE / "serving_peers.py", protocol, base_path(name) / "1", port, threads]
    environment = {"TF_ENABLE_ONEDNN_OPTS": str(int(settings.onednn)), "OMP_NUM_THREADS": str(threads)}
    request, copies = make(name)[protocol], settings.processes
    command += [settings.handlers, *["--usual"] * settings.usual]
    return Server(PEERS[protocol], command, port, request, copies, environment | race.KEEP_MEMORY)


def tune_peer(name: str, protocol: str, servers: ExitStack) -> dict[int, tuple[Settings, Server]]:
    """The peer at its best for each number of connections, found by varying one setting at a time."""
    running: dict[Settings, Server] = {}

    @cache
    def rate(connections: int, settings: Settings) -> float:
        return server_for(settings).load(connections, TRIAL_SECONDS).rate

    def server_for(settings: Settings) -> Server:
        if settings not in running:
            running[settings] = servers.enter_context(closing(start_peer(name, protocol, settings)))
        return running[settings]

    best = dict.fromkeys(CONNECTIONS, Settings())
    for setting, values in choices_for(protocol).items():
        for connections, settings in best.items():
            rivals = [settings._replace(**{setting: value}) for value in values]
            best[connections] = max(rivals, key=partial(rate, connections))
        for settings in running.keys() - best.values():
            running.pop(settings).close()
    return {connections: (settings, server_for(settings)) for connections, settings in best.items()}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def median_rate(loads: list[Load]) -> float:
    return statistics.median(load.rate for load in loads)


def cells_for(server: Server, loads: list[Load], peers_rate: float) -> list[str]:
    answers = sum(load.answers for load in loads)
    if not answers:
        raise race.HarnessError(f"{server.name} answered nothing under load. See {race.LOG}")
    return [
        f"{median_rate(loads):,.0f}",
        f"{median_rate(loads) / peers_rate:.1f}" if peers_rate else "",
        f"{statistics.median(load.p99_seconds for load in loads) * 1e3:,.2f}",
        f"{sum(load.processor_seconds for load in loads) / answers * 1e6:,.0f}",
        f"{server.resident_bytes() / 1e6:,.0f}",
        f"{sum(load.errors for load in loads):,}",
    ]


def run_race(name: str, protocol: str) -> None:
    case = CASES[name]
    ways = {"Flexor": [], "Flexor, batching": ["--enable_batching"]} if case.tries_batching else {"Flexor": []}
    with ExitStack() as servers:
        ours = {way: servers.enter_context(closing(start_flexor(name, protocol, *ways[way]))) for way in ways}
        for connections, (settings, peer) in tune_peer(name, protocol, servers).items():
            entries = ours | {f"{peer.name} ({settings})": peer}
            if case.shows_usual:
                usual = settings._replace(usual=True)
                entries[f"{peer.name} ({usual})"] = servers.enter_context(closing(start_peer(name, protocol, usual)))
            loads: dict[Server, list[Load]] = {server: [] for server in entries.values()}
            for _, server in product(range(ROUNDS), loads):
                loads[server].append(server.load(connections, case.turn_seconds))
            for way, server in entries.items():
                peers_rate = 0 if server is peer else median_rate(loads[peer])
                print_row(name, protocol, connections, way, *cells_for(server, loads[server], peers_rate))


def time_starts(protocol: str) -> None:
    def first_answer(start: Callable[[], Server]) -> tuple[float, int]:
        with closing(start()) as server:
            return server.first_answer_seconds, server.resident_bytes()

    starts = {
        "Flexor": partial(start_flexor, STARTED, protocol),
        PEERS[protocol]: partial(start_peer, STARTED, protocol, Settings(processes=1)),
    }
    rounds = [list(map(first_answer, starts.values())) for _ in range(STARTS)]
    for way, (seconds, resident) in zip(starts, np.median(rounds, 0), strict=True):
        print_row(protocol, way, f"{seconds * 1e3:,.0f}", f"{resident / 1e6:,.0f}")


def main(match: str) -> None:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    if races := [(name, protocol) for name, protocol in product(CASES, PEERS) if match in f"{name} {protocol}"]:
        print(f"\nMedians of {ROUNDS} interleaved rounds. A peer's best settings are in brackets: processes x threads.")
        print("Processor time is the server's own for each answer, and memory is that of its largest process.\n")
        figures = "requests a second", "x peer", "99th percentile, ms", "processor, µs", "resident, MB", "errors"
        print_row("model", "protocol", "connections", "server", *figures)
        print("|---|---|--:|---" + "|--:" * len(figures) + "|")
        for name, protocol in races:
            run_race(name, protocol)
    if protocols := [protocol for protocol in PEERS if match in f"start {protocol}"]:
        print(f"\nFrom starting the process to its first answer, on the {STARTED}: the median of {STARTS} starts.\n")
        print("| protocol | server | first answer, ms | resident, MB |\n|---|---|--:|--:|")
        for protocol in protocols:
            time_starts(protocol)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are ended too
    try:
        main(sys.argv[1])
    except race.HarnessError as error:
        sys.exit(f"The benchmark failed: {error}")
