"""Attention is found however it is written, and gives TensorFlow's results and failures."""

import jax
import numpy as np
import pytest
import tensorflow as tf
from jax.experimental import jax2tf

import flexor
from support import data
from support.data import floats
from support.transformers import Program, adding, causal, join_heads, random_masks, split_heads

HEADS, DEPTH = 4, 6
INPUTS = {
    "q": [None, None, HEADS * DEPTH],
    "k": [None, None, HEADS * DEPTH],
    "v": [None, None, HEADS * DEPTH],
    "mask": ("int32", [None, None]),
}
SIZES = [(2, 19, 70), (1, 1, 5), (3, 2, 1), (2, 0, 3), (2, 3, 0), (0, 2, 2)]


def cases(sizes=SIZES):
    for batch, queries, keys in sizes:
        arrays = [floats(batch, time, HEADS * DEPTH, low=-1, high=1) for time in (queries, keys, keys)]
        for mask in random_masks(batch, keys)[:4] if batch and keys else [np.ones((batch, keys), "int32")]:
            yield *arrays, mask


def heads_of(x, heads=HEADS):
    return tf.reshape(x[..., : heads * DEPTH], [tf.shape(x)[0], tf.shape(x)[1], heads, DEPTH])


def with_scores(hide, after=lambda weights, mask: weights):
    def attend(q, k, v, mask):
        q, k, v = (tf.transpose(heads_of(x), [0, 2, 1, 3]) for x in (q, k, v))
        weights = after(tf.nn.softmax(hide(tf.matmul(q, k, transpose_b=True), mask)), mask)
        return tf.transpose(weights @ v, [0, 2, 1, 3])

    return attend


def keep(mask):
    return (mask > 0)[:, None, None]


def triangle(scores):
    return tf.range(tf.shape(scores)[-2])[:, None] >= tf.range(tf.shape(scores)[-1]) - 3


def gpt2(scores, mask):
    allowed = tf.cast(triangle(scores), "float32")
    return scores / 2 * allowed - 1e4 * (1 - allowed)


def bert(q, k, v, mask):
    q, k, v = (split_heads(x, HEADS) for x in (q, k, v))
    return join_heads(tf.nn.softmax(adding(mask)(tf.matmul(q, k, transpose_b=True) / 2.5) + 1e-9) @ v)


def bart(q, k, v, mask):
    """Heads are merged with the batch, but for the mask."""
    batch, queries, keys = tf.shape(q)[0], tf.shape(q)[1], tf.shape(k)[1]
    q, k, v = (tf.reshape(split_heads(x, HEADS), [tf.shape(x)[0] * HEADS, -1, DEPTH]) for x in (q * 0.4, k, v))
    scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [batch, HEADS, queries, keys])
    weights = tf.nn.softmax(tf.reshape(adding(mask)(scores), [batch * HEADS, queries, keys]))
    return join_heads(tf.reshape(weights @ v, [batch, HEADS, queries, DEPTH]))


def keras(q, k, v, mask):
    scores = tf.einsum("aecd,abcd->acbe", heads_of(k), heads_of(q) * 0.3)
    return tf.einsum("acbe,aecd->abcd", tf.nn.softmax(tf.where(keep(mask), scores, -1e9)), heads_of(v))


def repeated_groups(q, k, v, mask):
    k, v = (tf.repeat(heads_of(x, 2), 2, axis=2) for x in (k, v))
    scores = tf.einsum("bquh,bkuh->buqk", heads_of(q), k)
    return tf.einsum("buqk,bkuh->bquh", tf.nn.softmax(adding(mask)(scores)), v)


def groups_in_einsum(q, k, v, mask):
    q = tf.reshape(q, [tf.shape(q)[0], tf.shape(q)[1], 2, 2, DEPTH])
    scores = tf.where(keep(mask)[:, None], tf.einsum("btkgh,bskh->bkgts", q, heads_of(k, 2)), -1e30)
    return tf.einsum("bkgts,bskh->btkgh", tf.nn.softmax(scores), heads_of(v, 2))


def one_head(q, k, v, mask):
    return tf.nn.softmax(q @ tf.transpose(k / 5, [0, 2, 1])) @ v


def one_projection(q, k, v, mask):
    parts = tf.reshape(tf.concat([k, k + v, v], -1), [tf.shape(k)[0], tf.shape(k)[1], 3, HEADS, DEPTH])
    q, k, v = tf.unstack(tf.transpose(parts, [2, 0, 3, 1, 4]))
    return tf.transpose(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v, [0, 2, 1, 3])


