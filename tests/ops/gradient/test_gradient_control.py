"""Gradients through branches, loops and lists."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.gradients import check, check_differences, normal

X, W, STEPS = normal(2, 3), normal(3, 3) / 2, normal(4, 2, 3)


def repeat(count, body, *values):
    return flexor.while_loop(lambda i, *_: i < count, lambda i, *rest: (i + 1, *body(i, *rest)), (0, *values))[1:]


def branch(x, w, count):
    return flexor.cond(count > 1, lambda: flexor.tanh(x @ w) * x, lambda: x)


def loop(x, w, count):
    return sum(repeat(count, lambda _, h, k: (flexor.tanh(k @ w), h), x, x * x))


def branches_in_a_loop(x, w, count):
    return repeat(count, lambda i, h: [flexor.cond(i % 2 == 0, lambda: flexor.sin(branch(h, w, i)), lambda: h * x)], x)[
        0
    ]


def loop_in_a_branch(x, w, count):
    return flexor.cond(count > 0, lambda: loop(x, w, count), lambda: flexor.exp(x))


def nested_loops(x, w, count):
    return repeat(count, lambda i, h: repeat(i, lambda j, k: [flexor.sin(loop(k, w, j)) + h], h * x), x)[0]


def growing(x, w, count):
    return repeat(count, lambda _, h: [flexor.concat([flexor.sin(h @ w), h[:1] * h[-1:]])], x)[0]


def broadcast_in_the_first_turn(x, w, count):
    return repeat(count, lambda _, h: [flexor.sin(h) * x], w[:1])[0]


def loop_in_a_condition(x, w, count):
    def more(i, h):
        return (i < count) & (flexor.reduce_sum(loop(h, w, i)) < 1e9)

    return flexor.while_loop(more, lambda i, h: (i + 1, flexor.sin(h @ w)), (0, x))[1]


def gradient_in_a_loop(x, w, count):
    outer = loop(x, w, count)

    def descend(_, h):
        return [h - flexor.GradientTape().gradient(flexor.sin(h * outer), [h, x])[0] / 4]

    return repeat(count, descend, x)[0]


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize(
    "function",
    [
        branch,
        loop,
        branches_in_a_loop,
        loop_in_a_branch,
        nested_loops,
        growing,
        broadcast_in_the_first_turn,
        loop_in_a_condition,
        gradient_in_a_loop,
    ],
)
def test_control_flow(function, count):
    check_differences(lambda *given: [function(*given)], [X, W, count], fixed=not count)


def test_third_derivatives_of_a_loop():
    check_differences(lambda *given: [loop(*given)], [X, W, 2], order=3)


@pytest.mark.parametrize("steps", [0, 4])
def test_scan(steps):
    def states(xs, w, start):
        return [flexor.scan(lambda h, x: flexor.tanh(h @ w + x), xs, start)]

    check_differences(states, [STEPS[:steps], W, X])


def test_tensorflow_loops_and_branches():
    def turn(i, h, w):
        return i + 1, tf.cond(i > 0, lambda: tf.tanh(h @ w), lambda: h * h), w

    check(lambda x, w: tf.while_loop(lambda i, *_: i < 3, turn, (0, x, w))[1], X, W)
    check(lambda xs, w: tf.scan(lambda h, x: tf.tanh(h @ w + x), xs), STEPS, W)
    check(lambda xs: tf.map_fn(lambda x: tf.map_fn(tf.sin, x) * xs[0], xs), STEPS)


def array(size=0, **options):
    return tf.TensorArray(tf.float64, size, clear_after_read=False, **options)


def overwritten(x):
    first = array(2, infer_shape=False).write(0, x[0]).write(1, x[1])
    second = first.write(0, tf.sin(x[2:, 0]) * first.read(0)).write(1, x[3, :1])
    return tf.concat([second.concat(), first.read(1)], 0)


def read_twice(x):
    items = array(4).unstack(x)
    return items.stack() * items.read(1) * items.read(1) + items.gather([3, 3, 0, 1])


def scattered(x):
    return array(dynamic_size=True).scatter([2, 0, 1], x[:3]).write(3, x[0] * x[3]).stack()


def pieces(x):
    items = array(3, infer_shape=False).split(x, [1, 0, 3])
    return items.read(2) * items.read(0)


def popped(x):
    items = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=-1)
    items, last = tf.raw_ops.TensorListPopBack(input_handle=items, element_shape=-1, element_dtype=x.dtype)
    items = tf.raw_ops.TensorListPushBack(input_handle=items, tensor=last * last)
    return tf.raw_ops.TensorListStack(input_handle=items, element_shape=-1, element_dtype=x.dtype)


@pytest.mark.parametrize("function", [overwritten, read_twice, scattered, pieces, popped])
def test_lists(function):
    check(lambda x: tf.sin(function(x)), STEPS, tensorflow=False)


def test_a_long_loop_takes_linear_time():
    """With a copy of a list or of the input's gradient in each turn, this would take minutes."""

    def total(xs):
        return flexor.reduce_sum(flexor.scan(lambda h, x: h + x * x, xs, xs[0] * 0))

    count = 100_000
    found = flexor.grad(total)(np.ones((count, 4)))
    np.testing.assert_array_equal(found[:, 0], 2.0 * np.arange(count, 0, -1))


def test_a_long_chain_needs_no_stack():
    def chain(x):
        for _ in range(10_000):
            x = flexor.sin(x)
        return x

    assert flexor.grad(chain)(np.float64(0)) == 1


def test_a_variable_that_a_loop_writes_has_each_turns_value():
    w = flexor.Variable(np.float64(2))

    def turn(_, h):
        product = h * w
        w.assign_add(1)
        return [product]

    value, (by_x, by_w) = flexor.value_and_grad(lambda x, _: repeat(3, turn, x)[0], (0, 1))(np.float64(1), w)
    assert (value, by_x, by_w, w.numpy()) == (2 * 3 * 4, 2 * 3 * 4, 3 * 4 + 2 * 4 + 2 * 3, 5)


def test_deeply_nested_loops_compile_quickly():
    def nest(depth, x, count):
        return repeat(count, lambda _, h: [nest(depth - 1, h, count)], x)[0] if depth else x * x

    assert flexor.grad(lambda x, count: nest(14, x, count))(3.0, np.int64(1)) == 6
