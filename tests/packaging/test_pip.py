"""`pip install` of the sources, which builds with the system's compiler and packages."""

import re
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from support import one_file
from support.installed import RUNTIMES, check_cmake_package, check_compat, libraries_of, needs_of, pip_install

pytestmark = pytest.mark.slow


def check_what_is_carried(shell, package):
    for binary in ("flexor", "_native.abi3.so", "lib/libflexor.so.0", "compat/libtensorflow.so.2"):
        paths = [path for name, path in libraries_of(shell, package / binary).items() if not RUNTIMES.fullmatch(name)]
        assert {Path(path).resolve().parent for path in paths} <= {package.resolve() / "lib"}
    notices = " ".join(path.name for path in (package / "licenses").iterdir())
    names = [re.match(r"libflexor-([a-z]+)", path.name)[1] for path in (package / "lib").glob("libflexor-*")]
    known_as = {"crypto": "ssl", "z": "zlib"}
    assert {"gif", "webp", "webpdemux", "sentencepiece", "sleef", "zip"} <= set(names)
    assert not {"gfortran", "quadmath"} & set(names)
    for name in [*names, "re2", "dagre", "graphlib", "lodash", "rapidjson", "libevent", "nghttp2", "Apache"]:
        assert known_as.get(name, name) in notices


def test_pip_installs_from_a_folder(shell, sources, tmp_path):
    package = pip_install(shell, sys.executable, sources, tmp_path / "environment")
    check_what_is_carried(shell, package)
    check_compat(shell, package / "flexor", package / "compat")
    check_cmake_package(shell, tmp_path / "environment" / "bin" / "python", tmp_path)
    assert needs_of(package / "compat" / "libtensorflow.so.2") == []


def test_pip_installs_from_git_with_the_systems_shared_libraries_alone(shell, sources, tmp_path):
    settings = 'CMAKE_ARGS="$CMAKE_ARGS -DFLEXOR_ARCHIVES="'
    package = pip_install(shell, sys.executable, f"git+file://{sources}", tmp_path / "environment", settings)
    check_what_is_carried(shell, package)
    check_compat(shell, package / "flexor", package / "compat")

    # TensorFlow's RE2 can replace a shared one. The Python package avoids that, and the command says so.
    graph, _ = one_file.write_graph(tmp_path)
    preload = f"LD_PRELOAD={tf.sysconfig.get_lib()}/libtensorflow_framework.so.2"
    script = f"import flexor; print(len(flexor.load('{graph}', outputs=['sums:0'])({{}})))"
    assert shell(f'{preload} {tmp_path}/environment/bin/python -c "{script}"') == "1\n"
    assert "RTLD_DEEPBIND" in shell(f"{preload} {package}/flexor run {graph} --output sums", status=1)
