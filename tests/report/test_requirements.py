"""How the needs of broadcasts, indices and lists read. That they are complete is test_completeness.py's to show."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.tracing import load_traced, text_of, texts, zeros

IDS = ("int32", [None, None])


def test_a_broadcast_requires_equal_sizes_or_a_one():
    model = load_traced(lambda x: x + tf.ones([4]), x=[None])
    assert (texts(model.requires), model.sizes) == (["x.0 == 4 or x.0 == 1"], {"x.0": "1 or 4"})
    with pytest.raises(ValueError, match=r"it needs x.0 == 4 or x.0 == 1, but 3 != 4 and 3 != 1\n"):
        model(x=zeros(3))


def test_a_table_that_is_sliced_to_the_input_limits_it():
    model = load_traced(lambda x: x + tf.ones([12])[: tf.shape(x)[0]], x=[None])
    assert (texts(model.requires), text_of(model.outputs["out"].shape)) == (["x.0 <= 12"], "[x.0]")


def test_inputs_that_would_agree_are_taken_as_equal_and_still_stretch():
    model = load_traced(lambda mask, x: x * mask[..., None], mask=[None, None], x=[None, None, 3])
    assert texts(model.assumes) == ["x.0 == mask.0", "x.1 == mask.1"]
    assert text_of(model.outputs["out"].shape) == "[x.0, x.1, 3]"
    assert model.sizes == {"mask.0": "the same as x.0", "mask.1": "the same as x.1"}
    assert model(x=zeros(1, 2, 3), mask=zeros(5, 1))["out"].shape == (5, 2, 3)


@pytest.mark.parametrize("need_of_x", [lambda x: x, lambda x: tf.math.top_k(x, 2)[0]])
def test_an_input_that_must_be_stretched_is_not_taken_as_equal(need_of_x):
    model = load_traced(lambda x, y: tf.concat([x + y, tf.squeeze(y, 0)[None], need_of_x(x)], 0), x=[None], y=[None])
    assert not model.problems and not model.assumes and model.sizes["y.0"] == "1"
    assert model.sizes.get("x.0") in (None, "at least 2")


def test_a_trace_takes_no_sizes_as_equal():
    length = flexor.function(lambda x, y: flexor.zeros([len(x + y)]))
    assert [len(length(zeros(x), zeros(y))) for x, y in [(1, 4), (3, 1)]] == [4, 3]


def test_a_reshape_into_windows_needs_a_multiple():
    model = load_traced(lambda x: tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1] // 7, 7]), x=[None, None])
    assert (texts(model.requires), texts(model.assumes)) == (["x.1 % 7 == 0"], ["x.0 >= 1"])


def test_the_area_of_an_image_reads_as_a_product():
    def classify(x):
        pooled = tf.nn.max_pool2d(tf.nn.conv2d(x, tf.ones([3, 5, 1, 4]), 1, "VALID"), 2, 2, "VALID")
        return tf.reshape(pooled, [1, -1], "flat") @ tf.ones([624, 2])

    model = load_traced(classify, x=[1, None, None, 1])
    assert text_of(model.shape_of("flat")) == "[1, 4 * ((x.1 - 2) // 2) * ((x.2 - 4) // 2)]"
    assert texts(model.requires)[-1] == "((x.1 - 2) // 2) * ((x.2 - 4) // 2) == 156"


def test_indices_are_limited_by_data_and_by_sizes():
    def embed(ids):
        return tf.gather(tf.ones([100, 2]), ids) + tf.gather(tf.ones([16, 2]), tf.range(tf.shape(ids)[1])[None])

    model = load_traced(embed, ids=IDS)
    assert texts(model.requires) == ["min(ids) >= 0", "max(ids) < 100", "ids.1 <= 16"]
    with pytest.raises(ValueError, match=r"it needs max\(ids\) < 100, but 100 >= 100$"):
        model(ids=[[100]])
    with pytest.raises(ValueError, match="the nearest size that works for ids.1 is 16$"):
        model(ids=np.zeros((1, 600), "int32"))
    assert texts(load_traced(embed, {"ids": (1, 20)}, ids=IDS).problems) == ["an index is 19, and must be less than 16"]


@pytest.mark.parametrize(
    ("function", "required"),
    [
        (lambda x, ids: keras.ops.take(x, ids, 0), ["x.0 + min(ids) >= 0", "max(ids) < x.0"]),
        (lambda x, ids: tf.gather(x, ids + 2), ["min(ids) >= -2", "x.0 >= max(ids) + 3"]),
        (lambda x, ids: tf.gather(x, ids % tf.shape(x)[0]), []),
        (lambda x, ids: tf.gather(x, tf.argsort(x[:, 0])), []),
        (lambda x, ids: tf.gather_nd(x, tf.where(x > 0)), []),
        (
            lambda x, ids: tf.gather_nd(x, tf.ensure_shape(ids, [None, 2]))[:0],
            [
                "ids.1 == 2",
                "min(ids[..., 0]) >= 0",
                "max(ids[..., 0]) < x.0",
                "min(ids[..., 1]) >= 0",
                "max(ids[..., 1]) < 3",
            ],
        ),
    ],
)
def test_only_indices_that_can_be_out_of_range_are_limited(function, required):
    assert texts(load_traced(function, x=[None, 3], ids=IDS).requires) == required


def keep(boxes):
    return tf.boolean_mask(boxes, boxes[:, 0] > 0)


def test_every_iteration_must_give_the_same_size():
    report = flexor.explain(lambda x: tf.map_fn(keep, x, infer_shape=False), tf.TensorSpec([None, None, 2]))
    assert texts(report.requires) == [
        "x.0 >= 1",
        "count(map/while/Greater) is the same in every iteration of 'map/while'",
    ]
    assert "Greater 'map/while/Greater:0': its data gives count(map/while/Greater)" in report.why("output_0")


def test_why_goes_through_ragged_variants():
    def padded(x):
        return tf.map_fn(keep, x, fn_output_signature=tf.RaggedTensorSpec([None, 2], ragged_rank=0)).to_tensor()

    chain = flexor.explain(padded, tf.TensorSpec([None, None, 2])).why("output_0").split("axis 1 is")[1]
    assert "its data gives count(map/while/Greater)" in chain and "boolean_mask" in chain


def test_why_goes_through_what_a_loop_carries():
    def gathered(x):
        rows = x[0, :0]
        for boxes in x:
            tf.autograph.experimental.set_loop_options(shape_invariants=[(rows, tf.TensorShape([None, 2]))])
            rows = tf.concat([rows, keep(boxes)], 0)
        return rows

    assert "its data gives count(while/Greater)" in flexor.explain(gathered, tf.TensorSpec([None, None, 2])).why(
        "output_0"
    )


def test_a_branch_that_cannot_succeed_must_be_avoided():
    model = load_traced(lambda x: tf.cond(tf.size(x) > 5, lambda: x[tf.size(x)], lambda: 0.0), x=[None])
    assert (texts(model.requires), model.sizes) == (["x.0 <= 5"], {"x.0": "at most 5"})
    assert texts(model.problems)[0].endswith(", if x.0 >= 6")


def test_requirements_that_no_size_meets_are_a_problem():
    model = load_traced(lambda x: tf.concat(tf.split(x, 2) + tf.split(tf.pad(x, [[0, 1]]), 4), 0), x=[None])
    assert texts(model.problems) == ["no size of x.0 above 0 meets all that is required of it"]
