"""Products of one operand by several matrices run as one step."""

import pytest
import tensorflow as tf

import flexor
from support.data import floats
from support.harness import Cancellation
from support.passes import assert_passes_keep_results, steps_of
from support.tracing import load_traced

pytestmark = pytest.mark.kernels

SUMS = Cancellation(500, "a product sums terms of both signs")
DEPTH = 40
WIDTHS = {"wide": 150, "also wide": 150, "narrow": 24, "also narrow": 24, "one": 1, "vast": 700}
WEIGHTS = {name: floats(DEPTH, n, low=-1, high=1) * (1 + i / 8) for i, (name, n) in enumerate(WIDTHS.items())}
BIASES = {name: floats(n) for name, n in WIDTHS.items()}
BACK = floats(150, DEPTH, low=-0.1, high=0.1)


def dense(x, name):
    return tf.tensordot(x, WEIGHTS[name], 1) + BIASES[name]


def joined(*parts):
    return tf.concat(parts, -1)


def gated(x):
    return tf.nn.silu(dense(x, "wide")) * dense(x, "also wide")


def in_a_loop(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.tanh(gated(y) @ BACK / 99)), (0, x))[1]


def after_an_assertion(x):
    first = dense(x, "wide")
    with tf.control_dependencies([tf.Assert(tf.reduce_sum(first) < 1e30, ["too large"])]):
        return joined(first, dense(tf.identity(x), "narrow"))


# Each has the steps of products that one run takes.
FORMS = {
    "three of different widths": (lambda x: joined(dense(x, "wide"), dense(x, "narrow"), dense(x, "one")), 1),
    "each with its own epilogue": (lambda x: joined(tf.tanh(dense(x, "wide")), x @ WEIGHTS["narrow"] / 8), 1),
    "one gates the other": (gated, 1),
    "a gate that is also a result": (lambda x: joined(dense(x, "wide"), gated(x)), 1),
    "a gate that broadcasts": (lambda x: dense(x, "one") * dense(x, "wide"), 2),
    "an operand that is computed later": (
        lambda x: tf.nn.softmax(dense(x, "narrow")) + dense(x, "also narrow"),
        2,
    ),
    "more than one step takes": (lambda x: joined(*(dense(x, name) for name in list(WIDTHS)[:5])), 2),
    "a result that is too large to make early": (lambda x: joined(dense(x, "narrow"), dense(x, "vast")), 2),
    "in a loop": (in_a_loop, 4),
    "after an assertion": (after_an_assertion, 2),
}


@pytest.mark.parametrize("name", FORMS)
def test_products_of_one_operand_are_joined(tmp_path, name):
    function, steps = FORMS[name]
    cases = [(floats(*sizes, DEPTH, low=-1, high=1),) for sizes in [(1, 1), (2, 7), (0, 3), (3, 91)]]
    assert_passes_keep_results(function, cases, SUMS, x=[None, None, DEPTH])
    assert steps_of(tmp_path, function, x=[None, None, DEPTH]).count("matmul") == steps


def test_a_failure_names_the_node_of_its_member():
    def function(x, y):
        return joined(x @ WEIGHTS["wide"], tf.add(x @ WEIGHTS["narrow"], y, name="culprit"))

    model = load_traced(function, x=[3, DEPTH], y=[None, 24])
    with pytest.raises(flexor.Error, match="culprit"):
        model({"x": floats(3, DEPTH), "y": floats(2, 24)})
