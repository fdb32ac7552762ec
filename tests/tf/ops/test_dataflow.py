import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import programs
from support.data import f32, floats, i32
from support.harness import Refused, Row, load_graph, rows
from support.programs import BOTH, old_style, repeat

raw = tf.raw_ops


@rows("Switch")
def test_branches(op):
    with old_style():
        yield from programs.branches()
        yield from programs.branches_with_effects()


@rows("Exit")
def test_loops(op):
    with old_style():
        yield from programs.loops()


@rows("Enter", "LoopCond", "NextIteration")
def test_loops_with_effects(op):
    with old_style():
        yield from programs.loops_with_effects()


def three_ways(p, q, x):
    no, yes = raw.Switch(data=x, pred=p)
    low, high = raw.Switch(data=yes * 2, pred=q)
    return raw.Merge(inputs=[high + 1, no - 1, low[1:]])


def either_or_neither(p, q, x):
    """The first Merge has no value if both are false."""
    first = raw.Switch(data=x, pred=p)
    second = raw.Switch(data=x * 2, pred=q)
    some = raw.Merge(inputs=[first[1] + 0 * tf.reduce_sum(x), first[0] + second[1]])[0]
    return raw.Merge(inputs=[some * 3, first[0] * second[0]])


def with_gradient(p, x):
    """The gradient's branch uses values from inside the first, and what came out of it."""
    y = tf.cond(p, lambda: tf.sin(x * x) * x, lambda: tf.exp(x))
    return y, tf.gradients(y * y, x)


def turns(n):
    start = raw.Enter(data=0, frame_name="loop")
    limit = raw.Enter(data=n, frame_name="loop", is_constant=True)
    value, index = raw.Merge(inputs=[start, start])
    done, going = raw.Switch(data=value, pred=raw.LoopCond(input=value < limit))
    value.op._update_input(1, raw.NextIteration(data=going + going + index + tf.cast(going < limit, tf.int32, "one")))
    return raw.Exit(data=done)


@rows("Merge")
def test_merges_written_by_hand(op):
    for p in BOTH:
        for q in BOTH:
            yield Row(three_ways, p=p, q=q, x=floats(3))
            yield Row(either_or_neither, p=p, q=q, x=floats(3))
        with old_style():
            yield Row(with_gradient, p=p, x=floats(3, low=-1, high=1))
        taken = Row if p else Refused
        yield taken(lambda p, x: raw.Merge(inputs=[raw.Switch(data=x, pred=p)[1] * 2]), p=p, x=floats(2))
    yield Row(turns, n=i32(9))


@rows("ControlTrigger")
def test_a_trigger_runs_after_either_branch(op):
    def build(p, x):
        with tf.control_dependencies([tf.identity(raw.Switch(data=x, pred=p)[1])]):
            trigger = raw.ControlTrigger()
        with tf.control_dependencies([trigger]):
            return x + 1

    for p in BOTH:
        yield Row(build, p=p, x=floats(2))


def reference(x):
    return raw.Assign(ref=raw.VariableV2(shape=None, dtype=x.dtype), value=x, validate_shape=False)


@rows("RefSwitch", "RefMerge", "RefIdentity")
def test_variables_go_through_branches(op):
    def build(p, x):
        no, yes = raw.RefSwitch(data=raw.RefIdentity(input=reference(x)), pred=p)
        same = raw.RefMerge(inputs=[no, raw.AssignAdd(ref=yes, value=x)])[0]
        other = raw.RefSwitch(data=reference(x * 7), pred=p)[0]
        doubled = raw.RefSwitch(data=raw.AssignAdd(ref=same, value=x), pred=p)[1]
        return raw.RefMerge(inputs=[other, doubled])

    for p in BOTH:
        yield Row(build, p=p, x=floats(3))


