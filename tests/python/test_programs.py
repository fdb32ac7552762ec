"""The mechanism under every framework, on NumPy's arrays: abstract shapes, derivatives and batching."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import flexor
from flexor import _abstract, _program, _trace
from flexor._call import Call
from flexor._program import SIZE, Graph, Inlined, Purity, Type
from flexor._transforms import Backward, Batched, Forward
from support.gradients import normal

X, IDS, MATRIX, SIZES = normal(5, 3), np.array([2, 0, 2, 1, 0]), Type("float64", 2), _abstract.Sizes("here")


def type_of(value):
    return SIZE if type(value) is int else Type(value.dtype.name, value.ndim) if hasattr(value, "ndim") else None


def op(name, *arguments):
    missing = len(flexor._native.ops[name][1]) - len(arguments)
    return _program.of_call(Call(name, [*arguments, *[None] * missing]), type_of, even_ties=False)


def inlined(function, *types):
    with _trace.Trace() as trace:
        inputs = [trace.input("x", dtype, ["n"] * rank) for dtype, rank in types]
        return Inlined("a function", Graph(trace, inputs, [function(*inputs)]), types)


@pytest.mark.parametrize(("name", "reads"), [("segment_sum", False), ("segment_mean", False), ("segment_max", True)])
def test_a_backward_pass_reads_the_data_only_if_it_must(name, reads):
    program, inputs = op(name, X, IDS, 4)
    backward = program.form(Backward, (True, False, False), (MATRIX,))
    assert backward.reads == (reads, True, True, True)
    given = normal(4, 3)
    expected = flexor.grad(lambda x: flexor.reduce_sum(getattr(flexor, name)(x, IDS, 4) * given))(X)
    assert_allclose(backward.run([X if reads else X.shape, *inputs[1:], given])[0], expected)


def test_a_tangent_is_right_where_an_inner_gradient_is_zero():
    def centred_root(x):
        return flexor.sqrt(x) - flexor.reduce_mean(flexor.sqrt(x))

    x, tangent = np.array([1.0, 4.0]), np.array([1.0, 0.0])
    program = inlined(centred_root, Type("float64", 1)).form(Forward, (True,))
    assert_allclose(program.run([x, tangent])[0], [0.25, -0.25])


def test_forms_nest_and_are_found_by_name():
    program, _ = op("segment_softmax", X, IDS)
    nested = program.form(Forward, (True, False)).form(Batched, (False, False, True))
    assert _program.named(nested.name) is nested
    tangents = normal(2, 5, 3)
    step = [flexor.segment_softmax(X + 1e-6 * t, IDS) - flexor.segment_softmax(X - 1e-6 * t, IDS) for t in tangents]
    assert_allclose(nested.run([X, IDS, tangents])[0], np.stack(step) / 2e-6, atol=1e-8)
    assert nested.shapes([(5, 3), (5,), (2, 5, 3)], SIZES) == [(2, 5, 3)]


def test_shapes_come_in_the_callers_symbols():
    import sympy

    n, m = sympy.symbols("n m")
    assert op("segment_sum", X, IDS, 4)[0].shapes([(n, 3), (n,), m], SIZES) == [(m, 3)]
    assert op("concat", [X, X])[0].shapes([(n, 3), (m, 3)], SIZES) == [(n + m, 3)]


def test_a_size_that_data_decides_names_the_argument():
    program, _ = op("segment_sum", X, IDS)
    with pytest.raises(flexor.InputError, match=r"segment_sum: .*segment_ids.*must be known here. Give num_segments="):
        program.shapes([(5, 3), (5,)], SIZES)
    assert program.shapes([(5, 3), IDS], SIZES) == [(3, 3)]


def test_an_inlined_trace_keeps_its_signature():
    callee = inlined(lambda x, y: x + y, Type("int32", 1), Type("int32", 1)).callee
    wide = Inlined("a function", callee, [Type("int64", 1), Type("int32", 1)])
    assert wide.run([np.int64([1]), np.int32([2])])[0].tolist() == [3]
    with pytest.raises(flexor.InputError, match="must fit in int32, but it has 4294967296"):
        wide.run([np.int64([2**32]), np.int32([2])])
    with pytest.raises(flexor.InputError, match="axis 0 must have the size 1"):
        wide.run([np.int64([1]), np.int32([2, 3])])
    with pytest.raises(flexor.InputError, match="must be int32, not float32"):
        Inlined("a function", callee, [Type("float32", 1), Type("int32", 1)]).run([])


def test_a_derivative_repeats_no_side_effect():
    calls, vector = flexor.Variable(0.0, "float64"), Type("float64", 1)
    counted = inlined(lambda x: (calls.assign_add(1), x * x)[1], vector)
    assert (counted.purity, inlined(lambda x: x * calls, vector).purity) == (Purity.HAS_EFFECTS, Purity.READS_VARIABLES)
    counted.run([np.ones(1)])
    assert counted.form(Backward, (True,), (vector,)).run([np.ones(1), np.ones(1)])[0].tolist() == [2]
    assert float(calls) == 1
    with pytest.raises(flexor.UnsupportedError, match="that its run has changed"):
        inlined(lambda x: x * calls.assign_add(1), vector).form(Backward, (True,), (vector,)).run([])


def test_a_function_of_another_process_is_refused():
    with pytest.raises(flexor.UnsupportedError, match=r"a flexor\.function of another process"):
        _program.named('[["local","a flexor.function","0123"]]')
