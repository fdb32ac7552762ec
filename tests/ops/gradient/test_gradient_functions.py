"""`grad`, `value_and_grad` and `GradientTape`, on arrays, variables and loaded models."""

import gc

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.gradients import check_differences, loaded, normal

X, W = normal(4, 3), normal(3, 3)


def energy(x, w):
    return flexor.reduce_sum(flexor.sin(x @ w))


def test_gradients_are_arranged_as_their_arguments():
    value, (by_x, by_weights) = flexor.value_and_grad(lambda x, p: energy(x, p["w"]), (0, 1))(X, {"w": W, "unused": X})
    np.testing.assert_allclose(value, np.sin(X @ W).sum())
    np.testing.assert_allclose(by_x, np.cos(X @ W) @ W.T)
    np.testing.assert_allclose(by_weights["w"], X.T @ np.cos(X @ W))
    np.testing.assert_array_equal(by_weights["unused"], 0 * X, strict=True)


def test_other_results_pass_beside_the_gradient():
    def cube(x):
        return x**3, {"double": 2 * x}

    assert flexor.grad(cube, has_aux=True)(2.0) == (12, {"double": 4})
    assert flexor.value_and_grad(cube, has_aux=True)(2.0) == ((8, {"double": 4}), 12)


def test_gradients_of_gradients():
    assert flexor.grad(flexor.grad(flexor.grad(lambda x: x**4)))(2.0) == 48


def test_equal_values_have_gradients_of_their_own():
    @flexor.function
    def gradients(x):
        first, second = flexor.sin(x), flexor.sin(x)
        by_first = flexor.GradientTape().gradient(first * 3 + second, first)
        return by_first, flexor.grad(lambda y: y * x)(x), flexor.grad(lambda y: y * 2.0)(2.0)

    assert gradients(np.float32(5)) == (3, 5, 2)


def test_a_source_counts_its_uses_before_and_after_set_shape():
    @flexor.function
    def gradient(x):
        before = x * 2
        x.set_shape([4, 3])
        return flexor.GradientTape().gradient(before + x, x)

    np.testing.assert_array_equal(gradient(X), np.full_like(X, 3))


def test_stop_gradient():
    assert flexor.grad(lambda x: x * flexor.stop_gradient(x))(3.0) == 3


def test_one_trace_serves_every_way_to_broadcast():
    gradients = flexor.function(flexor.grad(lambda x, y: flexor.reduce_sum(x * y), (0, 1)))
    for first, second in [(3, 3), (1, 3), (3, 1), (1, 1), (0, 1)]:
        x, y = normal(first), normal(second, seed=1)
        by_x, by_y = gradients(x, y)
        np.testing.assert_allclose(by_x, y.sum(keepdims=True) if first == 1 else y + 0 * x, strict=True)
        np.testing.assert_allclose(by_y, x.sum(keepdims=True) if second == 1 else x + 0 * y, strict=True)
    assert gradients.trace_count == 1


def test_equal_maxima_share_a_segments_gradient():
    gradient = flexor.grad(lambda x: flexor.unsorted_segment_max(x, [0, 0, 0], 1)[0])
    assert gradient(np.array([2.0, 2, 1])).tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("kind", ["sum", "mean", "prod", "max", "logsumexp", "softmax"])
def test_segments_that_gather_weigh_and_fill(kind):
    def reduce(data, weights, fill):
        filled = {} if kind == "softmax" else {"fill": fill}
        op = getattr(flexor, f"segment_{kind}")
        return [op(data, [2, 0, -1, 2, 0], 4, indices=[1, 1, 0, 3, 2], weights=weights, **filled)]

    check_differences(reduce, [X, normal(5), 0.5])


def test_a_variable_counts_every_read():
    w = flexor.Variable(W)

    def loss(w, xs):
        last = flexor.scan(
            lambda h, x: flexor.cond(x[0, 0] > 0, lambda: flexor.sin(h @ w), lambda: h + x), xs, xs[0] @ w
        )
        return energy(last, w)

    @flexor.function
    def step(xs):
        with flexor.GradientTape() as tape:
            value = loss(w, xs)
        w.assign_sub(tape.gradient(value, w))
        return tape.gradient(value, [w, w])

    xs = normal(6, 4, 3)
    expected = flexor.grad(loss)(W, xs)
    np.testing.assert_allclose(flexor.grad(loss)(w, xs), expected)
    np.testing.assert_allclose(step(xs), [expected] * 2)
    np.testing.assert_allclose(w.numpy(), W - expected)


