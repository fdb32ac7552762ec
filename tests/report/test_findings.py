import numpy as np
import pytest
import tensorflow as tf

from support.tracing import load_traced, texts, trace, zeros


def read_rows(x, count):
    return tf.while_loop(lambda i, _: i < count, lambda i, total: (i + 1, total + x[i]), [0, tf.zeros([3])])[1]


def flat(x):
    return tf.reshape(x, [tf.shape(x)[0], -1])


def after(check, x):
    with tf.control_dependencies([check]):
        return tf.identity(x)


BROKEN = {
    "MatMul": (lambda x: flat(tf.tile(x, [1, 2])) @ tf.ones([5, 2]), "cannot multiply [x.0, 6] by [5, 2]"),
    "Reshape": (lambda x: tf.reshape(x, [tf.shape(x)[0], 4]), "x.0 == 0, which only an empty input meets"),
    "Sub": (lambda x: x[1:] - x, "only where one of them is 1"),
    "StridedSlice": (lambda x: read_rows(x, tf.shape(x)[0] + 1), "fails in the loop's last turn"),
    "Assert": (lambda x: after(tf.Assert(tf.shape(x)[0] < 0, ["never"]), x), "always fails"),
}


@pytest.mark.parametrize("op", BROKEN)
def test_a_step_that_cannot_succeed_is_a_problem(op):
    function, reason = BROKEN[op]
    (problem,) = load_traced(function, x=[None, 3]).problems
    assert problem.op == op and reason in problem.text and problem.node in str(problem)
    with pytest.raises(tf.errors.InvalidArgumentError):
        trace(function, x=[None, 3])(zeros(4, 3))
    with pytest.raises(ValueError, match=op):
        load_traced(function, x=[None, 3])(x=zeros(4, 3))


SOUND = {
    "pinned axis": (lambda x: tf.squeeze(x, 0), ["x.0 == 1"]),
    "said once": (lambda x: tf.squeeze(x, 0) + tf.squeeze(-x, 0), ["x.0 == 1"]),
    "the stronger": (lambda x: x[0] + x[4], ["x.0 >= 5"]),
    "a multiple": (lambda x: tf.reshape(x, [-1, 2, 3]), ["x.0 % 2 == 0"]),
    "assertion in a branch": (lambda x: after(tf.debugging.assert_less(tf.shape(x)[0], 5), x), ["x.0 <= 4"]),
    "loop within bounds": (lambda x: read_rows(x, tf.shape(x)[0]), []),
    "loop of fixed length": (lambda x: read_rows(x, 7), ["x.0 >= 7"]),
    "branch for empty inputs": (lambda x: tf.cond(tf.size(x) == 0, lambda: tf.reshape(x, [0, 7]), lambda: x), []),
    "always true": (lambda x: tf.image.resize_with_crop_or_pad(x[..., None], 6, 3), ["x.0 >= 1"]),
}


@pytest.mark.parametrize("name", SOUND)
def test_requirements_are_no_problems(name):
    function, requirements = SOUND[name]
    model = load_traced(function, x=[None, 3])
    assert (texts(model.problems), texts(model.requires)) == ([], requirements)
    for rows in range(1, 9):
        if all(found.condition.subs({"x.0": rows}) for found in model.requires):
            model(x=zeros(rows, 3))
        else:
            with pytest.raises(ValueError):
                model(x=zeros(rows, 3))


def test_a_loop_requires_of_its_last_turn():
    model = load_traced(read_rows, x=[None, 3], count=("int32", []))
    assert texts(model.requires) == ["x.0 >= count"]
    with pytest.raises(ValueError, match="it needs x.0 >= count, but 2 < 4"):
        model(x=zeros(2, 3), count=np.int32(4))
