"""The kinds of array that ops take. Each framework's arrays are seen as NumPy's without a copy, and so are results.

No framework is imported here: one whose array turns up has been imported already.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from flexor import _native
from flexor._arrays import STRING_KINDS, dtype_of
from flexor._call import Call, type_name
from flexor._errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from flexor._program import Program

SCALARS = (bool, int, float, complex, np.generic)


class Kind:
    """NumPy's arrays, and what other kinds change."""

    name, detach = "NumPy", ""  # The second is how its users cut a derivative.
    becomes_numpy = False  # Whether its `view` stands for an array of this kind, and so mixes with what NumPy's does.
    takes_numpy = False  # Whether NumPy's arrays may be operands beside its own, and not only indices.

    def is_recording(self) -> bool:
        """False where `tracks` would be for every array."""
        return False

    def tracks(self, value: Any) -> bool:
        """Whether the framework may take a derivative through this array of its own."""
        return False

    def is_inexact(self, value: Any) -> bool:
        """Whether it is a tensor of floats or complex numbers that the framework could track."""
        return False

    def is_tracer(self, value: Any) -> bool:
        """Whether an array has no elements yet, so that an op is of this kind even if that is only a size or seed."""
        return False

    def fresh_seed(self, seed: int | None) -> Any:
        """Two integers that are new on each run of the graph that is being built, or None if there are no such."""

    def view(self, value: Any) -> Any:
        """An array of this kind as NumPy's."""
        return np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        """The reverse, for an array that Flexor made."""
        return array

    def common_dtype(self, operands: list[Any]) -> Any:
        own = [x if isinstance(x, SCALARS) else np.asarray(x) for x in operands]
        for x in own:
            if type(x) is np.ndarray and x.dtype.kind == "T":  # It has no common dtype with bytes.
                return object
        return np.result_type(*own)

    def operand(self, value: Any, dtype: Any) -> Any:
        return np.asarray(value, dtype)

    def run(self, call: Call) -> Any:
        """An op, at once and unknown to the framework."""
        operands = call.operands()
        dtype = self.common_dtype(operands) if operands else None
        result = _native.run(call.op, tuple(call.converted(lambda x: self.operand(x, dtype), numbers)))
        return type(result)(map(self.wrap, result)) if isinstance(result, tuple | list) else self.wrap(result)

    def call(self, call: Call) -> Any:
        """An op, as one of the framework's own. Its indices and sizes may be NumPy's."""
        return self.run(call)

    def call_again(self, op: str, values: tuple[Any, ...]) -> Any:
        """A short way for a call that is like an earlier one, or else None."""

    def is_plain(self, values: Iterable[Any]) -> bool:
        """Whether a function or model can just run on `view`s of these, or else must go through `apply`."""
        return True

    def describe(self, value: Any) -> tuple[str, tuple[Any, ...] | None]:
        """An array's dtype and shape. A size may be a symbol of the framework's, or None; and so may the shape."""
        return dtype_of(value), value.shape

    def apply(self, program: Program, inputs: Sequence[Any]) -> list[Any]:
        """A function's or model's program, as an op of the framework's, on its arrays and NumPy's."""
        return [self.wrap(array) for array in program.run([self.view(x) for x in inputs])]


def elsewhere(value: Any, device: Any, move: str) -> InputError:
    return InputError(f"Flexor runs on the CPU, and a {type_name(value)} is on {device}. Move it first, with {move}")


class Dask(Kind):
    def view(self, value: Any) -> Any:
        raise InputError("a Dask array has no value yet. Call .compute(), or make the call under map_blocks")


class Traced(Kind):
    """Flexor's own tensors, sizes and variables."""

    becomes_numpy = True

    def view(self, value: Any) -> Any:
        return value.numpy()


