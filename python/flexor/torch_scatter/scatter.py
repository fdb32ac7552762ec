"""Reductions by an index in any order.

`index` gives each element of `src` its position along `dim` in the result, and is broadcast to the shape of `src`. The
result has `dim_size` positions there, by default one more than the greatest index. With `out`, the reduction starts
from what that holds, and is written to it.
"""

from torch import Tensor

from flexor.torch_scatter._groups import scattered
from flexor.torch_scatter._reduce import extreme, reduced


def _reduced(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str) -> Tensor:
    return reduced(scattered(src, index, dim, out, dim_size), src, out, reduce, is_scatter=True)


def _extreme(
    src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, reduce: str
) -> tuple[Tensor, Tensor]:
    return extreme(scattered(src, index, dim, out, dim_size), src, out, reduce)


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of `src` that have the same `index` along `dim`, by sum, add, mul, mean, min or max."""
    return _reduced(src, index, dim, out, dim_size, reduce)


def scatter_sum(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The sum of each group; 0 if it is empty."""
    return _reduced(src, index, dim, out, dim_size, "sum")


def scatter_add(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """Another name for `scatter_sum`."""
    return _reduced(src, index, dim, out, dim_size, "sum")


def scatter_mul(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The product of each group; 1 if it is empty."""
    return _reduced(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """The mean of each group; 0 if it is empty. That of integers is rounded down."""
    return _reduced(src, index, dim, out, dim_size, "mean")


def scatter_min(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The least of each group, and its first position; 0 and `src.size(dim)` if it is empty."""
    return _extreme(src, index, dim, out, dim_size, "min")


def scatter_max(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """The greatest of each group, and its first position; 0 and `src.size(dim)` if it is empty."""
    return _extreme(src, index, dim, out, dim_size, "max")
