"""Checks on an installed copy of Flexor. `shell` is the fixture of tests/packaging."""

import importlib.util
import json
import re
from pathlib import Path

from support.command import EXAMPLES, execute

MODEL = EXAMPLES / "tile_by_batch" / "model"
DEMO = EXAMPLES / "graph_network"
TENSORFLOW_HEADERS = Path(importlib.util.find_spec("tensorflow").origin).parent / "include"
RUNTIMES = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d+")
SCRIPT = f"import flexor; print(flexor.load('{MODEL}')(b=[[0] * 12] * 2)['tiled'].sum())"

PROGRAM = EXAMPLES / "run_model.c"
PROJECT = f"""
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(flexor 0.1 REQUIRED)
add_executable(shared {PROGRAM})
target_link_libraries(shared PRIVATE flexor::flexor)
"""

CLIENT = r"""
#include <stdio.h>
#include <tensorflow/c/c_api.h>

int main(int count, char **arguments) {
    const char *tag = "serve";
    TF_Status *status = TF_NewStatus();
    TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, arguments[1], &tag, 1, TF_NewGraph(), NULL, status);
    puts(TF_Version());
    return TF_GetCode(status);
}
"""


def pip_install(shell, python, requirements, environment, settings=""):
    """Makes the environment and runs a model in it. Returns the package's folder."""
    shell(f"{python} -m venv {environment} && {settings} {environment}/bin/pip install {requirements}")
    assert shell(f'{environment}/bin/python -c "{SCRIPT}"') == "30.0\n"
    check_command(shell, environment / "bin" / "flexor")
    return next(environment.glob("lib/python*/site-packages/flexor"))


def check_cmake_package(shell, python, folder):
    """A C program builds with what the Python package holds."""
    (folder / "CMakeLists.txt").write_text(PROJECT)
    package = f"$({python} -c 'import flexor; print(flexor.get_cmake_dir())')"
    shell(f"cmake -S {folder} -B {folder}/build -Dflexor_DIR={package} && cmake --build {folder}/build")
    assert shell(f"{folder}/build/shared {MODEL}") == "1 2 3 4 5\n" * 3


def check_command(shell, command):
    (scores,) = json.loads(shell(f"{command} run {DEMO}/model --inputs {DEMO}/inputs.npz --json"))["outputs"]
    assert scores["name"] == "scores" and scores["values"]
    check_server(command)


def check_server(command):
    from support.serving import Server

    with Server(MODEL, "--model_name=m", command=command) as server:
        assert server.outputs([[0] * 12]) == server.predict({"b": [[0.0] * 12]})["tiled"].tolist() == [[1, 2, 3, 4, 5]]


def check_compat(shell, command, expected_folder):
    folder = Path(shell(f"{command} compat-dir").strip())
    assert folder == expected_folder.resolve()
    shell(
        f"cc -xc - -I{TENSORFLOW_HEADERS} -L{folder} -ltensorflow -ltensorflow_framework -o client <<'END'{CLIENT}END"
    )
    assert shell(f"LD_LIBRARY_PATH={folder} ./client {MODEL}").endswith("+flexor\n")


def libraries_of(shell, binary):
    """The file that each library is loaded from, by its soname."""
    return dict(re.findall(r"(\S+) => (\S+)", shell(f"ldd {binary}")))


def needs_of(binary):
    """The libraries that it names, but for the C and C++ runtimes."""
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", execute("readelf", "-d", binary).stdout)
    assert "libc.so.6" in names
    return [name for name in names if not RUNTIMES.fullmatch(name)]


def exports_of(binary):
    return {line.split()[2] for line in execute("nm", "-D", "--defined-only", binary).stdout.splitlines()}
