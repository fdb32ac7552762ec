"""A trace: a scope of the library that Python code adds ops to, and the values that stand for its tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NoReturn

import numpy as np

from flexor import _arrays, _kinds, _native, _nest, _ops
from flexor._call import Call
from flexor._errors import InputError, TraceError
from flexor._operators import Arithmetic, Operators
from flexor._spec import Dim, size_from

active: ContextVar[Trace | None] = ContextVar("trace", default=None)

_KEEP_SIZES = {"add", "subtract", "multiply", "floordiv", "floormod", "pow", "minimum", "maximum", "negative", "abs"}
_DOUBLE_OF = {"float32": "float64", "complex64": "complex128"}
_LADDER = ["bool", "int", "float", "complex"]


def current() -> Trace:
    if trace := active.get():
        return trace
    raise TraceError("a traced value is used after its trace has ended. Return it from the function instead")


def _rung(dtype: str) -> int:
    return next((rung for rung, word in enumerate(_LADDER) if word in dtype), len(_LADDER))


def _plain_dtype(array: Any) -> str:
    """The dtype that Python's own values take when nothing else decides."""
    name = _arrays.dtype_of(array)
    return {"float64": "float32", "complex128": "complex64"}.get(name, name)


def _common_dtype(leaves: list[Any]) -> str:
    """That of the highest kind. Python's own numbers give way to anything of their kind that has a dtype."""
    ordered = sorted(leaves, key=lambda x: not hasattr(x, "dtype"))
    dtypes = [x.dtype if isinstance(x, _kinds.Symbol) else _arrays.dtype_of(as_array(x)) for x in ordered]
    dtype = max(dtypes, key=_rung, default="float32")
    return "complex128" if dtype == "complex64" and "float64" in dtypes else dtype


def _promoted(dtypes: set[str], operands: list[Any]) -> str | None:
    """The dtype that all operands are cast to, where booleans meet numbers or integers meet Python's floats.

    Arrays of integers and of floats are not promoted, since the frameworks do not agree on the result.
    """
    numeric = dtypes - {"bool"}
    if len(operands) < 2 or "string" in dtypes:
        return None
    leaves = _nest.leaves([x for x in operands if not isinstance(x, Operators)])
    if not numeric:
        dtype = _common_dtype([x for x in leaves if not isinstance(x, np.ndarray) or x.size] or [True])
        return None if dtype in ("bool", "string") else dtype
    if all("int" in dtype for dtype in numeric) and any(isinstance(x, float | complex) for x in leaves):
        return "complex128" if any(isinstance(x, complex) for x in leaves) else "float64"
    return numeric.pop() if "bool" in dtypes and len(numeric) == 1 else None


def as_array(value: Any, dtype: str | None = None) -> Any:
    """A value that is not traced, as an array. It is converted to `dtype` unless that is of a lower kind."""
    kind = _kinds.kind_of(value)
    _kinds.refuse_masked(value)
    array = kind.fetch(value) if kind else np.asarray(value, object if isinstance(value, bytes) else None)
    own = _arrays.dtype_of(array) if kind or isinstance(value, np.generic) else _plain_dtype(array)
    if dtype is None or (array.size and _rung(own) > _rung(dtype)) or (own == "string") != (dtype == "string"):
        dtype = own
    if _rung(dtype) >= _LADDER.index("float") > _rung(own) or not array.size:
        array = array.astype(np.float64)
    if dtype == "string" or _rung(dtype) == _rung(_arrays.dtype_of(array)):
        return _arrays.in_dtype(array, dtype, "constant")
    return _ops.cast(array, dtype)


