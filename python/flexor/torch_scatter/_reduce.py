"""The reductions that the scatter, coo and csr forms share. Each starts from `out` if that is given, and updates it."""

import math

import torch
from torch import Tensor

import flexor
from flexor.torch_scatter._groups import Groups, has_values, is_transformed, resized


def _sum(groups: Groups, src: Tensor, out: Tensor | None) -> Tensor:
    sums = groups.reduce(flexor.segment_sum, src)
    if src.dtype == torch.bool:
        sums = sums.bool()
    return sums if out is None else out.add_(sums)


def _mean(groups: Groups, src: Tensor, out: Tensor | None, rounding: str) -> Tensor:
    if not (src.is_floating_point() or src.is_complex()):
        sums = _sum(groups, src, out)
        means = torch.div(sums, groups.sizes().clamp(min=1), rounding_mode=rounding).to(src.dtype)
        return means if out is None else out.copy_(means)
    means = groups.reduce(flexor.segment_mean, src)
    return means if out is None else out.div_(groups.sizes().clamp(min=1)).add_(means)


def _beats_limit(values: Tensor, reduce: str) -> Tensor:
    """torch_scatter starts from the furthest finite float, and takes a group in which nothing beats that as empty."""
    limits = torch.finfo(values.dtype)
    return values > limits.min if reduce == "max" else values < limits.max


def without_nans(src: Tensor, reduce: str) -> Tensor:
    """Each NaN as the infinity that cannot win a min or max. That is a copy, but far cheaper than `skipna`."""
    return src.nan_to_num(-math.inf if reduce == "max" else math.inf, math.inf, -math.inf)


def _picked(groups: Groups, src: Tensor, ranked: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """The elements of `src` at the positions of the extremes of `ranked`, and those positions."""
    positions = groups.positions(flexor.segment_argmax if reduce == "max" else flexor.segment_argmin, ranked.detach())
    # An empty group needs something to pick. Inductor makes no copy for this.
    if torch.compiler.is_compiling() or not src.size(groups.dim):
        src = torch.cat([src, src.new_zeros(resized(src.shape, groups.dim, 1))], groups.dim)
    return src.gather(groups.dim, positions.clamp(min=0)), positions


def extreme(groups: Groups, src: Tensor, out: Tensor | None, reduce: str) -> tuple[Tensor, Tensor]:
    """Each group's min or max, and its first position, which alone gets the gradient. NaNs are passed over."""
    hopeful = has_values(src)  # that there is no NaN, which would show in the result
    values, positions = _picked(groups, src, src if hopeful else without_nans(src, reduce), reduce)
    if hopeful and values.isnan().any():
        values, positions = _picked(groups, src, without_nans(src, reduce), reduce)
    found, length = positions >= 0, src.size(groups.dim)
    if out is not None:
        found = found & (values > out if reduce == "max" else values < out)
        return out.copy_(torch.where(found, values, out)), torch.where(found, positions, length)
    if src.is_floating_point():
        found = found & _beats_limit(values, reduce)
    return values.masked_fill(~found, 0), torch.where(found, positions, length)


def _extreme_value(groups: Groups, src: Tensor, out: Tensor | None, reduce: str) -> Tensor:
    # Flexor's own min and max share the gradient among equals. Inside torch.func, requires_grad does not tell of one.
    if out is not None or (src.requires_grad and torch.is_grad_enabled()) or is_transformed():
        return extreme(groups, src, out, reduce)[0]
    op = flexor.segment_max if reduce == "max" else flexor.segment_min
    if not src.is_floating_point():
        return groups.reduce(op, src)
    if has_values(src) and _beats_limit(values := groups.reduce(op, src), reduce).all():
        return values
    values = groups.reduce(op, without_nans(src, reduce))
    return torch.where(_beats_limit(values, reduce), values, 0)


def reduced(groups: Groups, src: Tensor, out: Tensor | None, reduce: str, *, is_scatter: bool = False) -> Tensor:
    """Only the scatter form has a product, and it rounds a mean of integers down, where the others truncate."""
    if reduce in ("sum", "add"):
        return _sum(groups, src, out)
    if reduce == "mean":
        return _mean(groups, src, out, "floor" if is_scatter else "trunc")
    if reduce in ("min", "max"):
        return _extreme_value(groups, src, out, reduce)
    if reduce == "mul" and is_scatter:
        products = groups.reduce(flexor.segment_prod, src)
        return products if out is None else out.mul_(products)
    raise flexor.InputError(f"reduce is {reduce!r}, and must be sum, add, {'mul, ' * is_scatter}mean, min or max")
