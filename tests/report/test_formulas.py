"""Each case is a function, and how its result's shape reads. TensorFlow's results then confirm the formulas."""

import numpy as np
import pytest
import tensorflow as tf

from support.harness import assert_formulas_hold, assert_same
from support.tracing import load_traced, text_of, texts, trace, zeros


def size(x, axis=0):
    return tf.shape(x)[axis]


def scaled(x, change):
    return tf.fill(tf.cast(change(tf.cast(tf.shape(x), tf.float32)), tf.int32), 0.0)


def grow(x, limit, step=1, rows=1):
    def body(i, grown):
        return i + step, tf.concat([grown, tf.zeros([rows, 3])], 0)

    return tf.while_loop(
        lambda i, _: i < limit, body, [0, tf.zeros([2, 3])], [tf.TensorShape([]), tf.TensorShape([None, 3])]
    )[1]


def count_down(x):
    return tf.zeros([tf.while_loop(lambda i, n: i > 0, lambda i, n: (i - 1, n + 3), [size(x), 1])[1]])


def shrink(x):
    return tf.while_loop(lambda y: size(y) > 1, lambda y: [y[1:]], [x], [tf.TensorShape([None, None])])[0]


def nested(x):
    def outer(i, total):
        return i + 1, tf.while_loop(lambda k, _: k < 4, lambda k, n: (k + 1, n + 1), [0, total])[1]

    return tf.zeros([tf.while_loop(lambda i, _: i < size(x), outer, [0, 0])[1]])


def written(x, first):
    def body(i, rows):
        return i + 1, rows.write(i, x[i])

    rows = tf.TensorArray(tf.float32, first, dynamic_size=True)
    return tf.zeros([tf.while_loop(lambda i, _: i < size(x), body, [0, rows])[1].size()])


CASES = {
    "pad to a multiple": (lambda x: tf.pad(x, [[0, 0], [0, -size(x, 1) % 4]]), "[x.0, (x.1 + 3) // 4 * 4]"),
    "flatten": (lambda x: tf.reshape(x, [-1]), "[x.0 * x.1]"),
    "open size": (lambda x: tf.reshape(tf.tile(x, [1, 6]), [size(x), size(x, 1), -1]), "[x.0, x.1, 6]"),
    "every other": (lambda x: x[::2, 1:], "[(x.0 + 1) // 2, x.1 - 1]"),
    "broadcast is no max": (lambda x: x[:, :1] + tf.ones([size(x, 1) * 0 + 1, 1]), "[x.0, 1]"),
    "half in floats": (lambda x: scaled(x, lambda s: s * 0.5), "[x.0 // 2, x.1 // 2]"),
    "ceiling in floats": (lambda x: scaled(x, lambda s: tf.math.ceil(s / 3)), "[(x.0 + 2) // 3, (x.1 + 2) // 3]"),
    "floats that are moved": (
        lambda x: scaled(x, lambda s: tf.stack([s[1] * 1.5, s[0] * 0 + 2])),
        "[x.1 + x.1 // 2, 2]",
    ),
    "decided branch": (lambda x: tf.cond(size(x) >= 0, lambda: x, lambda: x[1:]), "[x.0, x.1]"),
    "what both sides share": (lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: -x), "[x.0, x.1]"),
    "branch on a size": (lambda x: tf.cond(size(x) > 4, lambda: x[:4], lambda: x), "[min(x.0, 4), x.1]"),
    "counted growth": (lambda x: grow(x, size(x)), "[x.0 + 2, 3]"),
    "growth in steps": (lambda x: grow(x, size(x), step=3), "[(x.0 + 2) // 3 + 2, 3]"),
    "growth by a formula": (lambda x: grow(x, size(x), rows=size(x, 1)), "[x.0 * x.1 + 2, 3]"),
    "counting down": (count_down, "[3 * x.0 + 1]"),
    "shrinking": (shrink, "[min(x.0, 1), x.1]"),
    "nested loops": (nested, "[4 * x.0]"),
    "list from empty": (lambda x: written(x, 0), "[x.0]"),
    "list from a length": (lambda x: written(x, 3), "[max(x.0, 3)]"),
    "map": (lambda x: tf.map_fn(lambda row: tf.tile(row, [2]), x), "[x.0, 2 * x.1]"),
}


@pytest.mark.parametrize("name", CASES)
def test_shapes_read_as_a_person_would_write_them(name):
    function, reading = CASES[name]
    model, reference = load_traced(function, x=[None, None]), trace(function, x=[None, None])
    assert text_of(model.outputs["out"].shape) == reading
    assert not model.problems
    for x in (zeros(1, 1), zeros(2, 5), zeros(7, 4)):
        result = model(x=x)["out"]
        assert_same(result, reference(x).numpy())
        assert_formulas_hold(model.outputs["out"], result, {"x:0": x})


