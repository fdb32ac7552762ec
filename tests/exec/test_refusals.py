"""Requests that cannot be compiled do not use up a model's memory."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import hostile


def test_refusals_leave_room_for_good_requests(tmp_path):
    """A bitcast to bytes adds an axis, for which the highest rank has no room."""
    inputs = dict.fromkeys("abcd", (tf.float32, None))
    path = hostile.saved(tmp_path / "graph.pb", lambda a, *_: tf.bitcast(a, tf.int8), **inputs)
    model = flexor.load(path, inputs=list(inputs), outputs="y", memory_limit=1 << 20)
    ones = [np.ones([1] * rank, "float32") for rank in range(13)]
    for _ in range(3):
        for b, c, d in np.ndindex(13, 13, 13):
            with pytest.raises(flexor.UnsupportedError):
                model(a=ones[12], b=ones[b], c=ones[c], d=ones[d])
    assert model(a=ones[1], b=1, c=1, d=1)["y"].shape == (1, 4)
