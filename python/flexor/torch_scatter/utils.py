"""How an index is broadcast."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """A view of `src` in the shape of `other`. A vector lies along `dim`, and any other tensor along the first axes."""
    shape = list(src.shape)
    if len(shape) == 1:
        shape = [1] * (dim + other.dim() if dim < 0 else dim) + shape
    return src.view(shape + [1] * (other.dim() - len(shape))).expand_as(other)
