"""Changing a graph that has been built."""

import pytest
import tensorflow as tf

from support.clients import run
from support.models import v1


@pytest.mark.parametrize("scenario", ["claimed_shapes", "handle_contents", "edited_edges", "back_edge"])
def test_edits(compare, scenario):
    compare(scenario)


def test_edited_attributes_are_exported(compare, tmp_path):
    compare("edited_attributes")
    ours, real = (v1.GraphDef.FromString((tmp_path / name / "exported.pb").read_bytes()) for name in ("ours", "real"))
    assert ours.node[1].experimental_type == real.node[1].experimental_type
    assert ours.node[1].attr["_kept"].b
    assert "_cleared" not in ours.node[1].attr


def test_a_loop_gains_an_input(compare, export):
    def add_loop(name, body, *initial):
        condition = tf.function(lambda count, *rest: count < 3, autograph=False).get_concrete_function(*initial)
        body = tf.function(body, autograph=False).get_concrete_function(*initial)
        tf.raw_ops.StatelessWhile(input=initial, cond=condition, body=body, name=name)

    with tf.Graph().as_default():
        zero, step = tf.constant(0.0), tf.constant(5.0, name="step")
        add_loop("loop", lambda count, total: (count + 1, total + 1), zero, zero)
        add_loop("wider", lambda count, total, step: (count + 1, total + step, step), zero, zero, step)
        compare("widened_loop", export(), "T", "cond", "body")


def test_a_session_and_inference_see_each_edit(clients):
    shown = [line.strip() for line in run(clients["ours"], "edits_after_a_run").stdout.splitlines()]
    outer_product = ["y: code 0", "type 1, 16 bytes, shape 2 2: -3 -4 -6 -8"]
    assert shown == [
        *["y: code 0", "type 1, 4 bytes, shape 1 1: -5"],
        *["y: code 0", "type 1, 4 bytes, shape 1 1: -11"],
        *["y:0 has type 1, rank 2, shape 1 1", "y:0 has type 1, rank 2, shape 2 2", *outer_product],
        *["y: code 3", "no tensor", *outer_product],
    ]
