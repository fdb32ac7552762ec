"""What docs/architecture.md says of the tree and of its example is true."""

import re
import runpy

import numpy as np
import pytest

from support.command import EXAMPLES, ROOT, json_of

ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
faults_of = runpy.run_path(str(ROOT / "scripts/check_layers.py"))["faults_of"]


def test_the_model_that_is_followed_has_these_steps(tmp_path):
    model = EXAMPLES / "reshape_to_max_length/model"
    np.savez(tmp_path / "inputs.npz", outputs=np.zeros((2, 3, 500), "float32"), length=[2, 2])
    steps = json_of("bench", model, "--profile", "--runs", "1", "--inputs", tmp_path / "inputs.npz")["profile"]
    table = re.search(r"\| steps \| do \|(.*?)\n\n", ARCHITECTURE, re.S)[1]
    assert {step["step"] for step in steps} == set(re.findall(r"`(\w+)`(?=[^|\n]*\|[^\n])", table))
    assert f"{len(steps)} steps are left" in ARCHITECTURE


def test_every_pass_is_listed():
    lists = (ROOT / "src/pass/optimise.c").read_text() + (ROOT / "src/cpu/cpu.c").read_text()
    table = re.search(r"\| name \| where \|(.*?)\n\n", ARCHITECTURE, re.S)[1]
    assert set(re.findall(r'"(\w+)", \.(?:rule|run) =', lists)) == set(re.findall(r"`(\w+)`", table))


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("src/graph/fold.c", "cpu/cpu.h", False),
        ("src/ops/map/map.c", "cpu/kernel/map.h", False),
        ("src/ops/map/map.c", "graph/backend.h", False),
        ("src/ops/map.h", "ops/map/primitives.h", False),
        ("src/pass/fuse.c", "cpu/cpu.h", False),
        ("src/exec/run.c", "cpu/cpu.h", False),
        ("src/api/run.c", "tf/lower/lower.h", False),
        ("cli/run.c", "../src/base/text.h", False),
        ("src/api/run.c", "tf/tf.h", True),
        ("src/cpu/ops/map.c", "ops/map/primitives.h", True),
    ],
)
def test_the_layer_check_holds_the_borders(file, header, allowed):
    assert allowed != any(faults_of(file, f'#include "{header}"\n'))
