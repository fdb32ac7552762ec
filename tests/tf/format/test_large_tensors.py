"""Large constants are read apart from the messages that hold them."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import models
from support.data import floats


def graph_of(*constants):
    """Its output y_N is x plus that constant."""
    with tf.Graph().as_default() as graph:
        x = models.v1.placeholder(tf.float32, [], "x")
        for index, constant in enumerate(constants):
            tf.add(x, tf.cast(tf.constant(constant), tf.float32), name=f"y_{index}")
    return graph.as_graph_def()


def assert_read(path, *constants):
    found = flexor.load(models.write(path / "graph.pb", graph_of(*constants)))(x=np.float32(0))
    for index, constant in enumerate(constants):
        np.testing.assert_array_equal(found[f"y_{index}:0"], np.float32(constant), strict=True)


def test_constants_that_differ_only_at_their_ends_stay_different(tmp_path):
    first = floats(100, 100)
    second = first.copy()
    second[-1, -1] += 1
    assert_read(tmp_path, first, second, first, second)


def test_the_same_bytes_serve_any_shape_and_dtype(tmp_path):
    weights = floats(64, 64)
    assert_read(tmp_path, weights, weights.reshape(32, 128), weights.ravel(), weights.view("u1"), weights.view("i4"))


def test_constants_of_sizes_around_the_readers_limits(tmp_path):
    sizes = [limit + step for limit in (4096, 16384) for step in range(-24, 25, 3)]
    assert_read(tmp_path, *((np.arange(size) % 251).astype("u1") for size in sizes))


def test_a_file_that_ends_inside_a_large_constant_is_refused(tmp_path):
    weights = floats(100, 100)
    whole = graph_of(weights).SerializeToString()
    start = whole.index(weights.tobytes())
    for length in (start - 1, start, start + 4095, start + 4096, start + weights.nbytes - 1):
        (tmp_path / "graph.pb").write_bytes(whole[:length])
        with pytest.raises(flexor.ModelError, match="is cut off"):
            flexor.load(tmp_path / "graph.pb")
