"""The standard deviation of each group."""

from torch import Tensor

import flexor
from flexor.torch_scatter._groups import scattered
from flexor.torch_scatter.composite._floats import widened

_ADDED_TO_DIVISOR = 1e-6  # as torch_scatter does


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviation of each group; 0 if it has under two elements. `unbiased` divides by one less.

    The squared deviations are added to `out`, and the result is a new tensor that is made from those sums.
    """
    groups, wide = scattered(src, index, dim, out, dim_size), widened(src)
    sizes = groups.sizes()
    squares = groups.reduce(flexor.segment_var, wide) * sizes
    if out is not None:
        squares = out.add_(squares)
    divisors = (sizes - int(unbiased)).clamp(min=1).to(wide.dtype) + _ADDED_TO_DIVISOR
    constant = squares == 0  # where the root's slope is infinite, and would make the gradient NaN
    result = (squares.masked_fill(constant, 1) / divisors).sqrt().masked_fill(constant, 0)
    return result.to(src.dtype) if src.is_floating_point() else result
