"""Only the rows that a result needs are computed, and the result is that of the full computation."""

import random

import keras
import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data
from support.command import json_of
from support.data import floats, values
from support.keras_export import randomise
from support.transformers import (
    HEADS,
    WIDTH,
    WORDS,
    Program,
    adding,
    assert_close,
    causal,
    dense,
    embed,
    join_heads,
    layer,
    norm,
    random_masks,
    split_heads,
    weights,
)

TEXT = {"ids": ("int32", [None, None]), "mask": ("int32", [None, None])}
FEATURES = {"x": [None, None, WIDTH], "mask": ("int32", [None, None])}


def real(mask):
    return tf.cast(mask, "float32")


def encode(x, hide, **options):
    return layer(layer(x, hide, 10, **options), hide, 20, **options)


def mean(x, mask):
    return tf.reduce_sum(x * real(mask)[..., None], 1) / tf.maximum(tf.reduce_sum(real(mask), 1, keepdims=True), 1e-9)


def last(mask):
    return tf.reduce_max(tf.range(tf.shape(mask)[1]) * mask, 1)


POOLINGS = {
    "mean": mean,
    "tiled mask": lambda x, mask: tf.reduce_sum(real(tf.tile(mask[..., None], [1, 1, WIDTH])) * x, 1),
    "einsum": lambda x, mask: tf.einsum("btw,bt->bw", x, real(mask)),
    "matmul": lambda x, mask: real(mask)[:, None] @ x,
    "max": lambda x, mask: tf.reduce_max(tf.where((mask > 0)[..., None], x, -1e9), 1),
    "zeroed": lambda x, mask: tf.where((mask < 1)[..., None], 0.0, x),
    "first": lambda x, mask: dense(x[:, 0], 3, 0),
    "part of the first": lambda x, mask: x[:, :1, 2:7],
    "last logits": lambda x, mask: dense(x, WORDS, 0)[:, -1],
    "own last": lambda x, mask: tf.gather(x, last(mask), batch_dims=1),
    "pairs": lambda x, mask: tf.gather_nd(x, tf.stack([tf.range(tf.shape(x)[0]), last(mask)], 1)),
    "same times": lambda x, mask: tf.gather(x, last(mask), axis=1),
    "boolean_mask": lambda x, mask: tf.boolean_mask(x, mask > 0),
    "first and mean": lambda x, mask: x[:, 0] + mean(x, mask),
}


def keras_mask(mask):
    both = (mask > 0)[:, None, :, None] & (mask > 0)[:, None, None]
    return lambda scores: tf.where(both, scores, -1e9)


def window(mask):
    time = tf.range(tf.shape(mask)[1])
    return lambda scores: adding(mask, -1e9)(scores) + real(tf.abs(time[:, None] - time) > 2) * -1e9


def causal_and_padding(mask):
    return lambda scores: adding(mask, -1e9)(tf.where(causal(tf.shape(mask)[1]), scores, -1e9))


HIDINGS = {
    "added": lambda mask: adding(mask, -1e9),
    "lowest": lambda mask: adding(mask, np.finfo("float32").min),
    "both axes": keras_mask,
    "causal": causal_and_padding,
    "window": window,
    "infinite": lambda mask: (
        lambda scores: tf.where((mask > 0)[:, None, None] & causal(tf.shape(mask)[1]), scores, -np.inf)
    ),
    "weak": lambda mask: adding(mask, -3.0),
    "none": lambda mask: lambda scores: scores,
}


def texts(sizes=((3, 21), (1, 6), (2, 1))):
    for batch, time in sizes:
        for mask in random_masks(batch, time):
            yield values("int32", batch, time, low=0, high=WORDS), mask


def assert_packs(program, cases):
    cases = list(cases)
    for case in cases:
        program.check(*case)
    assert_close(program(*cases[3]), program.without("rows", *cases[3]))
    assert "pick_rows" in program.steps(*cases[3])


@pytest.mark.parametrize("pooling", POOLINGS)
def test_each_way_to_read_some_rows(tmp_path, pooling):
    def classify(ids, mask):
        return POOLINGS[pooling](encode(embed(ids), adding(mask, -1e9)), mask)

    assert_packs(Program(tmp_path, classify, **TEXT), texts())


