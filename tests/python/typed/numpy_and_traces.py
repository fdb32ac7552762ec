"""Checked by test_types.py, and never run."""

from collections.abc import Sequence
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import flexor
from flexor import Tensor

Array = NDArray[Any]


def on_numpy(x: NDArray[np.float32], ids: NDArray[np.int64], listed: Sequence[int]) -> None:
    assert_type(flexor.segment_sum(x, ids), Array)
    assert_type(flexor.segment_sum(x, listed, np.int32(3), weights=x, fill=np.nan), Array)
    assert_type(flexor.segment_max([1.0, 2.0], ids, ids.max() + 1), Array)
    assert_type(flexor.segment_var(x, row_splits=[0, 2], skipna=True, ddof=1), Array)
    assert_type(flexor.einsum("ij,j", x, x), Array)
    assert_type(flexor.norm(flexor.clip(x, None, 1), np.inf, axis=0), Array)
    assert_type(flexor.less(1, x), Array)
    assert_type(flexor.exp(np.float32(1)), Array)
    assert_type(flexor.equal(np.array(["a"]), "a"), Array)
    assert_type(flexor.where(x > 0, x, 0), Array)
    assert_type(flexor.gather(x, range(2)), Array)
    assert_type(flexor.concat([x, x]), Array)
    assert_type(flexor.stack((x, ids), axis=-1), Array)
    assert_type(flexor.reduce_sum(x, axis=(0, 1), keepdims=True), Array)
    assert_type(flexor.reshape(x, x.shape), Array)
    assert_type(flexor.pad(x, [[1, 2]], constant_values=1.5), Array)
    assert_type(flexor.cast(x, np.int32), Array)
    assert_type(flexor.zeros((2, 3), x.dtype), Array)
    assert_type(flexor.max_pool(x, 2, [2, 2], "SAME"), Array)
    assert_type(flexor.random.normal([2, 3], stddev=0.1, seed=1), Array)
    flexor.concat([x, [1.0]])


def several_results(x: Array, traced: Tensor, flag: bool) -> None:
    assert_type(flexor.top_k(x, 2, index_type=np.int32), tuple[Array, Array])
    assert_type(flexor.split(traced, [1, 4]), list[Tensor])
    assert_type(flexor.nonzero(traced), tuple[Tensor, ...])
    assert_type(flexor.unique(x), Array)
    assert_type(flexor.unique(x, True), tuple[Array, Array])
    assert_type(flexor.unique(x, return_inverse=True, return_counts=True), tuple[Array, Array, Array])
    assert_type(flexor.unique(traced, return_index=False, return_counts=True, size=3), tuple[Tensor, Tensor])
    assert_type(flexor.unique(x, return_counts=flag), Any)
    assert_type(flexor.sort(x, axis=None), Array)
    assert_type(flexor.repeat(x, traced), Tensor)


def in_a_trace(x: Tensor, ids: Array, w: flexor.Variable, size: flexor.Dim) -> None:
    assert_type(flexor.segment_sum(x, ids, size), Tensor)
    assert_type(flexor.gather(ids, x), Tensor)
    assert_type(flexor.maximum(0, x), Tensor)
    assert_type(flexor.matmul(x, w), Tensor)
    assert_type(flexor.matmul(w, x), Tensor)
    assert_type(flexor.relu(1 + x @ w), Tensor)
    assert_type(-x[:, ids].sum(0) == 1, Tensor)
    assert_type(flexor.einsum("ij,jk", x, w), Tensor)
    assert_type(flexor.random.dropout(flexor.layer_norm(x, w), 0.5), Tensor)
    assert_type(flexor.concat((x, ids)), Tensor)
    assert_type(flexor.reshape(x, [size, x.shape[1], flexor.size(x), -1]), Tensor)
    assert_type(flexor.zeros((size, 3), x.dtype), Tensor)
    assert_type(flexor.ones(flexor.shape(x)), Tensor)
    assert_type(flexor.range(1, flexor.size(x)), Tensor)
    assert_type(flexor.cond(x > 0, lambda: 0.0, lambda: x), Tensor)
    assert_type(flexor.cond(x > 0, lambda: (x, -x), lambda: (-x, x)), tuple[Tensor, Tensor])
    assert_type(flexor.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * y), (0, x)), tuple[Tensor, ...])
    assert_type(flexor.while_loop(flexor.reduce_any, flexor.negative, [x]), list[Tensor])
    assert_type(flexor.scan(flexor.add, x, 0.0), Tensor)
    assert_type(flexor.GradientTape().gradient(x, w), Tensor)
    assert_type(flexor.GradientTape().gradient(x, [x, w]), list[Tensor])
    assert_type(flexor.GradientTape().gradient(x, {"w": w}), dict[str, Tensor])
    flexor.concat([x, ids])
    flexor.zeros([size, 3])


def a_variable_gives_either(w: flexor.Variable) -> tuple[Tensor, Array]:
    flexor.exp(w).tolist()
    return flexor.square(w), flexor.square(2 * w)


def training(x: NDArray[np.float32], w: flexor.Variable, loss: flexor.Function) -> None:
    assert_type(flexor.grad(loss)(x, "anything"), Array)
    assert_type(flexor.grad(loss)({"w": w}), dict[str, Any])
    assert_type(flexor.value_and_grad(loss)(x), tuple[Any, Any])
    assert_type(flexor.cond(True, lambda: 1, lambda: "a"), int | str)
    assert_type(next(flexor.batches({"x": x}, 32, shuffle=True)), dict[str, NDArray[np.float32]])
    optimizer = flexor.optimizers.Adam()
    optimizer.learning_rate = 0.1
    optimizer.apply_gradients(zip(flexor.grad(loss)([w]), [w], strict=True))
    optimizer.apply_gradients([(w, x)])  # type: ignore[list-item]


def models(model: flexor.Model, x: Array, traced: Tensor, w: flexor.Variable, mixed: dict[str, object]) -> None:
    assert_type(model(x=x, text="a"), dict[str, Array])
    assert_type(model({"x": traced}, w=w), dict[str, Tensor])
    assert_type(model(mixed), dict[str, Array])
    assert_type(w.numpy(), Array)
    assert_type(flexor.add(traced, w.assign_add(1)), Tensor)


def mistakes(x: Array) -> None:
    flexor.segment_sum(x, "ids")  # type: ignore[arg-type]
    flexor.segment_sum(x, x, 2.5)  # type: ignore[arg-type]
    flexor.segment_sum(x, x, 2, x)  # type: ignore[call-arg]
    flexor.segment_sum(x, x, weight=x)  # type: ignore[call-arg]
    flexor.exp(None)  # type: ignore[arg-type]
    flexor.exp({"x": x})  # type: ignore[arg-type]
    flexor.reduce_sum(x, axis="rows")  # type: ignore[arg-type]
    flexor.reduce_sum(x, keepdims="yes")  # type: ignore[arg-type]
    flexor.softmax(x, axis=(0, 1))  # type: ignore[arg-type]
    flexor.reshape(x, (2.5, 2))  # type: ignore[arg-type]
    flexor.zeros(2, 3)  # type: ignore[arg-type]
    flexor.conv(x, x, padding="same")  # type: ignore[arg-type]
    flexor.concat(1)  # type: ignore[arg-type]
    flexor.exp(x).detach()  # type: ignore[attr-defined]
