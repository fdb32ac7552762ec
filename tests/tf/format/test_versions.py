"""A folder of numbered versions stands for the latest, and never for an older one."""

import copy
import pickle
import re
import shutil

import pytest
import tensorflow as tf

import flexor
from support.command import output_of, refusal_of


def save(folder, word):
    """A model that gives a word from its asset, and its length from a variable."""
    asset = folder.parent / "word.txt"
    asset.write_text(word)
    root = tf.Module()
    index = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(str(asset), tf.int64, index.LINE_NUMBER, tf.string, index.WHOLE_LINE)
    root.words, root.length = tf.lookup.StaticHashTable(lines, ""), tf.Variable(len(word))

    @tf.function(input_signature=[tf.TensorSpec([None], name="x")])
    def serve(x):
        word = root.words.lookup(tf.constant(0, tf.int64))
        return {"word": word, "length": root.length + 0, "pairs": tf.reshape(x, [-1, 2])}

    tf.saved_model.save(root, str(folder), serve, tf.saved_model.SaveOptions(save_debug_info=True))
    return folder


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return {word: save(tmp_path_factory.mktemp(word) / "model", word) for word in ("old", "newer")}


@pytest.fixture
def lay_out(saved, tmp_path):
    def make(newer, *older):
        for name, word in [(newer, "newer"), *((name, "old") for name in older)]:
            shutil.copytree(saved[word], tmp_path / name, dirs_exist_ok=True)
        return tmp_path

    return make


def word_of(model):
    outputs = model(x=[1, 2])
    assert outputs["length"] == len(outputs["word"].item())
    return outputs["word"].item().decode()


@pytest.mark.parametrize(
    "names",
    [
        ["10", "9"],
        ["00000123", "99", "0100"],
        ["0"],
        ["7", "007"],
        ["1" + "0" * 30, "9" * 30],
        ["2", "1", "temp-123", "3.tmp", "-4", "+5", ".6", "7 "],
        [".", "1"],
    ],
    ids=str,
)
def test_the_highest_number_is_loaded(lay_out, names):
    folder = lay_out(*names)
    (folder / "999").write_text("a file")
    assert word_of(flexor.load(folder)) == "newer"
    assert "newer" in output_of("run", f"{folder}/", "--input", "x=[1,2]")


def test_source_lines_are_those_of_the_version(lay_out):
    folder = lay_out("2", "1")
    shutil.rmtree(folder / "1/debug")
    for findings in flexor.load(folder), flexor.explain(folder):
        assert "tf.reshape(x" in findings.requires[0].source


@pytest.mark.parametrize(
    "damage",
    [
        lambda version: (version / "saved_model.pb").unlink(),
        lambda version: (version / "saved_model.pb").write_bytes(b"\x08\x01\x12\x7f"),
        lambda version: shutil.rmtree(version / "variables"),
        lambda version: (shutil.rmtree(version), version.mkdir()),
        lambda version: (shutil.rmtree(version), version.symlink_to("nowhere")),
        lambda version: (shutil.rmtree(version), shutil.copytree(version.parent / "9", version / "1")),
    ],
    ids=["no graph", "cut off", "no variables", "empty", "dangling", "nested"],
)
def test_a_broken_latest_version_is_named(lay_out, damage):
    folder = lay_out("10", "9")
    damage(folder / "10")
    named = f"the latest version, '{folder}/10': "
    with pytest.raises((flexor.FileError, flexor.ModelError), match=f"^{re.escape(named)}(?!the latest)"):
        flexor.load(folder)
    assert named in refusal_of("show", folder)


def test_copies_stay_the_version_that_was_loaded(saved, lay_out):
    folder = lay_out("2", "1")
    model = flexor.load(folder)
    shutil.copytree(saved["old"], folder / "3")
    shutil.rmtree(folder / "1")
    assert word_of(flexor.load(folder)) == "old"
    for same in model, copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert word_of(same) == "newer"
    shutil.rmtree(folder / "2")
    with pytest.raises(flexor.NotFoundError):
        pickle.dumps(model)
