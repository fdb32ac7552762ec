"""`flexor bench --profile` totals each kind of work, and names a fused step for its heaviest node."""

import numpy as np
import pytest
import tensorflow as tf

from support.command import json_of, output_of, refusal_of
from support.tracing import save_traced

WEIGHTS = np.random.default_rng(0).standard_normal((8, 12), "float32")


def bench_arguments(folder, function, **inputs):
    return "bench", save_traced(folder, function, **inputs), "--output", "out", "--profile", "--runs", "2"


def labels_of(folder, function, **inputs):
    steps = json_of(*bench_arguments(folder, function, **inputs))["profile"]
    return [(step["kind"], step["op"]) for step in steps]


def test_totals_add_up_the_steps(tmp_path):
    def mixed(x, image, text):
        rows = tf.gather(tf.transpose(x @ WEIGHTS), tf.strings.to_hash_bucket_fast(text, 12))
        filtered = tf.nn.conv2d(image, tf.ones([2, 2, 3, 4]), 1, "SAME")
        return tf.exp(tf.reduce_max(rows) - tf.reduce_sum(filtered))

    arguments = bench_arguments(tmp_path, mixed, x=[5, 8], image=[1, 6, 6, 3], text=("string", [4]))
    report = json_of(*arguments)
    totals = report["kinds"]
    assert {total["kind"] for total in totals} == {
        "products",
        "convolutions",
        "elementwise",
        "reductions",
        "gathers and scatters",
        "copies and layout",
        "strings and decoding",
    }
    assert totals == sorted(totals, key=lambda total: -total["seconds"])
    for total in totals:
        steps = [step for step in report["profile"] if step["kind"] == total["kind"]]
        assert total["calls"] == sum(step["calls"] for step in steps)
        assert total["seconds"] == pytest.approx(sum(step["seconds"] for step in steps))
    _, kinds, steps = output_of(*arguments).split("\n\n")
    assert sorted(line.split("x  ")[1] for line in kinds.splitlines()) == sorted(total["kind"] for total in totals)
    assert sum(float(line.split("%")[0]) for line in kinds.splitlines()) == pytest.approx(100, abs=0.5)
    assert "MatMul 'matmul' (matmul)" in steps


def test_a_product_between_reshapes_keeps_its_name(tmp_path):
    def dense(x):
        return tf.nn.relu(tf.tensordot(x, WEIGHTS, 1) + WEIGHTS[0])

    labels = labels_of(tmp_path, dense, x=[None, None, 8])
    assert [op for kind, op in labels if kind == "products"] == ["MatMul"]


def test_a_reshape_that_moves_keeps_its_name(tmp_path):
    def heads(x):
        return tf.reshape(x @ WEIGHTS, [tf.shape(x)[0], 3, 4]) + WEIGHTS[0].reshape(3, 4)

    labels = labels_of(tmp_path, heads, x=[None, 8])
    assert [op for kind, op in labels if kind == "copies and layout"] == ["Reshape"]


@pytest.mark.parametrize(
    "function, op",
    [
        (lambda x: tf.tanh(x * 2) / 3 + 1, "Tanh"),
        (lambda x: (x + 1) / (x + 2) - x, "RealDiv"),
        (lambda x: tf.cast(x + x, tf.float64), "AddV2"),
    ],
)
def test_fused_maps_are_named_for_the_costliest(tmp_path, function, op):
    assert labels_of(tmp_path, function, x=[None]) == [("elementwise", op)]


def test_a_failure_names_the_node_at_fault_and_not_the_heaviest(tmp_path):
    def layer(x, y):
        return tf.add(tf.tanh(tf.tensordot(x, WEIGHTS, 1)), y, "residual")

    arguments = bench_arguments(tmp_path, layer, x=[None, None, 8], y=[None, None, None])
    np.savez(tmp_path / "inputs.npz", x=np.zeros((2, 3, 8), "float32"), y=np.zeros((2, 4, 12), "float32"))
    assert "AddV2 'residual': cannot broadcast" in refusal_of(*arguments, "--inputs", tmp_path / "inputs.npz")
