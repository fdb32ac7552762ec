"""Where the package keeps what a C or C++ program builds with."""

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))


def get_include() -> str:
    """The folder to give a compiler with -I, for `#include <flexor/flexor.h>`."""
    return os.path.join(_PACKAGE, "include")


def get_cmake_dir() -> str:
    """The folder to give CMake as flexor_DIR, for `find_package(flexor)`."""
    return os.path.join(_PACKAGE, "lib", "cmake", "flexor")
