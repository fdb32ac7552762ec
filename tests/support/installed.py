"""Checks on an installed copy of Flexor. `shell` is the fixture of tests/packaging."""

import importlib.util
import json
import re
from pathlib import Path

from support.command import EXAMPLES

MODEL = EXAMPLES / "tile_by_batch" / "model"
DEMO = EXAMPLES / "graph_network"
TENSORFLOW_HEADERS = Path(importlib.util.find_spec("tensorflow").origin).parent / "include"

CLIENT = r"""
#include <stdio.h>
#include <tensorflow/c/c_api.h>

int main(int count, char **arguments) {
    const char *tag = "serve";
    TF_Status *status = TF_NewStatus();
    TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, arguments[1], &tag, 1, TF_NewGraph(), NULL, status);
    puts(TF_Version());
    return TF_GetCode(status);
}
"""


def check_command(shell, command):
    (scores,) = json.loads(shell(f"{command} run {DEMO}/model --inputs {DEMO}/inputs.npz --json"))["outputs"]
    assert scores["name"] == "scores" and scores["values"]
    check_server(command)


def check_server(command):
    from support.serving import Server

    with Server(MODEL, "--model_name=m", command=command) as server:
        assert server.outputs([[0] * 12]) == server.predict({"b": [[0.0] * 12]})["tiled"].tolist() == [[1, 2, 3, 4, 5]]


def check_compat(shell, command, expected_folder):
    folder = Path(shell(f"{command} compat-dir").strip())
    assert folder == expected_folder.resolve()
    shell(
        f"cc -xc - -I{TENSORFLOW_HEADERS} -L{folder} -ltensorflow -ltensorflow_framework -o client <<'END'{CLIENT}END"
    )
    assert shell(f"LD_LIBRARY_PATH={folder} ./client {MODEL}").endswith("+flexor\n")


def libraries_of(shell, binary):
    """The file that each library is loaded from, by its soname."""
    return dict(re.findall(r"(\S+) => (\S+)", shell(f"ldd {binary}")))
