"""The paths through a loaded model: one for a signature, and one for each trace of a function."""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
import struct
from collections.abc import Mapping
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from flexor import _examples, _kinds, _native
from flexor._arrays import dtype_name, dtype_of
from flexor._errors import InputError, UnsupportedError
from flexor._spec import Spec, spec_from

_MOST_CONSTANT_ELEMENTS = 256
_AS_TENSORFLOW_READS = {"float64": "float32", "int64": "int32"}


class Casting(IntEnum):
    """The library's fx_casting."""

    NONE = 0
    WIDTH = 1
    NUMBER = 2


class Path(NamedTuple):
    native: _native.Model
    inputs: dict[str, Spec]
    outputs: dict[str, Spec]


def path_of(native: _native.Model) -> Path:
    return Path(native, *({spec[0]: spec_from(spec) for spec in ends} for ends in (native.inputs(), native.outputs())))


def _describe(value: Any) -> tuple[str, Casting, Any, Any]:
    """A dtype, what it may be cast to, a shape, and the elements if they could be a Python constant's."""
    kind = _kinds.kind_of(value)
    if kind is _kinds.NUMPY and value.ndim > 1:
        return dtype_of(value), Casting.WIDTH, value.shape, None
    if kind is _kinds.TRACED or _examples.is_spec(value):
        shape = value.shape if getattr(value.shape, "rank", 0) is not None else None
        return dtype_name(value.dtype), Casting.WIDTH, shape, None
    if kind and kind is not _kinds.NUMPY and not kind.becomes_numpy:
        dtype, shape = kind.describe(value)
        return dtype, Casting.WIDTH, shape, None
    try:
        array = np.asarray(_kinds.lend([value])[0])
        dtype = dtype_of(array)
    except (ValueError, InputError):  # Converting it for the trace will say what is wrong.
        return "", Casting.NUMBER, None, None
    elements = array if array.size <= _MOST_CONSTANT_ELEMENTS and array.dtype != object else None
    if hasattr(value, "dtype"):
        return dtype, Casting.WIDTH, array.shape, elements
    return _AS_TENSORFLOW_READS.get(dtype, dtype) if array.size else "", Casting.NUMBER, array.shape, elements


def _argument(name: str, value: Any) -> _native.Argument:
    dtype, casting, shape, elements = ("", Casting.NONE, None, None) if value is None else _describe(value)
    sizes = None if shape is None else struct.pack(f"{len(shape)}q", *[n if type(n) is int else -1 for n in shape])
    return name, value is None, dtype, casting, sizes, elements


def _flattened(name: str, value: Any) -> list[tuple[str, Any]]:
    """A dict, a named tuple or a list of arrays is its parts, by the library's names for them."""
    if type(value) is np.ndarray:
        return [(name, value)]
    if hasattr(value, "_asdict") and not _examples.is_spec(value):
        value = value._asdict()
    if isinstance(value, Mapping) and value:
        return [part for key, item in value.items() for part in _flattened(f"{name}.{key}", item)]
    if isinstance(value, list | tuple) and value and (isinstance(value[0], Mapping) or _kinds.arrays_in(value)):
        return [part for index, item in enumerate(value) for part in _flattened(f"{name}_{index}", item)]
    return [(name, value)]


class Paths:
    """`usual` is the one that the model was loaded with. The others are opened as calls need them."""

    def __init__(self, native: _native.Model, outputs: tuple[str, ...] | None, is_fixed: bool = False) -> None:
        """`is_fixed` says that the caller chose the inputs or their shapes, which rules out other traces."""
        self.usual, self._outputs, self._is_fixed = path_of(native), outputs, is_fixed
        self._traces = {name: self.usual} if (name := native.trace()) else {}

    def _open(self, name: bytes) -> Path:
        if name not in self._traces:
            self._traces.setdefault(name, path_of(self.usual.native.open_trace(name, self._outputs)))
        return self._traces[name]

    @functools.cached_property
    def every(self) -> list[Path]:
        """The usual path, and then each other trace of its function that can be called."""
        paths = [self.usual]
        numbered = re.fullmatch(rb"(.*\.trace_)\d+", self.usual.native.trace() or b"")
        if not numbered or self._is_fixed:
            return paths
        with contextlib.suppress(InputError):  # It comes past the last.
            for number in itertools.count():
                with contextlib.suppress(UnsupportedError):
                    if (path := self._open(b"%s%d" % (numbered[1], number))) is not self.usual:
                        paths.append(path)
        return paths

    def names_in(self, named: Mapping[str, Any]) -> list[str]:
        """Of the inputs and constants that these arguments give."""
        return [part for name, x in named.items() for part, _ in (_flattened(name, x) if self._traces else [(name, x)])]

    def choose(self, named: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
        """The path that takes these arguments, and those of them that are its inputs."""
        if not self._traces:
            return self.usual, named
        parts = [part for name, value in named.items() for part in _flattened(name, value)]
        name, are_constants = self.usual.native.choose(tuple(itertools.starmap(_argument, parts)))
        path = self._open(name)
        inputs = [part for part, is_constant in zip(parts, are_constants, strict=True) if not is_constant]
        if len(named := dict(inputs)) < len(inputs):
            raise InputError("an input is given twice, by its own name and as part of a dict or list")
        return path, named
