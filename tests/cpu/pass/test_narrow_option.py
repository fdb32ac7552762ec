"""`weights=` rounds a float32 model's matrices at load."""

import copy
import json
import os
import pickle

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import data
from support.command import BUILD, execute, json_of, refusal_of

pytestmark = pytest.mark.kernels

WORDS, WIDTH, HIDDEN = 8200, 128, 200
ERRORS = {"bfloat16": 0.006, "int8": 0.03}  # of a row, as a share of its norm


class Network(tf.Module):
    def __init__(self):
        random = np.random.default_rng(1)
        for name, shape in {"table": (WORDS, WIDTH), "up": (WIDTH, HIDDEN), "gate": (WIDTH, HIDDEN)}.items():
            setattr(self, name, tf.Variable(random.normal(0, 0.1, shape).astype("float32"), name=name))
        self.down = tf.Variable(random.normal(0, 0.1, (WIDTH, HIDDEN)).astype("float32"), name="down")
        self.bias = tf.Variable(random.normal(0, 0.1, HIDDEN).astype("float32"), name="bias")

    @tf.function(input_signature=[tf.TensorSpec([None, WIDTH])])
    def dense(self, x):
        return {"out": tf.matmul(tf.sigmoid(x @ self.gate) * (x @ self.up + self.bias), self.down, transpose_b=True)}

    @tf.function(input_signature=[tf.TensorSpec([None], "int32")])
    def embed(self, ids):
        return {"out": tf.gather(self.table, ids)}

    @tf.function(input_signature=[tf.TensorSpec([None], "int32")])
    def tied(self, ids):
        return {"out": tf.matmul(self.dense(self.embed(ids)["out"])["out"], self.table, transpose_b=True)}

    @tf.function(input_signature=[tf.TensorSpec([None, WIDTH])])
    def train(self, x):
        self.up.assign_add(tf.ones_like(self.up))
        return self.dense(x)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("narrow"), Network()
    tf.saved_model.save(network, folder, {name: getattr(network, name) for name in ("dense", "embed", "tied", "train")})
    return folder, network


def assert_near(got, expected, weights):
    expected = expected["out"].numpy()
    assert (got["out"].dtype, got["out"].shape) == (expected.dtype, expected.shape)
    errors = np.linalg.norm(got["out"] - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert ((errors > 1e-4) & (errors < ERRORS[weights])).all(), errors


@pytest.mark.parametrize("weights", ERRORS)
def test_results_are_near_those_of_float32(saved, weights):
    folder, network = saved
    dense, embed, tied = (flexor.load(folder, name, weights=weights) for name in ("dense", "embed", "tied"))
    for rows in 0, 1, 5, 150:
        x, ids = data.floats(rows, WIDTH), data.random.integers(0, WORDS, rows, "int32")
        assert_near(dense(x=x), network.dense(x), weights)
        assert_near(embed(ids=ids), network.embed(ids), weights)
        assert_near(tied(ids=ids), network.tied(ids), weights)
    for model in embed, tied:
        with pytest.raises(flexor.Error, match=f"{WORDS}"):
            model(ids=[WORDS])


def test_float32_rounds_nothing(saved):
    x = data.floats(3, WIDTH)
    results = [flexor.load(saved[0], "dense", weights=weights)(x=x)["out"] for weights in (None, "float32")]
    assert (results[0] == results[1]).all()
    np.testing.assert_allclose(results[0], saved[1].dense(x)["out"], atol=1e-4)


def test_a_row_does_not_depend_on_its_neighbours(saved):
    model, x = flexor.load(saved[0], "dense", weights="int8"), data.floats(40, WIDTH)
    x[1] *= 1e6
    x[2, 5], x[3, 100] = np.nan, np.inf
    together = model(x=x)["out"]
    assert (
        np.isfinite(together).all(1).tolist() == np.isfinite(together).any(1).tolist() == np.isfinite(x).all(1).tolist()
    )
    np.testing.assert_array_equal(together, np.concatenate([model(x=row[None])["out"] for row in x]))


@pytest.mark.parametrize("dots", ["0", "1"])
def test_the_command_narrows_with_and_without_dot_products(saved, tmp_path, dots):
    folder, network = saved
    words = (
        "run",
        folder,
        "--signature",
        "tied",
        "--weights",
        "int8",
        "--input",
        "ids=[3,4]",
        "--out",
        tmp_path / "r.npz",
    )
    execute(BUILD / "flexor", *words, env={**os.environ, "FLEXOR_DOT_PRODUCTS": dots})
    assert_near(np.load(tmp_path / "r.npz"), network.tied([3, 4]), "int8")


def test_products_of_one_operand_are_one_step(saved):
    report = json_of("bench", saved[0], "--signature", "dense", "--weights", "int8", "--profile", "--runs", "1")
    assert [node["step"] for node in report["profile"]] == ["narrow_matmul"] * 2, json.dumps(report)


@pytest.mark.parametrize("weights", ERRORS)
def test_the_originals_are_freed(saved, monkeypatch, weights):
    """A result that is as large as the table fits only in the room that the table has left."""
    monkeypatch.delenv("FLEXOR_CHECK_SHAPES", raising=False)  # whose replay widens everything
    table = WORDS * WIDTH * 4
    ids, limit = np.zeros(WIDTH, "int32"), table * 2 + 200_000
    assert flexor.load(saved[0], "tied", weights=weights, memory_limit=limit)(ids=ids)["out"].nbytes == table
    with pytest.raises(flexor.Error, match="memory"):
        flexor.load(saved[0], "tied", memory_limit=limit)(ids=ids)


def test_an_unknown_dtype_is_refused_with_the_choices(saved):
    message = "the weights must be 'float32', 'bfloat16' or 'int8', not 'int3'"
    with pytest.raises(flexor.InputError, match=message):
        flexor.load(saved[0], "dense", weights="int3")
    assert message in refusal_of("run", saved[0], "--weights", "int3", status=2)


def test_what_needs_the_originals_is_refused(saved):
    model, x = flexor.load(saved[0], "dense", weights="int8"), data.floats(2, WIDTH)
    before = model(x=x)["out"]
    with pytest.raises(flexor.Error, match=r"the variable '\w+' was narrowed to int8"):
        _ = model.variables
    for transform in flexor.function, flexor.grad:
        with pytest.raises(flexor.Error, match="narrowed to int8 cannot be traced, differentiated or saved"):
            transform(lambda x: flexor.reduce_sum(model(x=x)["out"]))(x)
    with pytest.raises(flexor.Error, match="only on the CPU"):
        flexor.load(saved[0], "dense", weights="int8", device="cuda")
    assert (model(x=x)["out"] == before).all()


def test_a_variable_that_the_signature_writes_is_not_rounded(saved):
    model, reference, x = flexor.load(saved[0], "train", weights="int8"), Network(), data.floats(2, WIDTH)
    for _ in range(2):
        assert_near(model(x=x), reference.train(x), "int8")
    assert_near(copy.copy(model)(x=x), reference.train(x), "int8")


def test_a_pickle_keeps_the_option(saved):
    model, x = flexor.load(saved[0], "dense", weights="int8"), data.floats(2, WIDTH)
    assert (pickle.loads(pickle.dumps(model))(x=x)["out"] == model(x=x)["out"]).all()
