"""einsum, norms, losses and layers against NumPy, PyTorch and TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
import torch
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from flexor import einsum
from support.data import DTYPES, FLOATS, f32, floats, i32, i64, values
from support.gradients import check_differences, normal
from support.op_cases_maths import CASES
from support.saving import assert_saves, run_in_flexor, run_in_session

INF, NAN = np.inf, np.nan
NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype not in ("bfloat16", "string")]


def assert_gives(want, op, *arguments, **named):
    """At once, and traced on the arrays among the arguments."""
    want = np.asarray(want)
    traced = flexor.function(lambda *given: op(*given, **named))
    for got in op(*arguments, **named), traced(*arguments):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        if want.dtype.kind in "fc":
            assert_allclose(got, want, 30 * np.finfo(want.dtype).eps, 30 * np.finfo(want.dtype).eps)
        else:
            assert_array_equal(got, want)


def random_einsum(random):
    """Some labels repeat, and some axes are empty or broadcast."""
    sizes = {label: random.choice([0, 1, 2, 3], p=[0.05, 0.1, 0.45, 0.4]) for label in "abcD"}
    terms, operands = [], []
    for _ in range(random.integers(1, 5)):
        labels = random.choice(list(sizes), random.integers(4)).tolist()
        own = {label: 1 if random.random() < 0.15 else size for label, size in sizes.items()}
        shape = [own[label] for label in labels]
        if random.random() < 0.25:
            place = random.integers(len(labels) + 1)
            labels.insert(place, "...")
            shape[place:place] = [(), (3,), (2, 1), (2, 3)][random.integers(4)]
        terms.append(" ".join(labels))
        operands.append(random.integers(-3, 4, shape).astype("float32"))
    kept = [label for label in random.permutation(list(sizes)) if label in "".join(terms) and random.random() < 0.5]
    kept.insert(random.integers(len(kept) + 1), "...")
    return ", ".join(terms) + ("" if random.random() < 0.3 else " -> " + "".join(kept)), operands


def test_einsum_is_numpys():
    random = np.random.default_rng(0)
    for _ in range(250):
        subscripts, operands = random_einsum(random)
        assert_gives(np.einsum(subscripts, *operands), einsum, subscripts, *operands)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_every_dtype(dtype):
    x, y = (values(dtype, 3, 4) for _ in range(2))
    whole = x.real.round().astype(dtype)
    assert_gives(np.einsum("ij,kj,kl", whole, whole, whole), einsum, "ij,kj,kl", whole, whole, whole)
    assert_gives(np.linalg.norm(x, axis=0), flexor.norm, x, axis=0)
    assert_gives(np.isnan(x), flexor.isnan, x)
    if "complex" not in dtype:
        assert_gives(np.clip(x, y[0], y[1]), flexor.clip, x, y[0], y[1])
    if x.dtype.itemsize > 1 and "complex" not in dtype:
        assert_gives(np.atan2(x, y), flexor.atan2, x, y)


def test_einsum_takes_lists_of_labels_and_other_frameworks():
    x, y = normal(2, 3), normal(3, 4)
    assert_gives(x @ y, einsum, x, [0, 30], y, [30, 2])
    assert_gives((x @ y).T, einsum, x, [..., 1], y, [1, 2], [2, ...], optimize=True)
    assert_allclose(einsum("ij,jk", torch.tensor(x), torch.tensor(y)).numpy(), x @ y)


def test_einsum_orders_its_products_to_keep_them_small():
    x = np.ones(100_000, "float32") / 2**17
    assert_allclose(einsum("i,j,k,i,j,k", *[x] * 6), (x @ x) ** 3, 1e-4)


@pytest.mark.parametrize(("left", "right"), [((3,), (3,)), ((3,), (2, 3, 4)), ((5, 2, 3), (3,)), ((2, 0), (0,))])
def test_matmul_takes_vectors(left, right):
    x, y = normal(*left), normal(*right, seed=1)
    assert_gives(x @ y, flexor.matmul, x, y)


def test_clip_isnan_and_atan2_at_the_extremes():
    x = f32([-INF, -1, -0.0, 0, 2, INF, NAN])
    for bounds in [(0, 1), (None, 1), (0, None), (None, None), (2, 1), (NAN, 1)]:
        assert_gives(np.clip(x, *bounds), flexor.clip, x, *bounds)
        assert_gives(np.clip(x, *bounds), flexor.clip, x, min=bounds[0], max=bounds[1])
    assert_gives(np.isnan(x), flexor.isnan, x)
    assert_gives(np.atan2(x[:, None], x), flexor.atan2, x[:, None], x)
    assert flexor.grad(lambda x: flexor.clip(x, 0, 2).sum())(x[1:6]).tolist() == [0, 1, 1, 1, 0]


@pytest.mark.parametrize("order", [None, 0, 1, 2, 3, 0.5, -1, -2.5, INF, -INF, "fro"])
def test_norms_are_numpys(order):
    x = normal(3, 1, 4) * [1, 1, 0, 1]
    cases = [(x[0, 0], None), (x, -1), (x, 1), (x * (1 - 2j), 0), (x[:0], 2)] if order != "fro" else []
    cases += [(x[:, 0], None), (x, (2, 0)), (x * 1j, (0, -1))] if order in (None, 1, -1, INF, -INF, "fro") else []
    cases += [(x, None), (x[0, 0, 0], None)] if order is None else []
    cases += [(x[:0], 0), (f32([1, INF]), 0), (f32([1, NAN]), 0)] if order in (None, 1, 3, INF) else []
    for index, (array, axis) in enumerate(cases):
        with np.errstate(divide="ignore"):
            want = np.linalg.norm(array, order, axis, index % 2 == 1)
        assert_gives(want, flexor.norm, array, order, axis, index % 2 == 1)


@pytest.mark.parametrize("order", [2, 3, -2])
def test_a_norm_overflows_only_if_its_result_does(order):
    for dtype, scale in [("float16", 1e4), ("float32", 1e37), ("float32", 1e-30), ("float64", 1e300)]:
        x, want = np.array([3 * scale, -4 * scale], dtype), np.linalg.norm([3, 4], order)
        assert_allclose(flexor.norm(x, order), want * scale, 1e-3)
        slope = flexor.grad(lambda x: flexor.norm(x, order))(x)
        assert_allclose(slope, [(3 / want) ** (order - 1), -((4 / want) ** (order - 1))], 2e-3)


@pytest.mark.parametrize("order", [None, 1, 1.5, 0.5, 3, -1, INF])
def test_a_norm_of_0_has_a_gradient_of_0(order):
    slope = flexor.grad(lambda x: flexor.norm(x, order))
    assert slope(np.zeros(3)).tolist() == flexor.grad(lambda x: slope(x).sum())(np.zeros(3)).tolist() == [0, 0, 0]


def test_logsumexp_is_stable():
    x = np.array([[1000, 999], [-1000, -1001], [-INF, 3], [-INF, -INF], [INF, 0], [NAN, 0]])
    assert_gives(torch.tensor(x).logsumexp(1), flexor.reduce_logsumexp, x, 1)
    assert_gives(x, flexor.reduce_logsumexp, x, ())
    assert_gives([[-INF, -INF]], flexor.reduce_logsumexp, x[:0], 0, True)
    assert_gives(np.logaddexp(1, 2), flexor.reduce_logsumexp, i32([[1, 2]]))
    slopes = flexor.grad(lambda x: flexor.reduce_logsumexp(x, 1).sum())(x[:4])
    assert_allclose(slopes, [*torch.tensor(x[:3]).softmax(1).tolist(), [0, 0]])


@pytest.mark.parametrize("dtype", FLOATS)
def test_layers_are_pytorchs(dtype):
    x, scale, offset, labels = values(dtype, 2, 3, 4), values(dtype, 3, 4), values(dtype, 3, 4), i64([[0, 3, 1]] * 2)
    wide, wide_scale, wide_offset = (torch.tensor(each.astype("float64")) for each in (x, scale, offset))
    layers = torch.nn.functional
    for got, want in [
        (flexor.silu(x), layers.silu(wide)),
        (flexor.reduce_logsumexp(x, (0, 2)), wide.logsumexp((0, 2))),
        (flexor.layer_norm(x), layers.layer_norm(wide, [4])),
        (flexor.layer_norm(x[:0]), layers.layer_norm(wide[:0], [4])),
        (flexor.layer_norm(x, 2, 1), layers.layer_norm(wide, [4]) * 2 + 1),
        (
            flexor.layer_norm(x, scale, offset, (1, 2), epsilon=0.5),
            layers.layer_norm(wide, [3, 4], wide_scale, wide_offset, 0.5),
        ),
        (
            flexor.layer_norm(x, scale[:2], axis=(2, 0)),
            layers.layer_norm(wide.transpose(0, 1), [2, 4], wide_scale[:2]).transpose(0, 1),
        ),
        (flexor.cross_entropy(x, labels), layers.cross_entropy(wide.mT, torch.tensor(labels), reduction="none")),
        (flexor.cross_entropy(x[0, 0], 2), layers.cross_entropy(wide[0, 0], torch.tensor(2))),
        (
            flexor.cross_entropy(x, abs(x) / 9, 1),
            layers.cross_entropy(wide, torch.tensor((abs(x) / 9).astype("float64")), reduction="none"),
        ),
    ]:
        assert (got.dtype, got.shape) == (x.dtype, want.shape)
        tolerance = 1e-2 if "16" in dtype else 1e-5 if "32" in dtype else 1e-12
        assert_allclose(got.astype("float64"), want, tolerance, tolerance)


def test_cross_entropy_takes_extreme_logits():
    logits = f32([[1e4, 0, -INF], [0, 0, -INF], [0, 0, -INF]])
    for labels in i32([1, 0, 2]), np.eye(3, dtype="float32")[[1, 0, 2]]:
        assert_gives(f32([1e4, np.log(2), INF]), flexor.cross_entropy, logits, labels)
        slopes = flexor.grad(lambda x, y: flexor.cross_entropy(x, y).sum())(logits, labels)
        assert_allclose(slopes, [[1, -1, 0], [-0.5, 0.5, 0], [0.5, 0.5, -1]], 1e-6)
    assert_gives(f32([]), flexor.cross_entropy, logits[:0], i32([]))
    with pytest.raises(flexor.InputError, match="below the number of classes"):
        flexor.grad(lambda x, y: flexor.cross_entropy(x, y).sum())(logits, i32([0, 3, 0]))


def test_dropout_is_tensorflows():
    for x in floats(7, 9), normal(50), floats(0, 2):
        assert_gives(tf.nn.experimental.stateless_dropout(x, 0.3, (4, 5)), flexor.dropout, x, 0.3, i64([4, 5]))
    x = f32([1, INF, NAN])
    assert_gives(x, flexor.dropout, x, 0, (1, 2))
    assert_gives(f32([0, 0, 0]), flexor.dropout, x, np.float32(1), (1, 2))
    draw, ones = flexor.function(lambda x: flexor.random.dropout(x, 0.5, seed=3)), np.ones(99, "float16")
    assert_array_equal(draw(ones), flexor.random.dropout(ones, 0.5, seed=3))
    assert set(draw(ones)) == {0, 2} and (draw(ones) != draw(ones)).any()


def test_sizes_are_formulas():
    @flexor.function(input_signature=[flexor.Spec("float32", ("n", "d")), flexor.Spec("int32", ("n",))])
    def shapes(x, labels):
        results = [
            einsum("id,jd,j", x, x, x[:, 0]),
            einsum("id,ie->de", x, x),
            flexor.norm(x, axis=1, keepdims=True),
            flexor.reduce_logsumexp(x, 0),
            flexor.dropout(flexor.layer_norm(x, x[0]), 0.5, (1, 2)),
            flexor.cross_entropy(x, labels),
            x @ x[0],
        ]
        assert " ".join(str(y.shape) for y in results) == "(n,) (d, d) (n, 1) (d,) (n, d) (n,) (n,)"

    shapes.traced()


def as_function(name, arguments, named):
    """The case as a function of its arrays of floats, and those."""
    leaves = tf.nest.flatten((arguments, named))
    places = [i for i, x in enumerate(leaves) if isinstance(x, np.ndarray) and x.dtype.kind == "f"]

    def function(*arrays):
        given = dict(zip(places, arrays, strict=True))
        own, keywords = tf.nest.pack_sequence_as((arguments, named), [given.get(i, x) for i, x in enumerate(leaves)])
        return [getattr(flexor, name)(*own, **keywords)]

    return function, [leaves[i] for i in places]


@pytest.mark.parametrize("case", [case for case in CASES if case[0] != "isnan"], ids=lambda case: case[0])
def test_gradients_to_the_second_order(case):
    function, arrays = as_function(*case)
    check_differences(function, [x.astype("float64") for x in arrays])


def test_gradients_through_broadcasts_diagonals_and_zeros():
    check_differences(lambda x, y: [einsum("iij,jk,k->ik", x, y, y[0])], [normal(2, 2, 1), normal(3, 4)])
    check_differences(lambda x: [flexor.norm(x)], [np.array([0, 1.0, 2])])
    check_differences(lambda x: [flexor.norm(x)], [normal(3) + 1j * normal(3, seed=1)])


def test_tensorflow_runs_what_is_saved(tmp_path):
    functions, arrays = zip(*(as_function(*case) for case in CASES), strict=True)

    def every(*given):
        rest = iter(given)
        return tuple(f(*(next(rest) for _ in own))[0] for f, own in zip(functions, arrays, strict=True))

    feeds = {f"given[{i}]": x for i, x in enumerate(x for own in arrays for x in own)}
    assert_saves(tmp_path, every, feeds, [run_in_session, run_in_flexor], tolerance=1e-4)


X = floats(2, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: einsum("ij,jk", X), ValueError, "not one of 1 operands"),
        (lambda: einsum("ij", X, X), ValueError, "not one of 2 operands"),
        (lambda: einsum("ij,jk", X, X), ValueError, "must have the size 3"),
        (lambda: einsum("ijk", X), ValueError, r"einsum.*\[2, 3\]|rank"),
        (lambda: einsum("ij->ii", X), ValueError, "'i' twice"),
        (lambda: einsum("ij->k", X), ValueError, "'k', which no operand has"),
        (lambda: einsum("i?", X), ValueError, "malformed"),
        (lambda: einsum("ij-", X), ValueError, "malformed"),
        (lambda: einsum("ij"), ValueError, "must not be empty"),
        (lambda: einsum(X, [0, 52]), ValueError, "integers below 52"),
        (lambda: einsum("ab,cd,ef,gh,ij,kl,mn", *[X] * 7), flexor.UnsupportedError, "limit of 12"),
        (lambda: flexor.clip(X, 0, min=1), ValueError, "both 'a_min' and 'min'"),
        (lambda: flexor.norm(X, 2), flexor.UnsupportedError, "ord 2 needs singular values"),
        (lambda: flexor.norm(X, "nuc"), flexor.UnsupportedError, "ord 'nuc' needs singular values"),
        (lambda: flexor.norm(X, 3), ValueError, "ord 3 does not exist"),
        (lambda: flexor.norm(X, "fro", 0), ValueError, "must be a number"),
        (lambda: flexor.norm(X[None], 1), ValueError, "one axis or two, not 3"),
        (lambda: flexor.norm(X, axis=(1, -1)), ValueError, "axis 1 twice"),
        (lambda: flexor.norm(X[:0], -INF, 0), ValueError, "elements to take the least of"),
        (lambda: flexor.layer_norm(X, X[0, :1]), ValueError, "must have the size 3"),
        (lambda: flexor.layer_norm(X, X), ValueError, "scale has rank 2"),
        (lambda: flexor.dropout(X, 1.5, (1, 2)), ValueError, "rate from 0 to 1, but it has 1.5"),
        (lambda: flexor.dropout(i32([1]), 0.5, (1, 2)), flexor.UnsupportedError, "int32"),
        (lambda: flexor.cross_entropy(X, [0, 3]), ValueError, r"number of classes, but it has 3 at \[1\]"),
        (lambda: flexor.cross_entropy(X, [-1, 0]), ValueError, "at least 0"),
        (lambda: flexor.cross_entropy(X, [0]), ValueError, "must have the size 2"),
        (lambda: flexor.cross_entropy(X, [0.0, 1.0]), ValueError, "must be integers"),
        (lambda: flexor.cross_entropy(X, 0), ValueError, "labels have rank 0"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()
