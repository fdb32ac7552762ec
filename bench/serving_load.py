"""Starts a server on loopback, checks its answer, and loads it: with wrk over REST, and with h2load over gRPC."""

import http.client
import json
import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from race import HERE, LOG, HarnessError

HOST = "127.0.0.1"
REST_PATH, GRPC_PATH = "/v1/models/m:predict", "/tensorflow.serving.PredictionService/Predict"
PATIENCE_SECONDS, POLL_SECONDS, QUIET_SECONDS = 60, 0.0005, 0.05
GRPC_PREFIX = struct.Struct(">BI")  # before each message: whether it is compressed, and its length


class Request(NamedTuple):
    protocol: str  # "REST" or "gRPC"
    body: bytes
    want: np.ndarray
    decode: Callable[[bytes], object]  # from a reply to its array


class Load(NamedTuple):
    """Only calls that succeeded are among `answers`."""

    answers: int
    errors: int
    seconds: float
    p99_seconds: float
    processor_seconds: float = 0

    @property
    def rate(self) -> float:
        return self.answers / self.seconds


def predictions_in(reply: bytes) -> object:
    return json.loads(reply)["predictions"]


def free_ports(count: int) -> list[int]:
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def ask(port: int, request: Request) -> bytes:
    if request.protocol == "gRPC":
        import grpc

        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"{HOST}:{port}", options) as channel:
            try:
                return channel.unary_unary(GRPC_PATH)(request.body, timeout=PATIENCE_SECONDS)
            except grpc.RpcError as error:
                raise HarnessError(f"{error.code().name}: {error.details()}") from None
    with closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("POST", REST_PATH, request.body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        if response.status != 200:
            raise HarnessError(f"the status {response.status}: {response.read()[:200]!r}")
        return response.read()


def check(request: Request, reply: bytes) -> None:
    got, want = np.asarray(request.decode(reply), "float32"), request.want
    if got.shape != want.shape or not np.allclose(got, want, rtol=1e-3, atol=1e-4 * np.abs(want).max()):
        raise HarnessError(f"a wrong answer: {got.tolist()}, and not {want.tolist()}")


def output_of(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode:
        raise HarnessError(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


def load_with_wrk(port: int, body: Path, connections: int, seconds: int) -> Load:
    """Its percentile also counts the calls that a stalled connection would have made, and h2load's does not."""
    options = "--threads", 1, "--connections", connections, "--duration", seconds, "--timeout", 10
    output = output_of("wrk", *options, "--script", HERE / "serving.lua", f"http://{HOST}:{port}{REST_PATH}", body)
    return Load(*json.loads(output.splitlines()[-1]))


def read_h2load(output: str, log: str, reply_bytes: int, seconds: float) -> Load:
    """h2load does not see grpc-status. But a call that fails has no message, so the bytes of data tell how many did."""
    done, succeeded = map(int, re.search(r"(\d+) done, (\d+) succeeded", output).groups())
    answers = min(succeeded, int(re.search(r"\((\d+)\) data", output)[1]) // (GRPC_PREFIX.size + reply_bytes))
    micros = [int(line.split()[2]) for line in log.splitlines()] or [np.nan]
    return Load(answers, done - answers, seconds, np.percentile(micros, 99, method="higher") / 1e6)


def load_with_h2load(port: int, body: Path, connections: int, seconds: int, reply_bytes: int) -> Load:
    log = body.with_name("log")
    options = "--clients", connections, "--max-concurrent-streams", 1, "--duration", seconds, "--log-file", log
    headers = "--header", "content-type: application/grpc", "--header", "te: trailers"
    output = output_of("h2load", *options, *headers, "--data", body, f"http://{HOST}:{port}{GRPC_PATH}")
    return read_h2load(output, log.read_text(), reply_bytes, seconds)


def listens(process: subprocess.Popen, port: int) -> bool:
    """Whether this very process does, so that no load goes to another that took the port meanwhile."""
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    sockets = {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"}
    return any(Path(os.path.realpath(file)).name in sockets for file in Path(f"/proc/{process.pid}/fd").iterdir())


class Server:
    """Copies of a command that share a port. There is no Server until it has answered the request rightly."""

    def __init__(
        self, name: str, command: list, port: int, request: Request, copies: int = 1, environment: dict | None = None
    ) -> None:
        self.name, self.port, self.request = name, port, request
        self.processes: list[subprocess.Popen] = []
        LOG.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(LOG, "a") as log:
                options = {"stdout": log, "stderr": log, "env": os.environ | (environment or {})}
                start = time.perf_counter()
                for _ in range(copies):
                    self.processes.append(subprocess.Popen(list(map(str, command)), **options))
            self.wait_until(self.accepts)
            reply = ask(port, request)
            self.first_answer_seconds, self.reply_bytes = time.perf_counter() - start, len(reply)
            check(request, reply)
            self.wait_until(lambda: all(listens(process, port) for process in self.processes), QUIET_SECONDS)
        except BaseException as error:
            self.close()
            if isinstance(error, HarnessError):
                raise HarnessError(f"{name}, over {request.protocol}: {error}") from None
            raise

    def accepts(self) -> bool:
        with socket.socket() as probe:
            return not probe.connect_ex((HOST, self.port)) and probe.getsockname() != probe.getpeername()

    def wait_until(self, condition: Callable[[], bool], pause: float = POLL_SECONDS) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while all(process.poll() is None for process in self.processes):
            if condition():
                return
            if time.monotonic() > deadline:
                raise HarnessError(f"not ready within {PATIENCE_SECONDS} s. See {LOG}")
            time.sleep(pause)
        raise HarnessError(f"the server has ended. See {LOG}")

    def processor_seconds(self) -> float:
        """In user and kernel mode, of all threads."""
        rows = [Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in self.processes]
        return sum(int(row[11]) + int(row[12]) for row in rows) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        """Of its largest process. A sum would count their shared libraries again for each."""
        pages = [int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) for process in self.processes]
        return max(pages) * os.sysconf("SC_PAGE_SIZE")

    def is_quiet(self) -> bool:
        before = self.processor_seconds()
        time.sleep(QUIET_SECONDS)
        return self.processor_seconds() - before < QUIET_SECONDS / 4

    def load(self, connections: int, seconds: int) -> Load:
        """Each connection has one call in flight."""
        with tempfile.TemporaryDirectory() as folder:
            body, message = Path(folder, "body"), self.request.body
            before = self.processor_seconds()
            if self.request.protocol == "REST":
                body.write_bytes(message)
                load = load_with_wrk(self.port, body, connections, seconds)
            else:
                body.write_bytes(GRPC_PREFIX.pack(0, len(message)) + message)
                load = load_with_h2load(self.port, body, connections, seconds, self.reply_bytes)
        load = load._replace(processor_seconds=self.processor_seconds() - before)
        try:
            self.wait_until(self.is_quiet)  # The calls that were cut off would slow whoever comes next.
            check(self.request, ask(self.port, self.request))
        except HarnessError as error:
            raise HarnessError(f"{self.name}, after a load over {self.request.protocol}: {error}") from None
        return load

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
