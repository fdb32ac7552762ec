"""Flexor runs TensorFlow graphs without TensorFlow, and knows every dimension as a formula."""

from flexor import _loader, _native, _ops, optimizers, random  # noqa: F401 - _loader must come first

# isort: split
from flexor import _dynamo, cuda
from flexor._batches import batches
from flexor._checkpoint import Checkpoint
from flexor._control import cond, print, scan, while_loop
from flexor._deadline import deadline
from flexor._errors import (
    CancelledError,
    DeviceError,
    Error,
    FileError,
    InputError,
    ModelError,
    NotFoundError,
    OutOfMemoryError,
    TraceError,
    UnsupportedError,
)
from flexor._explain import Report, explain
from flexor._function import Function, function
from flexor._gradients import GradientTape, grad, value_and_grad
from flexor._installed import get_cmake_dir, get_include
from flexor._model import Model, load, set_threads
from flexor._numpy_forms import einsum
from flexor._ops import *  # noqa: F403
from flexor._save import save
from flexor._spec import Dim, Finding, Spec
from flexor._trace import Tensor
from flexor._variable import Variable

for _public in (function, grad, value_and_grad, load, einsum, random.dropout, random.normal, random.uniform):
    vars(_public)["autograph_info__"] = None  # TensorFlow's AutoGraph calls what has this as it is.

__version__: str = _native.version

__all__ = [
    "CancelledError",
    "Checkpoint",
    "DeviceError",
    "Dim",
    "Error",
    "FileError",
    "Finding",
    "Function",
    "GradientTape",
    "InputError",
    "Model",
    "ModelError",
    "NotFoundError",
    "OutOfMemoryError",
    "Report",
    "Spec",
    "Tensor",
    "TraceError",
    "UnsupportedError",
    "Variable",
    "batches",
    "cond",
    "cuda",
    "deadline",
    "einsum",
    "explain",
    "function",
    "get_cmake_dir",
    "get_include",
    "grad",
    "load",
    "optimizers",
    "print",
    "random",
    "save",
    "scan",
    "set_threads",
    "value_and_grad",
    "while_loop",
]
__all__ += _ops.__all__

_dynamo.tell_when_imported()
