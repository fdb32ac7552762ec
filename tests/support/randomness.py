"""Rows that suit a random op, whatever its source of bits."""

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from support.data import i32, i64
from support.harness import Row

# The low half of the counter is about to carry.
STATE = np.array([2**64 - 3, 2**63 + 5, 0x0123456789ABCDEF], np.uint64)


def draw(op, kind=Row, /, **arguments):
    """A row with a fixed seed, unless the arguments have their own."""
    inputs = [argument.name for argument in op_def_registry.get(op).input_arg]

    def from_generator(**given):
        state = tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[3], shared_name="state")
        with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=state, value=STATE.view(np.int64))]):
            result = getattr(tf.raw_ops, op)(resource=state, **given)
        with tf.control_dependencies([result]):
            after = tf.raw_ops.ReadVariableOp(resource=state, dtype=tf.int64)
        return [after] if isinstance(result, tf.Operation) else [result, after]

    if "resource" in inputs:
        return kind(from_generator, **{name: 1 for name in inputs if name.startswith("alg")} | arguments)
    if "key" in inputs:
        return kind(**{"key": STATE[2:], "counter": STATE[:2], "alg": i32(1)} | arguments)
    return kind(**({"seed": i64([-7, 2**40])} if "seed" in inputs else {"seed": 3, "seed2": -5}) | arguments)