@rows("RefEnter", "RefNextIteration", "RefExit")
def test_variables_go_through_loops(op):
    def build(n, x):
        start = raw.RefEnter(data=reference(x), frame_name="loop")
        step, limit = (raw.Enter(data=y, frame_name="loop", is_constant=True) for y in (x, n))
        value = raw.RefMerge(inputs=[start, start])[0]
        done, going = raw.RefSwitch(data=value, pred=raw.LoopCond(input=raw.Less(x=value, y=limit)))
        value.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=going, value=step)))
        return raw.RefExit(data=done)

    for n in (0, 10):
        yield Row(build, n=i32(n), x=i32(3))


@contextlib.contextmanager
def old_graph():
    with old_style(), tf.Graph().as_default() as graph:
        yield graph


def test_an_unused_result_of_a_loop_is_left_out():
    with old_graph() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [], "x")
        y = repeat(3, lambda i, y, z: (y * x, programs.positive(z)), x, x)[0]
        tf.gradients(y, x)
    assert load_graph(graph.as_graph_def(), outputs=[y.name])(x=f32(-2))[y.name] == 16


def test_a_tensor_inside_a_loop_is_no_output():
    with old_graph() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [], "x")
        y = repeat(3, lambda i, y: (tf.multiply(y, x, "inner"),), x)[0]
    for outputs in (["while/inner:0"], [y.name, "while/inner:0"]):
        with pytest.raises(flexor.Error, match="inside a loop"):
            load_graph(graph.as_graph_def(), outputs=outputs)(x=f32(2))


def on_a_small_stack(graph, output, **inputs):
    usual = threading.stack_size(256 * 1024)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(lambda: load_graph(graph.as_graph_def(), outputs=[output.name])(**inputs)[output.name])
        threading.stack_size(usual)
        return result.result()


def test_long_chains_need_little_stack():
    with old_graph() as graph:
        y = tf.compat.v1.placeholder(tf.float32, [], "x")
        p = tf.compat.v1.placeholder(tf.bool, [], "p")
        for _ in range(600):
            no, yes = raw.Switch(data=y, pred=p)
            y = raw.Merge(inputs=[no, raw.Neg(x=yes)])[0]
        for _ in range(60):
            y = raw.Neg(x=raw.Switch(data=y, pred=p)[1])
        for _ in range(1000):
            y = raw.Neg(x=y)
    assert on_a_small_stack(graph, y, x=f32(2), p=np.True_) == 2


def test_deep_loops_take_little_time():
    def nest(depth, y):
        return repeat(n, lambda i, y: (nest(depth - 1, y),), y)[0] if depth else y + 1

    with old_graph() as graph:
        n = tf.compat.v1.placeholder(tf.int32, [], "n")
        y = nest(24, tf.compat.v1.placeholder(tf.float32, [None], "x"))
    assert on_a_small_stack(graph, y, x=f32([2]), n=i32(1)) == 3


def test_a_branch_changes_a_list_in_place():
    """A copy in each turn would take minutes."""

    def turn(i, array):
        return (tf.cond(i < 0, lambda: array, lambda: array.write(i, i)),)

    with old_graph() as graph:
        n = tf.compat.v1.placeholder(tf.int32, [], "n")
        y = tf.reduce_max(repeat(n, turn, tf.TensorArray(tf.int32, n))[0].stack())
    assert load_graph(graph.as_graph_def(), outputs=[y.name])(n=i32(200_000))[y.name] == 199_999


def test_each_effect_of_a_branch_or_loop_happens_once():
    with old_graph() as graph:
        p = tf.compat.v1.placeholder(tf.bool, [], "p")
        count = reference(tf.constant(0))

        def counted(*_):
            value = tf.identity(raw.AssignAdd(ref=count, value=1))
            return value + 10, value + 20

        first = tf.cond(p, counted, lambda: (0, 0))
        second = repeat(2, counted, *first)
    names = [output.name for output in (*second, *first)]
    results = load_graph(graph.as_graph_def(), outputs=names)(p=np.True_)
    assert [results[name] for name in names] == [13, 23, 11, 21]
