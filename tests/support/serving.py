"""Starts `flexor serve`, and calls it as Serving's clients do."""

import contextlib
import http.client
import json
import os
import re
import socket
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import grpc
import tensorflow as tf
from tensorflow_serving.apis import model_service_pb2_grpc, predict_pb2, prediction_service_pb2_grpc

from support.command import BUILD

# The sanitizers' builds of the command take the same tests.
COMMAND = Path(os.environ.get("FLEXOR_SERVER", BUILD / "flexor")).resolve()
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("FLEXOR_CHECK_SHAPES", "PYTHONPATH")}
CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)]
FOR_EVER = 2**60


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to that"
        time.sleep(0.005)
    return result


def refusal_to_start(*flags, status):
    (port,) = free_ports(1)
    words = [COMMAND, "serve", "--port=0", f"--rest_api_port={port}", *map(str, flags)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60, env=ENVIRONMENT)
    assert done.returncode == status, done.stderr
    return done.stderr


def predict_request(inputs, signature="", name="m", output_filter=(), **spec):
    tensors = {
        key: value if hasattr(value, "tensor_shape") else tf.make_tensor_proto(value) for key, value in inputs.items()
    }
    spec |= {"name": name, "signature_name": signature}
    return predict_pb2.PredictRequest(model_spec=spec, inputs=tensors, output_filter=output_filter)


def failure_of(call, *arguments, **options):
    """The name of a gRPC call's code, and its message."""
    try:
        call(*arguments, **{"timeout": 30, **options})
    except grpc.RpcError as error:
        return error.code().name, error.details()
    raise AssertionError("the call has succeeded")


def post_bytes(body, path="/v1/models/m:predict", length=None, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    length = len(body) if length is None else length
    return f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n{headers}\r\n".encode() + body


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">I", len(payload))[1:] + struct.pack(">BBI", kind, flags, stream) + payload


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0)


def call_frames(stream, data, ends, **extra):
    """The HEADERS and DATA of a call of Predict, for what a real client would not do."""
    headers = {":method": "POST", ":scheme": "http", ":authority": "test"}
    headers |= {":path": "/tensorflow.serving.PredictionService/Predict", "content-type": "application/grpc", **extra}
    block = b"".join(
        bytes([0, len(name), *name.encode(), len(value), *value.encode()]) for name, value in headers.items()
    )
    return frame(1, 4, stream, block) + frame(0, ends, stream, data)


def read_reply(connection):
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


class Server:
    """It must end cleanly on SIGTERM, so that a sanitizer's finding fails the test."""

    def __init__(self, *flags, command=COMMAND):
        self.port, self.grpc_port = free_ports(2)
        self.folder = tempfile.TemporaryDirectory()
        self.log_path = Path(self.folder.name, "log")
        words = [command, "serve", f"--rest_api_port={self.port}", "--port", self.grpc_port, *flags]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(list(map(str, words)), stderr=log, env=ENVIRONMENT)
        until(lambda: "listening for gRPC" in self.log or self.process.poll() is not None, 120)
        assert self.process.poll() is None, self.log
        self.channel = self.new_channel()
        self.stub = prediction_service_pb2_grpc.PredictionServiceStub(self.channel)
        self.models = model_service_pb2_grpc.ModelServiceStub(self.channel)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.channel.close()
        self.stop()
        try:
            assert self.process.wait(60) == 0, self.log
        finally:
            self.process.kill()
            self.folder.cleanup()

    def stop(self):
        if "stopping" not in self.log:
            self.process.terminate()
            until(lambda: "stopping" in self.log or self.process.poll() is not None)

    @property
    def log(self):
        return self.log_path.read_text()

    def new_channel(self):
        options = [*CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1)]
        return grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", options)

    def connect(self, port=None):
        return socket.create_connection(("127.0.0.1", port or self.port), 30)

    def connection(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def fetch(self, path, body=None, headers=(), method=None):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        with self.connection() as connection:
            connection.request(method or ("GET" if body is None else "POST"), path, body, dict(headers))
            reply = connection.getresponse()
            return reply.status, reply.read(), reply.headers

    def call(self, ending="", body=None, name="m", **options):
        status, text, headers = self.fetch(f"/v1/models/{name}{ending}", body, **options)
        assert headers["Content-Type"] == "application/json"
        return status, json.loads(text)

    def outputs(self, inputs, signature="", ending="", **options):
        status, reply = self.call(f"{ending}:predict", {"signature_name": signature, "inputs": inputs}, **options)
        assert status == 200, reply
        return reply["outputs"]

    def predict(self, *arguments, **options):
        reply = self.stub.Predict(predict_request(*arguments, **options), 60)
        return {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}

    def states(self, name="m"):
        """For each version, its state or its error."""
        versions = self.call(name=name)[1].get("model_version_status", [])
        return {int(one["version"]): one["status"]["error_message"] or one["state"] for one in versions}

    def metric(self, name):
        found = re.search(f"^{re.escape(name)} (.*)", self.fetch("/monitoring/prometheus/metrics")[1].decode(), re.M)
        return float(found[1]) if found else 0

    def await_jobs(self, count):
        until(lambda: self.metric("flexor_requests_in_flight") == count)

    def megabytes(self, field="VmHWM"):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024
