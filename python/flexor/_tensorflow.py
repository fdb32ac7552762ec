"""TensorFlow's tensors."""

import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexor._arrays import dtype_of, maker
from flexor._call import Call
from flexor._errors import InputError
from flexor._kinds import Kind, elsewhere, kind_of


class TensorFlow(Kind):
    name, detach = "TensorFlow", "tf.stop_gradient"

    def __init__(self) -> None:
        self.tf: Any = sys.modules["tensorflow"]
        # Only these modules of TensorFlow's tell what its tapes and forward accumulators are watching.
        self.record: Any = sys.modules["tensorflow.python.eager.record"]
        self._forward: Any = sys.modules["tensorflow.python.eager.forwardprop_util"]

    def is_recording(self) -> bool:
        return bool(self.record.could_possibly_record())

    def tracks(self, value: Any) -> bool:
        if not (self.is_recording() and self.is_inexact(value)):
            return False
        tensors = [self.tf.convert_to_tensor(value)]
        return bool(self.record.should_record_backprop(tensors)) or self.has_tangent(tensors)

    def has_tangent(self, tensors: list[Any]) -> bool:
        return bool(self._forward.pack_tangents(tensors).tangents)

    def is_inexact(self, value: Any) -> bool:
        return kind_of(value) is self and bool(value.dtype.is_floating or value.dtype.is_complex)

    def _bitcast(self, tensor: Any, dtype: Any) -> Any:
        with self.tf.device("CPU"):
            return self.tf.bitcast(tensor, dtype)

    def view(self, value: Any) -> Any:
        tf = self.tf
        if tf.is_symbolic_tensor(value) or (isinstance(value, tf.Variable) and not tf.executing_eagerly()):
            raise InputError("a tensor inside tf.function has no value yet. Wrap the call in tf.numpy_function")
        if ":CPU:" not in value.device:
            raise elsewhere(value, value.device, "tf.identity under tf.device('CPU')")
        if isinstance(value, tf.Variable):
            with tf.device("CPU"):
                value = tf.convert_to_tensor(value)
        if value.dtype == tf.bfloat16:  # The buffer protocol has no name for it.
            return np.asarray(self._bitcast(value, tf.uint16)).view(maker("bfloat16")[1])
        return np.asarray(value.numpy(), object) if value.dtype == tf.string else np.asarray(value)

    def wrap(self, array: NDArray[Any]) -> Any:
        tf = self.tf
        if array.dtype.kind == "V":
            return self._bitcast(self.wrap(array.view(np.uint16)), tf.bfloat16)
        # TensorFlow aborts on a buffer that is not aligned. Flexor's are, but NumPy may give an empty array its own.
        if array.dtype.kind == "O" or not array.size:
            with tf.device("CPU"):
                return tf.constant(array, dtype_of(array))
        return tf.experimental.dlpack.from_dlpack(array.__dlpack__())

    def common_dtype(self, operands: list[Any]) -> Any:
        """TensorFlow promotes nothing: plain values take the tensors' dtype, and tensors that differ are refused."""
        first = next((x for x in operands if kind_of(x) is self), operands[0])
        return first.dtype if kind_of(first) is self else self.tf.convert_to_tensor(first).dtype

    def operand(self, value: Any, dtype: Any) -> Any:
        if kind_of(value) is self:
            return self.view(value)
        return np.asarray(self.tf.convert_to_tensor(value, dtype).numpy(), dtype.as_numpy_dtype)

    def call(self, call: Call) -> Any:
        from flexor import _tensorflow_graph, _tensorflow_tape

        run = self.run if self.tf.executing_eagerly() else functools.partial(_tensorflow_graph.add_to_graph, self)
        return _tensorflow_tape.under_tensorflow(self, call, run)
