"""Loops that are built with TF_NewWhile."""

import pytest
import tensorflow as tf

from support.models import v1


@pytest.mark.parametrize("scenario", ["loop_with_a_variable", "wrong_loops"])
def test_loops(compare, scenario):
    compare(scenario)


def test_nested_loops_are_exported_as_tensorflow_builds_them(compare, tmp_path):
    compare("nested_loops", order=sorted)
    ours, real = (v1.GraphDef.FromString((tmp_path / name / "exported.pb").read_bytes()) for name in ("ours", "real"))

    def loop_nodes(graph):
        types = "Enter", "Merge", "LoopCond", "Switch", "NextIteration", "Exit"
        return {node.name: node for node in graph.node if node.op in types}

    # Flexor prefixes an inner loop's frame too, so that two of one name never clash.
    for node in real.node:
        if node.name.startswith("outer/body/inner/Enter"):
            node.attr["frame_name"].s = b"outer/body/" + node.attr["frame_name"].s
    assert loop_nodes(ours) == loop_nodes(real)
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(ours, name="")
        assert list(session.run("y:0", {"x:0": [1]})) == [-8, -2, -4, -1] * 2
