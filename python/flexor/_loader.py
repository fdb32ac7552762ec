"""Loads the extension, if this Python can run it.

TensorFlow exports its own RE2, of another layout, to the whole process. A build that links the system's RE2 would be
bound to that one.
"""

import ctypes
import importlib
import os
import sys

_RE2_DESTRUCTOR = "_ZN3re23RE2D1Ev"


def _load() -> None:
    if "t" in sys.abiflags:  # It would load the extension, and crash, since its objects have another layout.
        raise ImportError("Flexor does not work on a free-threaded Python. Use a Python that has the GIL.")
    flags = sys.getdlopenflags()
    # Only where it is needed, since the sanitizers refuse this flag.
    if hasattr(ctypes.CDLL(None), _RE2_DESTRUCTOR):
        sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        native = importlib.import_module("flexor._native")
    finally:
        sys.setdlopenflags(flags)
    native.set_package_path(os.fsencode(":".join(folder for folder in sys.path if isinstance(folder, str))))


_load()
