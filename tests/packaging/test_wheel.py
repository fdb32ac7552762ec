"""The wheel that `make dist` builds."""

import re
import sys
import zipfile

import pytest
import tensorflow as tf

from support import on_demand, one_file
from support.command import ROOT
from support.installed import MODEL, PROGRAM, check_cmake_package, check_compat, exports_of, needs_of, pip_install

pytestmark = pytest.mark.slow

TOOLS = ROOT / "build" / "manylinux" / "toolchain" / "bin"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    return tmp_path_factory.mktemp("environment")


@pytest.fixture(scope="module")
def package(shell, wheel, environment):
    return pip_install(shell, sys.executable, wheel, environment)


def test_the_wheel_is_small_typed_and_for_the_stable_abi(wheel):
    assert re.fullmatch(r"flexor-[\d.]+-cp311-abi3-[\w.]*manylinux_2_17_[\w.]+\.whl", wheel.name)
    assert wheel.stat().st_size < 10e6
    with zipfile.ZipFile(wheel) as archive:
        needed = ["py.typed", "_native.pyi", "_ops.pyi", "_types.pyi", "_docstrings.txt"]
        needed += ["pyg.py", "torch_scatter/composite/std.py"]
        needed += [path.relative_to(ROOT) for path in (ROOT / "include" / "flexor").rglob("*.h*")]
        assert {f"flexor/{name}" for name in needed} <= set(archive.namelist())


def test_pypis_checks_pass(shell, wheel):
    verdict = " ".join(shell(f"{TOOLS}/python -m auditwheel show {wheel}").split())
    assert 'consistent with the following platform tag: "manylinux_2_17_' in verdict
    (sdist,) = wheel.parent.glob(wheel.name.partition("-cp311")[0] + ".tar.gz")
    assert shell(f"{TOOLS}/python -m twine check --strict {wheel} {sdist}").count("PASSED") == 2


def test_only_numpy_comes_with_it(shell, package, environment):
    assert re.findall(r"(\S+)==", shell(f"{environment}/bin/pip freeze")) == ["numpy"]


def test_the_command_and_the_extension_share_the_library(package):
    assert needs_of(package / "flexor") == needs_of(package / "_native.abi3.so") == ["libflexor.so.0"]
    assert needs_of(package / "lib" / "libflexor.so.0") == []
    assert all(name.startswith("fx_") for name in exports_of(package / "lib" / "libflexor.so.0"))


def test_no_binary_searches_outside_the_package(shell, package):
    run_paths = re.findall(r"PATH\).*\[(.*)\]", shell(f"readelf -d {package}/{{flexor,*.so,lib/*.so.*,compat/*.so.2}}"))
    assert len(run_paths) > 5 and all(re.fullmatch(r"\$ORIGIN[^:]*", path) for path in run_paths)


def test_all_that_is_built_in_has_its_notice(package):
    built = [path.name for path in (TOOLS.parents[1] / "prefix" / "recipes").iterdir()]
    assert {"re2", "sleef", "sentencepiece", "libevent", "rapidjson"} <= set(built)
    notices = " ".join(path.name for path in (package / "licenses").iterdir() if path.stat().st_size > 200)
    for name in [*built, "libstdc++", "dagre", "graphlib", "lodash", "Apache"]:
        assert name in notices


def test_the_wheel_opens_its_own_copies(shell, package, environment, tmp_path):
    graph = on_demand.write_graph(tmp_path)
    hidden = on_demand.hide_libraries(tmp_path)
    run = f"LD_LIBRARY_PATH={hidden} {environment}/bin/flexor run {graph} --output"
    assert "[2, 9, 7, 3]" in shell(f"{run} gif") and "[2, 5, 7, 4]" in shell(f"{run} animation")
    assert "int32" in shell(f"{run} pieces")
    assert "the package liblapack3" in shell(f"{run} values", status=1)
    script = f"import flexor; print(len(flexor.load('{graph}', outputs=['gif', 'animation', 'pieces'])()))"
    assert shell(f'LD_LIBRARY_PATH={hidden} {environment}/bin/python -c "{script}"') == "3\n"
    beside = f"LD_PRELOAD={tf.sysconfig.get_lib()}/libtensorflow_framework.so.2"
    assert shell(f'{beside} {environment}/bin/python -c "{script}"') == "3\n"


def test_the_replacement_for_libtensorflow_is_one_file(shell, package, environment, tmp_path):
    check_compat(shell, environment / "bin" / "flexor", package / "compat")
    library = package / "compat" / "libtensorflow.so.2"
    assert needs_of(library) == []
    assert {name for name in exports_of(library) if not re.fullmatch(r"TFE?_\w+@@VERS_1\.0", name)} == {"VERS_1.0"}
    one_file.check(shell, sys.executable, library, tmp_path, f"{tf.sysconfig.get_lib()}/libtensorflow_framework.so.2")


def test_c_programs_build_with_cmake(shell, package, environment, tmp_path):
    check_cmake_package(shell, environment / "bin" / "python", tmp_path)


def test_c_programs_build_without_cmake(shell, package, environment):
    shell(f"""
        include=$({environment}/bin/python -c 'import flexor; print(flexor.get_include())')
        cc {PROGRAM} -I$include -L$include/../lib -lflexor -Wl,-rpath,$include/../lib -o plain
        export PKG_CONFIG_PATH={package}/lib/pkgconfig
        cc {PROGRAM} $(pkg-config --cflags --libs flexor) -Wl,-rpath,{package}/lib -o configured
    """)
    assert shell(f"./plain {MODEL} && ./configured {MODEL}") == "1 2 3 4 5\n" * 6


def test_the_command_passes_on_its_status(shell, package, environment):
    assert "nowhere" in shell(f"{environment}/bin/flexor show nowhere", status=1)


def test_the_command_starts_when_another_copy_of_the_package_comes_first(shell, package, environment):
    assert shell(f"PYTHONPATH={ROOT}/python {environment}/bin/flexor --version").startswith("flexor ")
