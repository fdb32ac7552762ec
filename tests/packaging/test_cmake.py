import re
import sys
from pathlib import Path

import pytest

import flexor
from support.command import BUILD, ROOT, json_of, output_of, refusal_of
from support.installed import (
    MODEL,
    PROGRAM,
    PROJECT,
    check_cmake_package,
    check_command,
    check_compat,
    libraries_of,
    needs_of,
)

STATIC = f"""
add_executable(static {PROGRAM})
target_link_libraries(static PRIVATE flexor::flexor_static)
"""


@pytest.fixture(scope="module")
def prefix(shell, sources, tmp_path_factory):
    """It is moved after installing, and its build folder is gone."""
    folder, build = tmp_path_factory.mktemp("prefix"), sources / "build" / "release"
    shell(f"cmake -S {sources} -B {build} -DFLEXOR_WERROR=ON -DCMAKE_INSTALL_LIBDIR=lib && cmake --build {build}")
    shell(f"cmake --install {build} --strip --prefix {folder}/first && rm -r {build}")
    return (folder / "first").rename(folder / "moved")


def check_programs(shell, folder):
    for name, needs in (("shared", ["libflexor.so.0"]), ("static", [])):
        assert shell(f"{folder / name} {MODEL}") == "1 2 3 4 5\n" * 3
        assert [library for library in libraries_of(shell, folder / name) if "flexor" in library] == needs


@pytest.mark.slow
def test_find_package(shell, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT + STATIC)
    shell(f"cmake -S {tmp_path} -B {tmp_path}/build -DCMAKE_PREFIX_PATH={prefix} && cmake --build {tmp_path}/build")
    check_programs(shell, tmp_path / "build")


@pytest.mark.slow
def test_pkg_config(shell, prefix, tmp_path):
    shell(f"""
        export PKG_CONFIG_PATH={prefix}/lib/pkgconfig
        cc {PROGRAM} $(pkg-config --cflags --libs flexor) -Wl,-rpath,{prefix}/lib -o {tmp_path}/shared
        cc {PROGRAM} -Wl,--as-needed -l:libflexor.a $(pkg-config --cflags --libs --static flexor) -o {tmp_path}/static
    """)
    check_programs(shell, tmp_path)


@pytest.mark.slow
def test_the_installed_command_runs_and_finds_the_replacement_for_libtensorflow(shell, prefix):
    check_command(shell, prefix / "bin" / "flexor")
    check_compat(shell, prefix / "bin" / "flexor", prefix / "lib" / "flexor" / "compat")
    assert needs_of(prefix / "lib" / "flexor" / "compat" / "libtensorflow.so.2") == []


@pytest.mark.slow
def test_the_stripped_library_is_under_five_megabytes(prefix):
    assert (prefix / "lib" / "libflexor.so").stat().st_size < 5e6


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++11", "clang++ -xc++ -std=c++20"])
def test_each_header_stands_alone_in_c_and_in_cpp(shell, prefix, compiler):
    strict = f"{compiler} - -Wall -Wextra -Wpedantic -Werror -I{prefix}/include"
    for header in (ROOT / "include" / "flexor").glob("*.h"):
        # Linking to each function shows that it is exported, and that its name is not mangled.
        functions = re.findall(r"^FX_API .*?\b(fx_\w+)\(", header.read_text(), re.M)
        uses = [f"__typeof__({name}) *uses_{name} = {name};" for name in functions]
        source = "\n".join([f"#include <flexor/{header.name}>", *uses, "int main(void) {}"])
        shell(f"{strict} -L{prefix}/lib -lflexor -o header <<< '{source}'")


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting, missing, package",
    [
        ("PKG_CONFIG_LIBDIR=/nowhere cmake", "the library libprotobuf-c", "libprotobuf-c-dev"),
        ("cmake -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON", "pkg-config", "pkg-config"),
        ("cmake -DCMAKE_IGNORE_PATH=/usr/share/nodejs/dagre/dist", "the JavaScript library dagre", "node-dagre-layout"),
        ("cmake -DCMAKE_IGNORE_PATH=/usr/include", "the header gif_lib.h", "libgif-dev"),
        ("cmake -DFLEXOR_PYTHON=ON -DPython_EXECUTABLE=/nowhere", "Python 3.11 or later", "python3-dev"),
    ],
)
def test_a_missing_package_is_named_with_the_command_that_installs_it(
    shell, sources, tmp_path, setting, missing, package
):
    message = shell(f"{setting} -S {sources} -B {tmp_path}", status=1)
    assert f"Flexor needs {missing}" in " ".join(message.split())
    assert package in re.search("sudo apt-get install (.*)", message)[1].split()


def test_a_build_folder_has_its_own_replacement_for_libtensorflow():
    assert output_of("compat-dir") == f"{BUILD.resolve() / 'compat'}\n"
    assert json_of("compat-dir") == {"folder": str(BUILD.resolve() / "compat")}
    assert "usage" in refusal_of("compat-dir", "more", status=2)


def test_a_build_folders_python_package_has_the_headers_and_the_cmake_package(shell, tmp_path):
    assert Path(flexor.get_include(), "flexor", "flexor.h").is_file()
    check_cmake_package(shell, f"PYTHONPATH={BUILD}/python {sys.executable}", tmp_path)


def test_a_command_that_was_copied_alone_says_where_it_looked(shell, tmp_path):
    message = shell(f"cp {BUILD}/flexor {tmp_path} && {tmp_path}/flexor compat-dir", status=1)
    assert f"'{tmp_path}/compat'" in message
