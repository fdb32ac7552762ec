import sys

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.command import BUILD, EXAMPLES, execute, json_of
from support.tracing import text_of


def load(name):
    return flexor.load(EXAMPLES / name / "model")


def test_masked_rows_are_reshaped_to_the_longest_length():
    model = load("reshape_to_max_length")
    assert text_of(model.outputs["padded"].shape) == "[outputs.0, max(length), 500]"
    for batch, time, length in [(2, 9, 7), (5, 3, 3), (1, 4, 0)]:
        outputs = np.random.default_rng(0).random((batch, time, 500), "float32")
        np.testing.assert_array_equal(model(outputs=outputs, length=[length] * batch)["padded"], outputs[:, :length])


def test_unequal_lengths_fail_with_the_formula_and_its_numbers():
    model = load("reshape_to_max_length")
    assert "count(mask) == outputs.0 * max(length)" in [found.text for found in model.requires]
    with pytest.raises(ValueError) as failure:
        model(outputs=np.zeros((100, 300, 500), "float32"), length=[300] * 99 + [150])
    assert str(failure.value) == (
        "Reshape 'Reshape': cannot make [100, 300, 500] from [29850, 500]\n"
        "  it needs count(mask) == outputs.0 * max(length), but 29850 != 100 * 300"
    )


def test_a_variable_is_tiled_once_for_each_row():
    model = load("tile_by_batch")
    assert text_of(model.outputs["tiled"].shape) == "[b.0, 5]"
    for rows in (0, 1, 3):
        assert model(b=np.zeros((rows, 12)))["tiled"].tolist() == [[1, 2, 3, 4, 5]] * rows


def test_segment_max():
    model, rows = load("segment_max"), [[1, 2, 3, 4], [5, 6, 7, 8], [4, 3, 2, 1]]
    assert model(data=rows, ids=[0, 1, 0], count=2)["largest"].tolist() == [[4, 3, 3, 4], [5, 6, 7, 8]]
    assert model(data=rows, ids=[0, -1, 0], count=2)["largest"].tolist() == [[4, 3, 3, 4], [np.finfo("f").min] * 4]
    with pytest.raises(ValueError, match="UnsortedSegmentMax"):
        model(data=rows, ids=[0, 2, 0], count=2)


def test_maximum_broadcasts():
    model = load("maximum")
    assert model(a=[[2, 7, 6]], b=[[2, 7, 5]])["larger"].tolist() == [[2, 7, 6]]
    assert model(a=[[2, 7, 6]], b=[[2, 7, 5], [9, 0, 9]])["larger"].tolist() == [[2, 7, 6], [9, 7, 9]]


def test_the_demo_gives_what_tensorflow_does():
    folder = EXAMPLES / "graph_network"
    inputs = {
        name: x.astype("int32") if x.dtype == "int64" else x for name, x in np.load(folder / "inputs.npz").items()
    }
    expected = tf.saved_model.load(str(folder / "model")).signatures["serving_default"](**inputs)["scores"]
    (scores,) = json_of("run", folder / "model", "--inputs", folder / "inputs.npz")["outputs"]
    np.testing.assert_allclose(scores["values"], expected, rtol=1e-5)


def test_the_python_example_runs():
    assert "tile_by_batch: (b.0, 5) is (3, 5)" in execute(sys.executable, EXAMPLES / "founding.py").stdout


def test_the_c_example_runs():
    assert execute(BUILD / "examples" / "run_model").stdout == "1 2 3 4 5\n" * 3
    assert "nowhere" in execute(BUILD / "examples" / "run_model", "nowhere", status=1).stderr


def test_the_graphs_that_are_built_in_c_run():
    lines = execute(BUILD / "examples" / "build_graphs").stdout.splitlines()
    assert lines[::2] == [
        "reshape: batch = 2, max(length) = 7, 500 = 500",
        "tile: b.0 = 2, 5 = 5",
        "unsorted_segment_max: count = 2, data.1 = 4",
        "maximum: broadcast(a.0, b.0) = 2, 3 = 3",
    ]
    assert lines[3::2] == ["  1 2 3 4 5 1 2 3 4 5", "  4 3 3 4 5 6 7 8", "  2 7 6 9 7 9"]


def test_the_cpp_example_runs():
    assert execute(BUILD / "examples" / "unsorted_segment_max").stdout == "[[3, 4]]\n"
