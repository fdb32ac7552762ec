"""test_allocations.c, on a graph of each op type."""

import subprocess

import pytest

from support import models, samples
from support.command import BUILD


@pytest.mark.slow
def test_allocations_may_fail_in_each_op(tmp_path):
    paths = [
        models.write(tmp_path / f"{op}-{number}.pb", graph)
        for number, (op, rows) in enumerate(samples.rows_by_op())
        if (graph := next(samples.graphs_of(op, rows), None))
    ]
    assert len(paths) > 700
    program = BUILD / "tests" / "reliability_test_allocations"
    outcomes = [subprocess.run([program, path], capture_output=True, text=True) for path in paths]
    assert [f"{done.args[1].name}: {done.stderr}" for done in outcomes if done.returncode] == []
