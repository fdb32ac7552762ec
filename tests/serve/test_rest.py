import base64
import gzip
import json
import math
import re
import socket
import zlib

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2

from support.command import EXAMPLES
from support.served_models import WEIGHTS, signature
from support.serving import Server, post_bytes, read_reply

X = [[1, 0, -1, 2], [0.5, 3, 1, 1]]
HALVE = {"signature_name": "column", "instances": [[1], [2]]}
HALVED = (200, {"predictions": [[2.5], [3.0]]})


def test_the_status_is_servings(server):
    expected = {"version": "7", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    assert server.call() == server.call("/versions/7") == (200, {"model_version_status": [expected]})
    json_format.ParseDict(server.call()[1], get_model_status_pb2.GetModelStatusResponse())


def test_the_metadata_is_the_files(server, toolbox):
    status, reply = server.call("/versions/7/metadata")
    assert (status, reply["model_spec"]) == (200, {"name": "m", "signature_name": "", "version": "7"})
    saved = SavedModel.FromString((toolbox / "7/saved_model.pb").read_bytes()).meta_graphs[0].signature_def
    expected = json_format.MessageToDict(
        get_model_metadata_pb2.SignatureDefMap(signature_def=saved),
        always_print_fields_with_no_presence=True,
        preserving_proto_field_name=True,
    )
    parsed = json_format.ParseDict(reply["metadata"]["signature_def"], get_model_metadata_pb2.SignatureDefMap())
    assert parsed.signature_def == saved
    for signatures in (expected, reply["metadata"]["signature_def"]):  # A tensor lacks the empty lists of other dtypes.
        signatures["signature_def"]["optional"].pop("defaults")
    assert reply["metadata"] == {"signature_def": expected}


def test_rows_and_columns_give_tensorflows_answer(server):
    for body, key in [
        ({"instances": X}, "predictions"),
        ({"instances": [{"x": row} for row in X]}, "predictions"),
        ({"inputs": X}, "outputs"),
        ({"inputs": {"x": X}, "signature_name": "serving_default"}, "outputs"),
    ]:
        status, reply = server.call(":predict", body)
        assert (status, list(reply)) == (200, [key])
        np.testing.assert_allclose(reply[key], tf.matmul(tf.constant(X, tf.float32), WEIGHTS), rtol=1e-6)


def test_several_outputs_are_named_and_bytes_are_base64(server):
    raw = {"b64": base64.b64encode(b"\xff\0a").decode()}
    rows = [{"plain": "3", "raw_bytes": raw}, {"plain": "2", "raw_bytes": {"b64": "w6k="}}]
    assert server.call(":predict", {"signature_name": "text", "instances": [raw, "é"]}) == (200, {"predictions": rows})
    assert server.outputs([], "text") == {"plain": [], "raw_bytes": []}


def test_an_input_with_a_default_may_be_left_out(server):
    assert server.outputs({"c": 1}, "optional") == {"a": [1.5, math.inf], "b_bytes": {"b64": "/w=="}, "c": 1}


def test_numbers_that_are_not_finite_pass_both_ways(server):
    body = b'{"signature_name": "float32", "inputs": [NaN, Infinity, -Infinity]}'
    assert re.findall(rb"NaN|-?Infinity", server.fetch("/v1/models/m:predict", body)[1]) == [
        b"NaN",
        b"Infinity",
        b"-Infinity",
    ]
    assert server.outputs([math.inf, 2**63 - 1], "float64") == [math.inf, 2.0**63]


def test_a_vector_serves_for_a_column_as_in_servings_own_example(server):
    assert server.call(":predict", HALVE | {"instances": [1, 2, 5]}) == (200, {"predictions": [2.5, 3.0, 4.5]})


def test_classify_and_regress_take_examples_and_a_context(server):
    body = {"context": {"bias": 10}, "examples": [{"x": 1.5}, {"x": [2.0], "bias": 1}]}
    assert server.call(":regress", body | {"signature_name": "regress"}) == (200, {"results": [13.0, 5.0]})
    classes = [[["up", 13.0], ["down", -13.0]], [["up", 5.0], ["down", -5.0]]]
    assert server.call(":classify", body | {"signature_name": "classify"}) == (200, {"results": classes})


@pytest.mark.parametrize(
    "ending, body, status, words",
    [
        ("x", None, 404, "Could not find any versions of model mx"),
        ("x:predict", HALVE, 404, "Servable not found for request: Latest(mx)"),
        ("/versions/8", None, 404, "Could not find version 8 of model m"),
        ("/versions/8:predict", HALVE, 404, "Servable not found for request: Specific(m, 8)"),
        ("/labels/new:predict", HALVE, 400, "Unrecognized servable version label: new"),
        ("/versions/99999999999999999999", None, 400, "Malformed request"),
        ("/versions/-1", None, 400, "Malformed request"),
        ("%00", None, 400, "Malformed request"),
        ("/../../../etc/passwd", None, 400, "Malformed request"),
        ("%2F..%2Fm", None, 404, "model m/../m"),
        ("%FF%22%0A", None, 404, 'model m\\xff"\n'),
        (":predict", None, 400, "Malformed request: GET /v1/models/m:predict"),
        (":train", HALVE, 400, "Malformed request: POST"),
        (":predict", b"", 400, "JSON"),
        (":predict", b'{"instances": [1,', 400, "JSON"),
        (":predict", b'{"instances": ' + b"[" * 100_000, 400, "deep"),
        (":predict", {}, 400, "instances"),
        (":predict", {"instances": [{"nobody": 1}]}, 400, "nobody"),
        (":predict", {"signature_name": "other", "inputs": 1}, 400, 'Serving signature name: "other" not found'),
        (":predict", {"signature_name": "hidden", "inputs": {}}, 400, "not found"),
        (":predict", {"signature_name": "unsupported", "inputs": "/etc/passwd"}, 501, "ReadFile"),
        (":predict", {"signature_name": "pair", "inputs": {"ids": [0]}}, 400, "'x' is missing"),
        (":predict", {"signature_name": "fold", "inputs": [1, 2]}, 400, "\n  it needs "),
        (":predict", {"instances": [[1, 2, 3]]}, 400, "\n  it needs x.1 == 4, but 3 != 4"),
        (":predict", {"instances": [1, 2, 3, 4]}, 400, "\n  it needs rank(x) == 2, but 1 != 2"),
        (":regress", {"examples": [{"x": 1.0}]}, 400, "cannot regress"),
        (":classify", {"signature_name": "regress", "examples": [{"x": 1.0}]}, 400, "no output 'classes' or 'scores'"),
        (":regress", {"signature_name": "regress", "examples": [{}]}, 400, "'x'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_failure_has_servings_status_and_names_its_cause(server, ending, body, status, words):
    reply = server.call(ending, body)
    assert (reply[0], list(reply[1])) == (status, ["error"])
    assert words in reply[1]["error"]


def test_other_paths_and_methods_are_refused_in_json(server):
    assert server.fetch("/")[0] == 404
    assert server.call(method="DELETE")[0] == server.call(":predict", method="OPTIONS")[0] == 400
    assert server.fetch("/health", method="HEAD")[:2] == (200, b"")
    assert server.fetch("/V1/Models/m:Predict?trace=1", HALVE)[0] == 200


def test_a_body_may_be_compressed_or_chunked(server):
    body = json.dumps(HALVE).encode()
    for coding, packed in [("gzip", gzip.compress(body)), ("deflate", zlib.compress(body)), ("identity", body)]:
        assert server.call(":predict", packed, headers={"Content-Encoding": coding}) == HALVED
    assert server.call(":predict", iter([body[:9], body[9:]])) == HALVED
    assert server.call(":predict", gzip.compress(body)[:-3], headers={"Content-Encoding": "gzip"})[0] == 400
    assert "'br'" in server.call(":predict", body, headers={"Content-Encoding": "br"})[1]["error"]


def test_a_connection_is_kept_and_may_be_pipelined(server):
    with server.connect() as connection:
        for body in [HALVE, {}, HALVE]:
            connection.sendall(post_bytes(body))
            assert read_reply(connection)[0] == (200 if body else 400)
        connection.sendall(post_bytes(HALVE) * 500 + post_bytes(HALVE, headers="Connection: close\r\n"))
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200 ") == 501


def test_a_client_may_ask_before_it_sends_and_may_shut_its_side_after(server):
    body = json.dumps(HALVE).encode()
    with server.connect() as connection:
        connection.sendall(post_bytes(b"", length=len(body), headers="Expect: 100-continue\r\n"))
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(body)
        connection.shutdown(socket.SHUT_WR)
        assert read_reply(connection) in [HALVED, (499, {"error": "the client has closed the connection"})]


def test_large_bodies_pass_both_ways(server):
    values = np.random.default_rng(0).standard_normal(300_000, np.float32)
    np.testing.assert_array_equal(np.float32(server.outputs(values.tolist(), "float32")), values)


def test_variables_keep_their_values_and_warming_up_changes_none(server):
    assert [server.outputs(by, "count") for by in (0, 4)] == [1, 6]


def test_metrics_count_by_model_and_status(server):
    names = [
        f':tensorflow:serving:request_count{{model_name="{name}",status="{status}"}}'
        for name, status in [("m", "OK"), ("m", "INVALID_ARGUMENT"), ("", "NOT_FOUND")]
    ]
    labels = 'model_name="m",API="Predict",entrypoint="REST"'
    names += [f':tensorflow:serving:request_latency_bucket{{{labels},le="+Inf"}}']
    before = list(map(server.metric, names))
    for name, body in [("m", HALVE), ("m", HALVE), ("m", {}), ('a"b', HALVE)]:
        server.call(":predict", body, name=name.replace('"', "%22"))
    assert [server.metric(name) - count for name, count in zip(names, before, strict=True)] == [2, 1, 1, 2]
    for line in server.fetch("/monitoring/prometheus/metrics")[1].decode().splitlines():
        assert re.fullmatch(r'# TYPE [\w:]+ (counter|gauge|histogram)|[\w:]+(\{(\w+="[^"]*",?)+\})? [\d.e+-]+', line)


def test_a_size_that_the_data_decides_gets_its_requirement():
    with Server(EXAMPLES / "reshape_to_max_length/model", "--model_name", "m") as server:
        status, reply = server.call(":predict", {"inputs": {"outputs": [[[0] * 500] * 3] * 2, "length": [3, 2]}})
    assert status == 400 and "it needs count(mask) == outputs.0 * max(length), but 5 != 2 * 3" in reply["error"]


def test_a_model_with_no_signature_serves_its_default(tmp_path):
    root = tf.Module()
    root.__call__ = signature(lambda x: {"y": x + 1}, x=("int32", [None, 2]))
    root.other = signature(lambda x: x, x=("int32", []))
    tf.saved_model.save(root, tmp_path / "functions", signatures={})
    (tmp_path / "graph.pb").write_bytes(root.__call__.get_concrete_function().graph.as_graph_def().SerializeToString())
    for path in tmp_path.iterdir():
        with Server(path) as server:
            assert server.outputs([[1, 2]], name=path.stem) == [[2, 3]]
            described = server.call("/metadata", name=path.stem)[1]["metadata"]["signature_def"]["signature_def"]
            (given,) = described["serving_default"]["inputs"].values()
            assert (given["dtype"], [axis["size"] for axis in given["tensor_shape"]["dim"]]) == (
                "DT_INT32",
                ["-1", "2"],
            )
