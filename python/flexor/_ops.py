"""The functions of the library's table of ops. The build writes their help and `_ops.pyi`: see describe_ops.py."""

import contextlib
import os

from flexor import _native

__all__ = [name for name in _native.ops if name != "einsum"]  # The public one is in _numpy_forms.py.

globals().update({name: function for name, (function, _) in _native.ops.items()})


def _document() -> None:
    """A cross build with no emulator lacks the file, which leaves each op its summary."""
    path = os.path.join(os.path.dirname(__file__), "_docstrings.txt")
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
        for (function, _), text in zip(_native.ops.values(), file.read().split(b"\f"), strict=True):
            _native.document(function, text)


_document()
