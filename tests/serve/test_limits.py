"""Clients that send too much, too slowly or not at all, and the server's stop."""

import contextlib
import gzip
import itertools
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest

from support.serving import (
    FOR_EVER,
    PREFACE,
    Server,
    call_frames,
    failure_of,
    frame,
    post_bytes,
    predict_request,
    read_reply,
    until,
)

SMALL = {"signature_name": "int32", "inputs": 1}
ENDLESS = {"signature_name": "spin", "inputs": FOR_EVER}
ANSWERED = (200, {"outputs": 1})


def framed(request):
    return struct.pack(">BI", 0, request.ByteSize()) + request.SerializeToString()


def connect_raw(server):
    connection = server.connect(server.grpc_port)
    connection.sendall(PREFACE)
    return connection


def counted(server, status, name="m"):
    return server.metric(f':tensorflow:serving:request_count{{model_name="{name}",status="{status}"}}')


def test_a_large_request_is_refused_before_it_is_sent_or_while_it_is(toolbox):
    with Server(toolbox, "--max_request_bytes=1M") as server:
        with server.connect() as connection:
            connection.sendall(post_bytes(b"", length=10**12))
            assert read_reply(connection)[0] == 413
        packed = gzip.compress(b" " * 2_000_000), {"Content-Encoding": "gzip"}
        for body, headers in [(b" " * 30_000_000, {}), (iter([b" " * 100_000] * 300), {}), packed]:
            status, reply = server.call(":predict", body, headers=headers)
            assert status == 413 and "1048576" in reply["error"]
        with server.connect() as connection:
            connection.sendall(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + b"0" * 3_000_000)
            assert read_reply(connection)[0] == 413
        large = predict_request({"x": np.zeros(5_000_000, np.float32)}, "float32")
        for compression in grpc.Compression:
            assert failure_of(server.stub.Predict, large, compression=compression)[0] == "RESOURCE_EXHAUSTED"
        assert server.call(":predict", SMALL) == ANSWERED and server.predict({"x": 1}, "int32") == {"y": 1}


@pytest.mark.measures
def test_a_bomb_takes_little_memory(server):
    before = server.megabytes()
    assert (
        server.call(":predict", gzip.compress(bytes(10_000_000)) * 400, headers={"Content-Encoding": "gzip"})[0] == 413
    )
    assert server.megabytes() < before + 30


@pytest.mark.parametrize(
    "sent", [b"nonsense\r\n\r\n", b"GET / HTTP/1.1\r\nA: " + b"a" * 100_000, post_bytes(b"", length=-1)], ids=len
)
def test_what_is_not_http_gets_a_400_in_json(server, sent):
    with server.connect() as connection:
        connection.sendall(sent)
        status, reply = read_reply(connection)
    assert status == 400 and "HTTP/1.1" in reply["error"]


def test_tiny_headers_count_for_the_memory_that_they_take(server):
    with server.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n" + b"a:\n" * 20_000)
        until(lambda: server.metric("flexor_buffered_bytes") > 2_000_000)


def test_every_way_of_closing_gives_its_file_back(scalers):
    with Server(scalers[1]) as server:
        files = Path(f"/proc/{server.process.pid}/fd")
        before = len(list(files.iterdir()))
        for sent, port in itertools.product(
            [b"", b"nonsense\r\n\r\n", b"GET /health HTTP/1.0\r\n\r\n", PREFACE], [server.port, server.grpc_port]
        ):
            with server.connect(port) as connection:
                connection.sendall(sent)
        until(lambda: server.metric("flexor_connections") == 1)
        until(lambda: len(list(files.iterdir())) <= before)


def test_the_grpc_port_closes_on_what_is_not_http2(server):
    with server.connect(server.grpc_port) as connection:
        connection.sendall(post_bytes(SMALL))
        assert b"HTTP" not in connection.makefile("rb").read()


def test_connections_past_the_limit_get_a_503(scalers):
    with Server(scalers[1], "--max_connections=3", "--model_name=m") as server:
        with contextlib.ExitStack() as stack:
            for _ in range(3):
                stack.enter_context(server.connect())
            assert server.call(":predict", {"inputs": [1]})[0] == 503
            assert failure_of(server.stub.Predict, predict_request({"x": [1.0]}))[0] == "UNAVAILABLE"
        until(lambda: server.call()[0] == 200)