def joined_keys(q, k, v, mask):
    k, v = (tf.concat([split_heads(x, HEADS), split_heads(q, HEADS)], 2) for x in (k, v))
    return join_heads(tf.nn.softmax(tf.matmul(split_heads(q, HEADS), k, transpose_b=True)) @ v)


def from_jax(q, k, v, mask):
    def attend(q, k, v, mask):
        return jax.nn.dot_product_attention(q, k, v, mask=(mask > 0)[:, None, None], is_causal=False)

    shapes = ["b, q, _, _", "b, k, _, _", "b, k, _, _", "b, k"]
    return jax2tf.convert(attend, polymorphic_shapes=shapes)(heads_of(q), heads_of(k, 2), heads_of(v, 2), mask)


FORMS = {
    "bert": bert,
    "bart": bart,
    "keras": keras,
    "repeated groups": repeated_groups,
    "groups in einsum": groups_in_einsum,
    "one head": one_head,
    "one projection": one_projection,
    "joined keys": joined_keys,
    "jax": from_jax,
    "no mask": with_scores(lambda scores, mask: scores),
    "gpt2": with_scores(gpt2),
    "both masks": with_scores(lambda scores, mask: tf.where(keep(mask) & triangle(scores), scores, -1e30)),
    "either mask": with_scores(lambda scores, mask: tf.where(~keep(mask) | ~triangle(scores), -1e30, scores)),
    "capped": with_scores(lambda scores, mask: adding(mask)(tf.tanh(scores / 2) * 2)),
    "bias": with_scores(
        lambda scores, mask: tf.sin(tf.cast(triangle(scores), "float32") + [[[1.0]], [[2]], [[3]], [[4]]]) + scores
    ),
    "zeroed": with_scores(
        lambda scores, mask: tf.where(keep(mask) & triangle(scores), scores, -np.inf),
        lambda weights, mask: tf.where(keep(mask), weights, 0.0),
    ),
    "weighted": with_scores(
        lambda scores, mask: scores, lambda weights, mask: weights * tf.cast(keep(mask), "float32")
    ),
}


def assert_like_tensorflow(program, case, tolerance=1e-5):
    try:
        program.reference(*case)
    except tf.errors.OpError:
        with pytest.raises(flexor.Error) as failure:
            program(*case)
        with pytest.raises(flexor.Error) as plain:
            program.without("attention", *case)
        assert str(failure.value) == str(plain.value)
    else:
        program.check(*case, tolerance=tolerance)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_one_step_with_no_copies(tmp_path, form):
    program = Program(tmp_path, FORMS[form], **INPUTS)
    for case in cases(SIZES[:3] if form == "jax" else SIZES):
        assert_like_tensorflow(program, case)
    steps = program.steps(*next(cases()))
    assert steps.count("attention") == 1
    assert not {"softmax", "matmul", "transpose", "tile"} & set(steps)
    assert ("split" not in steps or form == "jax") and ("concat" not in steps or form == "one projection")


@pytest.mark.parametrize("form", ["bert", "keras", "both masks"])
def test_sizes_that_are_stretched_or_do_not_fit(tmp_path, form):
    program = Program(tmp_path, FORMS[form], **INPUTS)
    q, k, v, mask = next(cases())
    for case in [
        (q, k, v, mask[:1]),
        (q, k, v, mask[:, :1]),
        (q, k[:1], v[:1], mask),
        (q, k[:, :1], v, mask),
        (q, k, v[:, :5], mask),
        (q, k, v, mask[:, :5]),
        (np.concatenate([q, q[:1]]), k, v, mask),
    ]:
        assert_like_tensorflow(program, case)


def test_nan_and_infinity_go_where_they_do_in_tensorflow(tmp_path):
    program = Program(tmp_path, FORMS["both masks"], **INPUTS)
    for sizes in [(2, 9, 150), (2, 1, 20)]:
        for operand in range(3):
            for special in [np.nan, np.inf]:
                case = [x.copy() for x in list(cases([sizes]))[1]]
                case[operand][0, -1, 0] = special
                got, want = program(*case), program.reference(*case).numpy()
                assert np.array_equal(np.isfinite(got), np.isfinite(want))


