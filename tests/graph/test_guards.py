"""A program for the usual sizes leaves all other inputs to the general one."""

import io
import subprocess

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.command import BUILD, ROOT
from support.data import floats
from support.transformers import WIDTH, Program, adding, assert_close, layer, random_masks

INPUTS = {"x": [None, None, WIDTH], "mask": ("int32", [None, None])}


def classify(x, mask):
    return tf.reduce_sum(layer(x, adding(mask, -1e9), 0) * tf.cast(mask, "float32")[..., None], 1)


def usual_and_other_inputs():
    x, mask = floats(3, 7, WIDTH, low=-1, high=1), random_masks(3, 7)[3]
    return [(x, mask), (x, mask[:1]), (x[:, :0], mask[:, :0]), (x[:1], mask[:1])]


def test_each_input_goes_to_a_program_that_holds_for_it(tmp_path):
    program = Program(tmp_path, classify, **INPUTS)
    cases = usual_and_other_inputs()
    for case in cases * 2:
        program.check(*case)
    assert ["pick_rows" in program.steps(*case) for case in cases] == [True, False, False, True]


def test_a_branch_on_a_guarded_size(tmp_path):
    def choose(x, mask):
        is_stretched = tf.shape(x)[0] > tf.shape(mask)[0]
        return classify(x, mask) + tf.cond(is_stretched | (tf.size(x) < 1), lambda: 5.0, lambda: 0.0)

    program = Program(tmp_path, choose, **INPUTS)
    for case in usual_and_other_inputs():
        program.check(*case)


def test_sizes_that_wrap(tmp_path):
    def hashed(x, mask):
        return classify(x, mask)[0, 0] * 0 + tf.cast(tf.shape(x)[1] * 2**29 > 0, "float32")

    program = Program(tmp_path, hashed, **INPUTS)
    x, mask = usual_and_other_inputs()[0]
    assert [float(program(x[:, :time], mask[:, :time] * 0 + 1)) for time in (3, 4)] == [1, 0]


def test_a_model_that_works_only_where_its_guards_fail(tmp_path):
    def stretch(x, mask):
        return classify(x, mask) + tf.cast(tf.squeeze(mask[:, 0], 0), "float32")

    program = Program(tmp_path, stretch, **INPUTS)
    cases = usual_and_other_inputs()
    program.check(*cases[1])
    program.check(*cases[3])
    with pytest.raises(flexor.Error, match="Squeeze"):
        program(*cases[0])


def test_in_the_libtensorflow_replacement(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from check_compat import counted, decode, encode, numbers

    program, cases = Program(tmp_path, classify, **INPUTS), usual_and_other_inputs()
    request = numbers(len(cases))
    for x, mask in cases:
        request += numbers(2, 1) + counted(b"x") + encode(x) + counted(b"mask") + encode(mask) + counted(b"out")
    client = [BUILD / "tests/compat/client", "run_cases", program.path]
    answers = io.BytesIO(subprocess.run(client, input=request, capture_output=True, check=True).stdout)
    for case in cases:
        got = decode(answers)
        assert_close(got, program.reference(*case).numpy())
        assert np.array_equal(got, program(*case))