def test_a_full_queue_refuses_at_once_and_clients_that_leave_free_it(toolbox):
    with Server(toolbox, "--rest_api_num_threads=1", "--grpc_max_threads=1", "--max_queued_requests=1") as server:
        with server.connect() as first, server.connect() as second:
            for connection in (first, second):
                connection.sendall(post_bytes(ENDLESS))
            server.await_jobs(2)
            assert server.call(":predict", SMALL)[0] == 503
            assert server.predict({"x": 1}, "int32") == {"y": 1}
            endless = [server.stub.Predict.future(predict_request({"count": np.int64(FOR_EVER)}, "spin")) for _ in "ab"]
            server.await_jobs(4)
            assert failure_of(server.stub.Predict, predict_request({"x": 1}, "int32"))[0] == "UNAVAILABLE"
            assert all(call.cancel() for call in endless)
            assert server.states() == {7: "AVAILABLE"} and server.fetch("/health")[0] == 200
        server.await_jobs(0)
        assert server.call(":predict", SMALL) == ANSWERED


def test_a_timeout_stops_the_run(toolbox):
    with Server(toolbox, "--rest_api_timeout_in_ms=200") as server:
        assert server.call(":predict", ENDLESS)[0] == 504
        server.await_jobs(0)


def test_a_deadline_holds_in_the_queue(toolbox):
    endless = framed(predict_request({"count": np.int64(FOR_EVER)}, "spin"))
    with Server(toolbox, "--grpc_max_threads=1") as server, connect_raw(server) as connection:
        connection.sendall(call_frames(1, endless, True) + call_frames(3, endless, True, **{"grpc-timeout": "50m"}))
        until(lambda: counted(server, "DEADLINE_EXCEEDED", name="") == 1)
        server.await_jobs(1)


def test_the_server_keeps_a_grpc_deadline_itself_and_sees_a_lost_connection(server):
    endless = framed(predict_request({"count": np.int64(FOR_EVER)}, "spin"))
    before = counted(server, "DEADLINE_EXCEEDED")
    with connect_raw(server) as connection:
        connection.sendall(call_frames(1, endless, True, **{"grpc-timeout": "200m"}) + call_frames(3, endless, True))
        until(lambda: counted(server, "DEADLINE_EXCEEDED") == before + 1)
        server.await_jobs(1)
    server.await_jobs(0)


def test_slow_clients_hold_no_worker_and_are_cut_off(toolbox):
    with (
        Server(toolbox, "--rest_api_num_threads=1", "--idle_timeout_seconds=0.5") as server,
        contextlib.ExitStack() as stack,
    ):
        silent, halfway, deaf = (stack.enter_context(server.connect()) for _ in range(3))
        halfway.sendall(post_bytes(SMALL)[:-1])
        deaf.sendall(post_bytes({"signature_name": "fill", "inputs": 3_000_000}))
        for data, ends in [(b"\0\0", False), (framed(predict_request({"count": 1_000_000}, "fill")), True)]:
            stack.enter_context(connect_raw(server)).sendall(call_frames(1, data, ends))
        stack.enter_context(server.connect(server.grpc_port))
        no_window = frame(4, 0, 0, struct.pack(">HI", 4, 0))
        watch = call_frames(1, bytes(5), True, **{":path": "/grpc.health.v1.Health/Watch"})
        stack.enter_context(connect_raw(server)).sendall(no_window + watch)
        assert server.call(":predict", SMALL) == ANSWERED
        assert read_reply(halfway)[0] == 408 and silent.recv(1) == b""
        until(lambda: server.metric("flexor_connections") == 1 and server.metric("flexor_buffered_bytes") < 1000)
        assert server.predict({"x": 1}, "int32") == {"y": 1}
        until(lambda: server.metric("flexor_connections") == 1)
        assert server.predict({"x": 2}, "int32") == {"y": 2}