def test_a_row_that_is_all_masked(tmp_path):
    q, k, v, mask = next(cases())
    for form in ["keras", "zeroed"]:
        Program(tmp_path, FORMS[form], **INPUTS).check(q, k, v, mask * np.int32([[0], [1]]))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_other_floats(tmp_path, dtype):
    def attend(q, k, v, mask):
        q, k, v = (split_heads(tf.cast(x, dtype), HEADS) for x in (q, k, v))
        scores = tf.matmul(q, k, transpose_b=True) + (1 - tf.cast(mask, dtype))[:, None, None] * -1e4
        return tf.cast(join_heads(tf.nn.softmax(scores) @ v), "float32")

    program = Program(tmp_path, attend, **INPUTS)
    q, k, v, mask = next(cases())
    for each in [*random_masks(*mask.shape), mask * 0]:
        program.check(q, k, v, each, tolerance={"bfloat16": 2e-2, "float16": 3e-3, "float64": 1e-7}[dtype])
    steps = program.steps(q, k, v, mask)
    assert ("attention" in steps and "transpose" not in steps) == (dtype != "float64")


NEAR_MISSES = {
    "weights are used again": lambda scores, v: (lambda weights: weights @ v + tf.reduce_max(weights))(
        tf.nn.softmax(scores)
    ),
    "scores are used again": lambda scores, v: tf.nn.softmax(scores) @ v + tf.reduce_max(scores),
    "softmax over the queries": lambda scores, v: tf.nn.softmax(scores, 1) @ v,
    "sum over the queries": lambda scores, v: tf.matmul(tf.nn.softmax(scores), v, transpose_a=True),
    "logarithm": lambda scores, v: tf.nn.log_softmax(scores) @ v,
    "scores are subtracted": lambda scores, v: tf.nn.softmax(1 - scores) @ v,
    "scores divide": lambda scores, v: tf.nn.softmax(1 / (scores + 100)) @ v,
    "scores are squared": lambda scores, v: tf.nn.softmax(scores * scores) @ v,
    "rows are cut otherwise": lambda scores, v: (
        tf.reshape(tf.nn.softmax(tf.reshape(scores, [-1, 3])), tf.shape(scores)) @ v
    ),
    "weights are shifted": lambda scores, v: (tf.nn.softmax(scores) + 0.5) @ v,
    "causal": lambda scores, v: tf.nn.softmax(tf.where(causal(tf.shape(v)[1]), scores, -np.inf)) @ v,
}


@pytest.mark.parametrize("form", NEAR_MISSES)
def test_near_misses(tmp_path, form):
    def attend(x):
        return NEAR_MISSES[form](tf.matmul(x, x + 1, transpose_b=True), x)

    Program(tmp_path, attend, x=[None, None, 5]).check(floats(2, 6, 5, low=-1, high=1))


def test_no_tensor_holds_all_scores(tmp_path):
    program = Program(tmp_path, bert, **INPUTS)
    q, k, v, mask = next(cases([(1, 1500, 1500)]))
    model = flexor.load(program.path, outputs="out", memory_limit=1500 * 1500 * HEADS // 2)
    assert np.array_equal(model(q=q, k=k, v=v, mask=mask)["out"], program(q, k, v, mask))


def test_random_arrangements_of_axes(tmp_path):
    """Batches, groups, queries, keys, depth and width lie in any order in each operand."""
    sizes = {"b": 2, "h": 3, "g": 2, "q": 5, "k": 7, "d": 4, "w": 3}
    for _ in range(20):
        q, k, v, bias, scores, out = (
            "".join(data.random.permutation(list(axes))) for axes in ("bhgqd", "bhkd", "bhkw", "bhgq", "bhgq", "bhgqw")
        )

        def attend(x, y, z, extra, q=q, k=k, v=v, bias=bias, scores=scores, out=out):
            logits = tf.einsum(f"{q},{k}->{scores}k", x, y) + tf.einsum(f"{bias}k->{scores}k", extra)
            return tf.einsum(f"{scores}k,{v}->{out}", tf.nn.softmax(logits), z)

        layouts = {"x": q, "y": k, "z": v, "extra": bias + "k"}
        shapes = {name: [None if axis in "bqk" else sizes[axis] for axis in axes] for name, axes in layouts.items()}
        arrays = [floats(*(sizes[axis] for axis in axes), low=-1, high=1) for axes in layouts.values()]
        program = Program(tmp_path, attend, **shapes)
        program.check(*arrays)
        assert "attention" in program.steps(*arrays), layouts | {"scores": scores, "out": out}
