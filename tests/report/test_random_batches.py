"""Seeded graphs that move the batch axis about. Wherever calls may be joined, they give the same joined as alone."""

import random

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.batching import assert_joins, obstacle_of


def axis(draw, x, extra=0):
    return draw.randrange(len(x.shape) + extra)


def size(draw, x):
    own = tf.shape(x)[axis(draw, x)]
    return draw.choice(
        [lambda: own] * 4
        + [lambda: own * 2, lambda: own // 2, lambda: own - 1, lambda: tf.constant(draw.choice([1, 2]))]
    )()


def sizes(x):
    return tf.unstack(tf.shape(x))


def one_of(draw, x, usual, rare):
    """A list with an entry for each axis, of which one is rare."""
    chosen = axis(draw, x)
    return [rare if i == chosen else usual for i in range(len(x.shape))]


def merge(draw, x, y):
    shape, at = sizes(x), axis(draw, x, -1)
    shape[at : at + 2] = [draw.choice([-1, shape[at] * shape[at + 1]])]
    return tf.reshape(x, shape)


def divide(draw, x, y):
    shape, at = sizes(x), axis(draw, x)
    shape[at : at + 1] = draw.sample([-1, size(draw, y)], 2)
    return tf.reshape(x, shape)


def rearrange(draw, x, y):
    shape = sizes(y)
    shape[axis(draw, y)] = draw.choice([-1, shape[0]])
    return tf.reshape(x, draw.choice([shape, shape[::-1]]))


def index(draw, x, y):
    whole = slice(None)
    entries = [whole, whole, None, 0, -1, slice(1, None), slice(None, None, -1), slice(0, size(draw, y))]
    chosen = [draw.choice(entries) for _ in range(axis(draw, x) + 1)]
    if draw.random() < 0.3:
        chosen.insert(draw.randrange(len(chosen) + 1), ...)
    return x[tuple(chosen)]


def ids(x):
    return tf.cast(x, "int32") % 2


def gather(draw, x, y):
    at = axis(draw, x)
    indices = draw.choice([ids(y), tf.constant([1, 0]), tf.range(size(draw, y))])
    return tf.gather(x, indices, axis=at, batch_dims=draw.randrange(min(at, len(indices.shape)) + 1))


def gather_by_number(draw, x, y):
    numbers = tf.range(size(draw, y))[draw.choice([np.s_[:], np.s_[:, None], np.s_[None]])]
    return tf.gather_nd(x, tf.stack(draw.sample([tf.broadcast_to(numbers, tf.shape(y)), ids(y)], 2), -1))


def loop(draw, x, y):
    step = draw.choice([lambda z: z + y, lambda z: z * 2, lambda z: tf.transpose(z), lambda z: z[::-1]])
    limit, free = size(draw, y), tf.TensorShape([None] * len(x.shape))
    return tf.while_loop(lambda i, _: i < limit, lambda i, z: (i + 1, step(z)), [0, x], [tf.TensorShape([]), free])[1]


def asserted(draw, x, y):
    reduce = draw.choice([tf.reduce_min, tf.reduce_max])
    holds = draw.choice([tf.less, tf.greater])(
        draw.choice([reduce(tf.cast(y, "int32")), size(draw, y)]), draw.choice([1, 3])
    )
    with tf.control_dependencies([tf.Assert(draw.choice([holds, ~holds]), [0])]):
        return tf.identity(x)


def numbers(draw, x):
    shape = [draw.choice([1, 1, 2, 4]) for _ in range(axis(draw, x) + 1)]
    return tf.constant(np.arange(np.prod(shape), dtype="float32").reshape(shape))


STEPS = [
    merge,
    merge,
    divide,
    divide,
    rearrange,
    index,
    index,
    gather,
    gather_by_number,
    loop,
    asserted,
    lambda draw, x, y: tf.transpose(x, draw.sample(range(len(x.shape)), len(x.shape))),
    lambda draw, x, y: tf.transpose(x, draw.sample(range(len(x.shape)), len(x.shape))),
    lambda draw, x, y: tf.expand_dims(x, axis(draw, x, 1)),
    lambda draw, x, y: tf.squeeze(x, axis(draw, x)),
    lambda draw, x, y: x + y,
    lambda draw, x, y: x * numbers(draw, x),
    lambda draw, x, y: x + tf.cast(size(draw, y), "float32"),
    lambda draw, x, y: x + tf.cast(tf.range(size(draw, y)), "float32"),
    lambda draw, x, y: tf.reduce_sum(x, axis(draw, x), keepdims=draw.random() < 0.5),
    lambda draw, x, y: tf.cast(tf.argmax(x, axis(draw, x)), "float32"),
    lambda draw, x, y: tf.cumsum(x, axis(draw, x)),
    lambda draw, x, y: tf.math.top_k(x, 1)[0],
    lambda draw, x, y: tf.matmul(
        *draw.sample([x, draw.choice([y, numbers(draw, x)])], 2), *draw.choices([False, True], k=2)
    ),
    lambda draw, x, y: tf.concat([x, draw.choice([x, y])], axis(draw, x)),
    lambda draw, x, y: tf.stack([x, draw.choice([-x, y])], axis(draw, x, 1)),
    lambda draw, x, y: tf.split(x, 2, axis(draw, x))[1],
    lambda draw, x, y: tf.unstack(x, 2, axis(draw, x))[1],
    lambda draw, x, y: tf.pad(x, one_of(draw, x, [0, 0], [draw.choice([1, size(draw, y)]), 0])),
    lambda draw, x, y: tf.slice(x, one_of(draw, x, 0, draw.randrange(2)), one_of(draw, x, -1, size(draw, y))),
    lambda draw, x, y: tf.tile(x, one_of(draw, x, 1, size(draw, y))),
    lambda draw, x, y: tf.tile(z := numbers(draw, x), one_of(draw, z, 1, size(draw, y))),
    lambda draw, x, y: tf.broadcast_to(
        draw.choice([x, numbers(draw, y)]), [size(draw, y), *sizes(y)][draw.randrange(2) :]
    ),
    lambda draw, x, y: tf.gather(numbers(draw, x), ids(x), axis=-1),
    lambda draw, x, y: tf.cond(size(draw, y) > 1, lambda: x, lambda: draw.choice([-x, y, tf.transpose(x)])),
    lambda draw, x, y: tf.map_fn(
        lambda row: draw.choice([tf.cumsum(row[None], -1), row + y, row * tf.reduce_max(y)]), x
    ),
    lambda draw, x, y: tf.scan(tf.add, x),
]


def calls_of(generator, counts, length):
    shapes = {"x": [length, 4], "y": [2]}
    return [
        {name: generator.integers(0, 5, [n, *shape]).astype("float32") for name, shape in shapes.items()}
        for n in counts
    ]


def check_graph(seed, path):
    """A step is kept only if its rows are still apart, though they may be on any axis. Returns how many were run."""
    draw, generator, checked = random.Random(seed), np.random.default_rng(seed), 0
    values = [
        tf.compat.v1.placeholder("float32", shape, name) for name, shape in [("x", [None, None, 4]), ("y", [None, 2])]
    ]
    for _ in range(16):
        try:
            value = draw.choice(STEPS)(draw, draw.choice(values[-2:]), draw.choice(values))
        except (ValueError, IndexError):  # TensorFlow could already tell that it fails
            continue
        if not 0 < (value.shape.rank or 0) < 6:
            continue
        path.write_bytes(value.graph.as_graph_def().SerializeToString())
        selection = {"inputs": ["x", "y"], "outputs": [value.name]}
        obstacle = obstacle_of(path, **selection)
        if obstacle is None or obstacle.startswith("the output"):
            values.append(value)
        if obstacle is None:
            model = flexor.load(path, **selection)
            for counts, length in [((1, 1), 2), ((1, 3), 4), ((2, 2), 1), ((2, 1), 3), ((1, 1), 0), ((1,), 2)]:
                checked += assert_joins(model, calls_of(generator, counts, length))
    return checked


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 600), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_joined_calls_give_what_each_gives_alone(seeds, tmp_path):
    checked = 0
    for seed in seeds:
        with tf.Graph().as_default():
            try:
                checked += check_graph(seed, tmp_path / "graph.pb")
            except Exception as error:
                error.add_note(f"seed {seed}")
                raise
    assert checked > 5 * len(seeds)
