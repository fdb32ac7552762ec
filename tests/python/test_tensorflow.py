"""Ops, functions and models as TensorFlow's own ops: under its tapes, in its graphs, under XLA, and in Keras."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from support.gradients import normal
from support.harness import load_graph
from support.tensorflow_derivatives import assert_close, in_graph, second_order, tangents

X, W, IDS = normal(4, 3), normal(3, 3), np.array([2, 0, 2, 0])


def recurrent(x, w):
    return flexor.scan(lambda state, row: flexor.tanh(state @ w + row), x, x[:1])


def repeated(x, w):
    return flexor.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, flexor.sin(y @ w)), (0, x))[1]


def branching(x, w):
    return flexor.cond(flexor.reduce_sum(x * x) > 0, lambda: x @ w, lambda: flexor.sqrt(-1 - x * x))


def loaded_model():
    with tf.Graph().as_default() as graph:
        x, w = (tf.compat.v1.placeholder(tf.float64, [None, 3], name) for name in "xw")
        tf.identity(tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.tanh(y @ w)), (0, x))[1], "y")
    model = load_graph(graph.as_graph_def(), outputs="y")
    return lambda x, w: next(iter(model(x=x, w=w).values()))


CALLS = {
    "ops": lambda x, w: flexor.segment_max(flexor.matmul(x, w), IDS, 4, fill=w[0, 0]),
    "padding": lambda x, w: flexor.pad(flexor.gather(x, IDS), [[1, 0], [0, 0]], constant_values=w[0, 0]),
    "function": flexor.function(lambda x, w: flexor.stop_gradient(x) * flexor.segment_softmax(x @ w, IDS, 3)),
    "gradient": flexor.grad(lambda x, w: flexor.reduce_sum(flexor.sin(x @ w))),
    "scan": flexor.function(recurrent),
    "while": flexor.function(repeated),
    "cond": flexor.function(branching),
    "model": loaded_model(),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def tensors():
    return tf.constant(X), tf.constant(W)


def op_types(function):
    graph = function.get_concrete_function().graph.as_graph_def()
    return {node.op for node in [*graph.node, *(node for each in graph.library.function for node in each.node_def)]}


@every_call
def test_derivatives_are_flexors_own_eagerly_and_in_a_graph(call):
    def loss(x, w):
        return flexor.reduce_sum(flexor.tanh(call(x, w) / 4 + 0.5))

    def loss_of_gradients(x, w):
        return sum(flexor.reduce_sum(flexor.tanh(each / 4 + 0.5)) for each in flexor.grad(loss, (0, 1))(x, w))

    expected = [*flexor.grad(loss, (0, 1))(X, W), *flexor.grad(loss_of_gradients, (0, 1))(X, W)]
    assert_close(second_order(call)(*tensors()), expected)
    traced = in_graph(second_order(call), tensors(), sizes="open")
    assert_close(traced(*tensors()), expected)
    assert not any("PyFunc" in op for op in op_types(traced))


@pytest.mark.parametrize("name", ["ops", "cond", "scan"])
def test_tangents_and_jacobians_agree(name):
    def jacobians(x, w, **options):
        with tf.GradientTape(persistent=bool(options)) as tape:
            tape.watch([x, w])
            y = CALLS[name](x, w)
        return tape.jacobian(y, [x, w], **options)

    expected = jacobians(*tensors(), experimental_use_pfor=False)
    tangent = sum(np.tensordot(each, np.cos(x), 2) for each, x in zip(expected, (X, W), strict=True))
    assert_close(tangents(CALLS[name])(*tensors()), [tangent])
    assert_close(in_graph(tangents(CALLS[name]), tensors())(*tensors()), [tangent])
    if name == "ops":
        assert_close(jacobians(*tensors()), expected)
        assert_close(in_graph(jacobians, tensors())(*tensors()), expected)


@pytest.mark.parametrize("name", ["ops", "scan", "while", "cond", "model"])
def test_a_call_and_its_gradient_compile_under_xla(name):
    def step(x, w):
        with tf.GradientTape() as tape:
            tape.watch([x, w])
            y = CALLS[name](x, w)
        return y, *tape.gradient(y, [x, w])

    assert_close(in_graph(step, tensors(), jit_compile=True)(*tensors()), step(*tensors()))


def test_xla_takes_flexors_gradient_of_a_loop_or_refuses_it():
    slopes = flexor.grad(lambda x, w: flexor.reduce_sum(recurrent(x, w)), (0, 1))
    assert_close(in_graph(slopes, tensors(), jit_compile=True)(*tensors()), slopes(X, W))
    nested = flexor.grad(lambda x, w: flexor.reduce_sum(flexor.scan(lambda y, _: repeated(y, w), x, x)))
    assert_close([in_graph(nested, tensors())(*tensors())], [nested(X, W)])
    with pytest.raises(tf.errors.InvalidArgumentError, match="TensorListResize"):
        in_graph(nested, tensors(), jit_compile=True)(*tensors())


@pytest.mark.parametrize("seed", [None, 1])
def test_random_numbers_are_new_on_each_call(seed):
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def run(x):
        return flexor.random.dropout(x, 0.5, seed), flexor.random.normal(tf.shape(x), seed=seed)

    assert all(np.any(first != second) for first, second in zip(run(tf.ones(64)), run(tf.ones(64)), strict=True))


def test_a_graph_of_tensorflow_1_runs_and_differentiates():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, w = tf.compat.v1.placeholder(tf.float64, [None, 3]), tf.Variable(W)
        y = CALLS["ops"](CALLS["while"](x, w), w)
        gradients = tf.gradients(y, [x, w])
        session.run(w.initializer)
        found = session.run(gradients, {x: X})
    assert_close(found, flexor.grad(lambda x, w: flexor.reduce_sum(CALLS["ops"](repeated(x, w), w)), (0, 1))(X, W))


def test_a_node_keeps_only_what_its_gradient_needs():
    x, ids = tf.ones([1000, 1000]), np.zeros(1000, int)
    with tf.GradientTape() as tape:
        tape.watch(x)
        rows = x * 2
        total, before = flexor.segment_sum(rows, ids), sys.getrefcount(rows)
        total += flexor.square(rows)[:1] * 0
    assert (before, sys.getrefcount(rows)) == (2, 3)
    ids += 5
    assert_array_equal(tape.gradient(total, x), x * 2)


def test_a_gradient_is_refused_after_a_variable_has_changed():
    scale, x = flexor.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = flexor.function(lambda x: x * scale)(x)
    assert tape.gradient(y, x) == 2
    scale.assign(5)
    with pytest.raises(flexor.InputError, match="assigned since the call"):
        tape.gradient(y, x)


@pytest.mark.parametrize("op", ["segment_max", "segment_min", "unsorted_segment_max", "segment_argmax"])
def test_nan_and_infinities_are_as_in_flexor(op):
    data, ids = np.float32([np.nan, 1, 1, np.nan, -np.inf, np.inf, 2]), np.int32([0, 0, 1, 1, 2, 3, -1])
    found = tf.function(lambda data: getattr(flexor, op)(data, ids, 5))(data)
    assert_array_equal(found, getattr(flexor, op)(data, ids, 5))


def test_the_first_of_equals_wins_a_pool_and_a_step_has_a_slope_of_zero():
    def call(x):
        return flexor.max_pool(x, 2, 1), flexor.floor(x)

    x = [tf.ones([1, 3, 1], tf.float64)]
    assert_close(in_graph(second_order(call), x)(*x), second_order(call)(*x))


def test_sizes_may_be_computed_and_ranks_unknown():
    @tf.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec([None], tf.string)])
    def run(x, words):
        count = tf.shape(words)[0]
        return (
            flexor.reduce_sum(flexor.function(lambda x: x * 2)(x)),
            flexor.gather(flexor.concat([words, ["c"]]), flexor.range(count, -1, -1)),
            flexor.ones([count, 1]),
        )

    assert [x.numpy().tolist() for x in run([[1, 2]], ["a", "b"])] == [6, [b"c", b"b", b"a"], [[1], [1]]]


def test_known_ids_give_a_static_shape():
    traced = tf.function(lambda x: flexor.segment_sum(x, IDS)).get_concrete_function(tf.TensorSpec([4, None]))
    assert traced.output_shapes.as_list() == [3, None]


def test_a_signature_takes_tensor_specs(tmp_path):
    specs = [{"rows": tf.TensorSpec([None, 3], tf.float64)}, tf.TensorSpec(None, tf.int64, "groups")]
    pool = flexor.function(lambda batch, ids: flexor.segment_sum(batch["rows"], flexor.reshape(ids, [-1])), specs)
    expected = flexor.segment_sum(X, IDS)
    assert_close([pool({"rows": X}, IDS), tf.function(pool)({"rows": X}, IDS)], [expected] * 2)
    flexor.save(pool, tmp_path)
    assert set(flexor.load(tmp_path).inputs) == {"batch['rows']", "groups"}
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(pool, input_signature=[{"rows": tf.TensorSpec([None, None], tf.float64)}, specs[1]])(
            {"rows": X[:, :2]}, IDS
        )
    with pytest.raises(flexor.InputError, match="one name"):
        flexor.function(lambda x, y: x, [tf.TensorSpec([], name="y"), tf.TensorSpec([])])(1.0, 2.0)
    with pytest.raises(flexor.InputError, match=r"tf\.TensorSpec for each"):
        flexor.function(lambda x: x, [tf.RaggedTensorSpec([None, None])])


def test_autograph_leaves_flexors_python_alone(monkeypatch, caplog):
    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")

    @tf.function
    def run(x):
        return flexor.grad(lambda x: flexor.reduce_sum(x * x) if x.ndim else x)(flexor.function(lambda x: x + 1)(x))

    assert run(tf.ones(1)).numpy() == [4] and "AutoGraph" not in caplog.text


def test_a_print_happens_on_every_call(capfd):
    @flexor.function
    def noisy(x):
        flexor.cond(x > 0, lambda: (flexor.print("positive", x), 0)[1], lambda: 0)
        return x

    run = tf.function(lambda x: (noisy(x), x)[1])
    for x in 1, -1, 2:
        run(tf.constant(x))
    assert capfd.readouterr().out == "positive 1\npositive 2\n"


def test_what_would_go_stale_in_a_graph_is_refused():
    scale, theirs, x = flexor.Variable(2.0, name="scale"), tf.Variable(2.0, name="theirs"), tf.ones(1)
    closure = flexor.function(lambda x: x * theirs)
    closure(x)
    for call, name in [(flexor.function(lambda x: x * scale), "scale"), (closure, "theirs")]:
        with pytest.raises(flexor.UnsupportedError, match=f"variable '{name}"):
            tf.function(call)(x)
    ids = flexor.Variable([0])
    with pytest.raises(flexor.Error):
        tf.function(lambda x: flexor.gather(x, ids))(x)


def test_a_models_weights_become_constants(tmp_path):
    weights = flexor.Variable(W, name="weights")
    flexor.save(flexor.function(lambda x: x @ weights, [flexor.Spec("float64", (None, 3))]), tmp_path)
    model = flexor.load(tmp_path)
    assert_allclose(tf.function(lambda x: model(x=x)["output_0"])(X), X @ W)
    with pytest.warns(UserWarning, match="will not see changes"):
        model.variables["weights"].assign(2 * W)
    with pytest.raises(flexor.UnsupportedError, match="variable 'weights'"):
        tf.function(lambda x: model(x=x))(X)


def test_a_models_random_numbers_are_new_on_each_call_and_its_string_ops_are_refused():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None], "x")
        tf.add(x, tf.random.uniform(tf.shape(x), seed=1), "noisy")
        tf.strings.as_string(x, name="text")
    noisy, text = (load_graph(graph.as_graph_def(), outputs=name) for name in ("noisy", "text"))
    twice = tf.function(lambda x: [*noisy(x=x).values(), *noisy(x=x).values()])
    assert len(np.unique([twice(tf.zeros(2)), twice(tf.zeros(2))])) == 8
    with pytest.raises(flexor.UnsupportedError, match=r"AsString 'text'.*py_function"):
        tf.function(lambda x: text(x=x))(tf.zeros(2))


class Pool(keras.layers.Layer):
    mix = staticmethod(flexor.function(lambda x, w: flexor.tanh(x @ w)))

    def build(self, shape):
        self.kernel = self.add_weight((shape[-1], 2), keras.initializers.GlorotUniform(0))
        self.bias = self.add_weight((2,), "zeros")

    def call(self, x):
        return flexor.segment_max(flexor.add(self.mix(x, self.kernel), self.bias), IDS // 2, 2, axis=1)


def pooling_model():
    inputs = keras.Input((4, 3))
    return keras.Model(inputs, Pool()(inputs))


@pytest.mark.parametrize("how", [{}, {"jit_compile": True}], ids=["graph", "xla"])
def test_a_keras_model_trains_as_it_does_eagerly(how):
    x, y = normal(6, 4, 3), normal(6, 2, 2)
    models = pooling_model(), pooling_model()
    for model, options in zip(models, [how, {"run_eagerly": True}], strict=True):
        model.compile("sgd", "mse", **options)
        model.fit(x, y, batch_size=4, shuffle=False, verbose=0)
    assert models[0].output_shape == (None, 2, 2) and models[0].get_weights()[1].any()
    assert_close(models[0].get_weights(), models[1].get_weights())


@pytest.mark.slow
def test_what_is_saved_runs_in_tensorflow_alone_and_in_flexor_alone(tmp_path):
    model, x, root = pooling_model(), normal(2, 4, 3).astype("float32"), tf.Module()
    model.export(tmp_path / "keras", verbose=False)
    specs = [tf.TensorSpec([None, 3], tf.float64, name) for name in "xw"]
    root.run = tf.function(lambda x, w: {name: call(x, w) for name, call in CALLS.items()}, input_signature=specs)
    tf.saved_model.save(root, tmp_path / "calls", root.run)
    expected = {name: call(X, W) for name, call in CALLS.items()}
    np.savez(tmp_path / "arrays", x=X, w=W, batch=x, pooled=model(x), **expected)
    start = "import sys, numpy as np; sys.modules[{!r}] = None; arrays = np.load('arrays.npz'); "
    check = "; [np.testing.assert_allclose(found[name], arrays[name], atol=1e-6) for name in found]"
    for code in [
        start.format("flexor") + "import tensorflow as tf; load = tf.saved_model.load; model = load('keras'); "
        "found = load('calls').run(arrays['x'], arrays['w']) | {'pooled': model.serve(arrays['batch'])}",
        start.format("tensorflow") + "import flexor; model = flexor.load('keras'); "
        "found = flexor.load('calls')(x=arrays['x'], w=arrays['w']); "
        "(found['pooled'],) = model(dict.fromkeys(model.inputs, arrays['batch'])).values()",
    ]:
        subprocess.run([sys.executable, "-c", code + check], check=True, cwd=tmp_path)
