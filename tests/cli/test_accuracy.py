"""`flexor bench --weights` tells how far rounding moves each output."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.command import json_of, output_of

random = np.random.default_rng(0)


def save(folder, outputs_of, size=256, rows=50):
    """Returns the arguments of a command that runs it."""
    module = tf.Module()
    module.matrix = tf.Variable(random.standard_normal((size, size), "float32"))
    module.calls = tf.Variable(0)
    function = tf.function(lambda x: outputs_of(x @ module.matrix, module))
    tf.saved_model.save(module, str(folder), function.get_concrete_function(tf.TensorSpec([None, size], name="x")))
    np.savez(folder / "inputs.npz", x=random.standard_normal((rows, size), "float32"))
    return "bench", folder, "--inputs", folder / "inputs.npz", "--runs", "2"


def every_kind(y, module):
    rounded = tf.cast(y * 4, tf.int16)
    return {
        "float": y,
        "half": tf.cast(y, tf.float16),
        "complex": tf.complex(y, tf.sin(y)),
        "masked": tf.where(tf.range(256) < 9, y, tf.where(tf.range(256) < 99, -np.inf, np.nan)),
        "integer": rounded,
        "boolean": rounded % 2 == 0,
        "string": tf.as_string(rounded),
        "roots": tf.sqrt(tf.sin(y * 100)),
        "positions": tf.where(rounded % 2 == 0),
        "empty": y[:0],
        "calls": module.calls.assign_add(1),
    }


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    return save(tmp_path_factory.mktemp("model"), every_kind)


@pytest.mark.parametrize("weights", ["int8", "bfloat16"])
def test_the_figures_are_numpys(arguments, weights):
    errors = json_of(*arguments, "--weights", weights)["errors"]
    got, want = (flexor.load(arguments[1], weights=each)(dict(np.load(arguments[3]))) for each in (weights, "float32"))
    assert set(errors) == set(want)
    for name in "float", "half", "complex", "masked":
        wide = [each[name].astype("complex128").view("float64") for each in (got, want)]
        x, y = (each[np.isfinite(wide[1]) & np.repeat(np.isfinite(want[name]), 2, 1)] for each in wide)
        assert 0 < errors[name]["absolute"] == pytest.approx(np.abs(x - y).max())
        assert errors[name]["relative"] == pytest.approx(np.abs(x - y).max() / np.abs(y).max())
        assert 1 - errors[name]["cosine"] == pytest.approx(1 - x @ y / np.linalg.norm(x) / np.linalg.norm(y), 1e-4)
    for name in "integer", "boolean", "string":
        assert 1 > errors[name]["share_equal"] == pytest.approx(np.mean(got[name] == want[name]))
    assert [errors["roots"][key] for key in ("absolute", "cosine")] == ["Infinity", "NaN"]
    shapes = [list(each["positions"].shape) for each in (got, want)]
    assert errors["positions"] == {"shape": shapes[0], "float32_shape": shapes[1]}
    assert [errors["empty"][key] for key in ("absolute", "relative", "cosine")] == [0, 0, 1]
    assert errors["calls"]["share_equal"] == 1


def test_the_text_has_a_line_for_each_output(arguments):
    lines = output_of(*arguments, "--weights", "int8").partition("error against float32\n")[2].splitlines()
    texts = dict(line.strip().split(": ") for line in lines)
    assert len(texts) == 11 and texts["calls"] == "100.0% equal"
    assert "cosine 0.999" in texts["float"] and texts["positions"].startswith("its shape is [")


@pytest.mark.parametrize("more", [[], ["--weights", "float32"]])
def test_without_rounding_nothing_is_compared(arguments, more):
    assert "errors" not in json_of(*arguments, *more)


def test_the_float32_model_is_not_in_the_peak(tmp_path):
    """Rounding holds both forms of a matrix for a while. The comparison holds two narrow models and a plain one."""
    arguments = save(tmp_path, lambda y, _: {"y": y}, size=3000, rows=1)
    narrow, plain = (json_of(*arguments, "--weights", each)["peak_memory_bytes"] for each in ("bfloat16", "float32"))
    assert narrow < plain + 1.5 * 2 * 3000**2
