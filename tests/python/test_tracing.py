import pickle
import threading
import traceback

import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from flexor import Spec
from support.data import f32, floats, i32, i64
from support.harness import load_graph


def traced(*specs):
    return flexor.function(
        input_signature=[Spec("float32", spec) if isinstance(spec, tuple) else spec for spec in specs]
    )


def test_a_masked_reshape_is_traced_once_with_its_formulas():
    shapes = []

    @traced(("batch", "time", 500), Spec("int64", ("batch",)))
    def trim(outputs, length):
        rows = flexor.boolean_mask(outputs, flexor.sequence_mask(length, outputs.shape[1]))
        padded = flexor.reshape(rows, (outputs.shape[0], flexor.reduce_max(length), 500))
        shapes.append(str(padded.shape))
        return padded

    for batch, time, length in [(2, 5, 3), (4, 7, 7), (1, 1, 0)]:
        x = floats(batch, time, 500)
        assert_array_equal(trim(x, length=[length] * batch), x[:, :length])
    assert (shapes, trim.trace_count) == (["(batch, max(length), 500)"], 1)
    with pytest.raises(ValueError, match=r"reshape.*cannot make \[2, 3, 500\] from \[5, 500\]"):
        trim(floats(2, 5, 500), i64([3, 2]))
    with pytest.raises(ValueError, match="batch is 2 in the input 'outputs', but 3 in 'length'"):
        trim(floats(2, 5, 500), i64([3, 3, 3]))
    with pytest.raises(ValueError, match=r"must be float32 \[batch, time, 500\], not float32 \[2, 5, 4\]"):
        trim(floats(2, 5, 4), i64([3, 3]))


def test_without_a_signature_it_traces_for_each_dtype_rank_and_plain_argument():
    scale = flexor.function(lambda x, by=2: {"y": x * by, "size": x.shape[0], "none": None})
    for size in (1, 3, 0):
        assert scale(np.ones(size))["size"] == size
    assert scale.trace_count == 1
    assert scale(i32([1]))["y"].dtype == np.int32
    assert scale(np.ones((2, 2)), by=3)["y"].tolist() == [[3, 3], [3, 3]]
    assert scale(np.ones(2), 2)["none"] is None
    assert scale.trace_count == 3


def test_it_traces_again_only_where_a_size_was_needed():
    @flexor.function
    def pick(x):
        return sum(x[:, i] for i in range(x.shape[1])) if x.shape[0] > 2 else -x

    for rows, columns, count in [(3, 2, 1), (9, 2, 1), (3, 4, 2), (1, 4, 3), (2, 7, 3), (5, 2, 3)]:
        x = floats(rows, columns)
        assert_allclose(pick(x), x.sum(1) if rows > 2 else -x, rtol=1e-5)
        assert pick.trace_count == count


