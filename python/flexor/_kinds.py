"""The kinds of array that ops take. Each framework's arrays are seen as NumPy's without a copy, and so are results.

No framework is imported here: one whose array turns up has been imported already.
"""

import functools
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from flexor import _native
from flexor._arrays import dtype_of, maker
from flexor._call import Call, type_name
from flexor._errors import InputError

SCALARS = (bool, int, float, complex, np.generic)


class Kind:
    """NumPy's arrays, and what other kinds change."""

    def view(self, value: Any) -> Any:
        """An array of this kind as NumPy's."""
        return np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        """The reverse, for an array that Flexor made."""
        return array

    def common_dtype(self, operands: list[Any]) -> Any:
        return np.result_type(*(x if isinstance(x, SCALARS) else np.asarray(x) for x in operands))

    def operand(self, value: Any, dtype: Any) -> Any:
        return np.asarray(value, dtype)

    def run(self, call: Call) -> Any:
        operands = call.operands()
        dtype = self.common_dtype(operands) if operands else None
        return self.wrap(_native.run(call.op, tuple(call.converted(lambda x: self.operand(x, dtype), numbers))))


def _elsewhere(value: Any, device: Any, move: str) -> InputError:
    return InputError(f"Flexor runs on the CPU, and a {type_name(value)} is on {device}. Move it first, with {move}")


class Torch(Kind):
    def __init__(self) -> None:
        self.torch: Any = sys.modules["torch"]

    def view(self, value: Any) -> Any:
        if not value.is_cpu:
            raise _elsewhere(value, value.device, ".cpu()")
        if value.layout != self.torch.strided:
            raise InputError(f"a tensor of the layout {value.layout} must be made dense first, with .to_dense()")
        value = value.detach().resolve_conj().resolve_neg()
        if value.dtype != self.torch.bfloat16:
            return value.numpy()
        bfloat16 = maker("bfloat16")[1]
        return value.float().numpy() if bfloat16 is None else value.view(self.torch.int16).numpy().view(bfloat16)

    def wrap(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind == "V":
            return self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        return array if array.dtype.kind == "O" else self.torch.from_numpy(array)

    def _own(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return self.torch.tensor(value) if isinstance(value, list | tuple) else value

    def common_dtype(self, operands: list[Any]) -> Any:
        own = [self._own(x) for x in operands]
        if len(own) == 2:
            return self.torch.result_type(*own)
        return functools.reduce(self.torch.promote_types, (self.torch.as_tensor(x).dtype for x in own))

    def tensor(self, value: Any, dtype: Any) -> Any:
        return self.torch.as_tensor(self._own(value), dtype=dtype)

    def operand(self, value: Any, dtype: Any) -> Any:
        return self.view(self.tensor(value, dtype))

    def run(self, call: Call) -> Any:
        operands = call.operands()
        result = super().run(call)
        # Without ml_dtypes, NumPy has held bfloat16 as float32.
        widened = result.dtype == self.torch.float32 and maker("bfloat16")[1] is None and call["dtype"] is None
        return (
            result.bfloat16() if widened and operands and self.common_dtype(operands) == self.torch.bfloat16 else result
        )


class TensorFlow(Kind):
    def __init__(self) -> None:
        self.tf: Any = sys.modules["tensorflow"]

    def _bitcast(self, tensor: Any, dtype: Any) -> Any:
        with self.tf.device("CPU"):
            return self.tf.bitcast(tensor, dtype)

    def view(self, value: Any) -> Any:
        tf = self.tf
        if tf.is_symbolic_tensor(value) or (isinstance(value, tf.Variable) and not tf.executing_eagerly()):
            raise InputError("a tensor inside tf.function has no value yet. Wrap the call in tf.numpy_function")
        if ":CPU:" not in value.device:
            raise _elsewhere(value, value.device, "tf.identity under tf.device('CPU')")
        if isinstance(value, tf.Variable):
            with tf.device("CPU"):
                value = tf.convert_to_tensor(value)
        if value.dtype == tf.bfloat16:  # The buffer protocol has no name for it.
            return np.asarray(self._bitcast(value, tf.uint16)).view(maker("bfloat16")[1])
        return np.asarray(value.numpy(), object) if value.dtype == tf.string else np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        tf = self.tf
        if array.dtype.kind == "V":
            return self._bitcast(self.wrap(array.view(np.uint16)), tf.bfloat16)
        # TensorFlow aborts on a buffer that is not aligned. Flexor's are, but NumPy may give an empty array its own.
        if array.dtype.kind == "O" or not array.size:
            with tf.device("CPU"):
                return tf.constant(array, dtype_of(array))
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())

    def common_dtype(self, operands: list[Any]) -> Any:
        """TensorFlow promotes nothing: plain values take the tensors' dtype, and tensors that differ are refused."""
        first = next((x for x in operands if kind_of(x) is self), operands[0])
        return first.dtype if kind_of(first) is self else self.tf.convert_to_tensor(first).dtype

    def operand(self, value: Any, dtype: Any) -> Any:
        if kind_of(value) is self:
            return self.view(value)
        return np.asarray(self.tf.convert_to_tensor(value, dtype).numpy(), dtype.as_numpy_dtype)


class Jax(Kind):
    def __init__(self) -> None:
        self.jax: Any = sys.modules["jax"]

    def view(self, value: Any) -> Any:
        if isinstance(value, self.jax.core.Tracer):
            raise InputError("an array that JAX is tracing has no value yet. Wrap the call in jax.pure_callback")
        if others := [device for device in value.devices() if device.platform != "cpu"]:
            raise _elsewhere(value, others[0], "jax.device_put")
        return np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        return array if array.dtype.kind == "O" else self.jax.device_put(array, self.jax.devices("cpu")[0])

    def common_dtype(self, operands: list[Any]) -> Any:
        jnp = self.jax.numpy
        return jnp.result_type(*(jnp.asarray(x) if isinstance(x, list | tuple) else x for x in operands))

    def operand(self, value: Any, dtype: Any) -> Any:
        return np.asarray(self.view(value) if kind_of(value) is self else value, dtype)


class Dask(Kind):
    def view(self, value: Any) -> Any:
        raise InputError("a Dask array has no value yet. Call .compute(), or make the call under map_blocks")


class Traced(Kind):
    """Flexor's own tensors, sizes and variables."""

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
    ("torch", "Tensor", Torch),
    ("tensorflow", "Tensor", TensorFlow),
    ("tensorflow", "Variable", TensorFlow),
    ("jax", "Array", Jax),
    ("dask.array", "Array", Dask),
]
_instances: dict[type[Kind], Kind] = {}
_by_type: dict[type, Kind | None] = dict.fromkeys([*SCALARS, list, tuple, str, bytes, type(None)])


