"""The table-driven harness that holds each op against real TensorFlow.

    @rows("Tile")
    def test_tile(op):
        yield Row(input=floats(2, 3), multiples=i32([2, 0]))
        yield Refused(input=floats(2, 3), multiples=i32([-1, 1]))

A row's keywords go to `tf.raw_ops.<op>`, or to the function that the row is given first, whose graph must then hold
the op. A NumPy array is fed, as are those in a list. Anything else is an attribute or a constant; so is `known(array)`.

TensorFlow runs a row once. Flexor runs it with default attributes stripped, in each of the `FORMS`. The results, and
the shapes that it reports, must be TensorFlow's, or both must refuse the input as bad.

Each float is judged by its own size. A row whose results are small differences of large terms allows a `Cancellation`.
"""

import re
import tempfile
from dataclasses import dataclass

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import meta_graph, op_def_registry

import flexor
from support import data
from support.comparing import Cancellation as Cancellation
from support.comparing import assert_same

FORMS = ["dynamic", "static", "unranked", "constant"]
# Only TensorFlow's own threads flush denormals, so its ops must not run on the caller's.
SESSION = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=1, use_per_session_threads=False)
SESSION.graph_options.rewrite_options.disable_meta_optimizer = True
SESSION.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0

covered = set()


@dataclass
class known:
    """An input that is a constant of the graph."""

    value: object


class Row:
    """Inputs on which TensorFlow succeeds."""

    succeeds = (True,)

    def __init__(self, build=None, /, **arguments):
        self.build, self.arguments = build, arguments
        self.tolerance = self.cancellation = self.expected = self.judge = self.lack = None
        self.widens = False
        self.forms = FORMS

    def within(self, tolerance):
        """Relative to each value."""
        self.tolerance = tolerance
        return self

    def allowing(self, cancellation):
        self.cancellation = cancellation
        return self

    def in_float32(self):
        """Where TensorFlow rounds each step to 16 bits: the right outputs are its float32 ones, rounded once."""
        self.widens = True
        return self

    def giving(self, *expected):
        """For a deliberate difference from TensorFlow: the right outputs."""
        self.expected = [np.asarray(output) for output in expected]
        return self

    def judged_by(self, judge):
        """For outputs with no one right value: `judge(ours, TensorFlow's)` asserts on two lists of arrays."""
        self.judge = judge
        return self

    def only(self, *forms):
        self.forms = forms
        return self


class Refused(Row):
    """Inputs that TensorFlow refuses."""

    succeeds = (False,)

    def as_unsupported(self, reason):
        """Where Flexor cannot tell a bad input from a valid one that it lacks."""
        self.lack = reason
        return self


class Either(Row):
    """Inputs from a sweep, of which TensorFlow may refuse some."""

    succeeds = (True, False)


def rows(*ops, allowing=None):
    """Makes a generator of rows into one test for each op type. `allowing` is for the rows that allow nothing else."""
    covered.update(ops)

    def decorate(generate):
        def table(op):
            return (row.allowing(row.cancellation or allowing) for row in generate(op))

        @pytest.mark.parametrize("op", ops)
        def test(op):
            data.reseed()
            outcomes = []
            for index, row in enumerate(table(op)):
                try:
                    outcomes.append(check(op, row))
                except Exception as error:
                    error.add_note(f"in row {index} of {op}: {row.arguments}"[:1500])
                    raise
            assert any(outcomes), "no row succeeds"

        test.__name__, test.__doc__ = generate.__name__, generate.__doc__
        test.tables = dict.fromkeys(ops, table)
        return test

    return decorate


def build_graph(op, row, ranked):
    feeds = {}

    def place(name, value):
        if isinstance(value, known):
            return tf.constant(value.value)
        if isinstance(value, list):
            return [place(f"{name}_{index}", item) for index, item in enumerate(value)]
        if not isinstance(value, (np.ndarray, np.generic)):
            return value
        value = np.asarray(value)
        shape = [None] * value.ndim if ranked else None
        tensor = tf.compat.v1.placeholder(tf.as_dtype(value.dtype), shape, name)
        feeds[tensor.name] = value
        return tensor

    with tf.Graph().as_default() as graph:
        arguments = {name: place(name, value) for name, value in row.arguments.items()}
        results = (row.build or getattr(tf.raw_ops, op))(**arguments)
        outputs = [tf.identity(result, "result").name for result in tf.nest.flatten(results, expand_composites=True)]
    return graph, feeds, outputs


def in_form(definition, feeds, form):
    changed = type(definition)()
    changed.CopyFrom(definition)
    for node in changed.node:
        value = feeds.get(f"{node.name}:0")
        if value is not None and form == "constant":
            node.op = "Const"
            node.attr.pop("shape", None)
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, shape=value.shape))
        elif value is not None:
            shape = {"dynamic": [None] * value.ndim, "static": value.shape, "unranked": None}[form]
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())
    return changed


