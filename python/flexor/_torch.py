"""PyTorch's tensors."""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexor._arrays import maker
from flexor._call import Call
from flexor._errors import InputError, UnsupportedError
from flexor._kinds import Kind, elsewhere


class Torch(Kind):
    name, detach = "PyTorch", ".detach()"

    def __init__(self) -> None:
        self.torch: Any = sys.modules["torch"]
        self._forward = self.torch.autograd.forward_ad

    def is_recording(self) -> bool:
        return bool(self.torch.is_grad_enabled() or self._forward._current_level >= 0)

    def tracks(self, value: Any) -> bool:
        return (value.requires_grad and self.torch.is_grad_enabled()) or self.has_tangent([value])

    def has_tangent(self, values: list[Any]) -> bool:
        return self._forward._current_level >= 0 and any(
            self.is_inexact(x) and self._forward.unpack_dual(x).tangent is not None for x in values
        )

    def is_inexact(self, value: Any) -> bool:
        return isinstance(value, self.torch.Tensor) and (value.is_floating_point() or value.is_complex())

    def _is_tracing(self) -> bool:
        """Whether PyTorch is making a graph of its own ops, in which Flexor's results would be constants."""
        core = self.torch._C
        if core._len_torch_dispatch_stack() or core._len_torch_function_stack():
            tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
            if tracer and tracer.get_proxy_mode():
                return True
        return bool(core._is_tracing())

    def refusal(self, cause: str) -> UnsupportedError:
        return UnsupportedError(
            f"Flexor cannot run {cause}. Make the call outside it, on ordinary tensors. "
            "For a derivative, use flexor.grad, or backward() through Flexor's ops"
        )

    def view(self, value: Any) -> Any:
        if self._is_tracing():
            raise self.refusal("while PyTorch traces a graph, as in make_fx, torch.export or torch.jit.trace")
        if self.torch._is_functional_tensor(value):  # Its memory is there, but does not hold its elements.
            raise self.refusal("under torch.func.functionalize")
        if not value.is_cpu:
            raise elsewhere(value, value.device, ".cpu()")
        if value.layout != self.torch.strided:
            raise InputError(f"a tensor of the layout {value.layout} must be made dense first, with .to_dense()")
        try:
            if value.dtype != self.torch.bfloat16:
                return value.numpy(force=True)
            value, bfloat16 = value.detach().resolve_neg(), maker("bfloat16")[1]
            return value.float().numpy() if bfloat16 is None else value.view(self.torch.int16).numpy().view(bfloat16)
        except RuntimeError as error:
            raise self.refusal(
                "where PyTorch hides a tensor's elements, as in torch.func's jvp, grad and vmap, or a fake mode"
            ) from error

    def wrap(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind == "V":
            return self.torch.from_numpy(array.view(np.int16)).view(self.torch.bfloat16)
        return array if array.dtype.kind == "O" else self.torch.from_numpy(array)

    def _own(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return self.torch.tensor(value) if isinstance(value, list | tuple) else value

    def _is_list_beside_double(self, x: Any, y: Any) -> bool:
        """PyTorch would take the list for float32, and narrow a scalar tensor to that."""
        other = y if isinstance(x, (list, tuple)) else x if isinstance(y, (list, tuple)) else None
        return other is not None and getattr(other, "dtype", None) in (self.torch.float64, self.torch.complex128)

    def common_dtype(self, operands: list[Any]) -> Any:
        own = [self._own(x) for x in operands]
        if len(own) == 2 and not self._is_list_beside_double(*operands):
            return self.torch.result_type(*own)
        return functools.reduce(self.torch.promote_types, (self.torch.as_tensor(x).dtype for x in own))

    def tensor(self, value: Any, dtype: Any) -> Any:
        return self.torch.as_tensor(value.item() if isinstance(value, np.generic) else value, dtype=dtype)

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

    def call(self, call: Call) -> Any:
        from flexor import _autograd

        return _autograd.under_torch(self, call)
