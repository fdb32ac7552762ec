import shutil
import socket
from pathlib import Path

import pytest

from support.command import BUILD, ROOT, execute, output_of
from support.serving import Server, refusal_to_start


def addresses_of(port):
    """Where this machine listens on a port, as the kernel writes it."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return [row[1].split(":")[0] for row in rows if row[1].endswith(f":{port:04X}") and row[3] == "0A"]


def test_it_listens_on_this_machine_alone_and_says_so(scalers):
    with Server(scalers[1]) as server:
        assert addresses_of(server.port) == addresses_of(server.grpc_port) == ["0100007F"]
        assert f"REST on 127.0.0.1:{server.port}, for this machine alone" in server.log
    with Server(scalers[1], "--host", "127.0.0.2") as server:
        assert addresses_of(server.port) == addresses_of(server.grpc_port) == ["0200007F"]


@pytest.mark.parametrize(
    "path, version", [("ranker", 4), ("ranker/4/", 4), ("ranker/4/saved_model.pb", 1), ("ranker/4/..", 4)]
)
def test_a_model_is_named_for_its_folder(scalers, tmp_path, path, version):
    shutil.copytree(scalers[1], tmp_path / "ranker/4")
    with Server(f"{tmp_path}/{path}") as server:
        assert server.states("ranker") == {version: "AVAILABLE"}


def test_servings_flags_work_in_both_forms_and_idle_ones_warn(scalers):
    flags = ["--model_base_path", scalers[2], "--enable_batching", "false", "--tensorflow_intra_op_parallelism=1"]
    flags += ["--saved_model_tags=serve", "--flush_filesystem_caches", "--per_process_gpu_memory_fraction", "0.5"]
    flags += ["--ssl_config_file=", "--use_alts_credentials=false", "--rest_api_enable_cors_support=true"]
    with Server(*flags) as server:
        assert server.outputs([1], name="default") == [2]
        assert server.log.count("is ignored") == 2 and "batching" not in server.log
        status, _, headers = server.fetch("/v1/models/default:predict", method="OPTIONS")
        assert (status, headers["Access-Control-Allow-Origin"]) == (200, "*")


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--ssl_config_file=tls.config"], "no TLS"),
        (["--use_alts_credentials"], "no ALTS"),
        (["--model_nam=m"], "no option --model_nam"),
        (["--port=65536"], "at most 65535"),
        (["--port", "http"], "whole number"),
        (["--model_name"], "needs a value"),
        (["--model_name", "--port=0"], "needs a value"),
        (["--enable_batching=maybe"], "true or false"),
        (["--port=9", "--rest_api_port=9"], "must differ"),
        (["--rest_api_port=0"], "nothing to listen on"),
        (["--model_base_path=other"], "either"),
        (["other"], "second MODEL"),
        (["--weights=int3"], "int3"),
    ],
    ids=str,
)
def test_wrong_usage_is_named(scalers, flags, words):
    assert words in refusal_to_start(scalers[1], *flags, status=2)


def test_what_can_never_be_served_ends_it_with_the_cause(scalers, tmp_path):
    assert "give a MODEL" in refusal_to_start(status=2)
    assert "No such file" in refusal_to_start(f"--model_base_path={tmp_path}/nowhere", status=1)
    assert "\\x1b" in refusal_to_start(f"{tmp_path}/\x1b[2J", status=1)
    assert "other" in refusal_to_start(scalers[1], "--saved_model_tags=other", status=1)
    (tmp_path / "model.keras").write_bytes(b"PK\3\4")
    assert "Keras" in refusal_to_start(tmp_path, status=1) and "Keras" in refusal_to_start(
        tmp_path / "model.keras", status=1
    )
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal_to_start(scalers[1], f"--port={taken.getsockname()[1]}", status=1)


def test_the_monitoring_file_moves_the_metrics_or_turns_them_off(scalers, tmp_path):
    for enable, status in [("true", 200), ("false", 404)]:
        (tmp_path / "monitoring").write_text(f'prometheus_config {{ enable: {enable}, path: "/metrics" }}')
        with Server(scalers[1], f"--monitoring_config_file={tmp_path}/monitoring") as server:
            assert [server.fetch(path)[0] for path in ("/metrics", "/monitoring/prometheus/metrics")] == [status, 404]


def test_the_manual_has_every_flag_of_the_help():
    assert "serve MODEL" in output_of("--help")
    flags = [line.split()[0] for line in output_of("serve", "--help").splitlines() if line.startswith("  --")]
    manual = (ROOT / "docs/serving.md").read_text()
    assert [flag for flag in flags if f"`{flag}" not in manual] == ["--help", "--version"]


def test_the_library_needs_none_of_the_servers():
    needed = execute("readelf", "-d", BUILD / "libflexor.so").stdout
    assert "libprotobuf-c" in needed and "event" not in needed and "nghttp2" not in needed
