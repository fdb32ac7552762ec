"""Everything at once, with every answer checked. `make test-full` also runs this under TSan."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.serving import FOR_EVER, Server, post_bytes, predict_request, until


def by_rest(server, seed, end):
    choose, count = random.Random(seed), 0
    with server.connection() as connection:
        while time.monotonic() < end or not count:
            x, bad = choose.randrange(1000), choose.random() < 0.1
            body = {"signature_name": "pair", "instances": [{"x": [x], "ids": 99 if bad else 0}] * choose.randint(1, 3)}
            connection.request("POST", "/v1/models/m:predict", json.dumps(body))
            reply = json.load(connection.getresponse())
            assert "99" in reply["error"] if bad else {row["doubled"][0] for row in reply["predictions"]} == {2 * x}
            count += 1


def by_grpc(server, seed, end):
    choose = random.Random(seed)
    while time.monotonic() < end:
        values, names = [float(choose.randrange(1000)) for _ in range(8)], choose.choice([[], ["doubled"]])
        requests = [predict_request({"x": [[x]], "ids": [1]}, "pair", output_filter=names) for x in values]
        calls = [server.stub.Predict.future(request, 120) for request in requests]
        calls[0].cancel()
        assert [call.result().outputs["doubled"].float_val[0] / 2 for call in calls[1:]] == values[1:]


def by_leaving(server, seed, end):
    choose, endless = random.Random(seed), post_bytes({"signature_name": "spin", "inputs": FOR_EVER})
    while time.monotonic() < end:
        with server.connect() as connection:
            connection.sendall(endless[: choose.choice([None, 20, -1])])
        assert "AVAILABLE" in server.states().values() and server.metric("flexor_connections")
        time.sleep(0.05)


@pytest.mark.parametrize("seconds", [1.5, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("flags", [[], ["--enable_batching"]], ids=str)
def test_no_answer_is_lost_or_mixed_up_under_load_and_reloads(toolbox, tmp_path, flags, seconds):
    (tmp_path / "1").symlink_to(toolbox / "7")
    with Server(tmp_path, "--model_name=m", "--file_system_poll_wait_seconds=0.01", *flags) as server:
        end, clients = time.monotonic() + seconds, [by_rest] * 4 + [by_grpc] * 2 + [by_leaving]
        with ThreadPoolExecutor(len(clients)) as pool:
            running = [pool.submit(client, server, seed, end) for seed, client in enumerate(clients)]
            number = 1
            while time.monotonic() < end:
                (tmp_path / str(number := number + 1)).symlink_to(toolbox / "7")
                until(lambda number=number: server.states().get(number) == "AVAILABLE", 120)
            for client in running:
                client.result()
        server.await_jobs(0)
        until(lambda: server.metric("flexor_buffered_bytes") < 1000)
