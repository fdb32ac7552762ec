"""The serving suite times no wrong answer, and counts no failed call."""

import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

STAND_IN = """
import http.server, sys
port, status, body = sys.argv[1:]
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(int(status))
        self.end_headers()
        self.wfile.write(body.encode())
http.server.HTTPServer(("127.0.0.1", int(port)), Handler).serve_forever()
"""


@pytest.fixture
def serving_load(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    import serving_load

    monkeypatch.setattr(serving_load, "LOG", tmp_path / "log")
    return serving_load


@pytest.fixture
def start(serving_load):
    def start_answering(status, predictions, code=STAND_IN):
        (port,) = serving_load.free_ports(1)
        request = serving_load.Request("REST", b"{}", np.float32([[0.25, 0.75]]), serving_load.predictions_in)
        command = [sys.executable, "-c", code, port, status, f'{{"predictions": {predictions}}}']
        return serving_load.Server("a stand-in", command, port, request)

    return start_answering


def test_a_right_answer_is_timed(start):
    with closing(start(200, [[0.25, 0.75001]])) as server:
        assert server.first_answer_seconds > 0 and server.resident_bytes() > 1e6


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((200, [[0.26, 0.74]]), "a wrong answer"),
        ((200, [0.25, 0.75]), "a wrong answer"),
        ((200, "[[NaN, 0.75]]"), "a wrong answer"),
        ((202, [[0.25, 0.75]]), "the status 202"),
        ((200, [], "pass"), "the server has ended"),
    ],
)
def test_any_other_is_not(serving_load, start, answer, reason):
    with pytest.raises(serving_load.HarnessError, match=f"a stand-in, over REST: {reason}"):
        start(*answer)


def test_a_grpc_call_without_a_message_is_an_error(serving_load):
    output = (
        "requests: 10 total, 11 started, 10 done, 9 succeeded, 1 failed, 0 errored, 0 timeout\n"
        "traffic: 900B (900) total, 90B (90) headers (space savings 90.00%), 175B (175) data\n"
    )
    log = "".join(f"1000\t200\t{micros}\n" for micros in range(100, 1100, 100))
    load = serving_load.read_h2load(output, log, reply_bytes=20, seconds=2)
    assert (load.rate, load.errors, load.p99_seconds) == (3.5, 3, 0.001)