class Trace:
    """Ops go to it while it is entered. With `locate`, each has the line of the user's code that added it."""

    def __init__(self, locate: Callable[[], tuple[bytes, int, str | None] | None] | None = None) -> None:
        self.scope = _native.Scope(locate) if locate else _native.Scope()
        self.used: dict[int, Any] = {}  # The variables and models that the scope refers to, by their ids.
        self.captured: list[Any] = []  # The tensors of other frameworks that it holds as constants.
        self.runs = [0]  # How often what is compiled from it has run. The variables that it assigns share this.
        self.named_sizes: dict[str, Size] = {}
        self.actual_sizes: Mapping[str, int] | None = None  # Of the inputs' axes, if the code may depend on them.
        self.guards: list[tuple[Dim, int]] = []  # What it did depend on.
        self.part: tuple[object, ...] = ()  # One object for each branch or loop that is being built.

    def __enter__(self) -> Trace:
        self._token = active.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        active.reset(self._token)

    def tensor(self, value: _native.Value) -> Tensor:
        return Tensor(self, value)

    def input(self, name: str, dtype: Any, shape: Iterable[Any] | None) -> Tensor:
        sizes = None if shape is None else tuple(None if size is None else str(size) for size in shape)
        tensor = self.tensor(self.scope.placeholder(name, _arrays.dtype_name(dtype), sizes))
        self.named_sizes |= {str(size): size for size in tensor.shape or () if isinstance(size, Size)}
        return tensor

    def value(self, value: Any, dtype: str | None = None) -> _native.Value:
        """Anything as a value of the scope. Sizes, and what is not traced, take `dtype` where they can."""
        if isinstance(value, Size):
            own = value.in_trace(self)
            if dtype not in (None, "int64", "bool"):
                own = self.scope.op("cast", [own, self.value(dtype)])
            return own
        if isinstance(value, _kinds.Symbol):
            return value.in_trace(self)
        if isinstance(value, list | tuple) and any(isinstance(leaf, _kinds.Symbol) for leaf in _nest.leaves(value)):
            rows = [x if _kinds.arrays_in(x) or dtype not in _DOUBLE_OF.values() else as_array(x, dtype) for x in value]
            return self.value(self.call(Call("stack", (rows, None))), dtype)
        self.captured += [array for kind, array in _kinds.arrays_in(value) if kind.is_inexact(array)]
        return self.scope.constant(as_array(value, dtype))

    def _numbers(self, value: Any) -> _native.Value:
        if any(isinstance(leaf, _kinds.Symbol) for leaf in _nest.leaves(value)):
            return self.value(value, "int64")
        return self.scope.constant(np.asarray(_kinds.numbers(value)))

    def call(self, call: Call) -> Any:
        operands = call.operands()
        dtypes = {x.dtype for x in operands if isinstance(x, Operators)}
        promoted = _promoted(dtypes, operands) if dtypes else None
        if not dtypes:
            dtypes = {_common_dtype([x for x in _nest.leaves(operands) if x is not None])}
            if call.op == "cast" and not _kinds.arrays_in(operands) and call["dtype"] in _DOUBLE_OF.values():
                dtypes = {_DOUBLE_OF.get(dtype, dtype) for dtype in dtypes}
        if not promoted and (
            dtypes == {"int32", "int64"}
            or (dtypes == {"int32"} and call.op == "stack" and any(isinstance(x, Size) for x in operands))
        ):
            promoted = "int64"
        dtype = promoted or min(dtypes)

        def operand(x: Any) -> _native.Value:
            return self.value(_ops.cast(x, dtype) if promoted and isinstance(x, Operators) else x, dtype)

        built = self.scope.op(call.op, call.converted(operand, self._numbers))
        if isinstance(built, list | tuple):
            return type(built)(map(self.tensor, built))
        result = self.tensor(built)
        if call.op in _KEEP_SIZES and all(isinstance(x, Size | int) for x in operands):
            return _size(self.scope.formula(result.in_trace(self)), lambda: result)
        return result

    def decide(self, formula: int | _native.Formula | None, use: str, advice: str) -> int:
        """The number that a formula is now. Unless it always is, the trace serves only the calls in which it is."""
        size = None if formula is None else size_from(formula)
        if isinstance(size, int):
            return size
        actual = size.subs(self.actual_sizes) if size is not None and self.actual_sizes is not None else None
        if size is None or not isinstance(actual, int):
            what = "a traced value" if size is None else f"'{size}'"
            raise TraceError(f"{use} needs {what} now, but it is known only when the function runs. {advice}")
        self.guards.append((size, actual))
        return actual

    def evaluate(self, value: Any) -> Any:
        """The array that a traced value is, if it depends on no input."""
        return self.scope.compile([], [self.value(value)], False).run(())[0]


