"""Each weight is held once, whatever reads it, and reads the same in every form."""

import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import models
from support.command import BUILD, execute
from support.data import floats

pytestmark = pytest.mark.kernels

# Runs some code on a model's path, and prints the private memory that this took, and the peak, in bytes.
MEASURE = """
import sys, ml_dtypes, numpy as np, flexor
def memory(field): return next(int(line.split()[1]) << 10 for line in open("/proc/self/status") if field in line)
flexor.set_threads(1)
open("/proc/self/clear_refs", "w").write("5")
start, private = memory("VmRSS"), memory("RssAnon")
exec(sys.argv[2])
print(memory("RssAnon") - private, memory("VmHWM") - start)
"""
FIXED_COST = 5 << 20


def assert_held(path, calls, most, load="model = flexor.load(sys.argv[1])"):
    environment = {name: value for name, value in os.environ.items() if name != "FLEXOR_CHECK_SHAPES"}
    steady, peak = map(
        int, execute(sys.executable, "-c", MEASURE, path, f"{load}\n{calls}", env=environment).stdout.split()
    )
    assert max(steady, peak) < most + FIXED_COST


def save(path, weights, spec, **functions):
    module = tf.Module()
    module.w = tf.Variable(weights, name="w")
    signatures = {
        name: tf.function(lambda x, f=f: {"y": f(x, module.w)}, autograph=False).get_concrete_function(spec)
        for name, f in functions.items()
    }
    tf.saved_model.save(module, str(path), signatures)
    return path


def rows(width):
    return tf.TensorSpec([None, width], name="x")


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4 * np.abs(wanted).max())


def product(x, w):
    return x @ w


def by_transposed(x, w):
    return tf.matmul(x, w, transpose_b=True)


def lookup(x, w):
    return tf.gather(w, tf.cast(x[:, 0] > 0, tf.int32) * (w.shape[0] - 1))


def tied(x, w):
    return lookup(x, w) @ tf.transpose(w)


@pytest.mark.parametrize(
    ("shape", "use"),
    [
        ((2048, 8192), product),
        ((2048, 8191), product),
        ((8191, 2048), by_transposed),
        ((8191, 2048), tied),
        ((2048, 128, 64), lambda x, w: tf.einsum("ab,bcd->acd", x, w)),
    ],
)
def test_a_dense_weight_is_held_once_even_at_the_peak(tmp_path, shape, use):
    weights = floats(*shape)
    save(tmp_path, weights, rows(2048), serving_default=use)
    assert_held(tmp_path, "model(x=np.ones((1, 2048), 'f'))", 1.1 * weights.nbytes)
    x = floats(3, 2048)
    close(flexor.load(tmp_path)(x=x)["y"], use(tf.constant(x), tf.constant(weights)))


# Python gives each signature a model of its own, so this goes through the C API.
LOAD_IN_C = f"""
import ctypes
c, model, signature = ctypes.CDLL("{BUILD}/libflexor.so"), ctypes.c_void_p(), ctypes.c_void_p()
none, zero = ctypes.c_void_p(), ctypes.c_size_t()
assert not c.fx_model_load(sys.argv[1].encode(), none, ctypes.byref(model))
def prepare(name):
    assert not c.fx_model_select(model, name, zero, none, zero, none, ctypes.byref(signature))
    assert not c.fx_signature_prepare(signature)
"""


@pytest.mark.parametrize("order", [list, reversed])
def test_further_signatures_take_no_copy(tmp_path, order):
    weights = floats(8191, 2048)
    uses = {"lookup": lookup, "logits": by_transposed, "both": tied, "scaled": lambda x, w: 2 * by_transposed(x, w)}
    save(tmp_path, weights, rows(2048), **uses)
    calls = [f"prepare(b'{name}')" for name in order(uses)] * 2
    assert_held(tmp_path, "; ".join(calls), 1.1 * weights.nbytes, LOAD_IN_C)


def frozen(weights, shape=None):
    with tf.Graph().as_default() as graph:
        product = tf.matmul(models.v1.placeholder(tf.float32, shape, "x"), tf.constant(weights), name="product")
        tf.nn.relu(product, name="y")
    return graph.as_graph_def()


def test_further_ranks_of_a_frozen_graph_take_no_copy(tmp_path):
    weights = floats(2048, 4096)
    path = models.write(tmp_path / "graph.pb", frozen(weights))
    assert_held(path, "for rank in range(1, 6): model(x=np.ones((1,) * rank + (2048,), 'f'))", 1.1 * weights.nbytes)


def test_a_constant_that_two_functions_hold_is_held_once(tmp_path):
    weights = floats(2048, 2048)
    first, second = (tf.function(lambda x, k=k: x @ weights + k, autograph=False) for k in (1, 2))
    save(tmp_path, 0.0, rows(2048), serving_default=lambda x, _: first(x) * second(x))
    assert_held(tmp_path, "model(x=np.ones((1, 2048), 'f'))", 1.1 * weights.nbytes)
    x = floats(2, 2048)
    close(flexor.load(tmp_path)(x=x)["y"], (x @ weights + 1) * (x @ weights + 2))