def test_sizes_go_wherever_ints_do():
    @traced((1, 5), ("n", None), Spec("int32", ()))
    def build(a, b, k):
        n = b.shape[0]
        tiled = flexor.tile(a, [n, 1])
        weights = flexor.Variable(flexor.random.normal((tiled.shape[1], 2), seed=1))
        assert type(tiled.shape[1]) is int and weights.shape == (5, 2) and isinstance(n, flexor.Dim)
        assert str(flexor.zeros((2 * n + 1, k, n // 2)).shape) == "(2 * n + 1, k, n // 2)"
        assert tiled.shape[0] == n and (2 * n + 1).subs({"n": 3}) == 7
        return tiled @ weights / n, flexor.reshape(b, (k, -1)), b[n - 1, :k], flexor.range(n)

    b = floats(3, 4)
    product, reshaped, row, counted = build(floats(1, 5), b, 2)
    assert (product.shape, product.dtype, reshaped.shape, counted.tolist()) == ((3, 2), np.float32, (2, 6), [0, 1, 2])
    assert_array_equal(row, b[2, :2])


@pytest.mark.parametrize(
    "use",
    [
        lambda x: 1 - x / 2 + x**2 * -x,
        lambda x: (x // 2, x % 3, abs(x), 2**x),
        lambda x: (x > 0) & ~(x >= 2) | (x == 1) | (x != x) | (x < 1),
        lambda x: np.float32(2) * x + f32([1, 2, 3, 4]),
        lambda x: f32([[1, 2, 3]]) @ x @ x[0].T,
        lambda x: (x[1], x[-1, ::-2], x[..., None, 1:3], x[:, -2:, 0], x[()], x[5:]),
        lambda x: (x[[1, 0, 1]], x[x > 0], x[i32([1])]),
    ],
)
def test_operators_are_numpys(use):
    x = floats(2, 3, 4)
    for got, want in zip(*(tf.nest.flatten(call(x)) for call in (flexor.function(use), use)), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert_allclose(got, want, rtol=1e-4, atol=1e-4)


def test_set_shape_adds_knowledge_and_is_checked():
    @traced(Spec("float32", None), ("n",))
    def known(x, y):
        x.set_shape(("n", 3))
        assert str(x.shape) == "(n, 3)"
        with pytest.raises(ValueError, match="set_shape.*must have the size 4"):
            x.set_shape((None, 4))
        return y

    known(floats(2, 3), floats(2))
    for shape in [(2, 4), (1, 3), (2,)]:
        with pytest.raises(ValueError, match="set_shape"):
            known(floats(*shape), floats(2))


def test_a_shape_error_is_raised_at_the_users_line():
    @traced((None, 3), (4, 2))
    def wrong(x, y):
        return x @ y

    with pytest.raises(ValueError, match="matmul") as caught:
        wrong.traced()
    assert "return x @ y" in [frame.line for frame in traceback.extract_tb(caught.tb)]


@pytest.mark.parametrize(
    ("use", "advice"),
    [
        (lambda x: x.numpy(), "flexor.print"),
        (lambda x: np.asarray(x), "flexor.print"),
        (lambda x: x if x[0] > 0 else -x, "flexor.cond"),
        (lambda x: range(x.shape[0]), "'n'.*flexor.while_loop"),
        (lambda x: flexor.Variable(x), "must not depend on the inputs"),
    ],
)
def test_what_cannot_be_traced_says_what_to_write(use, advice):
    with pytest.raises(flexor.TraceError, match=advice):
        traced(("n",))(use).traced()


def test_values_do_not_leave_their_trace_or_branch():
    kept = []

    @traced(())
    def leak(x):
        flexor.cond(x > 0, lambda: kept.append(x + 1), lambda: None)
        return kept[0]

    with pytest.raises(ValueError, match="outside its branches"):
        leak(1.0)
    with pytest.raises(flexor.TraceError):
        kept[0] + 1
    with pytest.raises(flexor.TraceError, match="another call"):
        traced(())(lambda x: x + kept[0])(1.0)


def test_a_run_does_not_rest_on_what_the_formulas_assume():
    @traced(("n",), Spec("int64", ()))
    def shift(x, start):
        tail = x[start:]
        return flexor.cond(start < 0, lambda: -tail, lambda: tail)

    assert shift(f32([1, 2, 3]), -1).tolist() == [-3]
    assert shift(f32([1, 2, 3]), 1).tolist() == [2, 3]


def collatz(n):
    def step(n, seen):
        n = flexor.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1)
        return n, flexor.concat([seen, flexor.reshape(n, [1])])

    return flexor.while_loop(lambda n, _: n != 1, step, (n, np.zeros(0, np.int64)))[1]


def test_loops_and_branches_work_traced_and_not():
    function = flexor.function(collatz)
    for call in (collatz, function):
        assert call(i64(6)).tolist() == [3, 10, 5, 16, 8, 4, 2, 1]
        assert call(i64(1)).tolist() == []
    assert function.trace_count == 1


def test_scan_is_tensorflows():
    def step(state, x):
        return {"sum": state["sum"] + x[0] * x[1], "count": state["count"] + 1}

    def run(scan, x, y):
        return scan(step, (x, y), {"sum": x[0] * 0, "count": i64(0)}), scan(lambda a, b: a * b, y)

    x, y = floats(4, 3), floats(4)
    want = tf.nest.flatten(run(tf.scan, x, y))
    for got in (run(flexor.scan, x, y), flexor.function(lambda x, y: run(flexor.scan, x, y))(x, y)):
        for ours, theirs in zip(tf.nest.flatten(got), want, strict=True):
            assert_allclose(ours, theirs, rtol=1e-6)

    @traced(("time", "batch", 3))
    def shapes(x):
        states = flexor.scan(lambda h, x: flexor.tanh(h + x), x, flexor.zeros((x.shape[1], 3)))
        assert str(states.shape) == "(time, batch, 3)"
        return states

    assert shapes(floats(2, 5, 3)).shape == (2, 5, 3)
    assert shapes(floats(0, 5, 3)).shape == (0, 5, 3)


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda x: flexor.cond(x > 0, lambda: x, lambda: x > 1), ValueError, "float32 and bool"),
        (lambda x: flexor.cond(x > 0, lambda: (x, x), lambda: x), ValueError, "arranged as"),
        (lambda x: flexor.cond(x, lambda: x, lambda: x), ValueError, "one boolean"),
        (lambda x: flexor.cond(x > 0, lambda: x, lambda: {}[0]), KeyError, "0"),
        (lambda x: flexor.while_loop(lambda x: True, lambda x: x[None], [x]), ValueError, "may change only sizes"),
        (lambda x: flexor.scan(lambda a, b: a, x, x), ValueError, "cannot be a scalar"),
        (lambda x: x + flexor.cast(x, "int32"), ValueError, "float32 and int32"),
    ],
)
def test_a_trace_goes_on_after_an_error(use, error, message):
    @traced(())
    def recover(x):
        with pytest.raises(error, match=message):
            use(x)
        return x + 1

    assert recover(1.0) == 2


def test_variables_are_read_and_written_in_order():
    total, calls = flexor.Variable([1.0, 2.0]), flexor.Variable(0)

    @flexor.function
    def add(x):
        before = total.value()
        total.assign_add(x)
        flexor.cond(x[0] > 0, lambda: calls.assign_add(1), lambda: calls.value())
        return before, total * 1

    assert [part.tolist() for part in add(f32([1, 1]))] == [[1, 2], [2, 3]]
    total.assign([0, 0])
    assert add(f32([-1, 5]))[1].tolist() == [-1, 5]
    assert (int(calls), (total + 1).tolist(), total[1], total.dtype) == (1, [0, 6], 5, "float32")
    assert pickle.loads(pickle.dumps(total)).numpy().tolist() == [-1, 5]
    with pytest.raises(ValueError, match=r"float32 \[2\], and cannot hold float32 \[3\]"):
        total.assign(floats(3))


def test_seeds_fix_a_sequence():
    def make(seed):
        return flexor.function(lambda x: flexor.random.uniform(x.shape, -1, 1, seed=seed))

    first, second, x = make(7), make(7), floats(100)
    draws = [first(x), first(x)]
    assert_array_equal(draws, [second(x), second(x)])
    assert_array_equal(draws[0], flexor.random.uniform([100], -1, 1, seed=7))
    assert (draws[0] != draws[1]).any() and (make(None)(x) != make(None)(x)).any()
    assert_allclose(flexor.random.normal((9,), 1, 2, seed=(3, 4)), tf.random.stateless_normal((9,), (3, 4), 1, 2), 1e-5)
    assert set(flexor.random.uniform([99], 2, 5, "int32", seed=1)) == {2, 3, 4}


def test_print_prints_when_it_runs(capfd):
    show = traced(("n",))(lambda x: flexor.print("x is", x, x.shape[0]))
    show.traced()
    assert capfd.readouterr().out == ""
    show([1, 2.5])
    show([])
    assert capfd.readouterr().out == "x is [1 2.5] 2\nx is [] 0\n"


def test_a_loaded_model_is_inlined():
    with tf.Graph().as_default() as graph:
        tf.tile(tf.compat.v1.placeholder(tf.float32, [None, 2], "x") * 3, [2, 1], "y")
    model = load_graph(graph.as_graph_def(), outputs="y")

    @traced(("n", 2))
    def wrapped(x):
        (y,) = model(x=x + 1).values()
        assert str(y.shape) == "(2 * n, 2)"
        return flexor.cond(x[0, 0] > 0, lambda: next(iter(model(x=x).values())), lambda: y)

    assert wrapped([[0, 1]]).tolist() == [[3, 6], [3, 6]]
    assert wrapped([[1, 1]]).tolist() == [[3, 3], [3, 3]]


def test_methods_nest_and_keep_the_callers_kind():
    class Layer:
        def __init__(self, scale):
            self.scale = flexor.Variable(scale)

        @flexor.function(input_signature=[Spec("float32", (None,))])
        def apply(self, x):
            return x * self.scale

    first, second = Layer(2.0), Layer(3.0)
    both = flexor.function(lambda x: second.apply(first.apply(x)))
    assert both(torch.ones(1)).equal(torch.tensor([6.0]))
    assert isinstance(first.apply(tf.ones(1)), tf.Tensor)
    assert (first.apply.trace_count, second.apply.trace_count) == (1, 0)


def test_threads_share_one_trace():
    double, results = flexor.function(lambda x: x * 2), {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: double(np.ones(n)).sum()})) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (results, double.trace_count) == ({n: 2 * n for n in range(8)}, 1)