def test_a_trickle_is_cut_off(scalers):
    with Server(scalers[1], "--idle_timeout_seconds=0.2") as server, server.connect() as connection:
        connection.sendall(post_bytes(b"", length=10**6))
        connection.setblocking(False)

        def is_answered():
            connection.send(b" ")
            with contextlib.suppress(BlockingIOError):
                return connection.recv(1, socket.MSG_PEEK)

        until(is_answered)
        assert read_reply(connection)[0] == 408


def test_uploads_share_a_budget_that_small_requests_are_outside(toolbox):
    with Server(toolbox, "--max_request_bytes=1M", "--max_buffered_bytes=1M") as server:
        with server.connect() as first:
            first.sendall(post_bytes(b" " * 1_000_000, length=1_000_001))
            until(lambda: server.metric("flexor_buffered_bytes") > 1_000_000)
            assert server.call(":predict", b" " * 900_000)[0] == 503
            large = predict_request({"x": np.zeros(200_000, np.float32)}, "float32")
            assert failure_of(server.stub.Predict, large)[0] == "UNAVAILABLE"
            assert server.call(":predict", SMALL) == ANSWERED
        until(lambda: server.metric("flexor_buffered_bytes") < 1000)
        assert len(server.outputs(1_000_000, "fill")) == 1_000_000


@pytest.mark.measures
def test_requests_share_a_limit_on_what_they_are_decoded_to(toolbox):
    padded = ENDLESS | {"ignored": [0] * 400_000}
    with Server(toolbox, "--max_decoded_bytes=10M") as server:
        with server.connect() as first:
            before = server.megabytes("VmRSS")
            first.sendall(post_bytes(padded))
            until(lambda: server.megabytes("VmRSS") > before + 6)
            assert server.call(":predict", padded | SMALL)[0] == 503
            assert server.call(":predict", SMALL) == ANSWERED
        server.await_jobs(0)
        assert server.call(":predict", padded | SMALL) == ANSWERED
        assert server.call(":predict", SMALL | {"ignored": [0] * 800_000})[0] == 413


def test_a_models_own_limits_fail_only_the_request(toolbox):
    with Server(toolbox, "--memory-limit=64M", "--time-limit", "5") as server:
        status, reply = server.call(":predict", {"signature_name": "fill", "inputs": 10**9})
        assert status == 413 and "memory limit" in reply["error"]
        assert server.call(":predict", SMALL) == ANSWERED


def test_sigterm_finishes_what_is_in_flight(toolbox):
    with Server(toolbox, "--rest_api_num_threads=1") as server, contextlib.ExitStack() as stack:
        idle, blocker, queued, halfway = (stack.enter_context(server.connect()) for _ in range(4))
        blocker.sendall(post_bytes(ENDLESS))
        server.await_jobs(1)
        halfway.sendall(post_bytes(SMALL)[:-1])
        queued.sendall(post_bytes(SMALL))
        call = server.stub.Predict.future(predict_request({"count": np.int64(200_000)}, "spin"))
        until(lambda: call.done() or server.metric("flexor_requests_in_flight") == 3)
        server.stop()
        assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        blocker.close()
        halfway.sendall(b"}")
        assert read_reply(queued) == read_reply(halfway) == ANSWERED
        assert call.result(60).outputs["output_0"].int64_val
        assert server.process.wait(30) == 0


def test_no_request_is_reset_by_a_stop(scalers):
    def keep_calling(server):
        while True:
            try:
                connection = server.connect()
            except ConnectionRefusedError:
                return
            with connection:
                connection.sendall(post_bytes({"inputs": [1]}))
                assert read_reply(connection) == (200, {"outputs": [1]})

    with Server(scalers[1], "--model_name=m") as server, ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(keep_calling, server) for _ in range(8)]
        until(lambda: counted(server, "OK") > 100)
        server.stop()
        assert [client.result() for client in clients] == [None] * 8


def test_a_second_signal_ends_it_at_once(toolbox):
    server = Server(toolbox)
    with server.connect() as connection, server.folder:
        connection.sendall(post_bytes(ENDLESS))
        server.await_jobs(1)
        server.stop()
        server.process.terminate()
        assert server.process.wait(20) == -signal.SIGTERM
