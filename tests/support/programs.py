"""Rows with branches and loops, which TensorFlow writes in its old style or its new one."""

import contextlib

import numpy as np
import tensorflow as tf

from support.data import f32, floats, i32, strings
from support.harness import Refused, Row

BOTH = (np.True_, np.False_)


@contextlib.contextmanager
def old_style():
    tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.compat.v1.enable_control_flow_v2()


def repeat(count, body, *start, shapes=None):
    """The last values of `count` turns of body(i, *values)."""
    invariants = shapes and tuple(tf.TensorShape(shape) for shape in ([], *shapes))
    return tf.while_loop(lambda i, *_: i < count, lambda i, *rest: (i + 1, *body(i, *rest)), (0, *start), invariants)[
        1:
    ]


def positive(x):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=tf.reduce_all(x > 0), data=[x])]):
        return tf.identity(x)


def several_results(p, x):
    def then():
        y = tf.unique(x)[0] * 2
        return y, tf.shape(y), x, tf.constant("then")

    return tf.cond(p, then, lambda: (x[1:], tf.constant([7]), x, tf.constant("else")))


def nested_branches(p, q, x):
    return tf.cond(p, lambda: tf.cond(q, lambda: x + 1, lambda: tf.cond(p, lambda: x * 2, lambda: x * 3)), lambda: -x)


def crossed_branches(p, q, x):
    """Each condition is used before and after the other."""
    first, second = x, x * 2
    for one, other in ((p, q), (q, p), (p, q)):
        first = tf.cond(one, lambda y=first: y + 1, lambda y=first: y * 3)
        second = tf.cond(other, lambda y=second: y - 2, lambda y=second: y * 5)
    return first, second


def early_and_late_results(p, q, x):
    late = tf.cond(q, lambda: x + 1, lambda: x - 1)

    def then():
        shared = tf.boolean_mask(x, x > 0, axis=0) if x.shape.rank else x
        return shared * 2, tf.reduce_sum(shared) + late

    return tf.cond(p, then, lambda: (x, late))


def ranges(x):
    cases = [(x < limit, lambda limit=limit: x * limit) for limit in (0.0, 2.0, 4.0)]
    return tf.case(cases, default=lambda: x + 100)


def branches():
    for p in BOTH:
        yield Row(several_results, p=p, x=f32([1, 2, 1, 3]))
        yield Row(lambda p, x: tf.cond(p, lambda: x, lambda: tf.reduce_sum(x)), p=p, x=floats(2, 3))
        for q in BOTH:
            for program in (nested_branches, crossed_branches, early_and_late_results):
                yield Row(program, p=p, q=q, x=floats(5))
    for x in (-1, 3, 9):
        yield Row(ranges, x=f32(x))

    def guarded(x):
        return tf.cond(tf.size(x) > 3, lambda: tf.reshape(x, [2, 2]), lambda: tf.reshape(x, [1, -1]))

    yield Row(guarded, x=floats(3))
    yield Row(guarded, x=floats(4))
    yield Refused(guarded, x=floats(5))


def branches_with_effects():
    def guarded(p, x):
        return tf.cond(p, lambda: positive(x), lambda: x)

    yield Row(guarded, p=np.True_, x=f32([1, 2]))
    yield Row(guarded, p=np.False_, x=f32([1, -2]))
    yield Refused(guarded, p=np.True_, x=f32([1, -2]))

    def compared(x, y):
        with tf.control_dependencies([tf.debugging.assert_less(x, y)]):
            return y - x

    yield Row(compared, x=f32([1, 2]), y=f32(3))
    yield Refused(compared, x=f32([1, 4]), y=f32(3))


def rotated(n, x, y, z):
    return repeat(n, lambda i, x, y, z: (y, z, x), x, y, z, shapes=[[None]] * 3)


def delayed(n, x):
    """A change reaches one more value each turn."""
    return repeat(n, lambda i, *line: (tf.concat([line[0], x], 0), *line[:-1]), *[x] * 8, shapes=[[None]] * 8)


def nested_loops(n, x):
    return repeat(n, lambda i, total: repeat(i, lambda k, y: (y + x * tf.cast(k, x.dtype),), total), x)


def collatz(n):
    def step(value, steps):
        return tf.cond(tf.equal(value % 2, 0), lambda: value // 2, lambda: 3 * value + 1), steps + 1

    return tf.while_loop(lambda value, _: value > 1, step, (n + 1, 0))


def loops_in_branches(n, x):
    def turn(i, y):
        return (tf.cond(i > 0, lambda: repeat(i, lambda k, z: (z * 2 + x,), y)[0], lambda: y - 1),)

    return repeat(n, turn, x)


def loop_in_condition(n):
    return tf.while_loop(lambda i: repeat(i, lambda k, total: (total + k,), 0)[0] < n, lambda i: (i + 1,), (0,))


def loops():
    for n in map(i32, (0, 1, 4)):
        yield Row(rotated, n=n, x=floats(1), y=floats(2), z=floats(3))
        yield Row(delayed, n=n * 3, x=floats(2))
        yield Row(nested_loops, n=n, x=floats(2, 3))
        yield Row(collatz, n=n)
        yield Row(loops_in_branches, n=n, x=floats(3))
        yield Row(loop_in_condition, n=n)
        yield Row(lambda n, x: repeat(n, lambda i, y: (y[None],), x, shapes=[None]), n=n, x=floats(2))
        yield Row(lambda n, x: repeat(n, lambda i, y, z: (x, y), x + 1, x + 2), n=n, x=floats(2))
        yield Row(lambda n, x: repeat(n, lambda i, y: (y[1:],), x, shapes=[[None]]), n=n, x=strings(["a", "b", "c"]))

    def summed(n, x):
        return repeat(n, lambda i, total: (total + x[i],), 0.0)

    yield Row(summed, n=i32(3), x=floats(3))
    yield Refused(summed, n=i32(4), x=floats(3))


def loops_with_effects():
    def counted_down(n, x):
        return repeat(n, lambda i, y: (positive(y) - 1,), x)

    yield Row(counted_down, n=i32(0), x=f32([-1]))
    yield Row(counted_down, n=i32(3), x=f32([3, 4]))
    yield Refused(counted_down, n=i32(4), x=f32([3, 4]))