class Symbol:
    """The base of all that is of the kind `Traced`."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def dtype(self) -> str: ...
        def in_trace(self, trace: Any) -> _native.Value: ...
        def numpy(self) -> Any: ...


NUMPY, TRACED = Kind(), Traced()
_FOREIGN = [
    ("torch", "Tensor", "_torch.Torch"),
    ("torch", "SymInt", "_torch.Torch"),
    ("torch", "SymFloat", "_torch.Torch"),
    ("tensorflow", "Tensor", "_tensorflow.TensorFlow"),
    ("tensorflow", "Variable", "_tensorflow.TensorFlow"),
    ("keras.src.backend.tensorflow", "Variable", "_tensorflow.TensorFlow"),
    ("jax", "Array", "_jax.Jax"),
    ("jax.core", "Tracer", "_jax.Jax"),
    ("dask.array", "Array", "_kinds.Dask"),
    *(("pandas", name, "_pandas.Pandas") for name in ("Series", "DataFrame", "Index")),
    ("pandas.api.extensions", "ExtensionArray", "_pandas.Pandas"),
]
_instances: dict[str, Kind] = {}
_by_type: dict[type, Kind | None] = dict.fromkeys([*SCALARS, list, tuple, str, bytes, type(None)])


def _classify(value: Any) -> Kind | None:
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask"):
            raise InputError(f"Flexor would ignore the mask of a {type_name(value)}. Pass its .filled(value) instead")
        return NUMPY
    if isinstance(value, Symbol):
        return TRACED
    for module, name, kind in _FOREIGN:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            place, _, own = kind.partition(".")
            return _instances.setdefault(kind, getattr(importlib.import_module(f"flexor.{place}"), own)())
    return None


def kind_of(value: Any) -> Kind | None:
    """None for what is not an array. A masked array is refused."""
    try:
        return _by_type[type(value)]
    except KeyError:
        return _by_type.setdefault(type(value), _classify(value))


def arrays_in(value: Any) -> list[tuple[Kind, Any]]:
    """The value if it is an array, or else the arrays in its lists and tuples, each after its kind."""
    return [(kind, item) for item in _native.objects_in(value) if (kind := kind_of(item))]


def tracing_kind(value: Any) -> Kind | None:
    """That of the first of its arrays that has no elements yet."""
    return next((kind for kind, array in arrays_in(value) if kind.is_tracer(array)), None)


def refuse_masked(value: Any) -> None:
    """Also in lists and tuples, where NumPy would drop the mask."""
    arrays_in(value)


def refuse_tracked(value: Any) -> None:
    """For a value that is about to be read as plain numbers."""
    for kind, array in arrays_in(value):
        if kind.tracks(array):
            raise UnsupportedError(
                f"{kind.name} cannot differentiate by a tensor that is in a list, or is not beside arrays of its own "
                f"kind. Make each argument one tensor or, to have it count as a constant, use {kind.detach}"
            )


def numbers(value: Any) -> Any:
    """Indices, sizes or a setting, as an array or as a plain value that the library reads itself."""
    if type(value) in (bool, int, float, str):
        return value
    if kind := kind_of(value):
        if kind.tracks(value):
            refuse_tracked(value)
        return kind.view(value)
    if isinstance(value, SCALARS):
        return np.asarray(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [numbers(item) for item in value]
        array = np.asarray(items, None if items else np.int64)
        if array.dtype.kind not in STRING_KINDS:
            return array
    raise InputError(f"a {type_name(value)} cannot be read as numbers: {value!r:.80}")


def kind_among(values: Iterable[Any]) -> Kind:
    """For the inputs of a model or function: the first kind that is not NumPy's."""
    found = NUMPY
    for value in values:
        kind = kind_of(value)
        found = kind if kind and (found is NUMPY or found.becomes_numpy) else found
        if kind is not found and kind is not NUMPY:
            refuse_tracked(value)
    return found


def lend(values: Iterable[Any]) -> list[Any]:
    """Those that are arrays as NumPy's."""
    return [kind.view(value) if (kind := kind_of(value)) else value for value in values]


def describe(kind: Kind, value: Any) -> tuple[str, Any]:
    """The dtype and shape of an array that goes with a kind. One of another kind must have elements."""
    return kind.describe(value) if kind_of(value) is kind else NUMPY.describe(np.asarray(lend([value])[0]))
