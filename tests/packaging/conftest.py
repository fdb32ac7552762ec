import os
import shutil

import pytest

import flexor
from support.command import ROOT, execute


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    """A git repository of the working tree's files, with nothing built in it but the dependencies' archives."""
    copy = tmp_path_factory.mktemp("sources")
    for name in execute("git", "ls-files", "-zco", "--exclude-standard").stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "Copy"]):
        execute("git", *words, cwd=copy)
    (copy / "build").mkdir()
    (copy / "build" / "archives").symlink_to(ROOT / "build" / "archives")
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
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    }

    def run(line, status=0):
        done = execute("bash", "-eo", "pipefail", "-c", line, status=status, cwd=folder, env=environment)
        return done.stderr if status else done.stdout

    return run


@pytest.fixture(scope="session")
def wheel():
    """`make test-full` builds it from the sdist, so that is tested too."""
    found = list((ROOT / "dist").glob(f"flexor-{flexor.__version__}-*manylinux*.whl"))
    assert len(found) == 1, "run `make dist` first"
    return found[0]
