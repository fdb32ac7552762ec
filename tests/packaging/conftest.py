import os
import shutil

import pytest

from support.command import ROOT, execute


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A git repository of the working tree's files, with nothing built in it."""
    copy = tmp_path_factory.mktemp("sources")
    for name in execute("git", "ls-files", "-zco", "--exclude-standard").stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "Copy"]):
        execute("git", *words, cwd=copy)
    return copy


@pytest.fixture(scope="session")
def shell(tmp_path_factory):
    """Runs a command line outside the checkout, where a build compiles as `make dev` does and so shares its cache."""
    folder = tmp_path_factory.mktemp("outside")
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "FLEXOR_BUILD")}
    environment |= {
        "TMPDIR": str(folder),
        "CCACHE_BASEDIR": str(folder.parent),
        "CC": "cc",
        "CXX": "c++",
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CMAKE_GENERATOR": "Ninja",
        "SKBUILD_BUILD_DIR": "build/wheel",
        "CMAKE_ARGS": "-DFLEXOR_WERROR=ON",
    }

    def run(line, status=0):
        done = execute("bash", "-eo", "pipefail", "-c", line, status=status, cwd=folder, env=environment)
        return done.stderr if status else done.stdout

    return run
