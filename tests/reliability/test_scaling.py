"""Ten times the work takes about ten times the time and memory, where a cost of its square would take a hundred."""

import bisect
import math
import time

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import hostile, models

ONES = np.ones(3, np.int32)


def chain(make):
    return pytest.param(lambda path, size: (make(size).write(path), ONES), 150, id=make.__name__)


def breadth(path, size):
    graph = hostile.Graph()
    parts = [graph.add("Mul", graph.x, graph.constant(index)) for index in range(size)]
    graph.y = graph.add("ConcatV2", *parts, graph.add("AddN", *parts), graph.constant(0))
    return graph.write(path), ONES


def weights(path, size):
    with models.session() as opened:
        x = tf.compat.v1.placeholder(tf.int32, [None], "x")
        y = x + tf.add_n([tf.reduce_sum(tf.compat.v1.Variable(tf.range(1000) + index)) for index in range(size)])
        signature = tf.compat.v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        return models.save_v1(opened, path, {"serving_default": signature}), ONES


def rows(path, size):
    def build(x):
        values, ids = tf.unique(tf.as_string(x))
        return tf.sort(tf.math.unsorted_segment_sum(x, ids, tf.size(values)))

    return hostile.saved(path, build, x=(tf.int32, [None])), np.arange(size, dtype=np.int32)[::-1] // 2


def iterations(path, size):
    def build(x):
        return tf.scan(lambda total, item: total + item, x)

    return hostile.saved(path, build, x=(tf.int32, [None])), np.ones(size, np.int32)


def string_iterations(path, size):
    def build(x):
        return tf.map_fn(tf.as_string, x, fn_output_signature=tf.string)

    return hostile.saved(path, build, x=(tf.int32, [None])), np.ones(size, np.int32)


def seconds(path, x, memory_limit):
    """Of this thread's own time, to load and run. Infinite if the memory is not enough."""
    start = time.thread_time()
    try:
        flexor.load(path, outputs="y", memory_limit=memory_limit)(x=x)
    except flexor.OutOfMemoryError:
        return math.inf
    return time.thread_time() - start


@pytest.fixture
def one_thread():
    flexor.set_threads(1)
    yield
    flexor.set_threads(0)


@pytest.mark.parametrize(
    ("make", "size"),
    [
        *map(chain, hostile.CHAINS),
        (breadth, 500),
        (weights, 8),
        (rows, 20000),
        (iterations, 5000),
        (string_iterations, 5000),
    ],
)
def test_tenfold(tmp_path, one_thread, make, size):
    small, large = make(tmp_path / "small", size), make(tmp_path / "large", 10 * size)
    enough = next(limit for limit in (1.3**power for power in range(40, 80)) if seconds(*small, limit) < math.inf)
    # Tables grow in steps, and a large case leaves the processor's caches.
    allowed = 35 * min(seconds(*small, None) for _ in range(3))
    assert seconds(*large, 16 * enough) < math.inf
    assert any(seconds(*large, None) < allowed for _ in range(5))


def ifs(length):
    graph = hostile.Graph()
    then, otherwise = (graph.function(lambda x, op=op: graph.add(op, x)) for op in ("Neg", "Abs"))
    for _ in range(length):
        graph.y = graph.add("If", graph.is_negative(graph.x), graph.y, then_branch=then, else_branch=otherwise)
    return graph


def whiles(length):
    graph = hostile.Graph()
    condition, body = graph.function(graph.is_negative), graph.function(lambda x: graph.add("Abs", x))
    for _ in range(length):
        graph.y = graph.add("While", graph.y, cond=condition, body=body)
    return graph


@pytest.mark.parametrize("make", [ifs, whiles, hostile.merges])
def test_memory_is_linear_in_branches_and_loops(tmp_path, one_thread, make):
    """It takes thousands before a bit for each pair of a block and a slot would show. Tables grow by doubling."""
    small, large = make(500).write(tmp_path / "small"), make(16 * 500).write(tmp_path / "large")
    limits = range(2**20, 2**26, 2**18)
    enough = limits[bisect.bisect(limits, False, key=lambda limit: seconds(small, ONES, limit) < math.inf)]
    assert seconds(large, ONES, 17 * enough) < math.inf


HUGE = 2**31 + 7
ON_BYTES = [
    (lambda x: tf.size(x, tf.int64), HUGE),
    (lambda x: tf.gather(x, tf.constant([0, HUGE - 1], tf.int64)), [0, 3]),
    (lambda x: tf.where(x), [[HUGE - 1]]),
    (lambda x: (-x)[-1], -3),
    (lambda x: tf.reverse(x, [0])[0], 3),
    (lambda x: tf.concat([x, [5]], 0)[-2:], [3, 5]),
    (lambda x: tf.pad(x, [[1, 1]])[-2:], [3, 0]),
    (lambda x: tf.transpose(tf.reshape(x, [-1, 3]))[2, -1], 3),
]
# These would first widen int8 to a copy in int32.
ON_INT32 = [
    (lambda x: tf.reduce_max(x), 3),
    (lambda x: tf.argmax(x), HUGE - 1),
    (lambda x: tf.reduce_sum(tf.reshape(x, [3, -1]), 0)[-1], 3),
    (lambda x: tf.cumsum(x)[-2:], [0, 3]),
    (lambda x: tf.tensor_scatter_nd_add(x, tf.constant([[HUGE - 1]], tf.int64), [4])[-1], 7),
    (lambda x: tf.math.unsorted_segment_max(tf.reshape(x, [3, -1]), [0, 0, 0], 1)[0, -1], 3),
]


@pytest.mark.slow
@pytest.mark.parametrize(("dtype", "cases"), [(np.int8, ON_BYTES), (np.int32, ON_INT32)])
def test_more_than_two_billion_elements(tmp_path, dtype, cases):
    """The cases take turns, since one may need 9 GB."""
    x = np.zeros(HUGE, dtype)  # Pages that are never written take no memory.
    x[-1] = 3
    for number, (build, expected) in enumerate(cases):
        path = hostile.saved(tmp_path / f"{number}.pb", build, x=(dtype, [None]))
        assert flexor.load(path, memory_limit=x.nbytes * 5 // 4)(x=x)["y:0"].tolist() == expected, number


@pytest.mark.slow
@pytest.mark.parametrize("columns", [1, 2])
def test_extremes_of_an_axis_past_two_billion(tmp_path, columns):
    """The first of equal extremes wins, on whichever side of 2³¹ it lies, and NaN is passed over."""
    x = np.zeros((HUGE, columns), np.float32)
    x[[0, 5, -3, -2, -1], -1] = [np.nan, 3, -1, 3, -1]
    path = hostile.saved(
        tmp_path / "model.pb", lambda x: tf.stack([tf.argmax(x), tf.argmin(x)]), x=(np.float32, [None, None])
    )
    others = [0] * (columns - 1)
    assert flexor.load(path, memory_limit=x.nbytes)(x=x)["y:0"].tolist() == [[*others, 5], [*others, HUGE - 3]]
