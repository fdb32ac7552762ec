"""Adds a GraphDef that the library wrote to the graph that TensorFlow is building.

`tf.import_graph_def` would hide the ops from tapes and forward accumulators, and TensorFlow differentiates only loops
of its own layout. So each op is made and recorded as TensorFlow's own wrappers do, and each branch and loop is made by
`tf.cond` and `tf.while_loop`. No function of the GraphDef is added under its own name.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any


class _Body:
    """The graph itself, or one tracing of one of its functions."""

    def __init__(self, tf: Any, functions: dict[str, Any], arguments: dict[str, Any]) -> None:
        self.tf, self.functions, self.arguments = tf, functions, arguments
        self.outputs: dict[str, Sequence[Any]] = {}
        self.ops: dict[str, Any] = {}

    def tensor(self, name: str) -> Any:
        """In a function, an output goes by the name that it has in its op's definition, and a number within that."""
        node, *port = name.split(":")
        if node in self.arguments:
            return self.arguments[node]
        names = [output.name for output in self.ops[node].op_def.output_arg] if len(port) > 1 else []
        return self.outputs[node][int(port[-1]) + (names.index(port[0]) if len(names) > 1 else 0)]

    def add(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if node.op == "Placeholder":
                given, shape = self.arguments[node.name], self.tf.TensorShape(node.attr["shape"].shape)
                self.arguments[node.name] = self._checked(given, shape)
                continue
            inputs = [self.tensor(name) for name in node.input if name[0] != "^"]
            with self.tf.control_dependencies([self.ops[name[1:]] for name in node.input if name[0] == "^"]):
                if make := {"If": self._branch, "While": self._loop}.get(node.op):
                    self.outputs[node.name] = make(node, inputs)
                    self.ops[node.name] = self.tf.identity(self.outputs[node.name][0]).op
                else:
                    self.ops[node.name] = self._op(node, inputs)
                    self.outputs[node.name] = self.ops[node.name].outputs

    def _checked(self, tensor: Any, shape: Any) -> Any:
        return tensor if tensor.shape.is_subtype_of(shape) else self.tf.ensure_shape(tensor, shape)

    def _op(self, node: Any, inputs: list[Any]) -> Any:
        op = self.tf.compat.v1.get_default_graph().create_op(node.op, inputs, name=node.name, attrs=dict(node.attr))
        if inputs and op.outputs:
            attributes = tuple(item for each in op.op_def.attr for item in (each.name, op.get_attr(each.name)))
            self.tf.__internal__.record_gradient(node.op, op.inputs, attributes, op.outputs)
        return op

    def _call(self, function: Any, arguments: Sequence[Any], count: int | None = None) -> list[Any]:
        """Its first `count` results, or all. One that has none gives a 0, since something must wait for its effects."""
        names = [argument.name for argument in function.signature.input_arg]
        body = _Body(self.tf, self.functions, dict(zip(names, arguments, strict=True)))
        body.add(function.node_def)
        results = [body.tensor(function.ret[result.name]) for result in function.signature.output_arg[:count]]
        with self.tf.control_dependencies([body.ops[name] for name in function.control_ret.values()]):
            return [self.tf.identity(result) for result in results or [0]]

    def _function(self, node: Any, key: str) -> Any:
        return self.functions[node.attr[key].func.name]

    def _branch(self, node: Any, inputs: list[Any]) -> Any:
        keys = "then_branch", "else_branch"
        sides = [functools.partial(self._call, self._function(node, key), inputs[1:]) for key in keys]
        return self.tf.nest.flatten(self.tf.cond(inputs[0], *sides, name=node.name))

    def _loop(self, node: Any, inputs: list[Any]) -> Any:
        """The last inputs are those that the body only reads, and gives back as they are."""
        tf, condition, body = self.tf, self._function(node, "cond"), self._function(node, "body")
        count = len(inputs) - len({argument.name for argument in body.signature.input_arg} & set(body.ret.values()))
        shapes = [tf.TensorShape(shape) for shape in node.attr["output_shapes"].list.shape[:count]]

        def shaped(tensors: list[Any]) -> list[Any]:
            """TensorFlow may know less of their sizes than the library has proved."""
            for tensor, shape in zip(tensors, shapes, strict=True):
                tensor.set_shape(shape)
            return tensors

        bound = node.attr.get("_maximum_iterations")
        results = tf.while_loop(
            lambda *carried: self._call(condition, [*carried, *inputs[count:]])[0],
            lambda *carried: shaped(self._call(body, [*carried, *inputs[count:]], count)),
            shaped([tf.identity(tensor) for tensor in inputs[:count]]),
            shape_invariants=shapes,
            maximum_iterations=None if bound is None else self.tensor(bound.s.decode()),
            name=node.name,
        )
        return tf.nest.flatten(results)


def import_graph(tf: Any, serialised: bytes, inputs: Sequence[Any], output_count: int) -> list[Any]:
    """The outputs of what fx_scope_graph_def gave, on these tensors."""
    graph = tf.compat.v1.GraphDef.FromString(serialised)
    functions = {function.signature.name: function for function in graph.library.function}
    root = _Body(tf, functions, {f"input_{index}": tensor for index, tensor in enumerate(inputs)})
    root.add(graph.node)
    return [root.outputs[f"output_{index}"][0] for index in range(output_count)]
