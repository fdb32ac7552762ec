"""Every float32 sum and mean is within 1e-5 of float64, relative to the sum of its terms' magnitudes."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.harness import load_graph
from support.passes import steps_of
from support.tracing import trace

pytestmark = pytest.mark.kernels


def terms(kind, *shape, dtype="float32"):
    """Along the first axis. After a spike, each term is just too small to change a plain sum."""
    x = np.full(shape, {"equal": 0.1, "spike": 0.99 * 2.0**-24}.get(kind, 280.0))
    if kind == "spike":
        x[:4] = 1
    if kind == "noisy":
        x += 5 * np.random.default_rng(0).standard_normal(shape)
    return (x * (1 + 1j) if dtype == "complex64" else x).astype(dtype)


def wide(x):
    return x.astype(np.result_type(x, np.float64))


def assert_accurate(got, want):
    """No terms cancel, so a sum is its terms' magnitude."""
    np.testing.assert_allclose(got, want, rtol=1e-5)


def sums_by(ids, x, count):
    return np.stack([wide(x[ids == id]).sum(0) for id in range(count)])


def run(function, **arrays):
    specs = {name: (x.dtype.name, [None, *x.shape[1:]]) for name, x in arrays.items()}
    return load_graph(trace(function, **specs).graph.as_graph_def(), inputs=list(arrays), outputs="out")(arrays)["out"]


@pytest.fixture(params=["equal", "noisy", "spike"])
def kind(request):
    return request.param


@pytest.fixture(params=[1, 2, 37])
def threads(request):
    flexor.set_threads(request.param)
    yield
    flexor.set_threads(0)