class Recurrent(tf.Module):
    def __init__(self):
        self.kernel, self.table = tf.Variable(W, name="kernel"), tf.Variable(X, name="table")

    @tf.function(input_signature=[tf.TensorSpec([None, 2], tf.int32, "ids")])
    def __call__(self, ids):
        rows = tf.gather(self.table, ids)
        return {"loss": tf.reduce_sum(tf.scan(lambda h, x: tf.tanh(h @ self.kernel + x), rows) ** 2)}


def test_a_loaded_model_is_trained_further(tmp_path):
    theirs, ids = Recurrent(), np.array([[0, 1], [3, 3], [1, 0]], "int32")
    tf.saved_model.save(theirs, tmp_path, theirs.__call__)
    model = flexor.load(tmp_path)
    model(ids=ids)

    @flexor.function
    def step(ids):
        gradients = flexor.grad(lambda _: model(ids=ids)["loss"])(model.variables)
        for name, variable in model.variables.items():
            variable.assign_sub(0.1 * gradients[name])

    for _ in range(2):
        step(ids)
        with tf.GradientTape() as tape:
            loss = theirs(ids)["loss"]
        for variable, gradient in zip(theirs.variables, tape.gradient(loss, theirs.variables), strict=True):
            variable.assign_sub(0.1 * tf.convert_to_tensor(gradient))
        np.testing.assert_allclose(model(ids=ids)["loss"], theirs(ids)["loss"])

    kernel = flexor.load(tmp_path).variables["kernel"]
    gc.collect()
    np.testing.assert_array_equal(kernel.numpy(), W)


def test_an_op_with_no_gradient_is_named():
    model = loaded(lambda x: tf.unique(x, name="distinct").y, [X[0]], False)
    with pytest.raises(flexor.UnsupportedError, match="gradient of Unique 'distinct'"):
        flexor.grad(lambda x: flexor.reduce_sum(model(x)[0]))(X[0])
    assert flexor.grad(lambda x: flexor.stop_gradient(model(x)[0])[0] * x[1])(X[0]).tolist() == [0, X[0, 0], 0]


def test_a_gradient_is_not_lost_in_an_encoded_ragged_tensor():
    model = loaded(lambda x: tf.map_fn(tf.sin, tf.RaggedTensor.from_row_lengths(x, [1, 2])).values, [X[0]], False)
    with pytest.raises(flexor.UnsupportedError, match="gradient of RaggedTensorFromVariant"):
        flexor.grad(lambda x: flexor.reduce_sum(model(x)[0]))(X[0])


def tape_gradient(*arguments):
    return flexor.function(lambda x: flexor.GradientTape().gradient(*(each(x) for each in arguments)))(X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flexor.grad(flexor.sin)(X), "must return a scalar"),
        (lambda: flexor.grad(lambda x: (x, x))(1.0), "must return a scalar"),
        (lambda: flexor.grad(flexor.sin, has_aux=True)(1.0), "must return a pair"),
        (lambda: flexor.grad(flexor.sin, 1)(1.0), "argnums is 1"),
        (lambda: flexor.grad(lambda x: flexor.cast(x, "float32"))(np.int32(1)), "a source must be floats.* not int32"),
        (lambda: flexor.grad(flexor.argmax)(X[0]), "must be floats.* not int64"),
        (lambda: tape_gradient(flexor.sin, lambda _: X), "must be a traced value"),
        (lambda: tape_gradient(flexor.sin, lambda x: x, lambda x: x[0]), r"shape \[x.1\] where \[x.0, x.1\]"),
        (flexor.GradientTape, "inside a flexor.function"),
    ],
)
def test_misuse_is_explained(call, message):
    with pytest.raises(flexor.Error, match=message):
        call()
