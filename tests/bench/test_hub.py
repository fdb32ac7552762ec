"""The transformers suite times no wrong answer."""

from pathlib import Path

import numpy as np
import pytest

END = 9


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    from hub_entering import judge

    return judge


def test_only_narrow_weights_may_move_an_embedding(judge):
    want = np.eye(2, 3, dtype="float32")
    moved = want + np.float32([[0, 0, 0], [0, 0, 0.1]])
    assert judge(want, want, narrow=False) == 1
    assert "a wrong answer" in judge(moved, want, narrow=False)
    assert judge(moved, want, narrow=True) == pytest.approx(1.01**-0.5)
    assert "a wrong answer" in judge(want[::-1], want, narrow=True)
    assert "the shape [1, 3]" in judge(want[:1], want, narrow=True)


def test_a_generator_must_take_as_many_steps(judge):
    want, other = np.array([[1, 2, 3, END]]), np.array([[1, 2, 4, END]])
    assert judge(want, want, False, END) == 1
    assert "25% of the tokens" in judge(other, want, False, END)
    assert judge(other, want, True, END) == 0.75
    assert judge(np.array([[1, 2, END, END]]), want, True, END) == "2 tokens, and not 3"
