"""Every op of the table under JAX's transforms, against its eager result and against finite differences."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import flexor
from support.op_cases import CASES

# Their derivatives are not the slopes of their values.
NOT_DIFFERENCED = {"stop_gradient"}


def is_inexact(x):
    return isinstance(x, np.ndarray) and x.dtype.kind in "fc"


def as_function(name, arguments, named, is_traced):
    """The call as a function of a list of the arrays that are to be traced, and that list."""
    leaves, structure = jax.tree.flatten((arguments, named))
    places = [place for place, x in enumerate(leaves) if is_traced(x)]

    def call(arrays):
        given = dict(zip(places, arrays, strict=True))
        arguments, named = structure.unflatten(given.get(place, x) for place, x in enumerate(leaves))
        return getattr(flexor, name)(*arguments, **named)

    return call, [leaves[place] for place in places]


def is_number(x):
    return isinstance(x, np.ndarray) and x.dtype.kind in "biufc"


def traced(case):
    """With every array traced or, if data then decides a size, only the floats. None if it still does."""
    for is_traced in is_number, is_inexact:
        call, arrays = as_function(*case, is_traced)
        try:
            jax.eval_shape(call, arrays)
            return call, arrays
        except flexor.InputError as error:
            assert "data decides" in str(error) or "must be static" in str(error)
    return None


def assert_same(got, want, name):
    assert jax.tree.structure(got) == jax.tree.structure(want), name
    for x, y in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        np.testing.assert_array_equal(x, y.astype(jax.dtypes.canonicalize_dtype(y.dtype)), name, strict=True)


def test_every_op_runs_under_jit():
    names, calls, arrays = zip(*((case[0], *found) for case in CASES if (found := traced(case))), strict=True)
    results = jax.jit(lambda arrays: [call(own) for call, own in zip(calls, arrays, strict=True)])(arrays)
    for name, call, own, result in zip(names, calls, arrays, results, strict=True):
        assert_same(result, call(own), name)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_every_op_is_batched_and_differentiated(case):
    with jax.enable_x64():
        call, arrays = as_function(*case, is_number)
        if arrays:
            batch = jax.vmap(call)([np.stack([x, x]) for x in arrays])
            assert_same(batch, jax.tree.map(lambda x: np.stack([x, x]), call(arrays)), case[0])
        call, arrays = as_function(*case, is_inexact)
        arrays = [x.astype(np.result_type(x, float)) for x in arrays]

        def smooth(*arrays):
            results = jax.tree.leaves(call(list(map(jnp.asarray, arrays))))
            return [jnp.where(jnp.isfinite(x), x, 0) for x in results if x.dtype.kind in "fc"]

        if arrays and all(np.isfinite(x).all() for x in arrays) and case[0] not in NOT_DIFFERENCED and smooth(*arrays):
            check_grads(smooth, arrays, order=2, eps=1e-6, atol=1e-4, rtol=1e-4)
