import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import flexor
from support.data import bfloat16, f32, floats, i32, random

pytestmark = pytest.mark.kernels

INF, NAN, LOWEST = np.inf, np.nan, np.finfo(np.float32).min
UFUNCS = {"sum": (np.add, 0), "min": (np.minimum, INF), "max": (np.maximum, -INF)}


@pytest.fixture(params=[1, 3])
def threads(request):
    flexor.set_threads(request.param)
    yield
    flexor.set_threads(0)


def expected(kind, data, ids, count, fill=0):
    combine, start = UFUNCS[kind]
    out = np.full((count, *data.shape[1:]), start, np.float64)
    order = np.argsort(ids, kind="stable")[np.count_nonzero(ids < 0) :]
    used, starts = np.unique(ids[order], return_index=True)
    out[:] = fill
    out[used] = combine.reduceat(data[order].astype(np.float64), starts)
    return out


# Each way of splitting the work: none, by rows, by segments, and at the boundaries of sorted ids.
SIZES = [(40, 3, 7), (60000, 1, 50), (60000, 1, 90000), (9000, 16, 30), (2000, 48, 9), (3000, 35, 4000)]


@pytest.mark.parametrize(("rows", "width", "count"), SIZES)
@pytest.mark.parametrize("order", ["uniform", "sorted", "skewed"])
def test_every_split_agrees(threads, rows, width, count, order):
    data, ids = floats(rows, width), random.integers(-1, count - 1, rows)
    ids = {"uniform": ids, "sorted": np.sort(ids), "skewed": (random.zipf(1.3, rows) % count).astype(np.int32)}[order]
    for kind in UFUNCS:
        got = getattr(flexor, f"segment_{kind}")(data, ids, count, fill=9)
        assert_allclose(got, expected(kind, data, ids, count, 9), rtol=1e-4, atol=1e-2 if kind == "sum" else 0)
    for place in (0, rows // 2, rows - 1):
        marked = data.copy()
        marked[place, -1], ids[place] = NAN, abs(ids[place])
        for op in (flexor.unsorted_segment_max, flexor.segment_min):
            assert np.argwhere(np.isnan(op(marked, ids, count))).tolist() == [[ids[place], width - 1]]
        assert np.isnan(flexor.reduce_max(marked)) and np.isnan(flexor.reduce_min(marked, 0)[-1])
    ids[-1] = count
    with pytest.raises(ValueError, match=rf"segment_ids\[{rows - 1}\] = {count} is not in \[0, {count}\)"):
        flexor.segment_sum(data, ids, count)


def test_empty_segments():
    data, ids = f32([-1, -2]), i32([0, 2])
    assert flexor.unsorted_segment_max(data, ids, 3).tolist() == [-1, LOWEST, -2]
    assert flexor.segment_max(data, ids).tolist() == [-1, 0, -2]
    for kind in ["sum", "prod", "min", "max", "mean"]:
        for op in (f"segment_{kind}", f"unsorted_segment_{kind}"):
            for step in (1, -1):
                assert getattr(flexor, op)(data[::step], ids[::step], 3, fill=7).tolist() == [-1, 7, -2]
    assert flexor.segment_sum(f32([]), []).shape == (0,)
    assert flexor.segment_sum(f32([1]), [-4]).shape == (0,)


def test_infinities_are_not_taken_for_empty_segments():
    for ids in ([0, 0, 2], [2, 0, 0]):
        assert flexor.segment_max(f32([-INF] * 3), ids, fill=5).tolist() == [-INF, 5, -INF]
        assert flexor.unsorted_segment_max(f32([-INF] * 3), ids, 3, fill=5).tolist() == [LOWEST, 5, LOWEST]


def test_positions():
    assert flexor.segment_argmax(f32([0, 2, 6, 6]), [0, 0, 1, 1], 3).tolist() == [1, 2, -1]
    assert flexor.segment_argmin(i32([[4, 1], [0, 0], [2, 1]]), [1, -1, 1]).tolist() == [[-1, -1], [2, 0]]
    assert flexor.segment_argmax(np.array([3, NAN, NAN, -INF]), [0, 0, 0, 1]).tolist() == [1, 3]


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_narrow_floats_accumulate_in_float32(dtype):
    ones, ids = np.ones(5000, dtype), np.zeros(5000, np.int32)
    assert flexor.segment_sum(ones, ids) == flexor.reduce_sum(ones) == dtype(5000)
    assert flexor.segment_mean(ones * dtype(3), ids) == flexor.reduce_mean(ones * dtype(3)) == 3


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize(("rows", "width", "count"), [(90000, 1, 50), (9000, 33, 7), (9000, 33, 8000), (30, 5000, 9)])
def test_narrow_rows_agree_with_wide_ones(threads, rows, width, count, sort):
    data = random.integers(-8, 8, (rows, width)).astype(np.float16)
    ids, indices = random.integers(-1, count, rows), random.integers(0, rows, rows)
    ids = np.sort(ids) if sort else ids
    for op in (flexor.segment_sum, flexor.segment_max, flexor.segment_mean):
        for extra in ({}, {"indices": indices, "weights": data[:, 0]}):
            wide = {name: x.astype(np.float32) if name == "weights" else x for name, x in extra.items()}
            wanted = op(data.astype(np.float32), ids, count + 1, fill=5, **wide).astype(np.float16)
            assert_array_equal(op(data, ids, count + 1, fill=5, **extra), wanted)


def test_exponentials_do_not_overflow():
    assert flexor.segment_logsumexp(f32([-INF, -INF, 0]), [0, 1, 1]).tolist() == [-INF, 0]
    assert_allclose(flexor.segment_logsumexp(f32([1e3, 1e3, INF]), [0, 0, 2], fill=4), [1e3 + np.log(2), 4, INF])
    shares = flexor.segment_softmax(f32([[1e3], [1e3], [-1e3], [1e3], [-INF]]), [1, -1, 0, 1, 0])
    assert shares.tolist() == [[0.5], [0], [1], [0.5], [0]]


@pytest.mark.parametrize("kind", ["sum", "prod", "max", "mean", "argmin", "softmax", "logsumexp"])
def test_indices_weights_and_axis(kind):
    op = getattr(flexor, f"segment_{kind}")
    table, indices, weights = floats(6, 19), random.integers(0, 6, 9), floats(9)
    for ids in (random.integers(-1, 4, 9), np.sort(random.integers(0, 4, 9))):
        want = op(table[indices] * weights[:, None], ids, 5)
        assert_allclose(op(table, ids, 5, indices=indices, weights=weights), want, rtol=1e-6)
        assert_array_equal(op(table[indices].T, ids, 5, axis=-1), op(table[indices], ids, 5).T)


@pytest.mark.parametrize(
    ("ids", "named", "error", "message"),
    [
        ([0, 1], {"num_segments": -1}, ValueError, "num_segments is -1"),
        ([0, 1], {"num_segments": 2**39}, MemoryError, "out of memory"),
        ([0, 1], {"num_segments": 10**30}, ValueError, "too large"),
        ([0], {}, ValueError, r"segment_ids has the shape \[1\]"),
        ([0.0, 1.0], {}, ValueError, "float64"),
        ([0, 1], {"indices": [0, 2]}, ValueError, r"indices\[1\] = 2"),
        ([0, 1], {"weights": [1]}, ValueError, r"weights has the shape \[1\]"),
        ([0, 1], {"fill": [1, 2]}, ValueError, "fill must have rank 0"),
        ([0, 1], {"axis": 1}, ValueError, "axis 1 is out of range"),
    ],
)
def test_refusals(ids, named, error, message):
    with pytest.raises(error, match=message):
        flexor.segment_sum(f32([1, 2]), ids, **named)
