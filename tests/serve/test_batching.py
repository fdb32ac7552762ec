import numpy as np
import pytest
import tensorflow as tf

from support import data
from support.served_models import WEIGHTS, signature
from support.serving import Server, post_bytes, predict_request, read_reply, refusal_to_start, until

BATCHES, ROWS = (f'flexor_batch_rows_{part}{{model_name="m"}}' for part in ("count", "sum"))


def batching(toolbox, folder, text):
    (folder / "batching").write_text(text)
    return Server(toolbox, "--enable_batching", "--batching_parameters_file", folder / "batching")


@pytest.fixture(scope="module")
def server(toolbox, tmp_path_factory):
    """A batch runs only when it has 6 rows."""
    text = "max_batch_size { value: 6 } batch_timeout_micros { value: 600000000 } allowed_batch_sizes: [2, 6]"
    with batching(toolbox, tmp_path_factory.mktemp("batching"), text) as running:
        yield running


def send(server, inputs, name=""):
    return server.stub.Predict.future(predict_request(inputs, name))


def output(call, name):
    return tf.make_ndarray(call.result(30).outputs[name])


def test_it_says_at_the_start_what_it_can_join(server):
    assert "batching is on for 'serving_default'" in server.log
    assert "batching is off for 'centre': Mean" in server.log and "batching is off for 'count'" in server.log
    assert server.log.count("allowed_batch_sizes is ignored") == 1


def test_requests_of_both_protocols_share_a_run(server):
    before = server.metric(BATCHES), server.metric(ROWS)
    parts = [data.floats(rows, 4) for rows in (1, 3, 2)]
    calls = [send(server, {"x": part}) for part in parts[:2]]
    answers = [server.outputs(parts[2].tolist()), *(output(call, "y") for call in calls)]
    for answer, part in zip(answers, [parts[2], *parts[:2]], strict=True):
        np.testing.assert_allclose(answer, part @ WEIGHTS, rtol=1e-5, atol=1e-5)
    assert (server.metric(BATCHES) - before[0], server.metric(ROWS) - before[1]) == (1, 6)


def test_examples_are_joined_too(server):
    with server.connect() as first, server.connect() as second:
        for connection, x in [(first, 1.0), (second, 2.0)]:
            connection.sendall(
                post_bytes({"signature_name": "regress", "examples": [{"x": x}] * 3}, "/v1/models/m:regress")
            )
        assert [read_reply(one)[1]["results"] for one in (first, second)] == [[2] * 3, [4] * 3]


def test_one_bad_request_fails_alone(server):
    calls = [send(server, {"x": [[float(i)]], "ids": [i]}, "pair") for i in (0, 1, 99, 2, 3, 0)]
    assert "99" in calls.pop(2).exception(30).details()
    assert [output(call, "doubled").item() for call in calls] == [0, 2, 4, 6, 0]


@pytest.mark.parametrize("width", [0, 2])
def test_only_rows_of_one_shape_are_joined(server, width):
    parts = [data.floats(3, size) for size in (width, 5, 5, width)]
    calls = [send(server, {"x": part, "ids": [0, 1, 2]}, "pair") for part in parts]
    for call, part in zip(calls, parts, strict=True):
        np.testing.assert_array_equal(output(call, "doubled"), part * 2)


def test_what_cannot_be_joined_does_not_wait(server):
    x = data.floats(2, 4)
    np.testing.assert_allclose(server.predict({"x": x}, "centre")["output_0"], x - x.mean(0), atol=1e-6)
    assert [server.predict({"x": data.floats(rows, 4)})["y"].shape for rows in (0, 7)] == [(0, 3), (7, 3)]
    assert server.predict({"x": x, "ids": [0]}, "pair")["picked"].shape == (1, 3)


def test_a_request_does_not_wait_past_its_deadline(server):
    assert server.stub.Predict(predict_request({"x": data.floats(1, 4)}), 2).outputs["y"].float_val


def test_a_cancelled_request_leaves_its_batch(server):
    gone = send(server, {"x": data.floats(3, 4)})
    server.await_jobs(1)
    gone.cancel()
    x = data.floats(3, 4)
    np.testing.assert_allclose(output(send(server, {"x": x}), "y"), x @ WEIGHTS, rtol=1e-5, atol=1e-5)


def test_a_full_queue_refuses_and_a_stop_runs_what_waits(toolbox, tmp_path):
    text = "max_batch_size {value: 3} max_enqueued_batches {value: 1} batch_timeout_micros {value: 600000000}"
    with batching(toolbox, tmp_path, text) as server:
        calls = [send(server, {"x": data.floats(2, size), "ids": [0, 1]}, "pair") for size in (1, 2)]
        refused = until(lambda: [call for call in calls if call.done()])[0]
        assert refused.code().name == "UNAVAILABLE"
        other = send(server, {"x": data.floats(2, 4)})
        server.await_jobs(2)
        server.stop()
        assert output(other, "y").shape == (2, 3)
        assert output(calls[1 - calls.index(refused)], "picked").shape == (2, 3)


def test_rows_that_a_later_signature_can_mix_are_not_joined(tmp_path):
    root = tf.Module()
    root.centres = tf.Variable(False)
    rows = signature(lambda x: tf.cond(root.centres, lambda: x - tf.reduce_mean(x), lambda: x), x=("float32", [None]))
    tf.saved_model.save(
        root, tmp_path, {"a": rows, "b": signature(lambda on: root.centres.assign(on), on=("bool", []))}
    )
    with Server(tmp_path, "--model_name=m", "--enable_batching") as server:
        assert server.outputs(True, "b") and server.outputs([1, 3], "a") == [-1, 1]
        assert server.metric(BATCHES) == 0


def test_bad_parameters_are_refused(toolbox, tmp_path):
    for text, words in [
        ("max_batch_size { value: 0 }", "at least 1"),
        ("max_batch_size: 8", "braces"),
        ("size {}", "'size'"),
    ]:
        (tmp_path / "batching").write_text(text)
        assert words in refusal_to_start(
            toolbox, "--enable_batching", f"--batching_parameters_file={tmp_path}/batching", status=1
        )
