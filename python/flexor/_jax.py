"""JAX's arrays."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexor._errors import InputError
from flexor._kinds import Kind, elsewhere, kind_of


class Jax(Kind):
    def __init__(self) -> None:
        self.jax: Any = sys.modules["jax"]

    def view(self, value: Any) -> Any:
        if isinstance(value, self.jax.core.Tracer):
            raise InputError("an array that JAX is tracing has no value yet. Wrap the call in jax.pure_callback")
        if others := [device for device in value.devices() if device.platform != "cpu"]:
            raise elsewhere(value, others[0], "jax.device_put")
        return np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind == "O":
            return array
        if array.itemsize >= 8:
            array = self._narrowed(array, self.jax.dtypes.canonicalize_dtype(array.dtype))
        return self.jax.device_put(array, self.jax.devices("cpu")[0])

    def _narrowed(self, array: NDArray[Any], dtype: Any) -> NDArray[Any]:
        """Floats are rounded, as JAX does without its 64-bit types. A value out of range is refused."""
        if array.dtype == dtype:
            return array
        with np.errstate(all="ignore"):
            narrow = array.astype(dtype)
        lost = narrow != array if array.dtype.kind in "iu" else np.isfinite(array) & ~np.isfinite(narrow)
        if lost.any():
            raise InputError(
                f"JAX holds {array.dtype} as {dtype}, which cannot hold {array[lost][0]}. "
                "Call jax.config.update('jax_enable_x64', True), or pass NumPy's arrays"
            )
        return narrow

    def common_dtype(self, operands: list[Any]) -> Any:
        jnp = self.jax.numpy
        return jnp.result_type(*(jnp.asarray(x) if isinstance(x, list | tuple) else x for x in operands))

    def operand(self, value: Any, dtype: Any) -> Any:
        if isinstance(value, np.integer) and dtype.kind in "iu":
            return self._narrowed(np.asarray(value), dtype)
        return np.asarray(self.view(value) if kind_of(value) is self else value, dtype)
