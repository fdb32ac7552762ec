"""The softmax within each group, and its logarithm."""

from torch import Tensor

import flexor
from flexor.torch_scatter._groups import scattered
from flexor.torch_scatter._reduce import reduced
from flexor.torch_scatter.composite._floats import require_floats, widened


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """Each element's share of the exponentials of its group."""
    require_floats(src, "scatter_softmax")
    return scattered(src, index, dim, None, dim_size).transform(flexor.segment_softmax, src)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of `scatter_softmax`. `eps` is added to each sum, once the greatest element is taken off."""
    require_floats(src, "scatter_log_softmax")
    groups, wide = scattered(src, index, dim, None, dim_size), widened(src)
    # Taking off a logsumexp in one step would round small results to the precision of large inputs.
    shifted = wide - groups.spread(reduced(groups, wide.detach(), None, "max"))
    logarithms = (groups.reduce(flexor.segment_sum, shifted.exp()) + eps).log()
    return (shifted - groups.spread(logarithms)).to(src.dtype)
