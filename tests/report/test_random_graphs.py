"""Seeded graphs of ops that change sizes. Each run holds every tensor's formula against its real size."""

import random

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.harness import SESSION, assert_same, load_graph, reason_of
from support.tracing import random_steps


def some_size(draw, x):
    a, b, k = tf.shape(x)[0], tf.shape(x)[1], draw.choice([-1, 0, 1, 2, 3])
    sizes = [lambda: a, lambda: b + k, lambda: a // 2, lambda: k - b, lambda: a % 3, lambda: tf.minimum(a, b)]
    return draw.choice([*sizes, lambda: k, lambda: tf.math.count_nonzero(x > 1, dtype="int32")])()


def loop(draw, x, y):
    limit, step = some_size(draw, x), draw.choice([1, 2])
    change = draw.choice(
        [lambda z, i: tf.concat([z, x], 0), lambda z, i: z[1:], lambda z, i: tf.pad(z, [[0, i], [0, 0]])]
    )
    free = tf.TensorShape([None, None])
    return tf.while_loop(
        lambda i, _: i < limit, lambda i, z: (i + step, change(z, i)), [0, x], [tf.TensorShape([]), free]
    )[1]


STEPS = [
    lambda draw, x, y: x[some_size(draw, y) :],
    lambda draw, x, y: x[:, : some_size(draw, y) : draw.choice([1, 2, -1])],
    lambda draw, x, y: tf.slice(x, [0, 0], [some_size(draw, x), -1]),
    lambda draw, x, y: tf.pad(x, [[0, some_size(draw, y)], [1, 0]]),
    lambda draw, x, y: tf.tile(x, [1, tf.minimum(some_size(draw, y), 3)]),
    lambda draw, x, y: tf.reshape(x, [some_size(draw, x), -1]),
    lambda draw, x, y: tf.reshape(x, [-1, 1]),
    lambda draw, x, y: tf.transpose(x),
    lambda draw, x, y: tf.concat([x, x[::2]], 0),
    lambda draw, x, y: tf.concat([x, y], draw.choice([0, 1])),
    lambda draw, x, y: x + y,
    lambda draw, x, y: tf.boolean_mask(x, tf.reduce_sum(x, 1) > 2),
    lambda draw, x, y: tf.cast(tf.where(x > 1), x.dtype),
    lambda draw, x, y: tf.cast(tf.range(some_size(draw, x), some_size(draw, y) + 4, 2), x.dtype)[:, None],
    lambda draw, x, y: tf.repeat(x, tf.cast(tf.reduce_sum(x, 1), "int32") % 3, 0),
    lambda draw, x, y: tf.math.bincount(tf.cast(tf.reshape(x, [-1]), "int32") % 5, dtype=x.dtype)[None],
    lambda draw, x, y: tf.math.top_k(x, some_size(draw, x))[0],
    lambda draw, x, y: tf.cond(some_size(draw, x) > some_size(draw, y), lambda: x[1:], lambda: y),
    loop,
]


def random_graph(draw):
    with tf.Graph().as_default() as graph:
        tf.identity(random_steps(draw, STEPS, 4)[-1], "out")
    return graph


def assert_refuses(model, feeds, refusal, case):
    try:
        result = model(feeds)["out:0"]
    except flexor.InputError:
        return
    pytest.fail(f"{case}, Flexor gives {result.shape} where TensorFlow says: {reason_of(refusal)}")


@pytest.mark.parametrize("batch", range(6))
def test_formulas_hold_and_problems_are_real(batch, monkeypatch):
    monkeypatch.setenv("FLEXOR_CHECK_SHAPES", "1")
    successes = refusals = 0
    for seed in range(25 * batch, 25 * (batch + 1)):
        draw, values = random.Random(seed), np.random.default_rng(seed)
        graph = random_graph(draw)
        model = load_graph(graph.as_graph_def(), inputs=["x:0", "y:0"], outputs="out:0")
        certain = [p for p in model.problems if "only" not in p.text and "/" not in p.node and not model.assumes]
        with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
            for _ in range(8):
                shapes = [[draw.choice([0, 1, 1, 2, 3, 4, 6]) for _ in range(2)]] * 2
                shapes[1] = draw.choice([shapes[0], [draw.randrange(4), shapes[0][1]]])
                feeds = {
                    name: values.integers(0, 4, shape).astype("float32")
                    for name, shape in zip(["x:0", "y:0"], shapes, strict=True)
                }
                try:
                    expected = session.run("out:0", feeds)
                except tf.errors.OpError as refusal:
                    assert_refuses(model, feeds, refusal, f"with seed {seed} and shapes {shapes}")
                    refusals += 1
                    continue
                try:
                    assert_same(model(feeds)["out:0"], expected)
                    assert not certain
                except (flexor.Error, AssertionError) as error:
                    error.add_note(f"with seed {seed} and shapes {shapes}")
                    raise
                successes += 1
    assert successes > 40 and refusals > 10
