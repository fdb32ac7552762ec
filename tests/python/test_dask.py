import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor import _native
from support.data import floats, values
from support.harness import assert_same
from support.op_cases import CASES

DATA, IDS = floats(23, 5, low=0.5, high=1.5), values("int32", 23, low=-1, high=6)
SEGMENT_OPS = [name for name in _native.ops if "segment" in name]


def blocks(x, chunks=(4, 3, 2)):
    return da.from_array(x, chunks[: x.ndim])


def assert_lazily_same(op, *arguments, **named):
    def refuse(*_, **__):
        raise AssertionError("it is not lazy")

    with dask.config.set(scheduler=refuse):
        lazy = op(*(blocks(x) if isinstance(x, np.ndarray) else x for x in arguments), **named)
    want = op(*arguments, **dask.compute(named, scheduler="sync")[0])
    assert (lazy.dtype, lazy.shape) == (want.dtype, want.shape)
    assert_same(np.asarray(lazy.compute(scheduler="sync")), want)


def test_elementwise_ops():
    assert_lazily_same(flexor.maximum, DATA, DATA[0])
    assert_lazily_same(flexor.minimum, 1, DATA)
    assert_lazily_same(flexor.where, DATA > 1, DATA, [1, 2, 3, 4, 5])
    assert_lazily_same(flexor.cast, DATA, np.int8)


@pytest.mark.parametrize("op", ["reduce_sum", "reduce_prod", "reduce_min", "reduce_max", "reduce_mean"])
def test_reductions(op):
    for x in (DATA, values("int8", 23, 5, low=-100, high=100), DATA.astype(np.float16)):
        assert_lazily_same(getattr(flexor, op), x)
        assert_lazily_same(getattr(flexor, op), x, -2, keepdims=True)


@pytest.mark.parametrize("op", SEGMENT_OPS)
def test_segments(op):
    assert_lazily_same(getattr(flexor, op), DATA, IDS, 8)
    assert_lazily_same(getattr(flexor, op), DATA.T, IDS, 8, axis=1, indices=np.abs(IDS) * 3, weights=DATA[:, 0])


def test_segments_keep_their_edge_cases():
    for op in (flexor.segment_max, flexor.unsorted_segment_max):
        assert_lazily_same(op, np.full(23, -np.inf), IDS, 8, fill=3)
    for op in (flexor.segment_mean, flexor.unsorted_segment_mean):
        assert_lazily_same(op, values("int32", 23, low=-50), IDS, 8)
    assert_lazily_same(flexor.segment_sum, DATA, values("int32", 23, 5), 8)
    assert_same(flexor.segment_min(blocks(DATA), IDS).compute(), flexor.segment_min(DATA, IDS))
    with pytest.raises(ValueError, match="does not fit"):
        flexor.segment_sum(blocks(DATA), IDS[1:], 8)
    with pytest.raises(ValueError, match="map_blocks"):
        flexor.tile(blocks(DATA), [1, 2])


@pytest.mark.parametrize("op", SEGMENT_OPS)
def test_segments_with_splits_heads_and_nans(op):
    op, cube = getattr(flexor, op), np.where(DATA > 1.1, np.nan, DATA)[:11, :4].reshape(11, 2, 2).astype(np.float64)
    splits, weights = np.array([0, 1, 1, 9, 11]), cube[::-1, :, 0]
    assert_lazily_same(op, cube.swapaxes(0, 1), row_splits=blocks(splits), axis=1, weights=weights, skipna=True)


