"""A file or a name that will not do is called what it is."""

import io
import os
import re
import shutil
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import flexor
from support import models
from support.models import X, Y

FILES = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"


@pytest.fixture(scope="module", params=[models.dense_v1, models.dense_v2])
def original(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("original") / "model")


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.keras", zipped("model.weights.h5"), r"a Keras archive \(.keras\). .*model.export"),
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(40), r"a Keras HDF5 \(.h5\) file. .*model.export"),
        ("a.tflite", b"\x1c\0\0\0TFL3" + bytes(40), "a TensorFlow Lite .*converted from"),
        ("a.onnx", b"\x08\x08\x12\x07tf2onnx\x3a\x00", "an ONNX .*converted from"),
        ("a.pt", zipped("a/data.pkl"), "a PyTorch file"),
        ("a.zip", zipped("saved_model.pb"), "an archive. Unpack it"),
        ("a.html", "\n<!doctype html>", "a web page"),
        ("a.json", '{"weightsManifest": []}', "a TensorFlow.js model"),
        ("a.bin", LFS_POINTER, "a Git LFS pointer.*git lfs pull"),
        ("a.bin", b"", "empty"),
        ("a.bin", bytes(range(256)), "cut off, corrupt, or not a TensorFlow model"),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_known_by_their_contents(tmp_path, name, content, message):
    for path in [tmp_path / name, tmp_path / "renamed.pb"]:
        with pytest.raises(flexor.ModelError, match=f"'{path}' is {message}"):
            flexor.load(models.write(path, content))


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_a_pointer_or_missing(folder, name):
    models.write(folder / name, LFS_POINTER)
    with pytest.raises(flexor.ModelError, match=f"{name}' is a Git LFS pointer"):
        flexor.load(folder)
    (folder / name).unlink()
    with pytest.raises(FileNotFoundError, match=name):
        flexor.load(folder)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_off(folder, name):
    content = (folder / name).read_bytes()
    # TensorFlow 2 ends its shard with a description of its objects, which no variable needs.
    needed = models.WEIGHTS.nbytes if "data" in name else len(content)
    for length in {*range(0, len(content), len(content) // 150 + 1), *range(len(content) - 20, len(content))}:
        models.write(folder / name, content[:length])
        try:
            assert_array_equal(flexor.load(folder)(x=X)["y"], Y)
            assert length >= needed
        except flexor.ModelError as error:
            assert name in str(error)


@pytest.mark.parametrize("name", FILES[1:])
def test_flipped_bytes_never_give_wrong_weights(folder, name):
    content = (folder / name).read_bytes()
    weights = content.find(models.WEIGHTS.tobytes())
    for at in range(len(content)):
        models.write(folder / name, content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :])
        try:
            assert_array_equal(flexor.load(folder)(x=X)["y"], Y)
            assert not 0 <= weights <= at < weights + models.WEIGHTS.nbytes
        except flexor.ModelError as error:
            assert re.search(f"{name}' is .*corrupt", str(error))


def test_a_path_near_the_model(folder):
    versions = folder.parent
    with pytest.raises(flexor.NotFoundError, match=f"Did you mean '{folder}'"):
        flexor.load(versions)
    with pytest.raises(flexor.NotFoundError, match="a SavedModel's variables"):
        flexor.load(folder / "variables")
    with pytest.raises(flexor.ModelError, match="a checkpoint, which holds no graph"):
        flexor.load(folder / "variables/variables")


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="nothing': No such file"):
        flexor.load(tmp_path / "nothing")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe': it is not a regular file"):
        flexor.load(tmp_path / "pipe")


def test_wrong_names_shapes_and_dtypes(original):
    model = flexor.load(original)
    for attempt, message in [
        (lambda: flexor.load(original, outputs="z"), "no output or tensor 'z'. Its outputs are: y"),
        (lambda: flexor.load(original, inputs="z"), "no input or tensor 'z'. Its inputs are: x"),
        (lambda: model(z=X), "no input 'z'. Its inputs are: x"),
        (model, "'x' is missing"),
        (lambda: model(x=X.T), r"\[x.0, 4\], not \[4, 2\]"),
        (lambda: model(x=np.array([["a"] * 4])), "float32.*string|string.*float32"),
    ]:
        with pytest.raises(flexor.InputError, match=message):
            attempt()


def test_unsupported_ops_that_are_needed_are_listed_at_once(tmp_path):
    graph = models.frozen()
    for name, op, source in [("a", "First", "y"), ("b", "First", "a"), ("c", "Second", "b"), ("d", "Idle", "y")]:
        graph.node.add(name=name, op=op, input=[source])
    with pytest.raises(flexor.UnsupportedError, match="2 op types.*\n  First, at 'a'\n  Second, at 'c'\n.*$"):
        flexor.load(models.write(tmp_path / "graph.pb", graph), outputs="c")


@pytest.mark.parametrize("op", ["SaveV2", "RestoreV2", "MergeV2Checkpoints", "WriteFile"])
def test_ops_that_write_files_or_read_any_checkpoint_are_refused(tmp_path, op):
    graph = models.frozen()
    graph.node.add(name="file", op=op, input=["x"] * 3)
    graph.node.add(name="after", op="Identity", input=["y", "^file"])
    with pytest.raises(flexor.UnsupportedError, match=op):
        flexor.load(models.write(tmp_path / "graph.pb", graph), outputs="after")