@pytest.mark.parametrize("width", [1, 3, 16, 64, 100])
@pytest.mark.parametrize("order", ["sorted", "unsorted"])
def test_segments(kind, threads, width, order):
    rows = 4 * (300_000 // width)
    x, ids = terms(kind, rows, width), np.arange(rows) % 4 - 1
    ids = np.sort(ids) if order == "sorted" else ids.astype("int32")
    want = sums_by(ids, x, 3)
    assert_accurate(flexor.segment_sum(x, ids), want)
    assert_accurate(flexor.unsorted_segment_mean(x, ids, 3), want / (rows // 4))
    assert_accurate(flexor.segment_sum(x, ids, weights=np.full(rows, 2, "float32")), 2 * want)
    assert_accurate(flexor.segment_sum(x, ids, indices=np.arange(rows)), want)


@pytest.mark.parametrize("width", [1, 16])
@pytest.mark.parametrize("segments", [70_000, 1_000_000])
def test_a_few_long_segments_among_many(kind, threads, width, segments):
    x, ids = terms(kind, 50_000, width), np.arange(50_000) % 2
    got = flexor.segment_sum(x, ids, segments, fill=7)
    assert_accurate(got[:2], sums_by(ids, x, 2))
    assert (got[2:] == 7).all()


@pytest.mark.parametrize("rows", [127, 128, 129, 255, 256, 257, 385])
def test_segments_lose_no_row_where_sums_are_carried(rows):
    x = np.arange(2 * rows * 16, dtype="float32").reshape(-1, 16)
    for ids in np.arange(2 * rows) % 2, np.arange(2 * rows) // rows:
        assert flexor.segment_sum(x, ids).tolist() == sums_by(ids, x, 2).tolist()


def test_infinities_and_nans_survive_carrying():
    x, ids = np.ones((3000, 16), "float32"), np.arange(3000) % 3
    x[0], x[1], x[2998] = np.inf, np.inf, -np.inf
    np.testing.assert_equal(flexor.segment_sum(x, ids)[:, 0], [np.inf, np.nan, 1000])
    np.testing.assert_equal(flexor.segment_sum(x[:, 0], ids), [np.inf, np.nan, 1000])
    np.testing.assert_equal(
        flexor.reduce_sum(x.reshape(1000, 3, 16).transpose(1, 0, 2), [1, 2]), [np.inf, np.nan, 16e3]
    )


@pytest.mark.parametrize("width", [1, 8])
def test_complex_numbers(kind, threads, width):
    x, ids = terms(kind, 100_000, width, dtype="complex64"), np.arange(100_000) % 2
    for order in ids, np.sort(ids):
        assert_accurate(flexor.segment_sum(x, order), sums_by(order, x, 2))
    assert_accurate(flexor.reduce_sum(x, 0), wide(x).sum(0))
    assert_accurate(run(tf.cumsum, x=x), wide(x).cumsum(0))


@pytest.mark.parametrize("width", [1, 16])
def test_narrow_rows_are_summed_without_drift(width):
    x = np.full(((1 << 22) // width, width), 0.1, "float16")
    for ids in np.arange(len(x)) % 2, np.arange(len(x)) * 2 // len(x):
        assert flexor.segment_mean(x, ids).tolist() == x[:2].tolist()


@pytest.mark.parametrize("shape", [(1000, 1), (4000, 1), (8000, 1), (3_000_000, 1), (400_000, 3), (30_000, 37)])
def test_reductions_and_scans(kind, threads, shape):
    x = terms(kind, *shape)
    assert_accurate(flexor.reduce_sum(x, 0), wide(x).sum(0))
    assert_accurate(flexor.reduce_mean(x.T, 1), wide(x).mean(0))
    assert_accurate(run(tf.cumsum, x=x), wide(x).cumsum(0))
    backward = run(lambda x: tf.cumsum(x, exclusive=True, reverse=True), x=x[::-1])
    assert_accurate(backward[-2::-1], wide(x).cumsum(0)[:-1])


def test_a_scan_of_more_columns_than_a_block(kind):
    x = terms(kind, 300, 2500)
    assert_accurate(run(tf.cumsum, x=x), wide(x).cumsum(0))


def test_softmax_and_log_sum_exp(kind):
    x = terms(kind, 1_000_000)
    logits = np.log(x / x.max())
    powers = np.exp(wide(logits))
    assert_accurate(flexor.softmax(logits), powers / powers.sum())
    assert_accurate(np.exp(wide(run(tf.math.cumulative_logsumexp, x=logits))), powers.cumsum())


@pytest.mark.parametrize("channels", [1, 19, 70])
def test_mean_pools(kind, channels):
    image = terms(kind, 150 * 160, channels).reshape(1, 150, 160, channels)
    assert_accurate(flexor.avg_pool(image, [150, 160], 1)[:, 0, 0], wide(image).mean((1, 2)))
    volume = terms(kind, 9 * 10 * 11, channels).reshape(1, 9, 10, 11, channels)
    got = run(lambda x: tf.nn.avg_pool3d(x, 7, 2, "SAME"), x=volume)
    assert_accurate(got[0, 0, 1, -1], wide(volume[0, :4, :7, 7:]).mean((0, 1, 2)))


@pytest.mark.parametrize("shape", [(1, 1), (3, 20), (130, 5)])
def test_long_products(threads, shape):
    a = terms("equal", shape[0], 1_000_001 // shape[0] + 20_000)
    b = terms("noisy", a.shape[1], shape[1])
    assert_accurate(flexor.matmul(a, b), wide(a) @ wide(b))


@pytest.mark.parametrize("width", [1, 16])
@pytest.mark.parametrize("size", [2, 500_000])
def test_scatters(kind, threads, width, size):
    x, ids = terms(kind, 20_000, width), np.arange(20_000) % 2
    start, want = np.zeros((size, width), "float32"), sums_by(ids, x, 2)
    start[:2] = x[:2]
    assert_accurate(run(tf.tensor_scatter_nd_add, tensor=start, indices=ids[:, None], updates=x)[:2], x[:2] + want)
    assert_accurate(run(tf.tensor_scatter_nd_sub, tensor=-start, indices=ids[:, None], updates=x)[:2], -x[:2] - want)


def test_bincounts(kind):
    def count(ids, weights):
        return tf.raw_ops.DenseBincount(input=ids, size=2, weights=weights)

    x, ids = terms(kind, 300_000), np.arange(300_000) % 3
    assert_accurate(run(count, ids=ids, weights=x), sums_by(ids, x, 2))
    assert_accurate(run(count, ids=np.stack([ids, ids]), weights=np.stack([x, x]))[1], sums_by(ids, x, 2))


def test_a_float_count_goes_past_the_last_exact_integer():
    ids = np.zeros(20_000_000, "int32")
    assert run(lambda ids: tf.math.bincount(ids, dtype="float32"), ids=ids).tolist() == [20_000_000]


def test_a_sum_of_many_tensors(kind):
    x = terms(kind, 1000, 2)
    assert_accurate(run(lambda x: tf.add_n(tf.unstack(x, 1000)), x=x), wide(x).sum(0))


def test_a_sum_that_is_fused_with_its_gather(kind, threads, tmp_path):
    def pool(x, rows, ids):
        return tf.math.unsorted_segment_sum(tf.abs(tf.gather(x, rows)), ids, 2)

    specs = {"x": ("float32", [None, 16]), "rows": ("int64", [None]), "ids": ("int64", [None])}
    assert "stream" in steps_of(tmp_path, pool, **specs)
    x, rows = terms(kind, 50_000, 16), np.arange(50_000)
    assert_accurate(run(pool, x=x, rows=rows, ids=rows % 2), sums_by(rows % 2, x, 2))
