"""Forks, pools of processes, and the memory of a Python process that runs for long."""

import sys

import pytest

from support.command import execute

# In a process of its own, since TensorFlow does not survive a fork.
PRELUDE = """
import multiprocessing, resource, sys, threading
import numpy as np
import flexor

PATH = "examples/segment_max/model"

def total(model, rows):
    data = np.arange(rows * 64, dtype=np.float32).reshape(rows, 64) % 1000
    return model(data=data, ids=np.arange(rows) % 5, count=5)["largest"].sum()
"""

POOL = """
def inherited(rows):
    return total(model, rows)

def keep_busy():
    while True:
        total(model, 20000)
        total(flexor.load(PATH), 5)

if __name__ == "__main__":
    flexor.set_threads(3)
    model, sizes = flexor.load(PATH), [5, 100, 20000] * 3
    expected = [total(model, rows) for rows in sizes]
    threading.Thread(target=keep_busy, daemon=True).start()
    with multiprocessing.get_context(sys.argv[1]).Pool(2, maxtasksperchild=3) as pool:
        assert pool.starmap(total, [(model, rows) for rows in sizes]) == expected
        assert sys.argv[1] != "fork" or pool.map(inherited, sizes) == expected
"""

FLAT = """
def work(loads):
    for _ in range(loads):
        model = flexor.load(PATH)
        str(model.outputs), model.requires
        for count in range(100):
            try:
                model(data=data, ids=ids, count=count)
            except flexor.InputError:
                pass
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

data, ids = np.ones((1, 4), np.float32), np.zeros(1, np.int32)
warm = work(200)
assert work(10000) < warm + 1024
"""


def run_script(tmp_path, text, *arguments):
    (tmp_path / "script.py").write_text(PRELUDE + text)
    execute(sys.executable, tmp_path / "script.py", *arguments)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_that_starts_while_the_model_is_in_use(tmp_path, method):
    run_script(tmp_path, POOL, method)


@pytest.mark.slow
def test_ten_thousand_loads_and_a_million_runs(tmp_path):
    run_script(tmp_path, FLAT)
