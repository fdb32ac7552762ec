"""Findings and errors name the line of the user's own code."""

import inspect
import linecache
import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.graph_debug_info_pb2 import GraphDebugInfo

import flexor
from support.command import json_of, output_of, refusal_of

DEBUG = "debug/saved_model_debug_info.pb"


def halve(x):
    return tf.split(x, 2, 1)[0]


class Halving(keras.Layer):
    def call(self, x):
        return tf.cond(tf.size(x) > 0, lambda: halve(x), lambda: x)


def own_halve(x):
    return flexor.reshape(x, [-1, 2])


def place_of(function):
    lines, first = inspect.getsourcelines(function)
    return __file__, first + 1, lines[1].strip()


def places(findings):
    return {(finding.file, finding.line, finding.source) for finding in findings}


def save(folder, debug=True):
    traced = tf.function(halve, [tf.TensorSpec([None, None])])
    tf.saved_model.save(tf.Module(), str(folder), traced, tf.saved_model.SaveOptions(save_debug_info=debug))
    return folder


@pytest.mark.parametrize("thing", [halve, tf.function(halve), Halving(), flexor.function(own_halve)])
def test_a_live_object_gives_the_innermost_line_outside_libraries(thing):
    report = flexor.explain(thing, np.ones((1, 3), "float32"))
    place = place_of(own_halve if isinstance(thing, flexor.Function) else halve)
    assert places(report.requires) == places(report.problems) == {place}
    assert "    at {}:{}: {}\n".format(*place) in str(report)


def test_a_notebook_cell_needs_no_file(monkeypatch):
    source, name, made = "def cell(x):\n    return tf.reshape(x, [2, -1])\n", "<ipython-input-3>", {"tf": tf}
    monkeypatch.setitem(linecache.cache, name, (len(source), None, source.splitlines(True), name))
    exec(compile(source, name, "exec"), made)
    model = flexor.load(tf.function(made["cell"], [tf.TensorSpec([None])], autograph=False))
    linecache.cache.pop(name)
    with pytest.raises(flexor.InputError, match=r"\n  at <ipython-input-3>:2: return tf.reshape\(x, \[2, -1\]\)$"):
        pickle.loads(pickle.dumps(model))(x=[1.0])


def test_a_saved_model_gives_the_lines_that_it_records(tmp_path):
    file, line, source = place_of(halve)
    assert places(flexor.load(save(tmp_path)).requires) == {(file, line, source)}
    assert f"x.1 % 2 == 0\n    at {file}:{line}: {source}\n" in output_of("check", tmp_path)
    assert f"    at {file}:{line}: {source}\n" in output_of("why", tmp_path, "output_0")
    assert [json_of("check", tmp_path)["requires"][0][key] for key in ("file", "line")] == [file, line]
    assert refusal_of("run", tmp_path, "--input", "x=[[1]]").endswith(f"\n  at {file}:{line}\n")


def test_a_model_without_lines_or_with_damaged_ones_has_none(tmp_path):
    assert places(flexor.load(save(tmp_path / "plain", False)).requires) == {(None, None, None)}
    (save(tmp_path / "damaged") / DEBUG).write_bytes(b"\xff" * 9)
    assert places(flexor.load(tmp_path / "damaged").requires) == {(None, None, None)}


def record_in_older_form(folder, file, code=""):
    names = GraphDebugInfo.FromString((folder / DEBUG).read_bytes()).name_to_trace_id
    frames = [{"file_index": 0, "line": 9}, {"file_index": 1, "line": 1, "code": code}, {"file_index": 7, "line": 5}]
    traces = {name: {"file_line_cols": frames} for name in names}
    info = GraphDebugInfo(files=["/x/site-packages/library.py", str(file)], traces=traces)
    (folder / DEBUG).write_bytes(info.SerializeToString())


def test_a_model_cannot_have_any_file_shown(tmp_path):
    (tmp_path / "secret").write_text("password\n")
    record_in_older_form(save(tmp_path / "model"), tmp_path / "secret")
    assert places(flexor.load(tmp_path / "model").requires) == {(str(tmp_path / "secret"), 1, None)}
    assert "password" not in output_of("check", tmp_path / "model")


def test_a_line_cannot_steer_a_terminal(tmp_path):
    record_in_older_form(save(tmp_path), "a\x1b[2J.py", "b\x1b[2J\nc")
    shown = [
        str(flexor.explain(tmp_path)),
        output_of("check", tmp_path),
        refusal_of("run", tmp_path, "--input", "x=[[1]]"),
    ]
    assert all("at a\\x1b[2J.py:1: b\\x1b[2J\\" in text and "\x1b" not in text for text in shown)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: flexor.grad(lambda x: flexor.reduce_sum(f(x)))])
def test_the_error_of_a_trace_has_its_formula_and_its_line(wrap):
    with pytest.raises(flexor.InputError) as failure:
        flexor.function(wrap(own_halve))(np.ones(5, "float32"))
    assert str(failure.value).splitlines()[1:] == [
        "  it needs x.0 % 2 == 0, but 5 % 2 != 0",
        "  the nearest sizes that work for x.0 are 4 and 6",
        "  at {}:{}: {}".format(*place_of(own_halve)),
    ]
