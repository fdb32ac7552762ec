"""The examples of each release, taken from git, give the same results with today's library, package and command."""

import json
import re
import sys

import numpy as np
import pytest

from support.command import BUILD, ROOT, execute, json_of, output_of

RELEASES = ["97b5ef0"]


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    execute("git", "archive", "--output", folder / "release.tar", request.param, "examples", "include")
    execute("tar", "-xf", "release.tar", cwd=folder)
    return folder


def run_c(release, name, *arguments, **options):
    """Its output, which must be the same with today's headers and, as in a program built then, with the release's."""
    outputs = []
    for headers in ROOT, release:
        program = release / f"{name}_{headers.name}"
        flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{headers}/include"]
        libraries = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lflexor", "-lm"]
        execute("cc", *flags, release / f"examples/{name}.c", "-o", program, *libraries)
        outputs.append(execute(program, *arguments, cwd=release, **options).stdout)
    assert outputs[0] == outputs[1]
    return outputs[0]


def run_python(release, name, *arguments):
    return execute(sys.executable, release / f"examples/{name}.py", *arguments, cwd=release).stdout


def test_every_example_has_a_test_here(release):
    sources = {path.stem for path in (release / "examples").iterdir() if path.suffix in {".c", ".cc", ".py"}}
    sources.remove("make_models")  # It uses only TensorFlow.
    assert sources | {path.parent.name for path in release.glob("examples/*/model")} <= {
        *("run_model", "build_graphs", "classify_digits", "founding", "dask_scoring", "train_decoder", "train_digits"),
        *("graph_network", *STORED_MODELS),
    }


def test_the_library_keeps_its_name_and_every_function(release):
    headers = "".join(path.read_text() for path in release.glob("include/flexor/*.h"))
    declared = set(re.findall(r"^FX_API [^(]*?(\w+)\(", headers, re.M))
    exported = execute("nm", "--dynamic", "--defined-only", BUILD / "libflexor.so.0").stdout.split()
    assert "fx_model_load" in declared
    assert declared - set(exported) == set()


def test_run_model(release):
    assert run_c(release, "run_model") == "1 2 3 4 5\n" * 3


def test_build_graphs(release):
    assert run_c(release, "build_graphs").splitlines() == [
        *("reshape: batch = 2, max(length) = 7, 500 = 500", "  0 0 0 0 0 0 0 0 0 0"),
        *("tile: b.0 = 2, 5 = 5", "  1 2 3 4 5 1 2 3 4 5"),
        *("unsorted_segment_max: count = 2, data.1 = 4", "  4 3 3 4 5 6 7 8"),
        *("maximum: broadcast(a.0, b.0) = 2, 3 = 3", "  2 7 6 9 7 9"),
    ]


def test_founding(release):
    lines = [line.strip() for line in run_python(release, "founding").splitlines()]
    assert [line for line in lines if not line.startswith("it needs")] == [
        "reshape_to_max_length: (outputs.0, max(length), 500) is (2, 7, 500)",
        f"tile_by_batch: (b.0, 5) is (3, 5) {[[1.0, 2.0, 3.0, 4.0, 5.0]] * 3}",
        "segment_max: (count, data.1) is (2, 4) [[4.0, 3.0, 3.0, 4.0], [5.0, 6.0, 7.0, 8.0]]",
        "maximum: (a.0, 3) is (1, 3) [[2, 7, 6]]",
    ]
    assert {"it needs count(mask) == outputs.0 * max(length)", "it needs max(ids) < count"} <= set(lines)


def test_dask_scoring(release):
    assert run_python(release, "dask_scoring", "examples/tile_by_batch/model").splitlines() == [
        f"group {group}: best [1. 2. 3. 4. 5.], mean [1. 2. 3. 4. 5.]" for group in range(5)
    ]


def last_loss(output):
    assert output.endswith("traces: 1\n")
    return float(re.findall(r"loss (\S+)", output)[-1])


def test_train_decoder_follows_tensorflow_and_resumes(release, tmp_path):
    """The losses are TensorFlow's, from bench/training_peers.py."""
    assert last_loss(run_python(release, "train_decoder", 5, tmp_path / "run")) == pytest.approx(2.759853, rel=1e-3)
    resumed = run_python(release, "train_decoder", 20, tmp_path / "run")
    assert resumed.startswith("resuming after step 5\n")
    assert last_loss(resumed) == pytest.approx(0.823267, rel=1e-3)


@pytest.mark.slow
def test_train_decoder_to_the_end(release):
    assert last_loss(run_python(release, "train_decoder")) == pytest.approx(0.0475, rel=0.2)


@pytest.mark.parametrize(("epochs", "accuracy"), [(3, 0.75), pytest.param(20, 0.95, marks=pytest.mark.slow)])
def test_train_digits_and_classify_digits(release, tmp_path, epochs, accuracy):
    report = run_python(release, "train_digits", epochs, tmp_path)
    assert int(re.fullmatch(r"(\d+) of 297 right\n", report)[1]) > accuracy * 297
    assert run_c(release, "classify_digits", tmp_path, input=(tmp_path / "digits.txt").read_text()) == report


ROWS = np.arange(3000, dtype="float32").reshape(2, 3, 500)
STORED_MODELS = {
    "reshape_to_max_length": ({"outputs": ROWS, "length": [2, 2]}, "padded", ROWS[:, :2]),
    "tile_by_batch": ({"b": np.zeros((2, 12), "float32")}, "tiled", [[1, 2, 3, 4, 5]] * 2),
    "segment_max": ({"data": [[1, 6], [5, 0], [4, 3]], "ids": [0, 1, 0], "count": 2}, "largest", [[4, 6], [5, 0]]),
    "maximum": ({"a": [[2, 7, 6]], "b": [[2, 7, 5], [9, 0, 9]]}, "larger", [[2, 7, 6], [9, 7, 9]]),
}


@pytest.mark.parametrize("name", STORED_MODELS)
def test_the_command_runs_a_stored_model(release, tmp_path, name):
    inputs, output, expected = STORED_MODELS[name]
    np.savez(tmp_path / "inputs.npz", **inputs)
    (result,) = json_of("run", release / "examples" / name / "model", "--inputs", tmp_path / "inputs.npz")["outputs"]
    assert result["name"] == output
    np.testing.assert_array_equal(result["values"], expected)


def test_the_commands_of_the_readme(release):
    """The scores are TensorFlow's."""
    network = release / "examples/graph_network"
    assert "float32 [max(graph_ids) + 1, 2]" in output_of("show", network / "model")
    heading, scores = output_of("run", network / "model", "--inputs", network / "inputs.npz").split("\n", 1)
    assert heading == "scores: float32 [2, 2]"
    np.testing.assert_allclose(json.loads(scores), [[0.5187674, 0.4812327], [0.5763123, 0.4236877]], rtol=1e-5)
    checked = output_of("check", release / "examples/reshape_to_max_length/model")
    assert "count(mask) == outputs.0 * max(length)" in checked
