"""The methods, indexing and mixed arithmetic of traced tensors and variables, against NumPy's."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from flexor import Spec

RANDOM = np.random.default_rng(0)
CUBE = RANDOM.uniform(-4, 4, (2, 3, 4))
MASK = np.array([True, False, True, True])


def assert_alike(got, want, what=""):
    if isinstance(want, tuple | list):
        for index, pair in enumerate(zip(got, want, strict=True)):
            assert_alike(*pair, f"{what} result {index}")
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    tolerance = 20 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
    assert_allclose(got, want, tolerance, tolerance, err_msg=what)


def reductions(x):
    names = ["sum", "prod", "mean", "var", "std", "all", "any"]
    results = [
        getattr(x, name)(**named)
        for name in names
        for named in ({}, {"axis": (0, -1), "keepdims": True}, {"axis": 2, "where": MASK})
    ]
    results += [
        x.sum(1, "complex128"),
        x.sum(initial=2),
        x.prod(0, initial=2),
        x.var(1, ddof=1),
        x.std(0, ddof=1),
        x.cumsum(),
        x.cumsum(1),
    ]
    if "complex" in str(x.dtype):
        return results
    results += [x.min(), x.max(1), x.max(-1, None, True), x.min(2, initial=True, where=MASK), x.mean(0, "float32")]
    results += [x.argmax(), x.argmin(1), x.argmax(keepdims=True), x.argmin(-1, keepdims=True)]
    return [*results, x.argsort(stable=True), x.argsort(None, "stable"), x.nonzero()]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32", "complex128"])
def test_reductions(dtype):
    x = (abs(CUBE) / 2 if dtype in ("uint8", "float16") else CUBE > 0 if dtype == "bool" else CUBE).astype(dtype)
    x = x + 1j * CUBE[::-1] if dtype == "complex128" else x
    assert_alike(flexor.function(reductions)(x), reductions(x))


@pytest.mark.parametrize(
    "use",
    [
        lambda x: (
            x.reshape(4, 6),
            x.reshape((-1, 2)),
            x.reshape(-1),
            x.reshape(x.shape[::-1]),
            x[0, 0, :1].reshape(()),
        ),
        lambda x: (x.reshape(x.shape[0], -1), x.reshape(x.size), x.ravel(), x.flatten(), x[:0].ravel(), x.copy(), +x),
        lambda x: (x.T, x.mT, x.transpose(), x.transpose(1, 0, 2), x.transpose((-1, 0, 1)), x.swapaxes(0, -1)),
        lambda x: (x[:1, :, None].squeeze().sum(1), x[:1, :1].squeeze(1), x.squeeze(), x.size, x.size // x.shape[1]),
        lambda x: (x.astype("int8"), x.astype(np.float32), x.astype(bool), x.astype(int).astype(float)),
        lambda x: (x.clip(0, 1), x.clip(max=x[0]), x.round(), x.round(2), (x * 50).astype("int32").round(-1)),
        lambda x: (x.repeat(2), x.repeat([1, 0, 2], 1), x.take([-1, 5]), x.take([[0], [-3]], 1), x.take(2, -1)),
        lambda x: (x.take([-9, 7], 2, mode="wrap"), x.take([-9, 7], 2, mode="clip"), abs(x).cumsum().searchsorted(9.0)),
        lambda x: (x.dot(2), x.dot(x[0, 0]), x.dot(x[0].T), x.dot(x.mT), x[0, 0].dot(x.mT), x[0, 0].dot([1, 2, 3, 4])),
        lambda x: (x @ x[0, 0], x[0, :, 0] @ x, x[0, 0] @ x[1, 1], CUBE[0, 0] @ x.mT),
        lambda x: (np.sum(x), np.mean(x, 1), np.std(x, ddof=1), np.max(x), np.argmax(x, 1), np.reshape(x, (3, 8))),
        lambda x: (x[:0].sum(0), x[:0].max(0, initial=0), x[:0].any(), x[:0].mean(0), x[:1].var(0, ddof=1)),
        lambda x: [(y.argmax(1), y.argmin()) for y in [x * np.where(CUBE > 2, np.nan, 1)]],
        lambda x: (x * (x > 0), (x > 0) - x, x / (x < 9), x * MASK, (x > 0) * CUBE, (x > 0) @ x.mT, x == (x > 0)),
        lambda x: (1 - (x > 0), (x > 0) * x.shape[0], (x > 0) == 1, (x > 0) * x.astype("int8"), (x > 0) ^ MASK),
        lambda x: ((x > 0) * (x < 2), (x > 0) + (x < -2), True ^ (x > 0)),
        lambda x: (x.astype("int32") * 0.5, x.astype("int64") < 1.5, x.astype("int8") * 1j, x.size * 2),
        lambda x: (x[:, [2, 0]], x[..., [-1]], x[[0, 1], [2, -3]], x[:, range(2)], x[(0, 1),], x[[]], x[1, :, [0, 1]]),
        lambda x: (x[x.argmax(0)[0], x.shape[1] - 1], x[[x.shape[0] - 1, 0]], x[..., MASK], x[:, x[0] > 0], x[True]),
    ],
)
def test_tensors_and_variables_act_as_numpys_arrays(use):
    with warnings.catch_warnings(action="ignore"):  # NumPy warns of a mean of nothing.
        want = use(CUBE)
        variable = flexor.Variable(CUBE)
        assert_alike(flexor.function(use)(CUBE), want)
        assert_alike(flexor.function(lambda: use(variable))(), want)


def test_outside_a_trace_a_variable_has_numpys_own_methods():
    variable = flexor.Variable(CUBE)
    for use in [
        lambda x: (x.sum(1), x.reshape(6, 4, order="F"), x.mT, x.size, +x, x @ CUBE[0, 0], x * MASK),
        lambda x: (np.mean(x, where=MASK), np.argsort(x), np.take(x, [1]), x[[0, -1], :, [1, 2]], x[:, [1]]),
    ]:
        assert_alike(use(variable), use(CUBE))
    with pytest.raises(flexor.InputError, match="out of bounds"):
        variable[[2]]


def test_a_mask_beside_pythons_floats_is_float32():
    x = CUBE.astype("float32")
    got = flexor.function(lambda x: flexor.multiply(x > 0, x) + (1.0 - (x > 0)) * -9)(x)
    assert_alike(got, np.where(x > 0, x, -9))


def random_key(random, shape):
    picks, key, axis = [(), (2,), (1,), (0,), (3, 2), (3, 1)], [], 0
    while axis < len(shape) and random.random() < 0.9:
        size, kind = (
            shape[axis],
            random.choice(["array", "mask", "int", "slice", "other"], p=[0.3, 0.12, 0.13, 0.25, 0.2]),
        )
        if kind == "array":
            own = picks[random.choice(len(picks), p=[0.1, 0.45, 0.15, 0.05, 0.1, 0.15])] if size else (0,)
            dtype = random.choice(["int8", "int32", "int64"])
            key.append(np.asarray(random.integers(-size, max(size, 1), own), dtype))
        elif kind == "mask":
            key.append(np.asarray(random.random(shape[axis : axis + random.integers(3)]) < 0.5))
            axis += key[-1].ndim - 1
        elif kind == "int" and size:
            key.append(int(random.integers(-size, size)))
        elif kind == "other" and (random.random() < 0.5 or any(entry is ... for entry in key)):
            key.append(None)
            continue
        elif kind == "other":
            key.append(...)
            axis += random.integers(len(shape) - axis + 1) - 1
        else:
            key.append([slice(None), slice(1, None), slice(None, None, -2)][random.integers(3)])
        axis += 1
    return tuple(key)


def test_indexing_is_numpys():
    random, valid = np.random.default_rng(0), 0
    for _ in range(400):
        shape = tuple(random.choice(5, random.integers(1, 5), p=[0.03, 0.12, 0.3, 0.3, 0.25]).tolist())
        x, key = np.arange(np.prod(shape)).reshape(shape), random_key(random, shape)
        traced = (
            flexor.function(lambda x, key: x[key])
            if random.random() < 0.7
            else flexor.function(lambda x, _, key=key: x[key])
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                want = x[key]
        except IndexError:
            with pytest.raises(flexor.InputError):
                traced(x, key)
            continue
        valid += 1
        assert_alike(traced(x, key), want, f"{shape} {key}")
    assert valid > 300


def test_sizes_stay_formulas():
    @flexor.function(input_signature=[Spec("float32", ("n", "d")), Spec("int32", ("e",)), Spec("bool", ("d",))])
    def shapes(x, ids, mask):
        results = x[:, ids], x[ids, ids], x[ids, None, 1:2].sum(2), x[:, mask], x.ravel(), x.std(1), x * mask
        shown = "(n, e) (e,) (e, 1) (n, count(mask)) (n * d,) (n,) (n, d)"
        assert " ".join(str(y.shape) for y in results) == shown
        assert x.squeeze().shape is None

    shapes.traced()


def test_gradients_pass_through_picks_and_methods():
    slopes = flexor.grad(lambda x: x[[0, 0, -1], [1, 1, 0]].sum() + x[:, [-1]].mean() + x[0].std())(np.ones((2, 2)))
    assert_array_equal(slopes, [[0, 2.5], [1, 0.5]])


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda x: x[:, [-4]], ValueError, r"-4 is not in \[0, 3\)"),
        (lambda x: x[[0], [3]], ValueError, "3"),
        (lambda x: x[[0.5]], ValueError, "integers or booleans, not float"),
        (lambda x: x[:, MASK], ValueError, "must have the size 4"),
        (lambda x: x[[0], 0, 0, 0], ValueError, "too many indices"),
        (lambda x: x[..., [0], ...], ValueError, "more than one ellipsis"),
        (lambda x: x.sum(out=CUBE), flexor.UnsupportedError, "'out'"),
        (lambda x: x.ravel("F"), flexor.UnsupportedError, "only the order 'C'"),
        (lambda x: x.max(where=MASK), ValueError, "needs 'initial'"),
        (lambda x: x.swapaxes(0, 3), ValueError, "axis 3 is out of range"),
        (lambda x: x.take([0], mode="fill"), ValueError, "its mode must be"),
        (lambda x: x.astype(int) ^ 1, ValueError, "bool is needed"),
        (lambda x: x * x.astype(int), ValueError, "float64 and int64"),
    ],
)
def test_refusals(use, error, message):
    with pytest.raises(error, match=message):
        flexor.function(use)(CUBE)
