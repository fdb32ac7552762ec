"""Variables of both styles, for rows that change them."""

import tensorflow as tf

raw = tf.raw_ops


def is_resource(op):
    return "Resource" in op or "VariableOp" in op


def holding(op, x):
    """A variable of the op's style, which has been set to x."""
    if not is_resource(op):
        return raw.Assign(ref=raw.VariableV2(shape=None, dtype=x.dtype), value=x, validate_shape=False)
    name = tf.compat.v1.get_default_graph().unique_name("variable")
    handle = raw.VarHandleOp(dtype=x.dtype, shape=None, shared_name=name)
    with tf.control_dependencies([raw.AssignVariableOp(resource=handle, value=x)]):
        return tf.identity(handle)


def after(change, variable, dtype):
    with tf.control_dependencies([change]):
        if variable.dtype == tf.resource:
            return raw.ReadVariableOp(resource=variable, dtype=dtype)
        return tf.identity(variable)


def changing(op, *names):
    """A row's function: runs the op with each of the named inputs in a variable, and gives their new values."""

    def build(**arguments):
        variables = {name: holding(op, arguments[name]) for name in names}
        change = getattr(raw, op)(**arguments | variables)
        return [after(change, variable, arguments[name].dtype) for name, variable in variables.items()]

    return build
