import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.command import EXAMPLES, execute
from support.tracing import load_traced, save_traced, zeros


@pytest.fixture
def model():
    return flexor.load(EXAMPLES / "reshape_to_max_length" / "model")


def test_specs_give_dtypes_and_sizes(model):
    assert list(model.inputs) == ["length", "outputs"]
    spec = model.outputs["padded"]
    batch, longest, width = spec.shape
    assert (spec.dtype, str(batch), str(longest), width) == ("float32", "outputs.0", "max(length)", 500)
    assert batch == model.inputs["outputs"].shape[0] and batch != longest


def test_substitution_gives_a_number_once_all_is_known():
    (size,) = load_traced(lambda x: tf.reshape(x, [-1]), x=[None, None, 2]).outputs["out"].shape
    assert str(size.subs({"x.0": 3, "unused": 1})) == "6 * x.1"
    assert size.subs({"x.0": 3}).subs({"x.1": 5}) == 30


def test_a_formula_outlives_its_model():
    size = flexor.load(EXAMPLES / "tile_by_batch" / "model").outputs["tiled"].shape[0]
    assert size.subs({"b.0": 4}) == 4


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"output": zeros(1, 1, 500), "length": [1]}, "no input 'output'. Its inputs are: length, outputs"),
        ({"length": [1]}, "'outputs' is missing"),
        ({"outputs": zeros(1, 1, 5), "length": [1]}, r"\[outputs.0, outputs.1, 500\], not \[1, 1, 5\]"),
        ({"outputs": zeros(1, 1, 500), "length": [2**40]}, "int32 cannot hold 1099511627776"),
        ({"outputs": zeros(1, 1, 500), "length": [0.5]}, "int32 cannot hold 0.5"),
        ({"outputs": zeros(1, 1, 500), "length": ["one"]}, "string.*int32|int32.*string"),
    ],
)
def test_a_wrong_input_is_named(model, inputs, message):
    with pytest.raises(flexor.Error, match=message) as failure:
        model(inputs)
    assert isinstance(failure.value, ValueError)


def test_failures_are_also_the_fitting_built_in():
    with pytest.raises(OSError, match="nowhere"):
        flexor.load("nowhere")
    with pytest.raises(MemoryError):
        load_traced(lambda n: tf.fill([n, n], 0.0), n=("int64", []))(n=2**27)


@pytest.mark.parametrize("arrange", [np.asfortranarray, lambda x: x.astype(">f4"), lambda x: x[::-1, ::2], np.float64])
def test_any_layout_of_an_array_is_taken(arrange):
    x = arrange(np.arange(24, dtype="float32").reshape(4, 6))
    np.testing.assert_array_equal(load_traced(lambda x: x + 1, x=[None, None])(x=x)["out"], x + 1)


def test_an_output_is_the_callers_own():
    model, x = load_traced(lambda x: x, x=[None]), zeros(3)
    first = model(x=x)["out"]
    first += 1
    assert x.tolist() == model(x=x)["out"].tolist() == [0, 0, 0]


def test_many_threads_run_one_model():
    model = load_traced(lambda x: tf.reduce_sum(x @ tf.transpose(x), 0), x=[None, 8])
    inputs = [np.random.default_rng(rows).random((rows, 8), "float32") for rows in range(1, 300, 3)]
    with ThreadPoolExecutor(8) as pool:
        for x, result in zip(inputs, pool.map(lambda x: model(x=x)["out"], inputs), strict=True):
            np.testing.assert_array_equal(result, model(x=x)["out"])


def test_python_goes_on_during_a_run():
    model = load_traced(lambda n: tf.while_loop(lambda i: i < n, lambda i: [i + 1], [0])[0], n=("int32", []))
    span, ticks = [], []
    worker = threading.Thread(target=lambda: span.extend([time.monotonic(), model(n=5_000_000), time.monotonic()]))
    worker.start()
    while worker.is_alive():
        ticks.append(time.monotonic())
        time.sleep(0.001)
    third = (span[2] - span[0]) / 3
    assert any(span[0] + third < tick < span[2] - third for tick in ticks)


def test_importing_brings_in_no_framework():
    code = "import flexor, sys; print(sorted({'tensorflow', 'torch', 'jax', 'dask'} & set(sys.modules)))"
    assert execute(sys.executable, "-c", code).stdout == "[]\n"


def test_a_check_that_is_only_waited_for_runs():
    def checked(x):
        with tf.control_dependencies([tf.debugging.check_numerics(x, "bad"), tf.ensure_shape(x, [2])]):
            return x + 1

    model = load_traced(checked, x=[None])
    assert model(x=[1, 2])["out"].tolist() == [2, 3]
    for x, op in [([1, np.nan], "CheckNumerics"), ([1], "EnsureShape")]:
        with pytest.raises(ValueError, match=op):
            model(x=x)


def test_a_graphs_default_outputs_leave_out_lists(tmp_path):
    model = flexor.load(save_traced(tmp_path, lambda x: tf.scan(tf.add, x), x=[None]))
    assert model(x=[1, 2, 3])["Identity:0"].tolist() == [1, 3, 6]
