"""Ops inside `tf.function`, where each is a call back into Python."""

from typing import Any

from flexor import _kinds, _nest, _trace
from flexor._call import Call, Role
from flexor._tensorflow import TensorFlow


def add_to_graph(kind: TensorFlow, call: Call) -> Any:
    """The result's dtype and static shape come from tracing the op on what TensorFlow knows of its inputs."""
    tf = kind.tf
    operands = call.operands()
    dtype = kind.common_dtype(operands) if operands else None

    def known_or_tensor(value: Any) -> Any:
        if isinstance(value, tf.TensorShape):
            return value.as_list()
        if _kinds.kind_of(value) is not kind:
            return value
        known = tf.get_static_value(tensor := tf.convert_to_tensor(value))
        return tensor if known is None else known

    values = call.converted(lambda x: tf.convert_to_tensor(x, None if _kinds.kind_of(x) else dtype), lambda x: x)
    values = [
        _nest.apply(known_or_tensor, x) if role >= Role.NUMBERS else tf.convert_to_tensor(x) if _kinds.kind_of(x) else x
        for x, role in zip(values, call.roles, strict=True)
    ]
    tensors = [leaf for leaf in _nest.leaves(values) if tf.is_tensor(leaf)]

    def with_inputs(inputs: Any) -> Call:
        rest = iter(inputs)
        return call.with_values(_nest.apply(lambda leaf: next(rest) if tf.is_tensor(leaf) else leaf, values))

    with _trace.Trace() as trace:
        shapes = [None if tensor.shape.rank is None else tensor.shape.as_list() for tensor in tensors]
        inputs = [trace.input("input", x.dtype.name, shape) for x, shape in zip(tensors, shapes, strict=True)]
        traced = trace.call(with_inputs(inputs))
        shape = traced.shape and [size if isinstance(size, int) else None for size in traced.shape]

    def run(*arrays: Any) -> Any:
        return _kinds.NUMPY.run(with_inputs(arrays))

    result = tf.numpy_function(run, tensors, tf.as_dtype(traced.dtype), stateful=False, name=call.op)
    result.set_shape(shape)
    return result