def test_a_float_that_is_not_exact_gives_no_formula():
    model = load_traced(lambda x: scaled(x, lambda s: s * 0.7), x=[None])
    assert text_of(model.outputs["out"].shape) == "[Cast_1[0]]"
    assert model(x=zeros(10))["out"].shape == (int(np.float32(10) * np.float32(0.7)),)


def test_a_loop_that_data_ends_has_a_named_count():
    def halve(x):
        def body(y, seen):
            return y / 2, tf.concat([seen, [y]], 0)

        return tf.while_loop(
            lambda y, _: y > 1, body, [x, tf.zeros([0])], [tf.TensorShape([]), tf.TensorShape([None])]
        )[1]

    model = load_traced(halve, x=[])
    assert text_of(model.outputs["out"].shape) == "[turns(while)]"
    assert model(x=8.0)["out"].tolist() == [8, 4, 2]


def test_a_requirement_works_backwards():
    model = load_traced(lambda x, picks: tf.reshape(x, [tf.reduce_max(picks), 1, 1]), x=[4, 1], picks=("int32", [None]))
    assert model.outputs["out"].shape == (4, 1, 1)
    assert (texts(model.requires), texts(model.assumes)) == (["max(picks) == 4"], ["max(picks) >= 0"])
    assert model(x=zeros(4, 1), picks=[-1])["out"].shape == (4, 1, 1), "a run never checks an assumption"


def test_broadcasting_does_not_make_sizes_equal():
    model = load_traced(lambda x, y: x + y, x=[None, None], y=[None])
    _, size = model.outputs["out"].shape
    assert (str(size), size.subs({"x.1": 0, "y.0": 1})) == ("broadcast(x.1, y.0)", 0)


@pytest.mark.parametrize(
    ("part", "size"),
    [
        (slice(4, None, 5), "x.0 // 5"),
        (slice(7, None, 5), "max((x.0 - 3) // 5, 0)"),
        (slice(2, None), "max(x.0 - 2, 0)"),
        (slice(-3, None), "min(x.0, 3)"),
    ],
)
def test_a_slice_is_as_a_person_would_write_it(part, size):
    (formula,) = load_traced(lambda x: x[part], x=[None]).outputs["out"].shape
    assert str(formula) == size
    assert [formula.subs({"x.0": length}) for length in range(20)] == [len(range(length)[part]) for length in range(20)]


def test_a_range_of_floats_that_are_sizes_has_a_formula():
    model = load_traced(lambda x: tf.range(0.0, tf.cast(tf.shape(x)[0], "float32"), 2.0), x=[None])
    assert text_of(model.outputs["out"].shape) == "[(x.0 + 1) // 2]"


def test_a_fact_does_not_leave_its_branch():
    def function(x, y):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.reduce_sum(tf.stack([x, y])), lambda: 0.0) + y

    model = load_traced(function, x=[None], y=[None])
    assert text_of(model.outputs["out"].shape) == "[y.0]"
    assert texts(model.requires) == ["y.0 == x.0, if 'Greater' is true"]
    assert model(x=zeros(2), y=zeros(3))["out"].shape == (3,)


def test_an_open_rank_is_found_from_its_use():
    model = load_traced(lambda x: tf.nn.relu(x) @ tf.ones([3, 2]), x=[None, None])
    assert text_of(model.outputs["out"].shape) == "[x.0, 2]"
    model = load_traced(lambda x: tf.raw_ops.MatMul(a=tf.nn.relu(x), b=tf.ones([3, 2])), x=None)
    assert (model.inputs["x"].shape, text_of(model.outputs["out"].shape)) == (None, "[x.0, 2]")
    assert texts(model.requires) == ["x has rank 2", "x.1 == 3"]


def test_an_input_of_any_rank_has_a_size():
    model = load_traced(lambda x: tf.reshape(x, [-1, 4]), x=None)
    assert text_of(model.outputs["out"].shape) == "[size(x) // 4, 4]"


def test_deeply_nested_loops_load_quickly():
    def nest(depth, total):
        if not depth:
            return total + 1
        return tf.while_loop(lambda i, _: i < 1, lambda i, n: (i + 1, nest(depth - 1, n)), [0, total])[1]

    assert load_traced(lambda n: nest(22, n), n=("int32", []))(n=4)["out"] == 5