@pytest.mark.parametrize("pooling", ["mean", "last logits"])
@pytest.mark.parametrize("hiding", HIDINGS)
def test_each_way_to_hide_keys(tmp_path, hiding, pooling):
    def classify(ids, mask):
        return POOLINGS[pooling](encode(embed(ids), HIDINGS[hiding](mask)), mask)

    assert_packs(Program(tmp_path, classify, **TEXT), texts())


def test_rotary_positions_between_the_heads_and_the_scores(tmp_path):
    def turn(x):
        angles = tf.range(real(tf.shape(x)[2]))[:, None] * weights(x.shape[3])
        swapped = tf.concat([-x[..., 1::2], tf.split(x, 2, -1)[0]], -1)
        return x * tf.cos(angles) + swapped * tf.sin(angles)

    program = Program(tmp_path, lambda ids, mask: mean(encode(embed(ids), adding(mask), turn=turn), mask), **TEXT)
    assert_packs(program, texts())
    assert program.steps(*next(texts())).count("spread_rows") == 1


def test_cross_attention_packs_its_memory(tmp_path):
    def translate(ids, mask, x):
        return layer(x, adding(mask, -1e9), 30, memory=encode(embed(ids), adding(mask, -1e9)))

    program = Program(tmp_path, translate, **TEXT, x=[None, None, WIDTH])
    assert_packs(program, [(ids, mask, floats(len(ids), 4, WIDTH)) for ids, mask in texts()])


@pytest.mark.parametrize("shape", [[1, None], [3, 21], [1, 21]])
def test_fixed_sizes(tmp_path, shape):
    def classify(ids, mask):
        return POOLINGS["first and mean"](encode(embed(ids), adding(mask, -1e9)), mask)

    program = Program(tmp_path, classify, ids=("int32", shape), mask=("int32", shape))
    assert_packs(program, texts([(shape[0], 21)]))


def test_a_length_that_data_decides(tmp_path):
    def classify(ids, mask):
        words = tf.ragged.boolean_mask(ids, mask > 0)
        mask = tf.ones_like(words).to_tensor()
        x = tf.gather(weights(WORDS, WIDTH), words.to_tensor())
        return mean(encode(x, adding(mask, -1e9)), mask)

    assert_packs(Program(tmp_path, classify, **TEXT), texts([(3, 21)]))


def test_in_a_loop_and_a_branch(tmp_path):
    def classify(ids, mask):
        def pooled(scale):
            return mean(encode(embed(ids) * scale, adding(mask, -1e9)), mask)

        start = tf.cond(tf.reduce_sum(mask) > 3, lambda: pooled(2.0), lambda: tf.zeros([tf.shape(ids)[0], WIDTH]))
        return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x + pooled(real(i))), (1, start))[1]

    assert_packs(Program(tmp_path, classify, **TEXT), texts([(3, 9)]))


@pytest.mark.parametrize("is_causal", [False, True])
def test_keras(tmp_path, is_causal):
    ids = keras.Input([None], dtype="int32", name="ids")
    x, mask = keras.layers.Embedding(WORDS, WIDTH)(ids), keras.ops.not_equal(ids, 0)
    for attention in [keras.layers.MultiHeadAttention(2, 8), keras.layers.GroupQueryAttention(8, 4, 2)]:
        attended = attention(x, x, query_mask=mask, value_mask=mask, use_causal_mask=is_causal)
        x = keras.layers.LayerNormalization()(x + attended)
    model = keras.Model(ids, keras.layers.GlobalAveragePooling1D()(x, mask=mask))
    randomise(model)
    model.export(tmp_path / "model", verbose=False)
    loaded = flexor.load(tmp_path / "model", "serving_default")
    for mask in random_masks(3, 21)[:4]:
        given = mask * values("int32", 3, 21, low=1, high=WORDS)
        assert_close(loaded(ids=given)["output_0"], model(given).numpy())
    np.savez(tmp_path / "inputs", ids=given)
    profile = json_of("bench", tmp_path / "model", "--inputs", tmp_path / "inputs.npz", "--profile", "--runs", "1")
    steps = [step["step"] for step in profile["profile"]]
    assert (steps.count("attention"), steps.count("spread_rows")) == (2, 1) and "seen_keys" in steps


