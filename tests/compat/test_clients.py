"""One client program, built against TensorFlow's headers, sees the same on our library as on TensorFlow's."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from support import models, text_graphs
from support.clients import BUILD, COMPILE, run
from support.command import ROOT
from support.installed import exports_of
from support.models import WEIGHTS, v1


@pytest.mark.parametrize("scenario", ["tensors", "attributes", "build", "eager_state", "kinds"])
def test_with_no_model(compare, scenario):
    compare(scenario)


def test_eager_ops(compare, tmp_path):
    models.write(tmp_path / "text", "what the file holds")
    compare("eager", "../text")


@pytest.mark.parametrize("scenario", ["frozen", "misuse", "threads", "import"])
def test_with_a_frozen_graph(compare, tmp_path, scenario):
    compare(scenario, models.write(tmp_path / "graph.pb", models.frozen()))


def test_a_second_import_of_a_function(compare, tmp_path):
    def write(name, second="Square", order=list, **hints):
        single = text_graphs.FLOAT
        nodes = [text_graphs.inner("m", "Neg", "a", T=single), text_graphs.inner("s", second, "a", T=single, **hints)]
        outputs = {"first": (single, "m:y:0"), "second": (single, "s:y:0")}
        pair = text_graphs.function("pair", {"a": single}, outputs, *order(nodes))
        text = text_graphs.graph(text_graphs.node("y", "pair", "x"), functions=[pair])
        return models.write(tmp_path / name, text_graphs.definition(text))

    others = write("reordered", order=reversed), write("hinted", _hint="i: 1"), write("different", second="Exp")
    compare("functions", write("same"), *others)


def test_any_byte_but_zero_is_true(clients):
    shown = [
        line.split(":")[1].strip() for line in run(clients["ours"], "truths").stdout.splitlines() if line[0] == " "
    ]
    assert shown == ["1 0 1"] * 3 + ["ff 00 02"]


def test_strings(compare, export):
    with tf.Graph().as_default():
        tf.transpose(v1.placeholder(tf.string, [None, 3], "text"), name="turned")
        compare("strings", export())


def test_walking_a_graph_and_writing_it_again(compare, export, tmp_path):
    with tf.Graph().as_default() as graph:
        models.dense(v1.Variable(WEIGHTS, use_resource=False) + v1.Variable(WEIGHTS, use_resource=True))
        y = graph.get_tensor_by_name("y:0")
        with tf.control_dependencies([v1.global_variables_initializer()]), tf.device("/device:CPU:0"):
            values, indices = tf.math.top_k(tf.reshape(y, [tf.shape(y)[0], 1, 3]), 2)
        tf.split(tf.where(values > 0), 3, axis=1)
        tf.function(lambda x: (x + 1, tf.argmax(x)), autograph=False)(indices)
        v1.placeholder(tf.quint8)
        v1.train.Saver()
        compare("walk", path := export(), order=sorted)
    exported, original = (v1.GraphDef.FromString(file.read_bytes()) for file in (tmp_path / "ours/exported.pb", path))
    assert (exported.node, exported.library) == (original.node, original.library)


def test_an_old_style_loop_runs_once(compare, export, old_style_graph):
    turns = v1.Variable(0, name="turns", use_resource=False)

    def body(i, x, y):
        with tf.control_dependencies([turns.assign_add(1)]):
            return i + 1, x * 2, y * 3

    results = tf.while_loop(lambda i, x, y: i < 3, body, (0, 1.0, 1.0))
    for name, result in zip(["first", "second", "third"], results, strict=True):
        tf.identity(result, name)
    v1.global_variables_initializer()
    compare("loop", export())


def test_walking_old_style_loops_and_branches(compare, export, old_style_graph):
    x = v1.placeholder(tf.float32, [None, 3])
    _, x = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * x), (0, x))
    tf.cond(tf.size(x) > 1, lambda: -x, lambda: x + x)
    # TensorFlow loses the shapes of what a loop carries.
    compare("walk", export(), order=lambda steps: sorted(re.sub(", rank.*", "", step) for step in steps))


@pytest.mark.parametrize("resource", [False, True])
def test_variables_belong_to_a_session(compare, export, resource):
    with tf.Graph().as_default():
        weights = v1.Variable(WEIGHTS, use_resource=resource)
        models.dense(weights)
        tf.group(weights.assign(2 * weights), name="double")
        v1.global_variables_initializer()
        compare("variables", export())


def in_slices(path):
    with models.session() as opened:
        weights = v1.get_variable("w", initializer=tf.constant(WEIGHTS), partitioner=v1.fixed_size_partitioner(3))
        v1.Variable([b"a", b"", b"\0" * 200], name="texts")
        return models.save_v1(opened, path, {"serving_default": models.dense(weights)})


def meta_graph(folder):
    with models.edited(folder) as saved:
        meta = saved.meta_graphs[0]
    signature = meta.signature_def["serving_default"]
    return meta, (signature.inputs["x"].name, signature.outputs["y"].name)


@pytest.mark.parametrize("make", [models.dense_v1, models.dense_v2])
def test_saved_models(compare, tmp_path, make):
    meta, ends = meta_graph(folder := make(tmp_path / "model"))
    damaged = [shutil.copytree(folder, tmp_path / name) for name in ("graph", "weights")]
    models.write(damaged[0] / "saved_model.pb", b"\xff" * 100)
    shard = damaged[1] / "variables/variables.data-00000-of-00001"
    models.write(shard, b"\1" + shard.read_bytes()[1:])
    versions = shutil.copytree(folder, tmp_path / "versions/1").parent
    compare("saved_model", folder, *ends, tmp_path / "absent", tmp_path, versions, *damaged)
    assert v1.MetaGraphDef.FromString((tmp_path / "ours/meta.pb").read_bytes()) == meta


@pytest.mark.parametrize("make", [in_slices, models.dense_v2])
def test_saving_and_restoring_on_a_fed_path(compare, tmp_path, make):
    meta, ends = meta_graph(folder := make(tmp_path / "model"))
    saver = meta.saver_def
    compare("save", folder, *ends, saver.filename_tensor_name, saver.save_tensor_name, "^" + saver.restore_op_name)

    def contents(name):
        reader = tf.train.load_checkpoint(str(tmp_path / name / "saved/a checkpoint with a long name"))
        files = sorted(os.listdir(tmp_path / name / "saved"))
        return files, {key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}

    np.testing.assert_equal(contents("ours"), contents("real"))


def test_what_is_refused(clients, export, tmp_path):
    entry = {"tensor_names": ["a"], "shape_and_slices": [""]}
    tf.raw_ops.SaveV2(prefix=str(tmp_path / "other"), tensors=[1.0], **entry)
    with tf.Graph().as_default():
        path = v1.placeholder(tf.string, [], "path")
        part = tf.raw_ops.SaveV2(prefix="constant", tensors=[1.0], name="constant", **entry)
        tf.raw_ops.SaveV2(prefix=path + "_more", tensors=[1.0], name="longer", **entry)
        with tf.control_dependencies([part]):
            tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=[path], destination_prefix="merged", name="merge")
        tf.raw_ops.RestoreV2(prefix="other", dtypes=[tf.float32], name="restore", **entry)
        tf.raw_ops.WriteFile(filename=path, contents="text", name="write")
        graph = export()
    before = set(tmp_path.iterdir())
    targets = ["^constant", "^longer", "^merge", "restore", "^write"]
    lines = run(clients["ours"], "refusals", graph, *targets, cwd=tmp_path).stdout.replace("  no tensor\n", "")
    expected = [f"{step}: code 12" for step in [*targets, "Flexor does not implement TF_LoadLibrary"]]
    assert lines.splitlines() == [*expected, "absent: code 3"]
    assert set(tmp_path.iterdir()) == before


def test_exports_are_versioned_and_nothing_else_is_exported():
    library = BUILD / "compat/libtensorflow.so.2"
    symbols = exports_of(library)
    assert {symbol for symbol in symbols if not re.fullmatch(r"TFE?_\w+@@VERS_1\.0", symbol)} == {"VERS_1.0"}
    assert "[libtensorflow.so.2]" in run("readelf", "-d", library.with_name("libtensorflow_framework.so.2")).stdout


@pytest.mark.parametrize("header", ["c_api.h", "tf_tensor.h", "tf_status.h", "eager/c_api.h"])
def test_every_function_of_tensorflows_header_is_exported(header):
    text = Path(tf.sysconfig.get_include(), "tensorflow/c", header).read_text()
    declared = set(re.findall(r"^TF_CAPI_EXPORT\b[^(;]*\b(TFE?_\w+)\(", text, re.MULTILINE))
    exported = exports_of(BUILD / "compat/libtensorflow.so.2")
    assert declared and {f"{name}@@VERS_1.0" for name in declared} - exported == set()


def test_the_docs_list_what_is_not_implemented():
    refused = re.findall(r"FX_API [^(]*\b(TFE?_\w+)\(", (ROOT / "compat/unimplemented.c").read_text())
    docs = (ROOT / "docs/libtensorflow.md").read_text()
    assert [name for name in refused if f"`{name}`" not in docs] == []


def test_definitions_agree_with_tensorflows_declarations(tmp_path):
    sources = shutil.copytree(ROOT / "compat", tmp_path / "compat")
    headers = ["c_api.h", "c_api_experimental.h", "eager/c_api.h"]
    models.write(sources / "abi.h", "".join(f"#include <tensorflow/c/{header}>\n" for header in headers))
    folders = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "src", BUILD / "generated")]
    run(*COMPILE, *folders, "-fsyntax-only", *sources.glob("*.c"))
