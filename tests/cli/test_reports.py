import shlex

import numpy as np
import tensorflow as tf

from support.command import BUILD, EXAMPLES, execute, json_of, output_of, refusal_of
from support.tracing import save_traced

TRIM = EXAMPLES / "reshape_to_max_length" / "model"


def test_show_gives_names_tensors_and_shapes():
    (signature,) = json_of("show", TRIM)["signatures"]
    assert signature["name"] == "serving_default"
    assert signature["inputs"][0] == {
        "name": "length",
        "dtype": "int32",
        "shape": ["length.0"],
        "tensor": "serving_default_length:0",
    }
    assert "padded  float32 [outputs.0, max(length), 500]" in output_of("show", TRIM / "saved_model.pb")


def test_the_command_that_show_gives_runs(tmp_path):
    spec, folder = tf.TensorSpec([None], name="x"), tmp_path / "it's a model"
    functions = {"serving_default": lambda x: x + 1, "twice": lambda x: x * 2}
    tf.saved_model.save(
        tf.Module(), str(folder), {name: tf.function(f).get_concrete_function(spec) for name, f in functions.items()}
    )
    np.save(tmp_path / "x.npy", [3.0])
    commands = [shlex.split(signature["command"])[1:] for signature in json_of("show", folder)["signatures"]]
    assert [execute(BUILD / "flexor", *words, cwd=tmp_path).stdout.split()[-1] for words in commands] == ["[4]", "[6]"]


def test_show_offers_the_ends_of_a_graph(tmp_path):
    (graph,) = json_of("show", save_traced(tmp_path, lambda x: -x, x=[None]))["signatures"]
    assert [[end["name"] for end in graph[side]] for side in ("inputs", "outputs")] == [["x:0"], ["Identity:0"]]


def test_shapes_lists_tensors_and_ends_with_counts():
    lines = output_of("shapes", TRIM, "--match", "mask").splitlines()
    assert ["mask:0", "bool", "[length.0,", "outputs.1]"] in [line.split() for line in lines]
    assert all("mask" in line for line in lines[:-2]) and lines[-1].endswith("0 anonymous")
    report = json_of("shapes", TRIM, "--match", "Resh*")
    assert report["tensors"][-1] == {
        "name": "Reshape:0",
        "op": "Reshape",
        "dtype": "float32",
        "shape": ["outputs.0", "max(length)", 500],
    }
    assert (report["counts"]["formula"], report["counts"]["data"]) == (1, 1)


def test_a_name_that_functions_share_belongs_to_the_outermost_node():
    calls = [tensor["name"] for tensor in json_of("shapes", TRIM, "--match", "Call")["tensors"]]
    assert calls == ["PartitionedCall#2:0", "PartitionedCall:0"]


def shape_of_result(*what_ifs):
    return json_of("why", TRIM, "padded", *what_ifs)["shape"]


def test_what_ifs_give_shapes_and_values(tmp_path):
    assert shape_of_result("--shape", "outputs=batch,?,500", "--shape", "length=[batch]") == [
        "batch",
        "max(length)",
        500,
    ]
    for lengths in ([300] * 100, [300] * 99 + [150]):
        np.save(tmp_path / "length.npy", lengths)
        assert shape_of_result("--input", f"length={tmp_path}/length.npy") == [100, 300, 500]


def test_an_unsupported_op_does_not_end_the_report(tmp_path):
    graph = (
        tf.function(lambda x: tf.tile(tf.linalg.sqrtm(x)[0], [2], "after"))
        .get_concrete_function(tf.TensorSpec([3, 3], name="x"))
        .graph
    )
    for add_shapes, expected in [(True, [6]), (False, None)]:
        (tmp_path / "graph.pb").write_bytes(graph.as_graph_def(add_shapes=add_shapes).SerializeToString())
        (after,) = json_of("shapes", tmp_path / "graph.pb", "--match", "after:0")["tensors"]
        assert after["shape"] == expected or (not add_shapes and isinstance(after["shape"][0], str))
    assert "MatrixSquareRoot" in refusal_of("run", tmp_path / "graph.pb")


