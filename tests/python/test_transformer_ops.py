"""attention, rms_norm and gelu against JAX, PyTorch and TensorFlow."""

import jax
import keras
import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_allclose

import flexor
from support.data import FLOATS, floats, i32, values

layers = torch.nn.functional


def assert_close(got, want, like):
    assert (got.dtype, got.shape) == (like.dtype, tuple(want.shape))
    tolerance = {2: 2e-2, 4: 2e-5, 8: 1e-12}[like.itemsize]
    assert_allclose(got.astype("float64"), np.asarray(want, "float64"), tolerance, tolerance)


def wide(x):
    return torch.tensor(x.astype("float64"), requires_grad=True)


def each_way(op, *arrays, **settings):
    """At once, traced with open sizes, and traced with those that the arrays have."""
    present = [x for x in arrays if x is not None]

    def function(*given):
        rest = iter(given)
        return op(*(None if x is None else next(rest) for x in arrays), **settings)

    yield op(*arrays, **settings)
    for fixed in False, True:
        specs = [flexor.Spec(x.dtype.name, x.shape if fixed else (None,) * x.ndim) for x in present]
        yield flexor.function(function, input_signature=specs)(*present)


def operands(batch, queries, keys, heads, groups, depth=8, width=8, dtype="float32"):
    shapes = (queries, heads, depth), (keys, groups, depth), (keys, groups, width)
    return [values(dtype, *batch, *shape, low=-1, high=1) for shape in shapes]


def pytorchs(query, key, value, **settings):
    moved = (x.transpose(-3, -2) for x in (query, key, value))
    return layers.scaled_dot_product_attention(*moved, enable_gqa=True, **settings).transpose(-3, -2)


@pytest.mark.parametrize(
    ("sizes", "bias", "mask", "settings"),
    [
        (((2,), 5, 7, 3, 3), None, None, {}),
        (((2,), 5, 7, 6, 2), (2, 6, 5, 7), (2, 1, 1, 7), {"scale": 0.7}),
        (((2,), 7, 5, 4, 1), (7, 5), (4, 7, 5), {"is_causal": True}),
        (((3,), 20, 37, 4, 2), (4, 1, 37), (3, 4, 20, 37), {"is_causal": True}),
        (((), 4, 6, 4, 2), (6,), (1, 4, 1), {}),
        (((1,), 1, 1, 1, 1), (), (), {"is_causal": True}),
    ],
)
def test_attention_is_jaxs(sizes, bias, mask, settings):
    """Random masks leave some queries no key."""
    arrays = [
        *operands(*sizes),
        None if bias is None else floats(*bias),
        None if mask is None else values("bool", *mask),
    ]
    want = jax.jit(lambda *given: jax.nn.dot_product_attention(*given, **settings))(*arrays)
    for got in each_way(flexor.attention, *arrays, **settings):
        assert_close(got, want, arrays[0])


@pytest.mark.parametrize("dtype", FLOATS)
def test_attention_and_its_gradients_are_pytorchs(dtype):
    arrays = [*operands((2,), 5, 7, 6, 2, width=3, dtype=dtype), values(dtype, 6, 1, 7)]
    theirs, weights = [wide(x) for x in arrays], values(dtype, 2, 5, 6, 3, low=-1, high=1)
    want = pytorchs(*theirs[:3], attn_mask=theirs[3])
    assert_close(flexor.attention(*arrays), want.detach(), arrays[0])
    slopes = flexor.grad(lambda given: (flexor.attention(*given) * weights).sum())(arrays)
    for got, slope in zip(slopes, torch.autograd.grad(want, theirs, wide(weights)), strict=True):
        assert_close(got, slope, arrays[0])


def test_attention_and_its_gradients_are_tensorflows():
    arrays, mask = operands((2,), 6, 6, 3, 3), values("bool", 2, 3, 6, 6) | (np.arange(6) == 0)
    theirs = [tf.Variable(x) for x in arrays]
    with tf.GradientTape() as tape:
        want = keras.ops.dot_product_attention(*theirs, mask=mask, is_causal=True)
        loss = tf.reduce_sum(want**2)
    assert_close(flexor.attention(*arrays, mask=mask, is_causal=True), want, arrays[0])
    slopes = flexor.grad(lambda given: (flexor.attention(*given, mask=mask, is_causal=True) ** 2).sum())(arrays)
    for got, slope in zip(slopes, tape.gradient(loss, theirs), strict=True):
        assert_close(got, slope, arrays[0])


