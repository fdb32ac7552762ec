"""Partial runs, the deprecated session API, and run options."""

import pytest
import tensorflow as tf

from support.clients import run
from support.models import v1


@pytest.mark.parametrize(
    "scenario", ["partial_run_misuse", "partial_run_on_threads", "deprecated_session", "run_options"]
)
def test_with_no_model(compare, scenario):
    compare(scenario)


def start(use_resource):
    """What the scenario `partial_run` needs of a graph."""
    counter = v1.Variable(0.0, use_resource=use_resource)
    tf.identity(counter, "count")
    v1.global_variables_initializer()
    return v1.placeholder(tf.float32, [], "a"), v1.placeholder(tf.float32, [], "b"), counter


@pytest.mark.parametrize("use_resource", [False, True])
def test_each_node_runs_once(compare, export, old_style_graph, use_resource):
    a, b, counter = start(use_resource)
    added = tf.square(counter.assign_add(a), "added")
    noise, integer = tf.random.uniform([]), tf.random.uniform([], maxval=1000, dtype=tf.int32)
    with tf.control_dependencies([added]):
        target = counter.assign_add(10).op
    with tf.control_dependencies([target]):
        tf.add(added, b, "later")
    first = tf.cast(integer, tf.float32) * noise * a
    tf.subtract(tf.cast(integer + tf.cast(b - b, tf.int32), tf.float32) * noise * b, first, "zero")

    square = tf.reshape(tf.range(4.0) * a, [2, 2])
    tf.transpose(square + b, tf.range(tf.rank(square))[::-1], name="transposed")
    tf.identity(tf.cond(a > 0, lambda: a * b, lambda: -b), "chosen")
    items = tf.TensorArray(tf.float32, 2).write(0, a)
    tf.identity(items.write(1, b * b).stack(), "stacked")
    compare("partial_run", export(), "added", "later,zero,transposed,chosen,stacked", target.name)


def test_a_loop_runs_once_for_results_of_two_steps(compare, export, old_style_graph):
    a, b, counter = start(use_resource=True)

    def body(turn, product):
        with tf.control_dependencies([counter.assign_add(1)]):
            return turn + 1, product * a

    turns, product = tf.while_loop(lambda turn, product: turn < 3, body, (0, 1.0))
    tf.identity(product, "product")
    tf.add(tf.cast(turns, tf.float32), b, "sum")
    compare("partial_run", export(), "product", "sum", "")


def test_a_write_in_a_branch_is_not_repeated(clients, export, old_style_graph):
    a, b, counter = start(use_resource=True)

    def write():
        added = counter.assign_add(1) + 0
        return added, added + b

    for name, result in zip(["first", "second"], tf.cond(a > 0, write, lambda: (a, b)), strict=True):
        tf.identity(result, name)
    done = run(clients["ours"], "partial_run", export(), "first", "second", "")
    assert "b to second: code 12\n  no tensor\ncount: code 0\n  type 1, 4 bytes, shape: 1\n" in done.stdout
    assert "would run in two steps" in done.stderr


def test_a_path_that_an_earlier_step_computed_is_not_written(clients, export, old_style_graph, tmp_path):
    a, b, _ = start(use_resource=True)
    path = tf.cond(a > 0, lambda: tf.constant("chosen"), lambda: tf.constant("other"))
    tf.raw_ops.SaveV2(prefix=path, tensor_names=["b"], shape_and_slices=[""], tensors=[b], name="save")
    done = run(clients["ours"], "partial_run", export(), "a", "b", "save", cwd=tmp_path)
    assert "b to b: code 12" in done.stdout
    assert not list(tmp_path.glob("chosen*"))
