"""The logarithm of the sum of each group's exponentials."""

import math

import torch
from torch import Tensor

import flexor
from flexor.torch_scatter._groups import has_values, scattered
from flexor.torch_scatter._reduce import without_nans
from flexor.torch_scatter.composite._floats import require_floats

_NEGLIGIBLE_EPS = 1e-12  # It is added to a sum of at least 1.


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of the sum of each group's exponentials; 0 if it is empty or all -inf. NaNs are passed over.

    What `out` holds counts as one more element. `eps` is added to the sum, once the greatest element is taken off.
    """
    require_floats(src, "scatter_logsumexp")
    groups = scattered(src, index, dim, out, dim_size)
    if out is None and eps <= _NEGLIGIBLE_EPS and has_values(src):
        result = groups.reduce(flexor.segment_logsumexp, src, fill=0)
        if result.isfinite().all():
            return result
    # With only finite elements, no gradient is NaN.
    result = groups.reduce(flexor.segment_logsumexp, src.nan_to_num(torch.finfo(src.dtype).min), fill=0)
    greatest = groups.reduce(flexor.segment_max, without_nans(src.detach(), "max"), fill=-math.inf)
    if eps > _NEGLIGIBLE_EPS:
        result = torch.logaddexp(result, greatest.nan_to_num() + math.log(eps))
    if out is None:
        return result.masked_fill(greatest.isneginf(), 0)
    return out.copy_(torch.where(greatest.isneginf(), out, torch.logaddexp(result, out.clone())))
