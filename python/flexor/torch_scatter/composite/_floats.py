"""The dtypes that the composites take, and work in."""

import torch
from torch import Tensor

import flexor


def require_floats(src: Tensor, function: str) -> None:
    if not src.is_floating_point():
        raise flexor.InputError(f"{function} takes floating point tensors, and src is {src.dtype}")


def widened(src: Tensor) -> Tensor:
    """At least float32, so that what is passed from one op to the next neither overflows nor is rounded coarsely."""
    return src.to(torch.promote_types(src.dtype, torch.float32))
