"""Flexor runs TensorFlow graphs without TensorFlow, and knows every dimension as a formula."""

from flexor import _loader, _native  # noqa: F401 - _loader must come first
from flexor._errors import Error, FileError, InputError, ModelError, NotFoundError, OutOfMemoryError, UnsupportedError
from flexor._model import Model, load, set_threads
from flexor._spec import Dim, Finding, Spec

__version__: str = _native.version

__all__ = [
    "Dim",
    "Error",
    "FileError",
    "Finding",
    "InputError",
    "Model",
    "ModelError",
    "NotFoundError",
    "OutOfMemoryError",
    "Spec",
    "UnsupportedError",
    "load",
    "set_threads",
]
