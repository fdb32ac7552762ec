"""Checked by test_types.py, and never run."""

from typing import Any, assert_type

import dask.array
import jax
import jax.numpy as jnp
import torch
from numpy.typing import NDArray

import flexor


def on_pytorch(x: torch.Tensor, weights: torch.nn.Parameter, count: torch.SymInt) -> None:
    assert_type(flexor.segment_sum(x, x, count), torch.Tensor)
    assert_type(flexor.segment_max(x, [0, 1], x.max() + 1), torch.Tensor)
    assert_type(flexor.subtract(1, x), torch.Tensor)
    assert_type(flexor.exp(weights), torch.Tensor)
    assert_type(flexor.where(x, 1, 0), torch.Tensor)
    assert_type(flexor.concat([weights, x]), torch.Tensor)
    assert_type(flexor.reshape(x, x.shape), torch.Tensor)
    assert_type(flexor.cast(x, torch.float16), torch.Tensor)
    assert_type(flexor.grad(flexor.reduce_sum)(x), torch.Tensor)
    assert_type(flexor.zeros(x.shape, x.dtype), NDArray[Any])


def on_jax(x: jax.Array, ids: NDArray[Any]) -> None:
    assert_type(flexor.segment_sum(x, ids, 3), jax.Array)
    assert_type(flexor.maximum(0.0, x), jax.Array)
    assert_type(flexor.cast(x, jnp.float32), jax.Array)
    assert_type(flexor.stack((x, x)), jax.Array)


def on_dask(x: dask.array.Array, ids: NDArray[Any]) -> None:
    flexor.segment_sum(x, ids, 3).compute()
