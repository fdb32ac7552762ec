"""With the real clients of tensorflow-serving-api."""

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

from support import data
from support.served_models import DTYPES, WEIGHTS
from support.serving import CHANNEL_OPTIONS, FOR_EVER, Server, failure_of, predict_request

SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"


def example(**features):
    kinds = {float: "float_list", int: "int64_list"}
    return {"features": {"feature": {name: {kinds[type(x)]: {"value": [x]}} for name, x in features.items()}}}


EXAMPLES = {
    "example_list_with_context": {"context": example(bias=10), "examples": [example(x=1.5), example(x=2.0, bias=1)]}
}


def tensor(dtype, *shape, **values):
    return TensorProto(
        dtype=tf.as_dtype(dtype).as_datatype_enum, tensor_shape=tf.TensorShape(shape).as_proto(), **values
    )


def spec(signature=""):
    return {"name": "m", "signature_name": signature}


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_comes_back_as_it_went(server, dtype):
    for shape in [(), (1,), (0,), (2, 0, 3), (2, 3)]:
        array = data.values(dtype, *shape)
        content = TensorProto.FromString(tf.io.serialize_tensor(array).numpy())
        for sent in [tf.make_tensor_proto(array, dtype), content]:
            reply = server.stub.Predict(predict_request({"x": sent}, dtype), 30).outputs["y"]
            assert not reply.tensor_content  # Clients read such as float_val.
            for got in [reply, server.stub.Predict(predict_request({"x": reply}, dtype), 30).outputs["y"]]:
                parsed = tf.io.parse_tensor(got.SerializeToString(), dtype)
                assert tf.io.serialize_tensor(parsed).numpy() == content.SerializeToString()


