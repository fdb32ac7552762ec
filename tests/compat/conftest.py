"""One client program, built against TensorFlow's headers, is linked to our library and to TensorFlow's."""

import difflib
import os
import re
from pathlib import Path

import pytest
import tensorflow as tf

from support import models
from support.clients import BUILD, COMPILE, run
from support.models import v1

HERE = Path(__file__).parent


def real_libraries():
    """Those of TensorFlow's wheel, unless LIBTENSORFLOW names a folder that holds libtensorflow.so.2."""
    if folder := os.environ.get("LIBTENSORFLOW"):
        return os.path.abspath(folder), ["", "_framework"]
    return tf.sysconfig.get_lib(), ["_cc", "_framework"]


@pytest.fixture(scope="session")
def clients(tmp_path_factory):
    real = tmp_path_factory.mktemp("client") / "client"
    folder, parts = real_libraries()
    libraries = [f"{folder}/libtensorflow{part}.so.2" for part in parts]
    run(*COMPILE, *HERE.glob("*.c"), *libraries, f"-Wl,-rpath,{folder},--allow-shlib-undefined", "-o", real)
    return {"ours": BUILD / "tests/compat/client", "real": real}


@pytest.fixture
def compare(clients, tmp_path):
    """Plays a scenario on each library, in the folders `ours` and `real`."""

    def play(scenario, *arguments, order=list):
        seen = {}
        for name, client in clients.items():
            (tmp_path / name).mkdir()
            seen[name] = run(client, scenario, *arguments, cwd=tmp_path / name)
        ours, real = (order(re.split(r"\n(?! )", done.stdout)) for done in seen.values())
        differences = "\n".join(difflib.unified_diff(real, ours, "real", "ours"))
        assert not differences, differences + "\n" + seen["ours"].stderr

    return play


@pytest.fixture
def export(tmp_path):
    return lambda: models.write(tmp_path / "graph.pb", v1.get_default_graph().as_graph_def())


@pytest.fixture
def old_style_graph():
    with tf.Graph().as_default():
        v1.disable_control_flow_v2()
        yield
        v1.enable_control_flow_v2()
