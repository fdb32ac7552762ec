import re
import sys
import zipfile
from pathlib import Path

import pytest

from support import on_demand
from support.installed import MODEL, check_command, check_compat, libraries_of

pytestmark = pytest.mark.slow

SCRIPT = f"import flexor; print(flexor.load('{MODEL}')(b=[[0] * 12] * 2)['tiled'].sum())"
ON_EVERY_SYSTEM = {"libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"}


def install(shell, requirement, environment):
    """Returns the package's folder."""
    shell(f"{sys.executable} -m venv {environment} && {environment}/bin/pip install {requirement}")
    assert shell(f'{environment}/bin/python -c "{SCRIPT}"') == "30.0\n"
    check_command(shell, environment / "bin" / "flexor")
    return next(environment.glob("lib/python*/site-packages/flexor"))


@pytest.fixture(scope="module")
def wheel(shell, sources, tmp_path_factory):
    """Built from the sdist, so that is tested too."""
    folder = tmp_path_factory.mktemp("dist")
    shell(f"{sys.executable} -m build --outdir {folder} {sources}")
    assert len(list(folder.glob("flexor-*.tar.gz"))) == 1
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return tmp_path_factory.mktemp("environment")


@pytest.fixture(scope="module")
def package(shell, wheel, environment):
    return install(shell, wheel, environment)


def test_the_wheel_is_small_typed_and_for_the_stable_abi(wheel):
    assert re.fullmatch(r"flexor-[\d.]+-cp311-abi3-linux_\w+\.whl", wheel.name)
    assert wheel.stat().st_size < 10e6
    with zipfile.ZipFile(wheel) as archive:
        needed = ["py.typed", "_native.pyi", "_ops.pyi", "_types.pyi", "_docstrings.txt"]
        needed += ["pyg.py", "torch_scatter/composite/std.py"]
        assert {f"flexor/{name}" for name in needed} <= set(archive.namelist())


def test_only_numpy_comes_with_it(shell, package, environment):
    assert re.findall(r"(\S+)==", shell(f"{environment}/bin/pip freeze")) == ["numpy"]


@pytest.mark.parametrize("binary", ["flexor", "_native.abi3.so", "compat/libtensorflow.so.2"])
def test_the_wheel_carries_its_libraries(shell, package, binary):
    carried = {
        name: path for name, path in libraries_of(shell, package / binary).items() if name not in ON_EVERY_SYSTEM
    }
    assert "libflexor-re2" in " ".join(carried)
    assert {Path(path).resolve().parent for path in carried.values()} == {package.resolve() / "libs"}


def test_what_is_carried_has_its_notice(package):
    notices = " ".join(path.name for path in (package / "licenses").iterdir())
    names = [re.match(r"libflexor-([a-z]+)", path.name)[1] for path in (package / "libs").iterdir()]
    known_as = {"crypto": "ssl", "z": "zlib"}
    assert {"gif", "webp", "webpdemux", "sentencepiece"} <= set(names)
    assert not {"gfortran", "quadmath"} & set(names)
    for name in [*names, "dagre", "graphlib", "lodash", "rapidjson", "libevent", "nghttp2", "Apache"]:
        assert known_as.get(name, name) in notices


def test_the_wheel_opens_its_own_copies(shell, package, environment, tmp_path):
    graph = on_demand.write_graph(tmp_path)
    hidden = on_demand.hide_libraries(tmp_path)
    run = f"LD_LIBRARY_PATH={hidden} {environment}/bin/flexor run {graph} --output"
    assert "[2, 9, 7, 3]" in shell(f"{run} gif") and "[2, 5, 7, 4]" in shell(f"{run} animation")
    assert "int32" in shell(f"{run} pieces")
    assert "the package liblapack3" in shell(f"{run} values", status=1)
    script = f"import flexor; print(len(flexor.load('{graph}', outputs=['gif', 'animation'])()))"
    assert shell(f'LD_LIBRARY_PATH={hidden} {environment}/bin/python -c "{script}"') == "2\n"


def test_the_wheel_has_the_replacement_for_libtensorflow(shell, package, environment):
    check_compat(shell, environment / "bin" / "flexor", package / "compat")


def test_the_command_passes_on_its_status(shell, package, environment):
    assert "nowhere" in shell(f"{environment}/bin/flexor show nowhere", status=1)


def test_the_command_starts_when_another_copy_of_the_package_comes_first(shell, package, environment, sources):
    assert shell(f"PYTHONPATH={sources}/python {environment}/bin/flexor --version").startswith("flexor ")


@pytest.mark.parametrize("requirement", ["{}", "git+file://{}"], ids=["folder", "git"])
def test_pip_installs_from_the_sources(shell, sources, tmp_path, requirement):
    install(shell, requirement.format(sources), tmp_path)