class _Scalar(Arithmetic):
    """What Python asks of a value that it takes for a number."""

    __slots__ = ()

    def _decide(self, use: str, advice: str) -> int:
        trace = current()
        return trace.decide(trace.scope.formula(self.in_trace(trace)), use, advice)

    def __bool__(self) -> bool:
        return bool(self._decide("`if` or `while`", "Write flexor.cond, flexor.while_loop or flexor.where instead"))

    def __index__(self) -> int:
        return self._decide(
            "Python's int", "Pass it to Flexor's ops as it is, or loop with flexor.while_loop or flexor.scan"
        )

    def __float__(self) -> float:
        return float(self._decide("Python's float", "Write flexor.cast instead"))

    def numpy(self) -> NoReturn:
        raise TraceError(
            "a traced value has no elements until the function runs. Return it from the function, "
            "show it with flexor.print, or write Flexor's ops in place of NumPy's"
        )


class Size(_Scalar, Dim):
    """A `Dim` of a trace, which can be computed with, and goes wherever an int does."""

    __slots__ = ("_make",)
    dtype, ndim = "int64", 0

    def __init__(self, formula: _native.Formula, make: Callable[[], Tensor]) -> None:
        super().__init__(formula)
        self._make = make

    def in_trace(self, trace: Trace) -> _native.Value:
        return self._make().in_trace(trace)

    def __eq__(self, other: Any) -> Any:
        traced = active.get() and isinstance(other, _kinds.Symbol | int)
        return _ops.equal(self, other) if traced else Dim.__eq__(self, other)

    def __ne__(self, other: Any) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, Tensor) else not equal

    __hash__ = Dim.__hash__


def _size(formula: int | _native.Formula | None, make: Callable[[], Tensor]) -> int | Size:
    assert formula is not None
    return formula if isinstance(formula, int) else Size(formula, make)


class Tensor(_Scalar, Operators):
    """Stands for an array while a function is traced. It has a dtype and a shape, and no elements."""

    __slots__ = ("_dtype", "_trace", "_values")

    def __init__(self, trace: Trace, value: _native.Value) -> None:
        self._trace = trace
        self._dtype = ""
        self._values: list[tuple[tuple[object, ...], _native.Value]] = [((), value)]

    @property
    def _value(self) -> _native.Value:
        """What `set_shape` adds holds only in the branch or loop where it is called."""
        if len(self._values) == 1:
            return self._values[0][1]
        return next(value for part, value in reversed(self._values) if part == self._trace.part[: len(part)])

    def _origin(self, trace: Trace) -> _native.Value:
        """What it was before any `set_shape`, which all of its uses go back to."""
        self.in_trace(trace)
        return self._values[0][1]

    def in_trace(self, trace: Trace) -> _native.Value:
        if trace is not self._trace:
            raise TraceError("a traced value is used in the trace of another call. Pass it as an argument instead")
        return self._value

    @property
    def dtype(self) -> str:
        self._dtype = self._dtype or self._trace.scope.spec(self._value)[1]
        return self._dtype

    @property
    def shape(self) -> Any:
        """A tuple with an int or a `Dim` for each axis; or None if only the data decides the rank."""
        sizes = self._trace.scope.spec(self._value)[2]
        return sizes and tuple(_size(size, self._size_maker(axis)) for axis, size in enumerate(sizes))

    def _size_maker(self, axis: int) -> Callable[[], Tensor]:
        return lambda: _ops.size(self, axis)

    @property
    def ndim(self) -> int:
        if (shape := self.shape) is None:
            raise TraceError("the rank of a traced value is not known. Give it with set_shape")
        return len(shape)

    def set_shape(self, shape: Iterable[Any]) -> None:
        """Adds what is known of the sizes: each an int, a `Dim`, a scalar, a name from the signature, or None.

        A contradiction is refused at once, and each run checks the rest.
        """
        trace = current()
        sizes = [trace.named_sizes.get(size, size) if isinstance(size, str) else size for size in shape]
        if unknown := [size for size in sizes if isinstance(size, str)]:
            raise InputError(f"set_shape: no input has a size named '{unknown[0]}'")
        values = [None if size is None else trace.value(size, "int64") for size in sizes]
        self._values.append((trace.part, trace.scope.set_shape(self.in_trace(trace), values)))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self.numpy()

    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return NotImplemented if other is None else _ops.equal(self, other)

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return NotImplemented if other is None else _ops.not_equal(self, other)

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<flexor.Tensor '{self._trace.scope.spec(self._value)[0]}' {self.dtype} {self.shape}>"
