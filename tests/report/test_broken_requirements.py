"""A failed run says which requirement it broke, within the memory that a good run needs."""

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support.tracing import save_traced

ROWS, WIDTH, LINKS = 512, 512, 24
X = np.ones((ROWS, WIDTH), "float32")


@pytest.fixture(autouse=True)
def no_checking(monkeypatch):
    """Checking the formulas keeps every tensor."""
    monkeypatch.delenv("FLEXOR_CHECK_SHAPES", raising=False)


def chain(x, link=tf.abs):
    for _ in range(LINKS):
        x = tf.square(link(x))
    return x


def positive_rows(x):
    return tf.boolean_mask(x, tf.greater(x[:, 0], 0, name="kept"))


def largest(x):
    return tf.reduce_max(tf.cast(x, tf.int32, name="whole"))


def in_branch(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.abs(x), lambda: -x)


def in_loop(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.abs(y) * x), [0, x])[1]


def squares(x, y):
    """Reads the rows 0, 1, 4, 9 and so on of y, as long as they are those of x."""
    rows = tf.shape(x)[0]
    return tf.while_loop(lambda i, _: i * i < rows, lambda i, total: (i + 1, total + y[i * i]), [0, 0.0])[1]


# The function of x and a vector y, a good length for y, and the line for a length of 2.
CASES = {
    "sizes of inputs": (lambda x, y: tf.concat([chain(x), y[:, None]], 1), ROWS, "y.0 == x.0, but 2 != 512"),
    "a count, behind weights": (
        lambda x, y: tf.concat([positive_rows(chain(x) @ X), y[:, None]], 1),
        ROWS,
        "count(kept) == y.0, but 512 != 2",
    ),
    "a count, in a fused step": (
        lambda x, y: tf.nn.relu(y[None] @ positive_rows(chain(x) @ X) + 1),
        ROWS,
        "count(kept) == y.0, but 512 != 2",
    ),
    "an element of the step's input": (
        lambda x, y: tf.reshape(y, [largest(chain(x) @ X)]),
        WIDTH,
        "max(whole) == y.0, but 512 != 2",
    ),
    "a measure that is computed again": (
        lambda x, y: tf.reshape(y, [2 * largest(chain(x)) + 1]),
        3,
        "y.0 == 2 * max(whole) + 1, but 2 != 2 * 1 + 1",
    ),
    "the same, through branches": (
        lambda x, y: tf.reshape(y, [2 * largest(chain(x, in_branch)) + 1]),
        3,
        "y.0 == 2 * max(whole) + 1, but 2 != 2 * 1 + 1",
    ),
    "the same, through loops": (
        lambda x, y: tf.reshape(y, [2 * largest(chain(x, in_loop)) + 1]),
        3,
        "y.0 == 2 * max(whole) + 1, but 2 != 2 * 1 + 1",
    ),
    "an iteration": (squares, ROWS, "y.0 >= turn(while) * turn(while) + 1, but 2 < 2 * 2 + 1"),
}


def line_of(model, **inputs):
    with pytest.raises(flexor.InputError) as failure:
        model(**inputs)
    lines = [line for line in str(failure.value).splitlines() if not line.startswith("  the nearest")]
    return lines[-1].removeprefix("  it needs ")


@pytest.mark.parametrize("name", CASES)
def test_the_line_needs_no_more_than_a_few_tensors(tmp_path, name):
    function, length, line = CASES[name]
    path = save_traced(tmp_path, function, x=[None, WIDTH], y=[None])
    model = flexor.load(path, outputs="out", memory_limit=16 * X.nbytes)
    model(x=X, y=np.ones(length, "float32"))
    assert line_of(model, x=X, y=np.ones(2, "float32")) == line


def test_each_rank_of_an_open_input_has_its_own_line(tmp_path):
    model = flexor.load(save_traced(tmp_path, lambda x: tf.reshape(x, [5]), x=None), outputs="out")
    assert line_of(model, x=np.ones(2, "float32")) == "x.0 == 5, but 2 != 5"
    assert line_of(model, x=np.ones((2, 3), "float32")) == "x.0 * x.1 == 5, but 2 * 3 != 5"


def test_a_variable_that_has_changed_is_read_again(tmp_path):
    module = tf.Module()
    module.rows = tf.Variable(4, name="rows")
    reshape = tf.function(lambda x: tf.reshape(x, [module.rows, 2]), input_signature=[tf.TensorSpec([None])])
    tf.saved_model.save(module, str(tmp_path), reshape)
    model = flexor.load(tmp_path)
    assert line_of(model, x=np.ones(2, "float32")) == "x.0 == 8, but 2 != 8"
    model.variables["rows"].assign(np.int32(3))
    assert line_of(model, x=np.ones(2, "float32")).endswith("but 2 * 3 != 2")