def _classify(value: Any) -> Kind | None:
    if isinstance(value, np.ndarray):
        return None if hasattr(value, "mask") else NUMPY
    if isinstance(value, Symbol):
        return TRACED
    for module, name, kind in _FOREIGN:
        if isinstance(value, getattr(sys.modules.get(module), name, ())):
            return _instances.setdefault(kind, kind())
    return None


def kind_of(value: Any) -> Kind | None:
    """None for what is not an array."""
    try:
        return _by_type[type(value)]
    except KeyError:
        return _by_type.setdefault(type(value), _classify(value))


def numbers(value: Any) -> Any:
    """Indices, sizes or a setting, as an array or as a plain value that the library reads itself."""
    if type(value) in (bool, int, float, str):
        return value
    if kind := kind_of(value):
        return kind.view(value)
    if isinstance(value, SCALARS):
        return np.asarray(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        items = [numbers(item) for item in value]
        array = np.asarray(items, None if items else np.int64)
        if array.dtype.kind not in "OSU":
            return array
    raise InputError(f"a {type_name(value)} cannot be read as numbers: {value!r:.80}")


def lend(values: Iterable[Any]) -> tuple[Kind, list[Any]]:
    """For the inputs of a model or function: the first kind that is not NumPy's, and the arrays as NumPy's."""
    found, lent = NUMPY, []
    for value in values:
        kind = kind_of(value)
        lent.append(kind.view(value) if kind else value)
        found = kind if kind and found in (NUMPY, TRACED) else found
    return found, lent
