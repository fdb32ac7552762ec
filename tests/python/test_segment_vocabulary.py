"""Row splits, weights for each head, skipna, booleans and the statistics of segments, against NumPy."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from flexor import Spec, _native
from support.data import bfloat16, f32, i32, i64
from support.saving import assert_saves
from support.tracing import text_of

INF, NAN, LARGEST = np.inf, np.nan, np.finfo(np.float64).max
OPS = [name for name in _native.ops if "segment_" in name]
SMOOTH = [name for name in OPS if not name.endswith(("argmin", "argmax", "count"))]

# What each op makes of one column of one segment, and of none.
COLUMN = {
    "sum": (np.sum, 0),
    "prod": (np.prod, 1),
    "min": (np.min, 0),
    "max": (np.max, 0),
    "mean": (np.mean, 0),
    "sqrt_n": (lambda x: x.sum() / np.sqrt(x.size), 0),
    "logsumexp": (lambda x: np.log(np.exp(x).sum()), -INF),
    "var": (np.var, 0),
    "std": (np.std, 0),
    "count": (np.size, 0),
    "first": (lambda x: x[0], 0),
    "last": (lambda x: x[-1], 0),
    "argmin": (np.argmin, -1),
    "argmax": (np.argmax, -1),
    "softmax": (lambda x: np.exp(x) / np.exp(x).sum(), 0),
}
EMPTY = {"unsorted_segment_min": LARGEST, "unsorted_segment_max": -LARGEST}


def takes(name, keyword):
    return keyword in _native.ops[name][1]


def expected(name, data, ids, count, indices=None, weights=None, axis=0, fill=None, skipna=False):
    kind = name.partition("segment_")[2]
    reduce, empty = COLUMN[kind]
    rows = np.moveaxis(data, axis, 0)[slice(None) if indices is None else indices]
    if weights is not None:
        rows = rows * weights.reshape(weights.shape + (1,) * (rows.ndim - weights.ndim))
    shape = rows.shape if kind == "softmax" else (count, *rows.shape[1:])
    out = np.full(shape, EMPTY.get(name, empty) if fill is None else fill, float)
    for segment, *column in np.ndindex(count, *rows.shape[1:]):
        values = rows[:, *column]
        (kept,) = np.nonzero((ids == segment) & ~(np.isnan(values) & skipna))
        if kept.size:
            result = reduce(values[kept])
            out[kept if kind == "softmax" else segment, *column] = kept[result] if kind[:3] == "arg" else result
    return np.moveaxis(out, 0, axis)


def with_nans(random, *shape):
    return np.where(random.random(shape) < 0.3, NAN, random.uniform(0.5, 2, shape))


@pytest.mark.parametrize("name", OPS)
def test_the_keywords_combine(name):
    random = np.random.default_rng(OPS.index(name))
    for splits, indexed, weighted, skipna in itertools.product([False, True], repeat=4):
        for _ in range(3):
            count, rows = random.choice([1, 4]), random.choice([0, 1, 9, 9])
            row = [int(size) for size in random.choice([0, 1, 2, 3, 3, 3], random.integers(3))]
            ids, axis = random.integers(0 if splits else -2, count, rows), int(random.integers(len(row) + 1))
            ids = np.sort(ids) if splits else ids
            named = {"axis": axis - (len(row) + 1) * int(random.integers(2)), "skipna": skipna}
            if indexed:
                named["indices"] = random.integers(0, 5, rows)
            if weighted:
                named["weights"] = with_nans(random, rows, *row[: random.integers(len(row) + 1)])
            if takes(name, "fill") and random.integers(2):
                named["fill"] = 7
            data = np.moveaxis(with_nans(random, 5 if indexed else rows, *row), 0, axis)
            cut = {"segment_ids": ids, "num_segments": int(count)}
            cut = {"row_splits": np.searchsorted(ids, range(count + 1))} if splits else cut
            got, want = getattr(flexor, name)(data, **cut, **named), expected(name, data, ids, count, **named)
            assert got.shape == want.shape
            assert_allclose(got, want, rtol=1e-12, atol=1e-15, err_msg=str((cut, named)))


@pytest.mark.parametrize("name", OPS)
def test_ids_may_have_any_prefix_of_the_shape(name):
    random, op = np.random.default_rng(1), getattr(flexor, name)
    data, ids = with_nans(random, 4, 3, 2), random.integers(-1, 3, (4, 3))
    for skipna in (False, True):
        want = op(data.reshape(12, 2), ids.ravel(), 4, skipna=skipna)
        assert_allclose(op(data, ids, 4, skipna=skipna), want.reshape(data.shape) if "softmax" in name else want)


@pytest.mark.parametrize("name", OPS)
def test_the_number_of_segments_is_a_formula(tmp_path, name):
    op = getattr(flexor, name)

    @flexor.function(input_signature=[Spec("float64", (None, 2)), Spec("int32", (None,))])
    def cut(x, splits):
        results = [op(x, row_splits=splits, skipna=skipna) for skipna in (False, True)]
        assert {text_of(y.shape) for y in results} == {"[x.0, 2]" if "softmax" in name else "[splits.0 - 1, 2]"}
        return results

    x = with_nans(np.random.default_rng(2), 5, 2)
    for skipna, got in enumerate(cut(x, i32([0, 2, 2, 5]))):
        assert_allclose(got, expected(name, x, i32([0, 0, 2, 2, 2]), 3, skipna=bool(skipna)))


@pytest.mark.parametrize("rows", [6, 0])
def test_tensorflow_runs_what_is_saved(tmp_path, rows):
    def every_op(x, ids, splits, weights):
        options = {"indices": flexor.abs(ids), "weights": weights, "skipna": True}
        return [
            *(getattr(flexor, name)(flexor.where(x > 0, x, 1), row_splits=splits) for name in OPS),
            *(getattr(flexor, name)(x, ids, 4, **options) for name in OPS),
            *(op(x > 1, ids, 4) for op in (flexor.segment_sum, flexor.segment_mean, flexor.segment_last)),
            flexor.segment_std(flexor.transpose(x), ids, axis=2, ddof=1, fill=3, skipna=True),
            flexor.segment_count(ids),
            flexor.segment_count(row_splits=splits),
            flexor.reduce_sum(x > 1),
        ]

    random = np.random.default_rng(3)
    inputs = {"x": with_nans(random, rows, 2, 3), "ids": i64([2, -1, 0, 2, 2, 0])[:rows]}
    inputs |= {"splits": np.minimum(i32([0, 1, 1, 6]), rows), "weights": random.random((rows, 2))}
    assert_saves(tmp_path, every_op, inputs)


def test_xla_compiles_saved_row_splits(tmp_path):
    specs = [Spec("float32", (None,)), Spec("int64", (None,))]
    flexor.save(flexor.function(lambda x, cut: flexor.segment_sum(x, row_splits=cut), specs), tmp_path)
    loaded = tf.saved_model.load(str(tmp_path))
    call = tf.function(lambda x, cut: loaded.signatures["serving_default"](x=x, cut=cut), jit_compile=True)
    for cut, want in [([0, 1, 3], [1, 6]), ([0, 2, 3], [3, 4])]:
        assert [y.numpy().tolist() for y in call(f32([1, 2, 4]), i64(cut)).values()] == [want]


def numeric_gradient(function, x):
    steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
    return np.reshape([(function(x + step) - function(x - step)) / 2e-6 for step in steps], x.shape)


@pytest.mark.parametrize("name", SMOOTH)
@pytest.mark.parametrize("skipna", [False, True])
def test_two_derivatives(name, skipna):
    """Row 0 is alone in its segment, and with skipna one column of another segment has nothing left."""
    random = np.random.default_rng(4)
    x, weights = random.uniform(0.5, 2, (6, 2, 2)), random.uniform(0.5, 2, (6, 2))
    cut = {"segment_ids": i32([0, 2, -1, 2, 3, 2]), "num_segments": 5}
    if skipna:
        x[1, 0, 0] = x[4, 1, 1] = x[2, 0, 1] = weights[3, 1] = NAN
    else:
        cut = {"row_splits": i32([0, 1, 1, 4, 6])}
    fill = {"fill": 1} if takes(name, "fill") else {}

    def loss(both):
        y = getattr(flexor, name)(both[..., :2], **cut, **fill, weights=both[..., 2], skipna=skipna)
        return flexor.reduce_sum(flexor.sin(y))

    both = np.concatenate([x, weights[..., None]], -1)
    direction, slope = random.normal(size=both.shape), flexor.grad(loss)
    assert_allclose(slope(both), numeric_gradient(loss, both), atol=1e-6, equal_nan=False)
    assert not slope(both)[np.isnan(both)].any()
    curvature = flexor.grad(lambda at: flexor.reduce_sum(slope(at) * direction))(both)
    want = (slope(both + 1e-6 * direction) - slope(both - 1e-6 * direction)) / 2e-6
    assert_allclose(curvature, want, rtol=1e-5, atol=1e-5, equal_nan=False)


def test_the_deviation_has_finite_derivatives_where_it_is_0_or_undefined():
    x, ids = np.array([3, 3, 5, INF]), [0, 0, 2, -1]
    for ddof in (0, 1, 2):
        slope = flexor.grad(lambda x, ddof=ddof: flexor.reduce_sum(flexor.segment_std(x, ids, ddof=ddof)))
        assert slope(x).tolist() == [0] * 4
        assert flexor.grad(lambda x, slope=slope: slope(x)[0])(x).tolist() == [0] * 4


def test_the_fill_has_a_gradient():
    for op in (flexor.segment_first, flexor.segment_var, flexor.segment_max):
        total = flexor.grad(lambda y, op=op: flexor.reduce_sum(op(f32([NAN, 1]), [0, 2], fill=y, skipna=True)))
        assert total(f32(1)) == 2


@pytest.mark.parametrize(("dtype", "mean"), [(np.float32, 1e6), (np.float32, 1e30), (np.float64, 1e15)])
def test_a_large_mean_costs_no_accuracy(dtype, mean):
    random = np.random.default_rng(5)
    x, ids = (mean + random.normal(size=3000)).astype(dtype), random.integers(0, 3, 3000)
    want = [np.var((x - dtype(mean))[ids == k].astype(float), ddof=1) for k in range(3)]
    assert_allclose(flexor.segment_var(x, ids, ddof=1), want, rtol=1e-5)


def test_degrees_of_freedom():
    x, ids = f32([1, 3, 5]), [0, 0, 2]
    assert_array_equal(flexor.segment_var(x, ids, ddof=1), [2, 0, NAN])
    assert_array_equal(flexor.segment_std(x, ids, ddof=2, fill=4), [NAN, 4, NAN])


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", bfloat16, "float32", "complex64", "complex128"])
def test_dtypes(dtype):
    x, ids = np.array([1, 0, 3, 2]).astype(dtype), [2, 2, 0, 2]
    x = x * (1 + 2j) if x.dtype.kind == "c" else x
    for skipna in (False, True):
        variances = flexor.segment_var(x, ids, skipna=skipna)
        assert variances.dtype == (np.float64 if x.dtype.kind in "biu" else x.real.dtype)
        assert_allclose(variances.astype(float), [0, 0, np.var(x[[0, 1, 3]].astype(complex))], rtol=4e-3)
        for op, place in [(flexor.segment_first, 0), (flexor.segment_last, 3)]:
            assert_array_equal(op(x, ids, skipna=skipna), np.array([x[2], 0, x[place]], dtype), strict=True)
        assert_array_equal(flexor.segment_count(x, ids, skipna=skipna), i64([1, 0, 3]), strict=True)
        assert_array_equal(flexor.segment_sum(x, ids, skipna=skipna), flexor.segment_sum(x, ids), strict=True)


def test_skipping_keeps_infinities_and_the_start_of_a_narrow_dtype():
    x = np.array([-INF, NAN, NAN, INF], np.float16)
    assert flexor.segment_max(x, [0, 0, 1, 2], skipna=True, fill=5).tolist() == [-INF, 5, INF]
    assert flexor.unsorted_segment_max(x, [0, 0, 1, 2], 3, skipna=True, weights=x).tolist() == [INF, -65504, INF]
    assert flexor.segment_argmax(x[::-1], [2, 1, 0, 0], skipna=True).tolist() == [3, -1, 0]
    assert flexor.segment_sum(np.array([1j, complex(1, NAN)]), [0, 0], skipna=True).tolist() == [1j]


def test_the_ends_of_strings():
    words = np.array(["a", "bc", "d"])
    assert flexor.segment_first(words, [2, 0, 2]).tolist() == [b"bc", b"", b"a"]
    assert flexor.segment_last(words, [2, 0, 2], fill="none", skipna=True).tolist() == [b"bc", b"none", b"d"]
    assert flexor.segment_count(words, [2, 0, 2]).tolist() == [1, 0, 2]


def test_counts_need_no_data():
    ids, count = i32([2, 0, -1, 2]), flexor.segment_count
    for call in (lambda f: f(ids), lambda f: flexor.function(f)(ids)):
        assert call(count).tolist() == call(lambda x: count(segment_ids=x)).tolist() == [1, 0, 2]
        assert call(lambda x: count(x, 4)).tolist() == call(lambda x: count(x, num_segments=4)).tolist() == [1, 0, 2, 0]
    assert_array_equal(count(row_splits=i32([0, 2, 2, 5])), i64([2, 0, 3]), strict=True)
    assert count(row_splits=i32([0])).shape == (0,)
    with pytest.raises(ValueError, match="no data"):
        count(ids, indices=ids)
    for splits in ([], [1, 2], [0, 2, 1], [0, -1]):
        with pytest.raises(ValueError, match="the row splits"):
            count(row_splits=i32(splits))


def test_booleans():
    flags, ids = np.array([[2, 0], [255, 1], [0, 0], [1, 1]], np.uint8).view(bool), [0, 0, 0, 2]
    clean = flags.view(np.uint8) > 0
    for kind, axis in itertools.product(["sum", "mean"], [None, 0, 1]):
        got = getattr(flexor, f"reduce_{kind}")(flags, axis)
        assert_array_equal(got, getattr(np, kind)(clean, axis), strict=True)
    for kind, dtype in {"sum": np.int64, "mean": np.float64, "min": bool, "max": bool, "prod": bool}.items():
        want = expected(f"segment_{kind}", clean * 1.0, np.array(ids), 3, fill=0).astype(dtype)
        for name in (f"segment_{kind}", f"unsorted_segment_{kind}"):
            assert_array_equal(getattr(flexor, name)(flags, ids, 3, fill=0), want, strict=True)
    assert flexor.segment_sum(flags, ids, weights=clean[:, 1]).tolist() == [[1, 1], [0, 0], [1, 1]]
    assert flexor.segment_mean(flags, ids, fill=0.5)[1].tolist() == [0.5, 0.5]
    assert flexor.segment_argmax(flags, ids).tolist() == [[0, 1], [-1, -1], [3, 3]]


TWO = {"segment_ids": [0, 1], "num_segments": 2}
REFUSALS = [
    ({}, "'segment_ids' is missing: give that or row_splits"),
    (TWO | {"row_splits": [0, 7]}, "is given both"),
    ({"row_splits": []}, "the row splits are empty"),
    ({"row_splits": [0, 5, 3, 7]}, r"must be sorted, but splits\[2\] = 3 comes after 5"),
    ({"row_splits": [1, 7]}, "must go from 0 to 7, not from 1 to 7"),
    ({"row_splits": [0, 2**40]}, "must go from 0 to 7"),
    ({"row_splits": [0, 7], "axis": 1}, "must go from 0 to 2, not from 0 to 7"),
    ({"row_splits": [0, 7], "indices": [1]}, "must go from 0 to 1"),
    ({"row_splits": [[0, 7]]}, "row_splits must have rank 1"),
    ({"row_splits": [0.0, 7.0]}, "float64"),
    ({"row_splits": [0, 7], "num_segments": 2}, r"row_splits has the shape \[2\].* to match num_segments \+ 1"),
    ({"row_splits": [0, 7], "weights": [1]}, r"weights has the shape \[1\].* size 7 to match the number of rows"),
    (TWO | {"segment_ids": [0] * 7, "axis": 1}, r"data has the shape \[7, 2\], whose axis 1 must have the size 7"),
    (TWO | {"axis": -1, "indices": [0]}, r"indices has the shape \[1\].* size 2 to match segment_ids"),
    (TWO | {"axis": 1, "weights": [1]}, r"weights has the shape \[1\].* size 2 to match segment_ids"),
    (TWO | {"axis": 1, "weights": np.ones((2, 1))}, r"shape \[2, 1\], whose axis 1 .* 7 to match axis 0 of data"),
    (TWO | {"axis": 1, "weights": np.ones((2, 7, 1))}, "weights must have rank 1 to 2"),
    (TWO | {"indices": [0]}, r"indices.* shape \[1\]"),
    (TWO | {"weights": [1, 1]}, r"data.* shape \[7, 2\]"),
    (TWO | {"axis": 1, "segment_ids": [0, 2]}, r"segment_ids.* 2"),
    (TWO | {"axis": 1, "segment_ids": [-1, -1], "num_segments": -1}, "num_segments.* -1"),
]


@pytest.mark.parametrize("name", OPS)
def test_refusals(name):
    for (named, message), skipna in itertools.product(REFUSALS, [False, True]):
        with pytest.raises(flexor.InputError, match=message):
            getattr(flexor, name)(np.full((7, 2), NAN), **named, skipna=skipna)


@pytest.mark.parametrize("name", OPS)
def test_sizes_that_can_never_fit_are_refused_while_tracing(name):
    specs = [Spec("float32", (7, 2)), Spec("int32", (7,))]
    function = flexor.function(lambda x, ids: getattr(flexor, name)(x, ids, 3, axis=1), specs)
    with pytest.raises(flexor.InputError, match=r"data has the shape \[7, 2\], whose axis 1"):
        function(np.ones((7, 2), np.float32), np.zeros(7, np.int32))


def test_segments_of_any_length_get_their_own_rows():
    random = np.random.default_rng(6)
    for _ in range(50):
        lengths = random.choice([0, 1, 2, 15, 16, 17, 40], random.integers(12))
        x, splits = random.integers(0, 1000, lengths.sum()), np.cumsum([0, *lengths])
        assert flexor.segment_sum(x, row_splits=splits).tolist() == [
            x[a:b].sum() for a, b in itertools.pairwise(splits)
        ]


def test_other_refusals():
    with pytest.raises(flexor.InputError, match=r"fewer than 2\^62 elements"):
        flexor.segment_softmax(np.ones((2, 4)), [0, 2**62], skipna=True)
    with pytest.raises(flexor.InputError, match="'num_segments' is missing"):
        flexor.unsorted_segment_sum(f32([1]), [0])
    with pytest.raises(flexor.InputError, match="ddof must not be negative"):
        flexor.segment_var(f32([1]), [0], ddof=-1)
    with pytest.raises(flexor.InputError, match="must be an integer"):
        flexor.segment_sum(np.array([True]), [0], fill=0.5)