def load_graph(definition, **options):
    with tempfile.NamedTemporaryFile(suffix=".pb") as file:
        file.write(definition.SerializeToString())
        file.flush()
        return flexor.load(file.name, **options)


def assert_formulas_hold(spec, result, feeds, assumptions=()):
    assert spec.dtype == ("string" if result.dtype == object else result.dtype.name)
    if spec.shape is None or not all(value.size for value in feeds.values()):
        return
    sizes = {f"{name[:-2]}.{axis}": size for name, value in feeds.items() for axis, size in enumerate(value.shape)}
    assert len(spec.shape) == result.ndim, spec
    if any(
        " == " in each.text and isinstance(each.condition, flexor.Dim) and each.condition.subs(sizes) == 0
        for each in assumptions
    ):
        return  # An input's size of 1 is stretched.
    for dim, size in zip(spec.shape, result.shape, strict=True):
        value = dim if isinstance(dim, int) else dim.subs(sizes)
        assert value == size or not isinstance(value, int), f"{spec.shape} is not {result.shape}"


def reason_of(refusal):
    """TensorFlow's message, without the traceback that it may come with."""
    return re.sub(r"(?s)Graph execution error:.*\nNode: '[^\n]*\n", "", refusal.message).strip().splitlines()[0]


def fitting_errors(refusal):
    """What Flexor may raise for TensorFlow's error. To lack a feature is no way to refuse a bad input."""
    if isinstance(refusal, tf.errors.UnimplementedError) or "No OpKernel" in refusal.message:
        return flexor.InputError, flexor.ModelError, flexor.UnsupportedError
    if isinstance(refusal, tf.errors.NotFoundError):
        return flexor.InputError, flexor.ModelError, flexor.NotFoundError
    return flexor.InputError, flexor.ModelError


def check_form(row, definition, feeds, outputs, expected, refusal):
    try:
        model = load_graph(definition, inputs=list(feeds), outputs=outputs)
        results = model(feeds)
    except flexor.Error as error:
        if refusal and isinstance(error, flexor.UnsupportedError if row.lack else fitting_errors(refusal)):
            return
        raise
    assert expected is not None, f"TensorFlow refuses, and Flexor gives {results}"
    for name in outputs:
        assert_formulas_hold(model.outputs[name], results[name], feeds, model.assumes)
    if row.judge:
        row.judge([results[name] for name in outputs], expected)
        return
    # The second run reuses the first one's plans and buffers.
    for attempt in (results, model(feeds)) if not is_stateful(definition) else (results,):
        for name, want in zip(outputs, expected, strict=True):
            assert_same(attempt[name], want, row.tolerance, row.cancellation)


def op_types(definition):
    nodes = [*definition.node, *(node for function in definition.library.function for node in function.node_def)]
    return {node.op for node in nodes}


def is_stateful(definition):
    return any(getattr(op_def_registry.get(op), "is_stateful", False) for op in op_types(definition))


def widened(value):
    if isinstance(value, list):
        return [widened(item) for item in value]
    is_narrow = isinstance(value, np.ndarray) and value.dtype.name in ("float16", "bfloat16")
    return value.astype(np.float32) if is_narrow else value


def run_in_float32(op, row):
    wide = Row(row.build, **{name: widened(value) for name, value in row.arguments.items()})
    graph, feeds, outputs = build_graph(op, wide, ranked=True)
    with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
        return session.run(outputs, feeds)


def check(op, row):
    """Returns whether the row succeeds."""
    # With no ranks to go by, TensorFlow builds the graph of a row that it will refuse.
    graph, feeds, outputs = build_graph(op, row, ranked=row.build is not None)
    assert outputs, "the row has no outputs"
    saved = tf.compat.v1.MetaGraphDef(graph_def=graph.as_graph_def())
    assert op in op_types(saved.graph_def), f"the graph has no {op}"
    expected, refusal = row.expected, None
    try:
        with tf.compat.v1.Session(graph=graph, config=SESSION) as session:
            expected = expected or session.run(outputs, feeds)
    except tf.errors.OpError as error:
        refusal = error
    verdict = f"TensorFlow says: {reason_of(refusal)}" if refusal else ""
    assert (refusal is None) in row.succeeds, verdict or f"TensorFlow gives {expected}"
    if row.widens:
        with np.errstate(over="ignore"):
            expected = [wide.astype(own.dtype) for wide, own in zip(run_in_float32(op, row), expected, strict=True)]
    meta_graph.strip_graph_default_valued_attrs(saved)
    for form in row.forms:
        try:
            fed = {} if form == "constant" else feeds
            check_form(row, in_form(saved.graph_def, feeds, form), fed, outputs, expected, refusal)
        except Exception as error:
            error.add_note(f"in the {form} form" + (verdict and f", where {verdict}"))
            raise
    return refusal is None
