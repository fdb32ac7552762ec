"""JAX's arrays. A call that JAX is tracing becomes a primitive of its own, and any other runs at once."""

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import find_top_trace
from numpy.typing import NDArray

from flexor import _jax_arrays, _jax_primitive, _jax_xla, _native, _program
from flexor._arrays import dtype_name
from flexor._call import Call, Role
from flexor._errors import InputError
from flexor._kinds import Kind, kind_of, lend, numbers
from flexor._program import Program, Purity, Type

with jax.core.eval_context():
    _NO_TRANSFORM = find_top_trace(())


def _has_tracer(value: Any) -> bool:
    return any(isinstance(x, jax.core.Tracer) for x in _native.objects_in(value))


def _indices(value: Any) -> Any:
    """NumPy's are narrowed once, where they fit, so that each run reads half as much."""
    if _has_tracer(value):
        return value if kind_of(value) else jnp.asarray(value)
    array = value if isinstance(value, jax.Array) else np.asarray(numbers(value))
    if array.dtype.kind in "iu":
        with contextlib.suppress(InputError):
            return _jax_arrays.narrowed(array, jax.dtypes.canonicalize_dtype(array.dtype))
    return array


class Jax(Kind):
    name, detach = "JAX", "jax.lax.stop_gradient"
    takes_numpy = True

    def is_tracer(self, value: Any) -> bool:
        return isinstance(value, jax.core.Tracer)

    def view(self, value: Any) -> Any:
        return _jax_arrays.view(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        return _jax_arrays.wrap(array)

    def common_dtype(self, operands: list[Any]) -> Any:
        return jnp.result_type(*(jnp.asarray(x) if isinstance(x, list | tuple | range) else x for x in operands))

    def operand(self, value: Any, dtype: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "iu" and dtype.kind in "iu":
            return _jax_arrays.narrowed(np.asarray(value), dtype)
        return np.asarray(self.view(value) if kind_of(value) is self else value, dtype)

    def call(self, call: Call) -> Any:
        if find_top_trace(()) is _NO_TRANSFORM:
            return self.run(call)
        operands = call.operands()
        dtype = self.common_dtype(operands) if operands else None
        values, arrays = list(call.values), set()
        for index, (name, role, value) in enumerate(zip(call.names, call.roles, call.values, strict=True)):
            if role == Role.SETTING and _has_tracer(value):
                raise InputError(
                    f"{call.op}: its '{name}' must be static, and JAX is tracing it. "
                    "Pass one of Python's values, as with jax.jit's static_argnums"
                )
            if role <= Role.ARRAY and value is not None:
                values[index] = _indices(value) if role == Role.ARRAY else self._promoted(value, dtype)
                arrays.add(id(values[index]))

        def type_of(value: Any) -> Type | None:
            is_input = id(value) in arrays or isinstance(value, jax.core.Tracer)
            return Type(dtype_name(value.dtype), value.ndim) if is_input else None

        program, inputs = _program.of_call(call.with_values(values), type_of, even_ties=True)
        return program.arranged(self.apply(program, inputs))

    def _promoted(self, value: Any, dtype: Any) -> Any:
        if kind_of(value) is self and value.dtype == dtype:
            return value
        return jnp.asarray(value, dtype) if _has_tracer(value) else self.operand(value, dtype)

    def is_plain(self, values: Iterable[Any]) -> bool:
        if find_top_trace(()) is not _NO_TRANSFORM:
            return False
        _jax_xla.await_effects()
        return True

    def apply(self, program: Program, inputs: Sequence[Any]) -> list[Any]:
        if _has_tracer(inputs) or program.purity != Purity.PURE:
            return _jax_primitive.apply(program, inputs)
        with jax.core.eval_context():  # The results are constants too, and so can decide sizes.
            return [self.wrap(array) for array in program.run(lend(inputs))]