def test_padding_takes_no_memory(tmp_path):
    """So it is not computed."""

    def classify(ids, mask):
        return mean(dense(tf.tanh(dense(encode(embed(ids), adding(mask)), 20_000, 0)), 2, 0), mask)

    program = Program(tmp_path, classify, **TEXT)
    ids, full = values("int32", 4, 150, low=0, high=WORDS), np.ones((4, 150), "int32")
    model = flexor.load(program.path, outputs="out", memory_limit=ids.size * 20_000 * 4 // 2)
    mask = np.int32(data.random.random(ids.shape) < 0.1)
    assert_close(model(ids=ids, mask=mask)["out"], program.reference(ids, mask).numpy())
    with pytest.raises(MemoryError):
        model(ids=ids, mask=full)


WHOLE = {
    "states": lambda x, mask: x,
    "plain mean": lambda x, mask: tf.reduce_mean(x, 1),
    "states too": lambda x, mask: x + mean(x, mask)[:, None],
    "over time": lambda x, mask: mean(tf.cumsum(x, 1), mask),
    "softmax over time": lambda x, mask: mean(tf.nn.softmax(x, 1), mask),
    "reversed": lambda x, mask: x[:, ::-1][:, 0],
    "learnt weights": lambda x, mask: tf.reduce_sum(x * tf.nn.relu(dense(x, 1, 0)), 1),
    "divided": lambda x, mask: tf.reduce_min(tf.abs(x) / real(mask)[..., None], 1),
    "product of rows": lambda x, mask: mean(tf.matmul(x, x, transpose_b=True) @ x, mask),
}


@pytest.mark.parametrize("use", WHOLE)
def test_a_result_that_shows_its_padding_has_every_row(tmp_path, use):
    program = Program(tmp_path, lambda ids, mask: WHOLE[use](encode(embed(ids), adding(mask, -1e9)), mask), **TEXT)
    for case in list(texts([(3, 9)]))[:4]:
        program.check(*case)
    assert "pick_rows" not in program.steps(*case)


@pytest.mark.parametrize("garbage", [np.nan, np.inf, -np.inf, 1e6])
def test_padding_that_would_get_past_the_mask_is_computed(tmp_path, garbage):
    program = Program(tmp_path, lambda x, mask: mean(encode(x, adding(mask)), mask), **FEATURES)
    x, mask = floats(2, 8, WIDTH, low=-1, high=1), np.int32(np.arange(8) < [[5], [6]])
    clean = program(x, mask)
    x[0, 7, 3] = garbage
    assert_close(program(x, mask), program.without("rows", x, mask))
    assert not np.allclose(program(x, mask)[0], clean[0], atol=1e-2)


def test_masks_that_are_stretched_empty_or_not_flags(tmp_path):
    program = Program(tmp_path, lambda x, mask: mean(encode(x, adding(mask, -1e9)), mask), **FEATURES)
    x, mask = floats(3, 7, WIDTH, low=-1, high=1), random_masks(3, 7)[3]
    for case in [
        (x, mask[:1]),
        (x, mask[:, :1] * 0 + 1),
        (x[:, :0], mask[:, :0]),
        (x, mask * 0),
        (x, mask * 2),
        (x, mask - 1),
    ]:
        program.check(*case)
    with pytest.raises(flexor.Error, match=r"cannot broadcast \[3, 3, 7, 7\] with \[3, 1, 1, 5\]"):
        program(x, mask[:, :5])


def test_bad_indices_fail_as_ever(tmp_path):
    def classify(ids, mask, at):
        return tf.gather(encode(embed(ids), adding(mask)), at, batch_dims=1)

    program = Program(tmp_path, classify, **TEXT, at=("int32", [None]))
    ids, mask = np.zeros((2, 4), "int32"), np.int32([[1, 1, 0, 0]] * 2)
    with pytest.raises(flexor.Error, match=r"is 4\b|= 4\b"):
        program(ids, mask, np.int32([0, 4]))
    ids[0, 3] = WORDS
    with pytest.raises(flexor.Error, match=str(WORDS)):
        program(ids, mask, np.int32([0, 1]))


def in_heads(use):
    return lambda x, other, mask: join_heads(use(split_heads(x)))


def merged(x, other, mask):
    rows = tf.tanh(tf.reshape(x, [-1, WIDTH]) @ weights(WIDTH, WIDTH)) + tf.reshape(other, [-1, WIDTH])
    return tf.reshape(rows, tf.shape(x))


STEPS = [
    lambda x, other, mask: dense(x, WIDTH, 1),
    lambda x, other, mask: norm(x + other),
    lambda x, other, mask: tf.where(x > other, tf.tanh(x), other),
    lambda x, other, mask: x * tf.cos(tf.range(real(tf.shape(x)[1])))[:, None],
    lambda x, other, mask: x + other[:, :1],
    lambda x, other, mask: x + mean(other, mask)[:, None],
    lambda x, other, mask: x * real(mask)[..., None],
    lambda x, other, mask: tf.where((mask > 0)[..., None], x, other),
    lambda x, other, mask: tf.concat([x[..., 1::2], tf.split(other, [12, 4, 8], 2)[0]], -1),
    lambda x, other, mask: tf.reduce_max(tf.stack([x, other], 2), 2) - tf.reduce_mean(x, -1, keepdims=True),
    lambda x, other, mask: tf.reduce_sum(tf.stack([x, other], 1), 1),
    lambda x, other, mask: tf.nn.softmax(x) + tf.unstack(other, axis=-1)[3][..., None],
    lambda x, other, mask: real(tf.cast(x * 0 + 1.5, "int32")) + x,
    lambda x, other, mask: tf.cumsum(x, 1) / 4,
    lambda x, other, mask: x[::-1],
    lambda x, other, mask: tf.transpose(tf.tanh(tf.transpose(x, [0, 2, 1])), [0, 2, 1]),
    lambda x, other, mask: tf.transpose(dense(tf.transpose(x, [1, 0, 2]), WIDTH, 2), [1, 0, 2]),
    merged,
    in_heads(lambda x: x @ weights(x.shape[-1], x.shape[-1])),
    in_heads(lambda x: x * weights(HEADS, 1, 1) + tf.sin(tf.range(real(tf.shape(x)[2])))[:, None]),
    in_heads(lambda x: x - tf.reduce_mean(x, 1, keepdims=True)),
    *(lambda x, other, mask, hiding=hiding: layer(x, hiding(mask), 3) for hiding in HIDINGS.values()),
    *(lambda x, other, mask, hiding=hiding: layer(x, hiding(mask), 4, other) for hiding in HIDINGS.values()),
]


@pytest.mark.parametrize(
    "seeds", [range(20), pytest.param(range(20, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_random_graphs_give_the_full_computation(tmp_path, seeds):
    packed = 0
    for seed in seeds:
        draw = random.Random(seed)

        def build(x, mask, draw=draw):
            made = [dense(x, WIDTH, 0)]
            for _ in range(draw.randrange(1, 6)):
                made.append(draw.choice(STEPS)(made[-1], draw.choice(made), mask))
            ends = [made[-1], *draw.sample(made, draw.randrange(2))]
            return tf.concat([tf.reshape(draw.choice(list(POOLINGS.values()))(end, mask), [-1]) for end in ends], 0)

        batch, time = draw.choice([1, 2, 3]), draw.choice([2, 7, WIDTH])
        shape = [draw.choice([None, None, batch]), draw.choice([None, None, time])]
        program = Program(tmp_path, build, x=[*shape, WIDTH], mask=("int32", shape))
        x = floats(batch, time, WIDTH, low=-1, high=1)
        for mask in random_masks(batch, time)[1:]:
            assert_close(program(x, mask), program.without("all", x, mask), note=f"seed {seed}")
        packed += "pick_rows" in program.steps(x, mask)
    assert packed > len(seeds) / 2
