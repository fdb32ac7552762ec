"""Sizes after windows, resizing and framing are formulas of the inputs' sizes."""

import pytest
import tensorflow as tf

from support.data import floats
from support.harness import Row, build_graph, load_graph

FILTER = floats(3, 3, 2, 2)


def frames(x):
    return tf.raw_ops.AudioSpectrogram(input=x[0, :, :, 0], window_size=8, stride=3)


def doubled(x):
    return tf.nn.conv2d_transpose(x, FILTER, tf.shape(x) * [1, 2, 2, 1], 2)


def padded_boxes(x):
    boxes, size = tf.zeros([tf.shape(x)[2], 4]), tf.shape(x)[1]
    return tf.raw_ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=x[0, 0, :, 0],
        max_output_size=size,
        iou_threshold=0.5,
        score_threshold=0.0,
        pad_to_max_output_size=True,
    ).selected_indices[None]


@pytest.mark.parametrize(
    ("build", "size_from"),
    [
        (lambda x: tf.nn.conv2d(x, FILTER, 2, "SAME"), lambda height: (height + 1) // 2),
        (lambda x: tf.nn.conv2d(x, FILTER, 1, "VALID", dilations=2), lambda height: height - 4),
        (lambda x: tf.nn.max_pool2d(x, 3, 2, "VALID"), lambda height: (height - 1) // 2),
        (lambda x: tf.image.resize(x, tf.shape(x)[1:3] * 3), lambda height: 3 * height),
        (doubled, lambda height: 2 * height),
        (frames, lambda height: (height - 5) // 3),
        (padded_boxes, lambda height: height),
    ],
)
def test_height_is_a_formula(build, size_from):
    graph, feeds, outputs = build_graph(None, Row(build, x=floats(1, 9, 9, 2)), ranked=True)
    size = load_graph(graph.as_graph_def(), inputs=list(feeds), outputs=outputs).outputs[outputs[0]].shape[1]
    for height in range(9, 16):
        assert size.subs({"x.1": height}) == size_from(height)
