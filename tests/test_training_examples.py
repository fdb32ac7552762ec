import itertools
import re
import runpy
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from support import saving
from support.command import BUILD, EXAMPLES, ROOT, execute


def module_at(path):
    return SimpleNamespace(**runpy.run_path(str(path)))


@pytest.mark.parametrize(
    ("name", "peer", "arguments", "steps"), [("decoder", "decoder", (), 50), ("digits", "graph_network", (1,), 10)]
)
def test_the_losses_follow_tensorflow(name, peer, arguments, steps):
    example = module_at(EXAMPLES / f"train_{name}.py")
    ours, theirs = example.training()[0], getattr(module_at(ROOT / "bench" / "training_peers.py"), peer)(example)
    batches = list(itertools.islice(example.batches(*arguments), steps))
    losses = [[float(step(*batch)) for batch in batches] for step in (ours, theirs)]
    np.testing.assert_allclose(*losses, rtol=1e-4)
    assert losses[0][-1] < losses[0][0]
    assert len({batch[0].shape for batch in batches}) > 5
    assert ours.trace_count == 1


def test_the_decoder_resumes(tmp_path):
    def train(steps, name):
        return execute(sys.executable, EXAMPLES / "train_decoder.py", steps, tmp_path / name / "run").stdout

    assert "30/30" in train(30, "whole")
    train(13, "parts")
    assert "resuming after step 13" in train(30, "parts")
    whole, parts = ([path.read_bytes() for path in sorted((tmp_path / name).iterdir())] for name in ("whole", "parts"))
    assert whole == parts


def test_the_graph_network_learns_and_runs_in_c_and_tensorflow(tmp_path, capsys):
    example = module_at(EXAMPLES / "train_digits.py")
    example.main(8, tmp_path)
    report = capsys.readouterr().out
    right, seen = map(int, re.fullmatch(r"(\d+) of (\d+) right\n", report).groups())
    assert right > 0.85 * seen
    program = BUILD / "examples" / "classify_digits"
    assert execute(program, tmp_path, input=(tmp_path / "digits.txt").read_text()).stdout == report
    assert "nowhere" in execute(program, "nowhere", status=1, input="").stderr
    images, labels = (x[:seen] for x in example.digits())
    feeds = dict(zip(["points", "senders", "receivers", "owners"], example.graph_of(images), strict=True))
    assert np.sum(saving.run_as_function(tmp_path, feeds)["digits"] == labels) == right
