"""Arrays that last between calls."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from flexor import _arrays, _kinds, _native, _nest, _ops, _trace
from flexor._errors import InputError, TraceError
from flexor._operators import Operators

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from flexor._types import DType, OperandOrText, TensorOrArray


def _await_compiled_calls() -> None:
    """JAX runs them in the background."""
    if xla := sys.modules.get("flexor._jax_xla"):
        xla.await_effects()


class Variable(Operators):
    """An array of a fixed dtype and shape that traced functions read and write. Outside a trace it acts as NumPy's.

    Python's own floats become float32 unless `dtype` says otherwise. In a trace the initial value may be traced, if it
    depends on no input.
    """

    __slots__ = ("__weakref__", "_dtype", "_native", "_writers", "name", "shape", "trainable")

    if TYPE_CHECKING:

        def __result__(self) -> TensorOrArray: ...

    def __init__(
        self, initial_value: Any, dtype: DType | None = None, name: str = "variable", trainable: bool = True
    ) -> None:
        trace = _trace.active.get()
        if trace and any(isinstance(leaf, _kinds.Symbol) for leaf in _nest.leaves(initial_value)):
            try:
                initial_value = trace.evaluate(initial_value)
            except InputError as error:
                raise TraceError(
                    f"a variable's initial value and shape must not depend on the inputs: {error}"
                ) from None
        wanted = None if dtype is None else _arrays.dtype_name(dtype)
        array = _trace.as_array(initial_value, wanted)
        array = _ops.cast(array, wanted) if wanted and wanted != _arrays.dtype_of(array) else array
        self._hold(_native.Variable(name, array), array, name, trainable)

    def _hold(self, native: _native.Variable, array: Any, name: str, trainable: bool) -> None:
        self._native, self._dtype, self.name, self.trainable = native, _arrays.dtype_of(array), name, trainable
        self.shape: tuple[int, ...] = array.shape
        self._writers = {0: [0]}  # The counts of its own assignments and of the runs of each trace that assigns it.

    def _writes(self) -> int:
        return sum(count for (count,) in self._writers.values())

    @classmethod
    def _of_model(cls, name: str, native: _native.Variable) -> Variable:
        variable, array = object.__new__(cls), native.get()
        variable._hold(native, array, name, trainable="float" in _arrays.dtype_of(array))
        return variable

    @property
    def dtype(self) -> str:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def in_trace(self, trace: _trace.Trace) -> _native.Value:
        trace.used[id(self)] = self
        return trace.scope.variable(self._native, None)

    def numpy(self) -> NDArray[Any]:
        """A copy of the value."""
        if _trace.active.get():
            raise TraceError(
                "a variable's value changes between calls. In a trace, use the variable itself, or .value()"
            )
        _await_compiled_calls()
        return cast("NDArray[Any]", self._native.get())

    def value(self) -> TensorOrArray:
        """The value at this point: traced in a trace, and else a copy."""
        trace = _trace.active.get()
        return cast("TensorOrArray", trace.tensor(self.in_trace(trace)) if trace else self.numpy())

    def assign(self, value: OperandOrText[Any]) -> TensorOrArray:
        """Gives it a value of its dtype and shape, and returns that value. In a trace this happens on every call."""
        if trace := _trace.active.get():
            trace.used[id(self)], self._writers[id(trace.runs)] = self, trace.runs
            return cast(
                "TensorOrArray", trace.tensor(trace.scope.variable(self._native, trace.value(value, self.dtype)))
            )
        _await_compiled_calls()
        self._writers[0][0] += 1
        self._native.set(array := _trace.as_array(value, self.dtype))
        return cast("TensorOrArray", array)

    def assign_add(self, delta: OperandOrText[Any]) -> TensorOrArray:
        return self.assign(self + delta)

    def assign_sub(self, delta: OperandOrText[Any]) -> TensorOrArray:
        return self.assign(self - delta)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.value())

    def __int__(self) -> int:
        return int(self.value())

    def __float__(self) -> float:
        return float(self.value())

    def __iter__(self) -> Any:
        return iter(self.value())

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self.numpy(), self.dtype, self.name, self.trainable)

    def __repr__(self) -> str:
        return f"<flexor.Variable '{self.name}' {self.dtype} {self.shape}>"