def test_booleans_and_the_other_arguments_of_segments():
    for op in ("sum", "mean", "max"):
        assert_lazily_same(getattr(flexor, f"reduce_{op}"), DATA > 1, 0)
    for op in ("sum", "mean", "max", "prod", "var", "last", "argmax"):
        assert_lazily_same(getattr(flexor, f"segment_{op}"), DATA > 1, IDS, 8)
    assert_lazily_same(flexor.unsorted_segment_sqrt_n, values("int8", 23, low=90, high=120), IDS, 8)
    assert_lazily_same(flexor.segment_std, DATA + 1e6, IDS, 8, ddof=3, fill=2)
    assert_lazily_same(flexor.segment_first, DATA, row_splits=[0, 2, 3], indices=[9, 0, 4])
    assert_lazily_same(flexor.segment_count, IDS, 8)
    assert_same(flexor.segment_count(segment_ids=blocks(IDS)).compute(), flexor.segment_count(IDS))


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({}, "'segment_ids' is missing"),
        ({"segment_ids": IDS, "row_splits": [0, 23]}, "given both"),
        ({"row_splits": []}, "row_splits has 0 elements"),
        ({"row_splits": [0, 23], "num_segments": 2}, "row_splits has 2 elements"),
        ({"row_splits": [0, 22]}, "from 0 to 23"),
        ({"row_splits": [0, 9, 3, 23]}, "must be sorted"),
        ({"segment_ids": IDS, "axis": 1}, r"data of \(23, 5\) along axis 1"),
        ({"segment_ids": IDS, "indices": [0]}, r"indices of \(1,\)"),
        ({"segment_ids": IDS, "weights": [2]}, r"weights has the shape \(1,\)"),
        ({"segment_ids": IDS[:2], "indices": [0, -1]}, "indices"),
        ({"segment_ids": IDS[:2], "indices": [0, 23]}, "indices"),
    ],
)
def test_refusals(named, message):
    with pytest.raises(flexor.InputError, match=message):
        flexor.segment_sum(blocks(DATA), **named).compute(scheduler="sync")


def test_each_op_is_right_or_is_refused_by_name():
    refused = set()
    for name, arguments, named in CASES:
        if not any(isinstance(x, np.ndarray) and x.ndim for x in arguments[:1]):
            continue
        op = getattr(flexor, name)
        try:
            lazy = op(da.from_array(arguments[0], 2), *arguments[1:], **named)
        except flexor.InputError as error:
            assert str(error).startswith(f"{name}: of Dask arrays")
            refused.add(name)
        else:
            assert_same(np.asarray(lazy.compute(scheduler="sync")), op(*arguments, **named))
    assert {"softmax", "argmax"} <= refused
    assert not refused & {"add", "softplus", "reduce_any", *SEGMENT_OPS}


@pytest.fixture
def saved(tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(floats(5, 2))
    score = tf.function(lambda x: {"y": x @ module.weights}, input_signature=[tf.TensorSpec([None, 5], name="x")])
    tf.saved_model.save(module, str(tmp_path / "model"), score)
    return tmp_path / "model"


ON_A_CLUSTER = """
import sys, dask.array as da, numpy as np, flexor
from distributed import Client, LocalCluster

model, random = flexor.load(sys.argv[1]), np.random.default_rng(0)
rows, ids = random.random((24, 5), np.float32), random.integers(-1, 6, 24)
scores = da.from_array(rows, (4, 5)).map_blocks(lambda x: model(x=x)["y"], chunks=(4, 2), dtype=np.float32)
cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster):
    got = flexor.reduce_max(flexor.segment_mean(flexor.maximum(scores, 0), da.from_array(ids, 5), 8), 1).compute()
np.testing.assert_allclose(got, flexor.segment_mean(np.maximum(model(x=rows)["y"], 0), ids, 8).max(1), rtol=1e-5)
"""


def run_python(*arguments):
    """A cluster's workers run the main module again, so it gets a process of its own."""
    return subprocess.run(
        [sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True, timeout=120
    ).stdout


def test_a_cluster_scores_and_reduces(saved):
    run_python("-c", ON_A_CLUSTER, saved)


def test_the_example(saved):
    assert run_python(Path(__file__).parents[2] / "examples/dask_scoring.py", saved).count("best") == 5
