"""Weights that are narrow in a file stay so in memory, and give TensorFlow's results."""

import os
import sys

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data, narrow_keras
from support.command import execute, json_of
from support.harness import Cancellation
from support.passes import assert_passes_keep_results, steps_of
from support.tracing import save_traced

pytestmark = pytest.mark.kernels

SUMS = Cancellation(3000, "a product sums terms of both signs")
K, N = 136, 130


def codes(*shape, dtype="int8"):
    limits = np.iinfo(dtype)
    return tf.constant(data.random.integers(limits.min, limits.max + 1, shape).astype(dtype))


def scales(*shape):
    return data.floats(*shape, low=0.002, high=0.01)


def wide(x):
    return tf.cast(x, "float32")


def halves(dtype, *shape):
    return tf.constant(data.array(data.floats(*shape, low=-1, high=1), dtype))


def nibbles(packed, axis, order=1):
    low, high = tf.bitwise.bitwise_and(packed, 15), tf.bitwise.right_shift(packed, 4)
    if packed.dtype == tf.int8:
        low = tf.where(low < 8, low, low - 16)
    shape = list(packed.shape)
    shape[axis] *= 2
    return tf.reshape(tf.stack([low, high][::order], axis + 1), shape)


def by_groups(table, size, axis=0):
    return tf.gather(table, np.arange(K) // size, axis=axis)


def dequantised(mode, dtype, axis=None):
    low, high = (-1.0, 0.7) if axis is None else (-100 * scales(N), 100 * scales(N))
    return tf.quantization.dequantize(tf.bitcast(codes(K, N, dtype=dtype), f"q{dtype}"), low, high, mode, axis=axis)


NARROW = {
    "bfloat16": lambda: wide(halves("bfloat16", K, N)),
    "float16": lambda: wide(halves("float16", K, N)),
    "float16, transposed": lambda: tf.transpose(wide(halves("float16", N, K))),
    "rounded to bfloat16": lambda: wide(tf.cast(data.floats(K, N, low=-1, high=1), "bfloat16")),
    "one scale": lambda: 0.01 * wide(codes(K, N)),
    "a divisor for each column": lambda: wide(codes(K, N)) / (1 / scales(N)),
    "scaled, then transposed": lambda: tf.transpose(wide(codes(N, K)) * scales(N, 1)),
    "zero points": lambda: wide(tf.cast(codes(K, N, dtype="uint8"), "int32") - np.arange(N)) * scales(N),
    "groups by a reshape": lambda: tf.reshape(wide(codes(17, 8, N)) * scales(17, 1, N) + scales(N), [K, N]),
    "groups of two sizes": lambda: (wide(codes(K, N)) - by_groups(scales(5, N), 32)) * by_groups(scales(3, N), 48),
    "groups in columns": lambda: tf.transpose(wide(codes(N, K)) * by_groups(scales(N, 9), 16, 1)),
    "scaled in bfloat16": lambda: wide(tf.cast(codes(K, N), "bfloat16") * tf.cast(scales(N), "bfloat16")),
    "scaled in float16": lambda: wide(tf.cast(codes(K, N), "float16") * tf.cast(scales(N), "float16")),
    "nibbles of rows": lambda: wide(nibbles(codes(K // 2, N), 0)) * scales(N),
    "nibbles of columns": lambda: wide(nibbles(codes(K, N // 2, dtype="uint8"), 1)) * scales(N),
    "nibbles, transposed": lambda: tf.transpose(wide(nibbles(codes(N, K // 2), 1))) / 8,
    "nibbles of columns, transposed": lambda: tf.transpose(wide(nibbles(codes(N // 2, K), 0))) / 8,
    "high nibbles first": lambda: wide(nibbles(codes(K // 2, N), 0, -1)) / 8,
    "reversed": lambda: wide(codes(K, N)[::-1]) / 128,
    "Dequantize": lambda: dequantised("MIN_COMBINED", "uint8"),
    "Dequantize from the least": lambda: dequantised("MIN_FIRST", "int8"),
    "Dequantize by columns": lambda: dequantised("SCALED", "int8", 1),
}
WIDE = {
    "a scale for each element": lambda: wide(codes(K, N)) * scales(K, N),
    "groups of three": lambda: wide(codes(K, N)) * by_groups(scales(46, N), 3),
    "a divided scale": lambda: 1 / (wide(codes(K, N)) + 200),
    "squared": lambda: tf.square(wide(codes(K, N)) / 128),
}


def made_alike(make):
    """Each trace gets the same constants."""
    data.reseed()
    return make()


@pytest.mark.parametrize("name", [*NARROW, *WIDE])
def test_a_product_reads_the_narrow_weight(tmp_path, name):
    bias = data.floats(N)

    def layer(x):
        return tf.nn.relu(x @ made_alike((NARROW | WIDE)[name]) + bias)

    cases = [(data.floats(rows, K),) for rows in (0, 1, 3, 41)] + [(data.floats(2, K + 1),)]
    assert_passes_keep_results(layer, cases, SUMS, x=[None, None])
    assert steps_of(tmp_path, layer, x=[None, K]) == ["narrow_matmul" if name in NARROW else "matmul"]


def test_a_product_of_bytes_is_exact(tmp_path):
    def product(x):
        return tf.matmul(x, made_alike(lambda: codes(N, K)), transpose_b=True, output_type="int32")

    cases = [(codes(rows, K).numpy(),) for rows in (0, 1, 9)] + [(np.full((2, K), -128, "int8"),)]
    assert_passes_keep_results(product, cases, x=("int8", [None, K]))
    assert "narrow_matmul" in steps_of(tmp_path, product, x=("int8", [None, K]))


def test_larger_integers_are_not_taken_for_bytes():
    def product(x):
        return (tf.cast(x, "int32") * 3) @ tf.cast(made_alike(lambda: codes(K, N)), "int32")

    assert_passes_keep_results(product, [(codes(3, K).numpy(),)], x=("int8", [None, K]))


def test_products_of_one_operand_are_one_step(tmp_path):
    def gated(x):
        data.reseed()
        gate, up, other = (NARROW[name]() for name in ("bfloat16", "nibbles of rows", "one scale"))
        return tf.concat([tf.sigmoid(x @ gate) * (x @ up), x @ other + 1], 1)

    assert_passes_keep_results(gated, [(data.floats(rows, K),) for rows in (0, 2, 300)], SUMS, x=[None, K])
    assert steps_of(tmp_path, gated, x=[None, K]).count("narrow_matmul") == 1


TABLES = {
    "bfloat16": lambda rows: wide(halves("bfloat16", rows, K)),
    "a scale for each row": lambda rows: wide(codes(rows, K)) * scales(rows, 1),
    "a scale for each column": lambda rows: (wide(codes(rows, K)) - 3) * scales(1, K),
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("tied", [False, True])
def test_a_gather_widens_only_its_rows(tmp_path, monkeypatch, name, tied):
    rows = 6000

    def lookup(ids):
        table = made_alike(lambda: TABLES[name](rows))
        found = tf.gather(table, ids)
        return tf.matmul(tf.reshape(found, [-1, K]), table, transpose_b=True) if tied else found

    for shape, cases in ([None, None], [[[0, rows - 1], [7, 7]], [[]], [[rows]], [[-1]]]), ([], [5]):
        assert_passes_keep_results(lookup, [(np.int32(ids),) for ids in cases], SUMS, ids=("int32", shape))
    if not (tied and name == "a scale for each column"):  # which varies along the sum
        path = save_traced(tmp_path, lookup, ids=("int32", [None]))
        monkeypatch.delenv("FLEXOR_CHECK_SHAPES", raising=False)  # whose replay widens everything
        limit = path.stat().st_size * 2 + 800_000
        assert limit < path.stat().st_size + rows * K * 4
        assert flexor.load(path, outputs="out", memory_limit=limit)(ids=[1, 2])["out"].any()


def test_a_packed_variable_can_be_read_and_changed(tmp_path):
    module = tf.Module()
    module.packed = tf.Variable(codes(K, N // 2), name="packed")
    serve = tf.function(lambda x: {"out": x @ wide(nibbles(module.packed.read_value(), 1))})
    tf.saved_model.save(module, tmp_path, serve.get_concrete_function(tf.TensorSpec([None, K])))
    model, x = flexor.load(tmp_path), np.eye(K, dtype="float32")
    assert (model(x=x)["out"] == serve(x)["out"].numpy()).all()
    (variable,) = model.variables.values()
    assert (variable.numpy() == module.packed.numpy()).all()
    variable.assign(module.packed.assign(codes(K, N // 2)).numpy())
    assert (model(x=x)["out"] == serve(x)["out"].numpy()).all()


# Each has the error that is allowed, as a share of the largest result. Where activations are rounded, a difference in
# the last bit of a sum can move one by a whole step. TensorFlow also rounds the partial sums of a product of bfloat16.
MODES = {
    "bfloat16": 5e-2,
    "float16": 3e-3,
    "mixed_bfloat16": 5e-2,
    "int8": 1e-2,
    "int8 weights": 1e-5,
    "int4": 1e-5,
    "int4 by column": 1e-5,
    "mixed_bfloat16, int4": 5e-2,
}
QUICK = ["bfloat16", "int8", "int4"]


@pytest.fixture(scope="module")
def exported_on_jax(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jax")
    execute(sys.executable, narrow_keras.__file__, folder, *QUICK, env={**os.environ, "KERAS_BACKEND": "jax"})
    return folder


def check_keras(folder, mode, monkeypatch):
    reference, model = tf.saved_model.load(folder / mode), flexor.load(folder / mode)
    for shape in (1, 1), (3, 11):
        ids = data.random.integers(0, narrow_keras.WORDS, shape, "int32")
        got, expected = model(ids=ids)["out"], reference.serve(ids)["out"].numpy()
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        got, expected = got.astype("float32"), expected.astype("float32")
        assert abs(got - expected).max() <= MODES[mode] * abs(expected).max()
    monkeypatch.delenv("FLEXOR_CHECK_SHAPES", raising=False)  # whose replay has steps too
    steps = [node["step"] for node in json_of("bench", folder / mode, "--profile", "--runs", "1")["profile"]]
    assert steps.count("narrow_matmul") == 4


@pytest.mark.parametrize("mode", [m if m in QUICK else pytest.param(m, marks=pytest.mark.slow) for m in MODES])
def test_keras_on_tensorflow(tmp_path, monkeypatch, mode):
    narrow_keras.export(tmp_path, mode)
    check_keras(tmp_path, mode, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("mode", QUICK)
def test_keras_on_jax(exported_on_jax, monkeypatch, mode):
    check_keras(exported_on_jax, mode, monkeypatch)
