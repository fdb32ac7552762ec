"""The wheel on the oldest and the newest of what it declares. The Pythons are conda-forge's, and are kept in build/."""

import re
import zipfile

import pytest
from filelock import FileLock

from support import on_demand, one_file
from support.command import ROOT
from support.installed import SCRIPT, check_command, pip_install

pytestmark = pytest.mark.slow

OLDEST, NEWEST, FREE_THREADED = "python=3.11.0", "python=3.15", "python=3.14=*_cp314t"
REFUSAL = "Flexor does not work on a free-threaded Python"
GRADIENT = "import flexor, numpy; print(flexor.grad(lambda x: flexor.reduce_sum(x * x))(numpy.arange(3.0)))"


def python_of(shell, specification):
    folder = ROOT / "build" / "pythons" / re.sub(r"\W", "", specification)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.parent / "lock"):
        if not (folder / "bin" / "pip").exists():
            shell(f"micromamba create -yq -p {folder} --override-channels -c conda-forge '{specification}' pip")
    return folder / "bin" / "python"


def on_old_glibc(shell, program, libraries, script):
    """A script that starts a copy of the program on the sysroot that the wheel was built with, a whole glibc 2.17."""
    toolchain = ROOT / "build" / "manylinux" / "toolchain"
    (glibc,) = toolchain.glob("*/sysroot/lib64")
    shell(f"{toolchain}/bin/patchelf --set-interpreter {glibc}/ld-2.17.so --output {script}.copy {program}")
    script.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={glibc}:{libraries} exec {script}.copy "$@"\n')
    shell(f"chmod +x {script} {script}.copy")
    return script


def test_the_newest_python_and_numpy(shell, wheel, tmp_path):
    pip_install(shell, python_of(shell, NEWEST), wheel, tmp_path)
    assert shell(f'{tmp_path}/bin/python -c "{GRADIENT}"') == "[0. 2. 4.]\n"


def test_the_oldest_python_numpy_and_glibc(shell, wheel, tmp_path):
    oldest = python_of(shell, OLDEST)
    package = pip_install(shell, oldest, f"{wheel} numpy==1.23.2", tmp_path / "environment")

    prefix = oldest.parents[1]
    program = on_old_glibc(shell, oldest, f"{prefix}/lib", tmp_path / "python")
    python = f"PYTHONHOME={prefix} PYTHONPATH={package.parent} {program}"
    assert shell(f"""{python} -c "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))" """) == "glibc 2.17\n"
    assert shell(f'{python} -c "{SCRIPT}; {GRADIENT}"') == "30.0\n[0. 2. 4.]\n"
    one_file.check(shell, python, package / "compat" / "libtensorflow.so.2", tmp_path)

    command = on_old_glibc(shell, package / "flexor", f"{package}/lib:{prefix}/lib", tmp_path / "flexor")
    check_command(shell, command)
    outputs = shell(f"{command} run {on_demand.write_graph(tmp_path)} --output gif --output animation --output pieces")
    assert "[2, 9, 7, 3]" in outputs and "[2, 5, 7, 4]" in outputs and "int32" in outputs


def test_a_free_threaded_python_is_refused(shell, wheel, sources, tmp_path):
    python = python_of(shell, FREE_THREADED)
    assert "not a supported wheel on this platform" in shell(f"{python} -m pip install --dry-run {wheel}", status=1)
    message = shell(f"cmake -S {sources} -B {tmp_path}/build -DFLEXOR_PYTHON=ON -DPython_EXECUTABLE={python}", status=1)
    assert REFUSAL in " ".join(message.split())
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "unpacked")
    assert f"ImportError: {REFUSAL}" in shell(f"PYTHONPATH={tmp_path}/unpacked {python} -c 'import flexor'", status=1)