@pytest.mark.parametrize(
    "sent",
    [
        tensor("float32", 2, 2, float_val=[1, 2]),
        tensor("float32", 3),
        tensor("int8", 3, int_val=[-128, 127]),
        tensor("bool", 3, bool_val=[True]),
        tensor("complex64", 2, scomplex_val=[1, 2]),
        tensor("string", 3, string_val=[b"", b"a\0"]),
        tensor("string", 2),
    ],
)
def test_a_short_list_is_filled_as_in_tensorflow(server, sent):
    dtype = tf.as_dtype(sent.dtype)
    expected = tf.io.parse_tensor(sent.SerializeToString(), dtype).numpy()
    assert server.predict({"x": sent}, dtype.name)["y"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    "sent, code, words",
    [
        (tensor("float32", 1, float_val=[1, 2]), "INVALID_ARGUMENT", "1 elements, but 2 values"),
        (tensor("float32", 2, double_val=[1, 2]), "INVALID_ARGUMENT", "in the list for float64"),
        (tensor("float32", 2, tensor_content=b"1234567"), "INVALID_ARGUMENT", "7 bytes of tensor_content"),
        (tensor("float32", None), "INVALID_ARGUMENT", "the size -1"),
        (tensor("float32", *[1] * 40), "INVALID_ARGUMENT", "too many axes"),
        (tensor("float32", 2**40, float_val=[1]), "RESOURCE_EXHAUSTED", "over the limit"),
        (tensor("string", 2**20, string_val=[b"a" * 2**20]), "RESOURCE_EXHAUSTED", "over the limit"),
        (tensor("string", 2, tensor_content=b"\x01\x05ab"), "INVALID_ARGUMENT", "tensor_content"),
        (tensor("uint8", 1, int_val=[256]), "INVALID_ARGUMENT", "cannot hold 256"),
        (tensor("variant"), "INVALID_ARGUMENT", "dtype number 21"),
        (tensor("float64", double_val=[1]), "INVALID_ARGUMENT", "must be float32, not float64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_tensor_is_refused_by_name(server, sent, code, words):
    found, message = failure_of(server.stub.Predict, predict_request({"x": sent}, "float32"))
    assert found == code and words in message and "'x'" in message


def test_the_reply_names_what_has_served_it(server):
    x = data.floats(2, 4)
    reply = server.stub.Predict(predict_request({"x": x}), 30)
    np.testing.assert_allclose(tf.make_ndarray(reply.outputs["y"]), x @ WEIGHTS, rtol=1e-5, atol=1e-5)
    served = reply.model_spec
    assert (served.name, served.version.value, served.signature_name) == ("m", 7, "serving_default")


def test_a_filter_computes_only_its_outputs(server):
    inputs = {"x": [[1.0]], "ids": [99]}
    assert server.predict(inputs, "pair", output_filter=["doubled"]) == {"doubled": [[2]]}
    for names, words in [([], "99"), (["other"], "no output 'other'"), (["doubled"] * 2, "twice")]:
        code, message = failure_of(server.stub.Predict, predict_request(inputs, "pair", output_filter=names))
        assert code == "INVALID_ARGUMENT" and words in message
    both = server.predict(inputs | {"ids": [1]}, "pair", output_filter=["picked", "doubled"])
    assert both["doubled"] == 2 and both["picked"].tolist() == WEIGHTS[1:2].tolist()


def test_classify_regress_and_both_at_once(server):
    classes = server.stub.Classify(
        classification_pb2.ClassificationRequest(model_spec=spec("classify"), input=EXAMPLES), 30
    )
    found = [[(one.label, one.score) for one in row.classes] for row in classes.result.classifications]
    assert found == [[("up", 13), ("down", -13)], [("up", 5), ("down", -5)]]
    values = server.stub.Regress(regression_pb2.RegressionRequest(model_spec=spec("regress"), input=EXAMPLES), 30)
    assert [one.value for one in values.result.regressions] == [13, 5]
    tasks = [
        {"model_spec": spec(name), "method_name": f"tensorflow/serving/{name}"} for name in ("regress", "classify")
    ]
    first, second = server.stub.MultiInference(
        inference_pb2.MultiInferenceRequest(tasks=tasks, input=EXAMPLES), 30
    ).results
    assert (first.model_spec, first.regression_result) == (values.model_spec, values.result)
    assert (second.model_spec, second.classification_result) == (classes.model_spec, classes.result)
    for wrong, code in [
        ([], "INVALID_ARGUMENT"),
        (tasks[:1] * 2, "INVALID_ARGUMENT"),
        ([tasks[0], tasks[1] | {"model_spec": {"name": "other"}}], "INVALID_ARGUMENT"),
        ([tasks[0] | {"method_name": "tensorflow/serving/predict"}], "UNIMPLEMENTED"),
    ]:
        assert (
            failure_of(server.stub.MultiInference, inference_pb2.MultiInferenceRequest(tasks=wrong, input=EXAMPLES))[0]
            == code
        )
    assert (
        "no examples"
        in failure_of(server.stub.Regress, regression_pb2.RegressionRequest(model_spec=spec("regress")))[1]
    )


def test_metadata_and_status(server, toolbox):
    request = get_model_metadata_pb2.GetModelMetadataRequest(model_spec=spec(), metadata_field=["signature_def"])
    reply, signatures = server.stub.GetModelMetadata(request, 30), get_model_metadata_pb2.SignatureDefMap()
    assert reply.metadata["signature_def"].Unpack(signatures) and reply.model_spec.version.value == 7
    saved = SavedModel.FromString((toolbox / "7/saved_model.pb").read_bytes())
    assert signatures.signature_def == saved.meta_graphs[0].signature_def
    request.metadata_field.append("other")
    assert failure_of(server.stub.GetModelMetadata, request)[0] == "INVALID_ARGUMENT"
    (status,) = server.models.GetModelStatus(
        get_model_status_pb2.GetModelStatusRequest(model_spec=spec()), 30
    ).model_version_status
    assert (status.version, status.state, status.status.error_code) == (7, status.AVAILABLE, 0)


def test_failures_have_servings_codes(server):
    predict = server.stub.Predict
    assert failure_of(predict, predict_request({}, name="é 100%")) == (
        "NOT_FOUND",
        "Servable not found for request: Latest(é 100%)",
    )
    assert failure_of(predict, predict_request({}, version={"value": 0}))[0] == "NOT_FOUND"
    assert failure_of(predict, predict_request({}, name=""))[0] == "INVALID_ARGUMENT"
    assert failure_of(predict, predict_request({}, name="\n" * 100_000))[0] == "NOT_FOUND"
    assert "nobody" in failure_of(predict, predict_request({"nobody": 1}))[1]
    assert "\n  it needs " in failure_of(predict, predict_request({"x": [1.0]}, "fold"))[1]
    assert (
        failure_of(server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict"), b"\xff")[0]
        == "INVALID_ARGUMENT"
    )
    assert failure_of(server.channel.unary_unary("/other/Method"), b"")[0] == "UNIMPLEMENTED"
    several = server.channel.stream_unary("/tensorflow.serving.PredictionService/Predict")
    assert "more than one" in failure_of(several, iter([b"", b""]))[1]
    assert "ends before" in failure_of(several, iter([]))[1]


def test_no_request_loads_a_model(server, toolbox):
    config = {"model_config_list": {"config": [{"name": "other", "base_path": str(toolbox)}]}}
    request = model_management_pb2.ReloadConfigRequest(config=config)
    assert failure_of(server.models.HandleReloadConfigRequest, request)[0] == "PERMISSION_DENIED"
    assert server.states("other") == {}


@pytest.mark.parametrize("compression", list(grpc.Compression))
def test_large_messages_pass_with_any_compression(server, compression):
    x = np.arange(5_000_000, dtype=np.float32) % 100
    reply = server.stub.Predict(predict_request({"x": x}, "float32"), 60, compression=compression)
    np.testing.assert_array_equal(tf.io.parse_tensor(reply.outputs["y"].SerializeToString(), "float32"), x)


def test_more_calls_than_streams_share_one_connection(server):
    calls = [server.stub.Predict.future(predict_request({"x": i}, "int32"), 60) for i in range(600)]
    assert [call.result().outputs["y"].int_val[0] for call in calls] == list(range(600))


def test_a_deadline_or_a_cancel_stops_the_run(server):
    request = predict_request({"count": np.int64(FOR_EVER)}, "spin")
    assert failure_of(server.stub.Predict, request, timeout=0.1)[0] == "DEADLINE_EXCEEDED"
    server.await_jobs(0)
    call = server.stub.Predict.future(request)
    server.await_jobs(1)
    call.cancel()
    server.await_jobs(0)


def test_the_health_check_can_be_asked_and_watched(scalers):
    with Server(scalers[1]) as server:
        check, watch = (
            server.channel.unary_unary("/grpc.health.v1.Health/Check"),
            server.channel.unary_stream("/grpc.health.v1.Health/Watch"),
        )
        assert check(b"", 30) == check(b"\n\x0cModelService", 30) == SERVING
        assert failure_of(check, b"\n\x01x")[0] == "NOT_FOUND"
        assert next(watch(b"\n\x01x", 30)) == SERVICE_UNKNOWN
        changes = watch(b"", 30)
        assert next(changes) == SERVING
        server.stop()
        assert list(changes) == [NOT_SERVING]


def test_a_unix_socket_and_tensor_content(scalers, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    flags = ["--model_name=m", f"--grpc_socket_path={path}", "--enable_serialization_as_tensor_content"]
    with Server(scalers[2], *flags), grpc.insecure_channel(f"unix:{path}", CHANNEL_OPTIONS) as channel:
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        reply = stub.Predict(predict_request({"x": [3.0]}), 30, wait_for_ready=True)
    assert reply.outputs["y"].tensor_content == np.float32(6).tobytes() and not path.exists()