@pytest.mark.parametrize("kind", ["int4", "int8", "bfloat16", "float16"])
def test_narrow_weights_take_at_most_twice_their_float32_size(tmp_path, kind):
    quantised = kind.startswith("int")
    network = keras.Sequential([keras.Input((2048,)), keras.layers.Dense(2048, dtype=None if quantised else kind)])
    if quantised:
        network.quantize(kind)
    network.export(tmp_path, input_signature=[rows(2048)], verbose=False)
    assert_held(tmp_path, "model(x=np.ones((1, 2048), 'f'))", 2 * 4 * 2048 * 2048 - FIXED_COST)
    x = floats(2, 2048)
    wanted = tf.cast(network(x), tf.float32)
    (found,) = flexor.load(tmp_path)(x=x).values()
    np.testing.assert_allclose(np.float32(found), wanted, atol=0.02 * np.abs(wanted).max())


USES = {
    "product": product,
    "transposed": by_transposed,
    "lookup": lookup,
    "tied": tied,
    "itself": lambda x, w: w.read_value(),
    "derived": lambda x, w: x @ (w * w - tf.reduce_mean(w, 0)),
    "pieces": lambda x, w: sum(x @ piece for piece in tf.split(w, 3, 1)),
    "sized by data": lambda x, w: tf.boolean_mask(w, w[:, 0] > 0),
    "spread scales": lambda x, w: x @ ((w - tf.gather(w[:7], tf.range(777) // 111)) * tf.tile(w[:3], [259, 1])),
    "long chain": lambda x, w: x @ sum([w] * 150),
}


@pytest.fixture(scope="module")
def many_uses(tmp_path_factory):
    weights = np.random.default_rng(0).standard_normal((777, 777), np.float32)
    functions = {name.replace(" ", "_"): use for name, use in USES.items()}
    return save(tmp_path_factory.mktemp("uses"), weights, rows(777), **functions), weights


def test_each_use_of_a_weight_gives_tensorflows_result(many_uses):
    path, weights = many_uses
    x = floats(3, 777)
    for name, use in USES.items():
        close(flexor.load(path, name.replace(" ", "_"))(x=x)["y"], use(tf.constant(x), tf.Variable(weights)))


def test_a_packed_weight_is_read_written_and_copied(tmp_path):
    weights, x = floats(700, 900), floats(2, 700)
    model = flexor.load(save(tmp_path, weights, rows(700), serving_default=product))
    close(model(x=x)["y"], x @ weights)
    close(pickle.loads(pickle.dumps(model))(x=x)["y"], x @ weights)
    close(flexor.function(lambda x: model(x=x)["y"])(x), x @ weights)
    shutil.rmtree(tmp_path)
    (variable,) = model.variables.values()
    np.testing.assert_array_equal(variable.numpy(), weights)
    variable.assign(2 * weights)
    with ThreadPoolExecutor(2) as threads:
        for found in threads.map(lambda _: model(x=x)["y"], range(4)):
            close(found, 2 * x @ weights)


def test_a_weight_that_cannot_be_computed_fails_only_the_run_that_reaches_it(tmp_path):
    def use(x, w):
        return tf.cond(x[0, 0] > 0, lambda: x @ (2 * tf.gather(w, tf.range(1, 65))), lambda: x @ w)

    weights, x = floats(64, 64), np.ones((1, 64), np.float32)
    model = flexor.load(save(tmp_path, weights, rows(64), serving_default=use))
    close(model(x=-x)["y"], -x @ weights)
    with pytest.raises(flexor.InputError, match=r"Gather.*64"):
        model(x=x)


def test_a_weight_that_cannot_be_computed_is_not_taken_out_of_its_loop(tmp_path):
    def use(x, w):
        return tf.while_loop(lambda s: s[0, 0] < 0, lambda s: [s + tf.gather(w, [99]) * x], [x])[0]

    x = np.ones((1, 48), np.float32)
    model = flexor.load(save(tmp_path, floats(48, 48), rows(48), serving_default=use))
    close(model(x=x)["y"], x)
    with pytest.raises(flexor.InputError, match=r"Gather.*99"):
        model(x=-x)


def test_a_large_constant_of_the_wrong_size_is_refused(tmp_path):
    graph = frozen(floats(64, 64), [None, 64])
    next(node for node in graph.node if node.op == "Const").attr["value"].tensor.tensor_content += b"more"
    with pytest.raises(flexor.ModelError, match=r"float32 \[64, 64\] has 16388 bytes"):
        flexor.load(models.write(tmp_path / "graph.pb", graph))(x=floats(1, 64))