def test_check_exits_with_1_on_a_problem(tmp_path):
    assert "Reshape 'Reshape': count(mask) == outputs.0 * max(length)" in output_of("check", TRIM)
    graph = save_traced(tmp_path, lambda x: tf.subtract(x[1:], x, "step"), x=[None])
    assert "problems:\n  Sub 'step': " in output_of("check", graph, status=1)
    assert json_of("check", graph, status=1)["problems"][0]["node"] == "step"


def test_why_follows_each_axis_back():
    batch, longest, width = ([cause["op"] for cause in chain] for chain in json_of("why", TRIM, "Reshape")["causes"])
    assert (batch, longest) == (["Reshape", "Shape", "Placeholder"], ["Reshape", "Max", "Placeholder"])
    assert width[0] == "Reshape"
    assert "its data gives max(length)" in output_of("why", TRIM, "Reshape")
    assert "come close" in refusal_of("why", TRIM, "reshap")


def test_bench_makes_up_inputs_that_the_model_takes():
    report = json_of("bench", TRIM, "--runs", "3", "--profile")
    assert (report["inputs"], report["runs"]) == ({"length": [8], "outputs": [8, 8, 500]}, 3)
    assert 0 < report["median_seconds"] <= report["p99_seconds"] and report["peak_memory_bytes"] > 1e6
    assert "boolean_mask/GatherV2" in [step["node"] for step in report["profile"]]
    assert "GatherV2 'boolean_mask/GatherV2' (gather)" in output_of("bench", TRIM, "--runs", "1", "--profile")
    refusal = refusal_of("bench", TRIM, "--input", "length=[1,2]", "--shape", "outputs=2,3,500")
    assert "\n  it needs count(mask)" in refusal


def skip_over_pooling(x):
    small = tf.nn.avg_pool1d(x, 8, 8, "VALID")
    return tf.concat([x, tf.repeat(small, 8, 1)], 2)


def test_check_begins_with_the_sizes_that_work(tmp_path):
    path = save_traced(tmp_path, skip_over_pooling, x=[None, None, 1])
    assert output_of("check", path).startswith("x.1: a multiple of 8, at least 8\nrequires:\n")
    assert json_of("check", path)["sizes"] == {"x.1": "a multiple of 8, at least 8"}
    assert output_of("check", path, "--shape", "x=1,16,1") == "no problems\n"
    first = output_of("check", path, "--shape", "x=1,20,1", status=1).splitlines()[0]
    assert first == "x.1: a multiple of 8, at least 8, and so not 20: the nearest sizes that work are 16 and 24"


def test_a_warning_does_not_fail_the_check(tmp_path):
    path = save_traced(tmp_path, lambda x, y: x - y, x=[None, 1], y=[None])
    assert [each["op"] for each in json_of("check", path)["warnings"]] == ["Sub"]


def test_check_fails_for_what_keeps_a_model_from_running(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder("float32", [2, 2], "x")
        weight = tf.compat.v1.get_variable("weight", [2], use_resource=True)
        tf.add(tf.raw_ops.MatrixSquareRoot(input=x), weight, "y")
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    problems = json_of("check", tmp_path / "graph.pb", "--output", "y", status=1)["problems"]
    assert sorted((each["op"], each["text"].split(". ")[0]) for each in problems) == [
        ("MatrixSquareRoot", "Flexor does not support this op"),
        ("ReadVariableOp", "the variable 'weight' has no value: no checkpoint restores it"),
    ]


def test_check_fails_for_what_only_compiling_refuses(tmp_path):
    path = save_traced(tmp_path, lambda x: tf.raw_ops.Cast(x=x, DstT="string"), x=[2])
    assert "there is no cast from float32 to string" in refusal_of("check", path)
