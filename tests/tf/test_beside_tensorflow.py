import os
import subprocess
import sys

import pytest
import tensorflow as tf

from support.command import BUILD, execute


@pytest.fixture
def path(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.strings.regex_replace("a, b!", r"(\w)\W", r"\1\1", name="y")
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return path


@pytest.mark.slow
def test_a_c_program_that_is_bound_to_tensorflows_re2_gets_an_error(path):
    environment = os.environ | {"LD_PRELOAD": f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2"}
    assert "RTLD_DEEPBIND" in execute(BUILD / "flexor", "run", path, "--output", "y", status=1, env=environment).stderr


@pytest.mark.slow
def test_regular_expressions_work_when_tensorflow_and_its_own_re2_come_first(path):
    script = f"import tensorflow, flexor; print(flexor.load({str(path)!r}, outputs=['y:0'])({{}})['y:0'].item())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'aa bb'\n"
