"""Seeds for the server: its gRPC messages, whole connections of both protocols, and its configuration files."""

import gzip
import json
import struct
from collections.abc import Iterator

import tensorflow as tf
from tensorflow_serving.apis import classification_pb2, get_model_metadata_pb2, inference_pb2

from support import data, served_models
from support.serving import PREFACE, call_frames, post_bytes, predict_request

PREDICTION = "/tensorflow.serving.PredictionService/"
# In the order of the server's own numbers for them.
PATHS = [PREDICTION + name for name in ("Predict", "Classify", "Regress", "MultiInference", "GetModelMetadata")]
PATHS += [
    "/tensorflow.serving.ModelService/GetModelStatus",
    *(f"/grpc.health.v1.Health/{x}" for x in ("Check", "Watch")),
]

CONFIGS = [
    r"""model_config_list { config { name: "a" 'b\x41\101\u00e9\n' base_path: "/m" model_platform: "tensorflow" # c
    model_version_policy { specific { versions: [1, 0x2] } } version_labels <key: "k", value: 1>; logging_config {} }
    config: [{ name: "c" base_path: "d" model_version_policy { latest { num_versions: 2 } } }] }""",
    "max_batch_size { value: 8 } batch_timeout_micros {} allowed_batch_sizes: 8 num_batch_threads: { value: 1 }",
    'prometheus_config { enable: true path: "/metrics" }',
]


def messages() -> Iterator[tuple[int, bytes]]:
    for dtype in served_models.DTYPES:
        for shape in [(), (2, 3)]:
            tensor = tf.make_tensor_proto(data.values(dtype, *shape), dtype)
            yield 0, predict_request({"x": tensor}, dtype).SerializeToString()
    tensor = tf.make_tensor_proto([b"", b""])
    tensor.tensor_content = b"\1\2abc"
    yield 0, predict_request({"x": tensor}, "text", version={"value": 1}).SerializeToString()
    yield 0, predict_request({"x": [[1.0]], "ids": [2]}, "pair", output_filter=["picked"]).SerializeToString()
    example = {"features": {"feature": {"x": {"float_list": {"value": [1]}}}}}
    examples = {"example_list_with_context": {"context": example, "examples": [example, {}]}}
    specs = {name: {"name": "m", "signature_name": name} for name in ("classify", "regress")}
    for method, spec in enumerate(specs.values(), 1):
        yield method, classification_pb2.ClassificationRequest(model_spec=spec, input=examples).SerializeToString()
    tasks = [{"model_spec": spec, "method_name": f"tensorflow/serving/{name}"} for name, spec in specs.items()]
    yield 3, inference_pb2.MultiInferenceRequest(tasks=tasks, input=examples).SerializeToString()
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": "m"}, metadata_field=["signature_def"])
    yield from [(4, request.SerializeToString()), (5, request.SerializeToString()), (6, b""), (7, b"\n\1x")]


def rest_connections() -> Iterator[bytes]:
    paths = ["/v1/models/m", "/v1/models/%6d/versions/1/metadata", "/v1/models/m/labels/x", "/health"]
    yield "".join(f"GET {path} HTTP/1.1\r\n\r\n" for path in [*paths, "/monitoring/prometheus/metrics"]).encode()
    body = json.dumps({"instances": [[1, 2, 3, 4]]}).encode()
    yield post_bytes(body, headers="Expect: 100-continue\r\n") * 2
    yield post_bytes(gzip.compress(body, mtime=0), headers="Content-Encoding: gzip\r\nConnection: close\r\n")
    yield post_bytes(body, length=10**9)
    yield b"POST /v1/models/m:predict HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n"
    for name in ("classify", "regress"):
        yield post_bytes({"signature_name": name, "examples": [{"x": 1.5}]}, f"/v1/models/m/versions/1:{name}")


def seeds() -> Iterator[tuple[str, bytes]]:
    yield from (("config", text.encode()) for text in CONFIGS)
    yield from (("connection", sent) for sent in rest_connections())
    yield from (("message", bytes([method]) + message) for method, message in messages())
    for method, message in dict(messages()).items():
        headers = {":path": PATHS[method], "grpc-timeout": "1S", "grpc-encoding": "gzip"}
        forms = [
            struct.pack(">BI", flag, len(x)) + x for flag, x in enumerate([message, gzip.compress(message, mtime=0)])
        ]
        yield "connection", PREFACE + b"".join(call_frames(1 + 2 * i, x, True, **headers) for i, x in enumerate(forms))
