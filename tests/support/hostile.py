"""Graphs that would take all the time or memory there is."""

import numpy as np
import tensorflow as tf

from support import models

v1 = tf.compat.v1


def saved(path, build, **inputs):
    """Writes the graph of `build`, whose output is y. Each input is a (dtype, shape)."""
    with tf.Graph().as_default() as graph:
        tf.identity(build(*(v1.placeholder(*kind, name) for name, kind in inputs.items())), "y")
    return models.write(path, graph.as_graph_def())


def counter(path):
    """Counts up to x by twos, and so never ends if x is odd."""

    def count(x):
        return tf.while_loop(lambda i: tf.not_equal(i, x), lambda i: [i + 2], [tf.constant(0, tf.int64)])[0]

    return saved(path, count, x=(tf.int64, []))


def filler(path):
    """Makes x bytes."""
    return saved(path, lambda x: tf.fill([x], tf.constant(1, tf.int8)), x=(tf.int64, []))


class Graph:
    """Writes nodes without TensorFlow's checks, which take long on large graphs. x and y are vectors of int32."""

    def __init__(self):
        self.definition = v1.GraphDef()
        self.nodes = self.definition.node
        self.x = self.add("Placeholder", name="x", dtype=tf.int32, shape=tf.TensorShape([None]))
        self.y = self.x

    def add(self, op, *inputs, name=None, **attributes):
        node = self.nodes.add(name=name or f"n{len(self.nodes)}", op=op, input=inputs)
        for key, value in attributes.items():
            match value:
                case tf.DType():
                    node.attr[key].type = value.as_datatype_enum
                case tf.TensorShape():
                    node.attr[key].shape.CopyFrom(value.as_proto())
                case np.ndarray():
                    node.attr[key].tensor.CopyFrom(tf.make_tensor_proto(value))
                case str():
                    node.attr[key].func.name = value
                case int():
                    node.attr[key].i = value
        return node.name

    def constant(self, value):
        return self.add("Const", value=np.array(value, np.int32))

    def is_negative(self, x):
        return self.add("Less", self.add("Sum", x, self.constant(0)), self.constant(0))

    def function(self, body):
        """`body` takes the name of the one argument, and returns that of the result."""
        function = self.definition.library.function.add()
        function.signature.name = f"f{len(self.definition.library.function)}"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        self.nodes = function.node_def
        function.ret["y"] = body("x")
        self.nodes = self.definition.node
        return function.signature.name

    def write(self, path):
        self.add("Identity", self.y, name="y")
        return models.write(path, self.definition)


def repeated(link):
    """Makes `link(graph, y)`, which returns the next y, into a maker of graphs with so many links."""

    def make(length):
        graph = Graph()
        for _ in range(length):
            graph.y = link(graph, graph.y)
        return graph

    make.__name__ = link.__name__
    return make


@repeated
def arithmetic(graph, y):
    return graph.add("Sub", graph.x, y)


@repeated
def views(graph, y):
    return graph.add("Reshape", graph.add("ExpandDims", y, graph.constant(0)), graph.constant([-1]))


@repeated
def sizes(graph, y):
    size = graph.add("AddV2", graph.add("Shape", y), graph.constant([1]))
    return graph.add("Fill", graph.add("Minimum", size, graph.constant([9])), graph.constant(1))


@repeated
def measures(graph, y):
    largest = graph.add("Max", graph.add("Unique", y), graph.constant(0))
    return graph.add("Range", graph.constant(1), graph.add("AddV2", largest, graph.constant(1)), graph.constant(1))


@repeated
def moves(graph, y):
    return graph.add("GatherV2", graph.add("ReverseV2", y, graph.constant([0])), graph.x, graph.constant(0))


@repeated
def control_edges(graph, y):
    return graph.add("Identity", graph.x, f"^{y}")


@repeated
def merges(graph, y):
    switch = graph.add("Switch", y, graph.is_negative(graph.x))
    return graph.add("Merge", graph.add("Neg", switch), f"{switch}:1")


CHAINS = [arithmetic, views, sizes, measures, moves, control_edges, merges]


def nested(depth, wrap):
    """`wrap(graph, function, x)` uses the function of the level below."""
    graph = Graph()
    function = graph.function(lambda x: graph.add("Abs", x))
    for _ in range(depth - 1):
        function = graph.function(lambda x, inner=function: wrap(graph, inner, x))
    graph.y = wrap(graph, function, graph.x)
    return graph


def calls(depth, width=1):
    def wrap(graph, function, x):
        for _ in range(width):
            x = graph.add(function, x)
        return x

    return nested(depth, wrap)


def branches(depth):
    def wrap(graph, function, x):
        return graph.add("If", graph.is_negative(x), x, then_branch="f1", else_branch=function)

    return nested(depth, wrap)


def loops(depth):
    graph = nested(depth, lambda graph, function, x: graph.add("While", x, cond=f"f{depth + 1}", body=function))
    graph.function(graph.is_negative)
    return graph


def switches(depth):
    graph, sides = Graph(), []
    for _ in range(depth):
        graph.y = graph.add("Switch", graph.y, graph.is_negative(graph.y))
        sides.append(f"{graph.y}:1")
        graph.y = graph.add("Neg", graph.y)
    for side in reversed(sides):
        graph.y = graph.add("Merge", graph.y, side)
    return graph
