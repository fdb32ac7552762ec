"""mypy's view of the package. In the files of typed/, each `type: ignore` stands for an error that must be reported."""

import os
import re
import subprocess
import sys

import pytest

from support.command import BUILD, ROOT


def modules_read_in_checking(name, folder):
    """As a user would run it: on an installed package, and with none of this project's settings."""
    command = [sys.executable, "-m", "mypy", "--strict", "--verbose", ROOT / "tests/python/typed" / name]
    environment = os.environ | {"PYTHONPATH": str((BUILD / "python").resolve())}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return set(re.findall(r"Metadata not found for (\w+)", done.stderr))


def test_calls_have_their_types_and_no_framework_is_read(tmp_path):
    read = modules_read_in_checking("numpy_and_traces.py", tmp_path)
    assert read & {"flexor", "numpy", "torch", "jax", "tensorflow", "dask", "pandas"} == {"flexor", "numpy"}


@pytest.mark.slow
def test_results_are_of_the_callers_framework(tmp_path):
    assert {"torch", "jax"} <= modules_read_in_checking("frameworks.py", tmp_path)
