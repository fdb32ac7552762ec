"""The types of arguments, for type checkers alone.

A result is of the caller's kind, `T`. Each framework's array is recognised by a protocol, so that none is imported, and
one of its methods says what `T` is. NumPy's arrays and plain values go with any kind and say nothing, which leaves `T`
its default. No value may match two members of a union that has `T`, since mypy would then infer nothing from it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from flexor._spec import Dim
from flexor._trace import Tensor

T = TypeVar("T", default=NDArray[Any])
TracedOrAny = TypeVar("TracedOrAny", default=Any)
_Result = TypeVar("_Result", covariant=True)
_Key = TypeVar("_Key")

class TensorOrArray(Tensor, Any):  # type: ignore[misc]
    """What a `Variable` gives: a `Tensor` in a trace, and NumPy's array outside. It passes for either."""

    def __result__(self) -> TensorOrArray: ...

class Traced(Protocol[_Result]):
    def __result__(self) -> _Result: ...

class _Shaped(Protocol):
    """Rules out TensorFlow's tensors, whose `__getattr__` would let them pass for any of the others."""

    @property
    def shape(self) -> tuple[object, ...]: ...

class _Torch(_Shaped, Protocol[_Result]):
    def cpu(self) -> _Result: ...

class _Jax(_Shaped, Protocol[_Result]):
    def block_until_ready(self) -> _Result: ...

class _Dask(_Shaped, Protocol[_Result]):
    def rechunk(self) -> _Result: ...

class _Series(_Shaped, Protocol):
    def to_numpy(self) -> object: ...

class Frame(_Series, Protocol):
    """A pandas DataFrame."""

    @property
    def columns(self) -> object: ...

class _TensorFlow(Protocol[_Result]):
    def __add__(self, other: Any, /) -> _Result: ...
    def get_shape(self) -> object: ...

class _MixedList(Protocol[_Result]):
    """The `list[object]` that mypy makes of, say, a tensor and a number. The second method makes the result `Any`."""

    def append(self, item: object, /) -> None: ...
    def __getattribute__(self, name: str, /) -> _Result: ...

class _TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...

class _TensorFlowDType(Protocol):
    @property
    def as_numpy_dtype(self) -> object: ...

# ---- Arrays, which decide the kind of the result ----

Foreign: TypeAlias = _Torch[T] | _Jax[T] | _TensorFlow[T] | _Dask[T]
_Items: TypeAlias = list[Any] | tuple[object, ...] | Sequence[complex | np.generic | Sequence[complex]]  # But no str.
_Array: TypeAlias = Foreign[T] | Traced[T] | NDArray[Any] | _Series
Operand: TypeAlias = _Array[T] | _Items | complex | np.generic
OperandOrText: TypeAlias = Operand[T] | str | bytes
Operands: TypeAlias = Iterable[OperandOrText[T]] | _MixedList[T]
Indices: TypeAlias = _Array[T] | _Items | int | np.integer[Any]
Mask: TypeAlias = _Array[T] | _Items | bool | np.bool_

# ---- Numbers and settings, which do not ----

Integer: TypeAlias = SupportsIndex | Dim | Traced[Any]
Integers: TypeAlias = Integer | Iterable[Integer]
Paddings: TypeAlias = Iterable[Iterable[Integer]] | Traced[Any]
Real: TypeAlias = SupportsFloat | Integer
Scalar: TypeAlias = Real | complex | np.generic
Flag: TypeAlias = bool | np.bool_
DType: TypeAlias = str | type[Any] | np.dtype[Any] | _TorchDType | _TensorFlowDType

# ---- The numbers of an op that takes no array. If one is traced, so is the result. ----

Size: TypeAlias = Traced[T] | int | np.integer[Any] | NDArray[Any] | Foreign[Any]
Sizes: TypeAlias = Size[T] | Iterable[Size[T]] | _MixedList[T]
Amount: TypeAlias = Size[T] | float | np.floating[Any]

# ---- Functions ----

class UnaryOperator(Protocol):
    """A method, as a descriptor: pyright loses `T` when it binds a plain `Callable`."""

    def __get__(self, x: Traced[T], owner: object = None, /) -> Callable[[], T]: ...

class BinaryOperator(Protocol):
    def __get__(self, x: Traced[T], owner: object = None, /) -> Callable[[OperandOrText[Any]], T]: ...

class Gradient(Protocol):
    """What `grad` makes for a function's first argument. The gradient is arranged as that is."""

    @overload
    def __call__(self, x: _Array[T] | complex | np.generic, /, *args: object, **kwargs: object) -> T: ...
    @overload
    def __call__(self, x: Mapping[_Key, object], /, *args: object, **kwargs: object) -> dict[_Key, Any]: ...
    @overload
    def __call__(self, x: list[Any], /, *args: object, **kwargs: object) -> list[Any]: ...
    @overload
    def __call__(self, x: tuple[object, ...], /, *args: object, **kwargs: object) -> Any: ...  # It may be a named one.
