"""Lowers a program to XLA's custom call, whose handler is native/xla.c."""

import dataclasses
import functools
import gc
from collections.abc import Sequence
from typing import Any

import jax
from jax._src import core
from jax.interpreters import mlir

from flexor import _native
from flexor._errors import UnsupportedError
from flexor._program import Program

_TARGET = "flexor"
_has_ordered_calls = False


def await_effects() -> None:
    """For a call that runs at once, and must not overtake the compiled ones that JAX has queued."""
    if _has_ordered_calls:
        jax.effects_barrier()


@functools.cache
def _register() -> None:
    handler, type_id, type_info = _native.xla_capsules()
    jax.devices("cpu")  # Until the back end starts, JAX queues these, and then takes the handler before its type.
    jax.ffi.register_ffi_type(_TARGET, {"type_id": type_id, "type_info": type_info})
    jax.ffi.register_ffi_target(_TARGET, {"instantiate": handler, "execute": handler})
    gc.callbacks.append(_native.xla_collect)


def custom_call(context: Any, operands: Sequence[Any], program: Program, fixed: Sequence[Any], key: str) -> Any:
    """`fixed` has None for each input that is an operand, and else its array, or its shape if it is not read.

    Calls with one `key`, in any process, must do the same.
    """
    module = context.module_context
    if others := [platform for platform in context.platforms or module.platforms if platform != "cpu"]:
        raise UnsupportedError(
            f"{program.what}: Flexor runs on the CPU, and JAX is compiling for {others[0]}. "
            "Move the arrays with jax.device_put, or make the call under jax.default_device(jax.devices('cpu')[0])"
        )
    if module.lowering_parameters.for_export:
        raise UnsupportedError(f"{program.what}: jax.export cannot hold a call of Flexor. Use flexor.save instead")
    _register()
    inputs = tuple((type.dtype, value) for type, value in zip(program.types, fixed, strict=True))
    module.add_keepalive(_native.xla_register(key, program.executable, inputs, len(context.avals_out), program))
    if not context.tokens_in:
        return jax.ffi.ffi_lowering(_TARGET)(context, *operands, key=key)
    global _has_ordered_calls
    _has_ordered_calls = True
    ((effect, token),) = context.tokens_in.items()
    first = core.abstract_token
    ordered = dataclasses.replace(context, avals_in=[first, *context.avals_in], avals_out=[first, *context.avals_out])
    token, *results = jax.ffi.ffi_lowering(_TARGET, has_side_effect=True)(ordered, token, *operands, key=key)
    context.set_tokens_out(mlir.TokenSet({effect: token}))
    return results