@pytest.mark.parametrize("empty", ["batch", "queries", "keys", "heads", "groups", "depth", "width"])
def test_attention_with_an_empty_axis(empty):
    sizes = {"batch": 2, "queries": 3, "keys": 5, "heads": 4, "groups": 2, "depth": 8, "width": 6, empty: 0}
    sizes |= {"batch": (sizes["batch"],), "heads": sizes["heads"] if sizes["groups"] else 0}
    query, key, value = operands(**sizes)
    want = np.zeros((*query.shape[:3], value.shape[3]))
    if empty == "depth":
        want += value.mean(1, keepdims=True).repeat(2, 2)
    for got in each_way(flexor.attention, query, key, value, None, np.ones((1, 1, 1), bool)):
        assert_close(got, want, query)


def test_attention_has_the_querys_formulas():
    specs = [flexor.Spec("float32", shape) for shape in [("b", "t", 4, 8), ("b", "s", 2, 8), ("b", "s", 2, 3)]]

    @flexor.function(input_signature=specs)
    def attend(query, key, value):
        assert str(flexor.attention(query, key, value, is_causal=True).shape) == "(b, t, 4, 3)"

    attend.traced()


QUERY, KEY, VALUE = operands((2,), 3, 5, 4, 2)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"key": KEY[:1]}, r"key has the shape \[1, 5, 2, 8\], whose axis 0 must have the size 2 to match the query"),
        ({"key": KEY[..., :7]}, "key .* axis 3 must have the size 8 to match the query"),
        ({"value": VALUE[:, :4]}, "value .* axis 1 must have the size 5 to match the key"),
        ({"value": VALUE[:, :, :1]}, "value .* axis 2 must have the size 2 to match the key"),
        ({"query": QUERY[:, :, :3]}, "query .* axis 2 .* a multiple of the key's heads"),
        ({"query": QUERY[0]}, "the ranks 3, 4 and 4"),
        ({"mask": np.ones((3, 4), bool)}, "mask .* axis 1 must have the size 5 to match the keys, or be 1"),
        ({"mask": np.ones((2, 3, 5), bool)}, "mask .* axis 0 must have the size 4 to match the heads, or be 1"),
        ({"mask": floats(3, 5)}, "mask must be bool, not float32"),
        ({"bias": floats(3, 1, 1, 1)}, "bias .* axis 0 must have the size 2 to match the batch, or be 1"),
        ({"bias": floats(1, 1, 1, 1, 1)}, "bias has rank 5"),
        ({"bias": i32([1])}, "bias must hold floats, not int32"),
        ({"scale": [1.0, 2.0]}, r"shape \[2\] where \[\] is needed"),
    ],
)
def test_attention_refuses(changed, message):
    with pytest.raises(ValueError, match=message):
        flexor.attention(**{"query": QUERY, "key": KEY, "value": VALUE, **changed})


@pytest.mark.parametrize("dtype", FLOATS)
def test_rms_norm_and_gelu_are_pytorchs(dtype):
    x, scale = values(dtype, 2, 3, 4), values(dtype, 3, 4)
    for op, arrays, settings, theirs in [
        (flexor.rms_norm, [x], {}, lambda x: layers.rms_norm(x, [4], eps=1e-6)),
        (flexor.rms_norm, [x[:0], scale[0]], {}, lambda x, scale: layers.rms_norm(x, [4], scale, 1e-6)),
        (flexor.rms_norm, [x[0, 0], scale[0]], {}, lambda x, scale: layers.rms_norm(x, [4], scale, 1e-6)),
        (
            flexor.rms_norm,
            [x, scale],
            {"axis": (1, 2), "epsilon": 0.5},
            lambda x, s: layers.rms_norm(x, [3, 4], s, 0.5),
        ),
        (flexor.rms_norm, [x, scale[:, 0]], {"axis": 1}, lambda x, s: layers.rms_norm(x.mT, [3], s, 1e-6).mT),
        (flexor.gelu, [x], {"approximate": True}, lambda x: layers.gelu(x, approximate="tanh")),
        (flexor.gelu, [x], {"approximate": False}, layers.gelu),
    ]:
        given = [wide(each) for each in arrays]
        want = theirs(*given)
        for got in each_way(op, *arrays, **settings):
            assert_close(got, want.detach(), x)
        slopes = flexor.grad(lambda own, op=op, settings=settings: op(*own, **settings).sum())(arrays)
        for got, slope in zip(slopes, torch.autograd.grad(want.sum(), given), strict=True):
            assert_close(got, slope, x)


def test_rms_norm_and_gelu_are_tensorflows_and_jaxs():
    x, scale = floats(3, 37), floats(37)
    assert_close(flexor.rms_norm(x, scale), keras.ops.rms_normalization(x, scale, epsilon=1e-6), x)
    for want in tf.nn.gelu(x, approximate=True), jax.nn.gelu(x):
        assert_close(flexor.gelu(x, approximate=True), want, x)
    with pytest.raises(ValueError, match=r"scale has the shape \[3\], whose axis 0 must have the size 37"):
        flexor.rms_norm(x, scale[:3])
