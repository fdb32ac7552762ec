"""Optimisers, which take the same steps as those of Keras 3. Inside a traced function, a step is part of its graph."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from flexor import _kinds, _ops
from flexor._errors import InputError
from flexor._trace import Tensor, as_array
from flexor._variable import Variable

if TYPE_CHECKING:
    from flexor._types import Operand

__all__ = ["SGD", "Adam", "Optimizer"]

Schedule = Callable[[Any], Any]


class Optimizer:
    """What `SGD` and `Adam` share. `iterations` counts the steps.

    A `learning_rate` that is a number becomes a `Variable`, so it can be set between steps with no new trace. One that
    is a function is given the number of steps that are done.
    """

    _slot_names: tuple[str, ...] = ()
    _exact_rate: Variable | None = None  # What the float32 rate was rounded from, for variables of float64.

    def __init__(self, learning_rate: float | Schedule) -> None:
        self.iterations = Variable(0, "int64", "iterations", trainable=False)
        self._rate: Variable | Schedule = (
            learning_rate if callable(learning_rate) else Variable(learning_rate, "float32", "learning_rate", False)
        )
        self._slots: dict[int, tuple[Variable, list[Variable]]] = {}  # By the id of the variable, which each keeps.
        if not callable(learning_rate):
            self._exact_rate = Variable(learning_rate, "float64", "exact_learning_rate", False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._slots = {id(entry[0]): entry for entry in self._slots.values()}  # The copies have other ids.

    @property
    def learning_rate(self) -> Variable | Any:
        return self._rate if isinstance(self._rate, Variable) else self._rate(self.iterations.value())

    @learning_rate.setter
    def learning_rate(self, value: Operand[Any]) -> None:
        if not isinstance(self._rate, Variable):
            raise InputError("the learning rate follows a schedule, and cannot be set")
        self._rate.assign(value)
        if self._exact_rate is not None:
            self._exact_rate.assign(_scalar(value, "float64"))

    def _rate_as(self, rate: Any, dtype: str) -> Any:
        if dtype != "float64" or self._exact_rate is None:
            return _scalar(rate, dtype)
        exact = self._exact_rate.value()
        # They differ once the float32 variable has been assigned directly.
        return _ops.where(_ops.equal(_scalar(exact, "float32"), rate), exact, _scalar(rate, dtype))

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Operand[Any] | None, Variable]]) -> None:
        """Takes one step, from pairs of a gradient and its variable. One with a gradient of None is left out."""
        pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
        if not pairs:
            raise InputError("apply_gradients: no variable has a gradient")
        pairs = [(_fitted(gradient, variable), variable) for gradient, variable in pairs]
        if len({id(variable) for _, variable in pairs}) < len(pairs):
            raise InputError("apply_gradients: a variable is given twice. Add up its gradients instead")
        rate = self.learning_rate
        dtypes = dict.fromkeys(x.dtype for _, x in pairs)
        sizes = {dtype: self._step_size(self._rate_as(rate, dtype)) for dtype in dtypes}
        for gradient, variable in pairs:
            self._update(variable, gradient, sizes[variable.dtype], *self._slots_of(variable))
        self.iterations.assign_add(1)

    def _slots_of(self, variable: Variable) -> list[Variable]:
        if id(variable) not in self._slots:
            zeros = np.zeros(variable.shape, "float32")
            slots = [Variable(zeros, variable.dtype, f"{variable.name}/{name}", False) for name in self._slot_names]
            self._slots[id(variable)] = variable, slots
        return self._slots[id(variable)][1]

    def _step_size(self, rate: Any) -> Any:
        return rate

    def _update(self, variable: Variable, gradient: Any, size: Any, *slots: Variable) -> None:
        raise NotImplementedError


def _scalar(value: Any, dtype: str) -> Any:
    return _ops.cast(np.float64(value) if isinstance(value, int | float) else value, dtype)


def _fitted(gradient: Any, variable: Any) -> Any:
    """Checked before anything changes, since a gradient that only broadcasts would pass unnoticed."""
    if not isinstance(variable, Variable):
        raise InputError("apply_gradients takes pairs of a gradient and a flexor.Variable, in that order")
    if "float" not in variable.dtype:
        raise InputError(f"apply_gradients: the variable '{variable.name}' is {variable.dtype}, and must be a float")
    _kinds.refuse_masked(gradient)
    gradient = _ops.cast(gradient if hasattr(gradient, "shape") else np.asarray(gradient), variable.dtype)
    if isinstance(gradient, Tensor):
        gradient.set_shape(variable.shape)
    elif tuple(gradient.shape) != variable.shape:
        raise InputError(
            f"apply_gradients: '{variable.name}' is {variable.shape}, but its gradient is {tuple(gradient.shape)}"
        )
    return gradient if isinstance(gradient, Tensor) else as_array(gradient)


class SGD(Optimizer):
    """Gradient descent, with momentum unless that is 0."""

    def __init__(self, learning_rate: float | Schedule = 0.01, momentum: float = 0.0, nesterov: bool = False) -> None:
        if not 0 <= momentum <= 1:
            raise InputError(f"the momentum must be in [0, 1], not {momentum}")
        super().__init__(learning_rate)
        self._momentum, self._nesterov = momentum, nesterov
        self._slot_names = ("momentum",) if momentum else ()

    def _update(self, variable: Variable, gradient: Any, size: Any, *slots: Variable) -> None:
        descent = gradient * size
        if not slots:
            variable.assign_sub(descent)
            return
        velocity = slots[0].assign(slots[0] * self._momentum - descent)
        variable.assign_add(velocity * self._momentum - descent if self._nesterov else velocity)


class Adam(Optimizer):
    """Adam. As in Keras, `epsilon` is added to the root of the second moment before that is corrected for its bias."""

    _slot_names = ("momentum", "velocity")

    def __init__(
        self, learning_rate: float | Schedule = 0.001, beta_1: float = 0.9, beta_2: float = 0.999, epsilon: float = 1e-7
    ) -> None:
        if not (0 <= beta_1 < 1 and 0 <= beta_2 < 1):
            raise InputError(f"beta_1 and beta_2 must be in [0, 1), not {beta_1} and {beta_2}")
        super().__init__(learning_rate)
        self._beta_1, self._beta_2, self._epsilon = beta_1, beta_2, epsilon

    def _step_size(self, rate: Any) -> Any:
        step = _ops.cast(self.iterations + 1, rate.dtype)
        return rate * _ops.sqrt(1 - _ops.pow(self._beta_2, step)) / (1 - _ops.pow(self._beta_1, step))

    def _update(self, variable: Variable, gradient: Any, size: Any, *slots: Variable) -> None:
        mean, square = (slot.value() for slot in slots)
        mean = slots[0].assign(mean + (gradient - mean) * (1 - self._beta_1))
        square = slots[1].assign(square + (gradient * gradient - square) * (1 - self._beta_2))
        variable.assign_sub(mean * size / (_ops.sqrt(square) + self._epsilon))
