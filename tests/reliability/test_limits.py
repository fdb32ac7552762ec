"""Past a limit comes a refusal that names it. Within the limits, a small stack is enough."""

import re

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import hostile, models
from support.command import ROOT, with_small_stack
from support.hostile import Graph

NESTING = 64


def test_the_docs_list_every_limit():
    names = re.findall(r"#define (FX_\w+)", (ROOT / "src/base/limits.h").read_text())
    assert sorted(names) == sorted(re.findall(r"^\| `(FX_\w+)`", (ROOT / "docs/limits.md").read_text(), re.M))


@pytest.mark.parametrize(
    ("build", "x", "message"),
    [
        (lambda x: tf.reshape(x, [1] * 13), 1, "rank of 13 is past the limit of 12"),
        (lambda x: tf.fill([x, 0], 1), 2**40 + 1, "an axis is past the limit of 1099511627776"),
        (lambda x: tf.fill([x, x], 1), 2**32, "its size is past the limit of 72057594037927936"),
        (lambda x: tf.tile([1, 2, 3, 4], [x]), 2**62 + 1, "past the limit"),
        (lambda x: tf.pad([1, 2, 3], [[x, x]]), 2**63 - 1, "past the limit"),
        (lambda x: tf.as_string(x, width=2**30), 1, "past the limit of 65536"),
    ],
)
def test_sizes(tmp_path, build, x, message):
    with pytest.raises(flexor.Error, match=message):
        flexor.load(hostile.saved(tmp_path / "graph.pb", build, x=(tf.int64, [])))(x=x)


def test_a_constant_that_is_too_large_to_fold_costs_nothing_until_it_is_run(tmp_path):
    path = hostile.saved(tmp_path / "graph.pb", lambda x: tf.fill([1 << 30], 1) + x, x=(tf.int32, []))
    assert flexor.load(path, memory_limit=1 << 20).outputs["y:0"].shape == (1 << 30,)


def test_a_formula_that_doubles_at_each_node_becomes_opaque(tmp_path):
    def build(x):
        sizes = tf.unstack(tf.shape(x, tf.int64))
        for step in range(60):
            sizes = [(sizes[i] * sizes[i - 1] + step) // (sizes[i - 2] + 1) for i in range(3)]
        return tf.zeros(sizes[0] % 5)

    model = flexor.load(hostile.saved(tmp_path / "graph.pb", build, x=(tf.int8, [None] * 3)), memory_limit=64 << 20)
    assert len(str(model.outputs["y:0"].shape)) < 5000


@pytest.mark.parametrize("nest", [hostile.calls, hostile.branches, hostile.loops, hostile.switches])
def test_nesting(tmp_path, nest):
    with pytest.raises(flexor.UnsupportedError, match=f"past the limit of {NESTING}"):
        flexor.load(nest(NESTING + 2).write(tmp_path / "graph.pb"))


def test_recursion(tmp_path):
    graph = hostile.calls(1)
    graph.definition.library.function[-1].node_def[0].op = graph.definition.library.function[-1].signature.name
    with pytest.raises(flexor.UnsupportedError, match="Recursion is not supported"):
        flexor.load(graph.write(tmp_path / "graph.pb"))


def test_calls_that_double_at_each_level(tmp_path):
    path = hostile.calls(40, width=2).write(tmp_path / "graph.pb")
    with pytest.raises(flexor.CancelledError):
        flexor.load(path, time_limit=0.05)
    with pytest.raises(flexor.OutOfMemoryError):
        flexor.load(path, memory_limit=1 << 24)


@pytest.mark.slow
def test_nodes_after_inlining(tmp_path):
    with pytest.raises(flexor.UnsupportedError, match="4000000 nodes"):
        flexor.load(hostile.calls(40, width=2).write(tmp_path / "graph.pb"))


@pytest.mark.parametrize(
    ("make", "size"),
    [(make, 3000) for make in hostile.CHAINS]
    + [(make, NESTING - 2) for make in [hostile.calls, hostile.branches, hostile.loops, hostile.switches]],
)
def test_a_stack_of_256_kilobytes(tmp_path, make, size):
    path = make(size).write(tmp_path / "graph.pb")
    np.save(x := tmp_path / "x.npy", np.ones(3, np.int32))
    with_small_stack("run", path, "--input", f"x={x}")
    with_small_stack("shapes", path)
    with_small_stack("why", path, "y")


def field(number, content):
    size = len(content)
    return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + content


def test_messages_that_nest_deeply(tmp_path):
    text = models.write(tmp_path / "graph.pbtxt", "node { " + "a { " * 100000)
    assert "at most 100 deep" in with_small_stack("show", text, status=1).stderr
    graph = Graph()
    value = b""
    for _ in range(2000):  # An attribute may name a function, which has attributes.
        value = field(10, field(2, field(2, value)))
    node = field(1, field(1, b"y") + field(2, b"Neg") + field(3, b"x") + field(5, field(1, b"_deep") + field(2, value)))
    with_small_stack("show", models.write(tmp_path / "graph.pb", graph.definition.SerializeToString() + node))
    assert (
        "nest more than 64 deep"
        in with_small_stack("run", tmp_path / "graph.pb", "--input", "x=" + "[" * 9999, status=1).stderr
    )
