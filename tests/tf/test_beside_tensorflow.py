import subprocess
import sys

import pytest
import tensorflow as tf


@pytest.mark.slow
def test_regular_expressions_work_when_tensorflow_and_its_own_re2_come_first(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.strings.regex_replace("a, b!", r"(\w)\W", r"\1\1", name="y")
    path = tmp_path / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    script = f"import tensorflow, flexor; print(flexor.load({str(path)!r}, outputs=['y:0'])({{}})['y:0'].item())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "b'aa bb'\n"
