import resource

import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor import Spec
from support import saving
from support.harness import load_graph
from support.saving import LOADERS, assert_saves
from support.tracing import text_of

X = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")


def test_the_signature_has_names_and_shapes(tmp_path):
    @flexor.function(input_signature=[Spec("float32", ("batch", "time", 5)), Spec("int64", ("batch",))])
    def trim(outputs, length):
        rows = flexor.boolean_mask(outputs, flexor.sequence_mask(length, outputs.shape[1]))
        padded = flexor.reshape(rows, (outputs.shape[0], flexor.reduce_max(length), 5))
        return {"padded": padded, "length": length, "nothing": None}

    flexor.save(trim, tmp_path / "new" / "model")
    signature = tf.saved_model.load(str(tmp_path / "new" / "model")).signatures["serving_default"]
    assert {name: (x.dtype, x.shape.as_list()) for name, x in signature.structured_input_signature[1].items()} == {
        "outputs": (tf.float32, [None, None, 5]),
        "length": (tf.int64, [None]),
    }
    assert text_of(flexor.load(tmp_path / "new" / "model").outputs["padded"].shape) == "[batch, max(length), 5]"
    outputs = np.arange(30, dtype="float32").reshape(2, 3, 5)
    for run in LOADERS:
        results = run(tmp_path / "new" / "model", {"outputs": outputs, "length": np.array([2, 2])})
        assert {name: x.tolist() for name, x in results.items()} == {
            "padded": outputs[:, :2].tolist(),
            "length": [2, 2],
        }


def test_names_that_tensorflow_would_refuse(tmp_path):
    first, second = flexor.Variable(2.0, name="_größe 1/"), flexor.Variable(3.0, name="_größe 1/")
    spec = Spec("float32", (None, 3))
    function = flexor.function(lambda x, _y: (x["a"] * first, _y[0] * second), [{"a": spec}, [spec]])
    flexor.save(function, tmp_path)
    for run in (saving.run_in_session, saving.run_in_flexor):
        results = run(tmp_path, {"x['a']": X, "_y[0]": X})
        np.testing.assert_array_equal([results["output_0"], results["output_1"]], [2 * X, 3 * X])
    assert len(tf.saved_model.load(str(tmp_path)).variables) == 2


@pytest.mark.parametrize("run", LOADERS)
def test_checks_on_which_constants_rest_are_kept(tmp_path, run):
    @flexor.function(input_signature=[Spec("float32", ("n",)), Spec("float32", ("n",)), Spec("float32", (None,))])
    def sizes(x, y, z):
        return flexor.size(x) - flexor.size(y), flexor.size(flexor.reshape(z, (2, 2)))

    good = {name: np.zeros(4, "float32") for name in "xyz"}
    assert_saves(tmp_path, sizes, good, [run])
    for name, message in [("y", "n differs between the inputs|n is 4 on axis 0"), ("z", "(?i)reshape")]:
        with pytest.raises((tf.errors.InvalidArgumentError, flexor.InputError), match=message):
            run(tmp_path, good | {name: np.zeros(3, "float32")})


def test_variables_are_saved_as_they_are_and_change_in_order(tmp_path):
    total, words = flexor.Variable(np.zeros(3, "float32")), flexor.Variable(np.array([b"a\0", b""], object))
    total.assign([1, 2, 3])

    def accumulate(x):
        before = total.value()
        total.assign_add(flexor.reduce_sum(x, 0))
        flexor.cond(total[0] < 100, lambda: total.assign(total * 2), total.value)
        return before, total.value(), words.value(), flexor.random.uniform((2,), seed=1)

    assert_saves(tmp_path, accumulate, {"x": X}, times=3)


@pytest.mark.parametrize("iterations", [0, 3])
def test_nested_branches_and_loops(tmp_path, iterations):
    weights, table = flexor.Variable(X[:3]), np.linspace(0, 1, 300, dtype="float32").reshape(100, 3)

    def grow(x, n):
        def body(i, rows, unused):
            row = flexor.cond(
                i % 2 == 0, lambda: x[:1] @ weights, lambda: flexor.scan(flexor.add, x)[-1:] * flexor.gather(table, i)
            )
            return i + 1, flexor.concat([rows, row]), unused + 1

        _, rows, _ = flexor.while_loop(lambda i, *_: i < n, body, (0, flexor.zeros((1, 3)), 0.0))
        return rows, flexor.shape(rows), flexor.cond(flexor.reshape(n > 0, (1,)), lambda: 1, lambda: 2)

    assert_saves(tmp_path, grow, {"x": X, "n": np.int64(iterations)})


def test_a_condition_with_an_effect_runs_once_a_turn(tmp_path):
    asked = flexor.Variable(0)

    def count(n):
        (last,) = flexor.while_loop(lambda i: asked.assign_add(1) < n, lambda i: i + asked, (0,))
        flexor.while_loop(lambda _: asked < 2 * n, lambda x: (x, asked.assign_add(1))[0], (0,))
        return last, asked.value()

    assert_saves(tmp_path, count, {"n": np.int64(4)})


def test_two_models_load_into_one_graph(tmp_path):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        for name, op, last in [("sums", flexor.add, 7), ("products", flexor.multiply, 12)]:
            function = flexor.function(lambda x, op=op: flexor.scan(op, x), [Spec("int64", (None,))])
            flexor.save(function, tmp_path / name)
            tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path / name), import_scope=name)
            assert session.run(f"{name}/output_0:0", {f"{name}/x:0": [3, 4]}).tolist() == [3, last]


def test_printing(tmp_path, capfd):
    assert_saves(tmp_path, lambda x: [flexor.print("x is", x), x][1:], {"x": np.arange(3)})
    assert capfd.readouterr().out == "x is [0 1 2]\n" * 4


def test_what_only_flexor_has(tmp_path):
    def segments(x, ids):
        options = {"indices": ids + 1, "weights": flexor.cast(ids, "float32") - 0.5}
        return (
            flexor.segment_argmax(x, ids, 4),
            flexor.segment_argmin(x, ids, **options),
            flexor.segment_softmax(x, ids),
            flexor.segment_logsumexp(x, ids, 4, fill=7),
            flexor.unsorted_segment_mean(x, ids, 4, fill=-1, **options),
            flexor.unsorted_segment_max(flexor.cast(x, "float16"), ids, 4),
            flexor.segment_max(flexor.where(x > 0, x, -np.inf), flexor.range(4) // 3 * 2),
        )

    assert_saves(tmp_path, segments, {"x": np.vstack([X[:3], X[:1]]), "ids": np.array([2, -1, 0, 2])})


def test_inputs_of_any_rank(tmp_path):
    @flexor.function(input_signature=[Spec("float32", None), Spec("int64", (None,))])
    def summaries(x, ids):
        return flexor.segment_mean(x, ids), flexor.reduce_mean(x, -1), flexor.reduce_max(x), flexor.shape(x)

    assert_saves(tmp_path, summaries, {"x": X.reshape(2, 3, 2), "ids": np.array([1, 1])})


def test_a_training_step(tmp_path):
    kernel, adam = flexor.Variable(np.full((2, 2, 1, 3), 0.3, "float32")), flexor.optimizers.Adam(0.1)
    recurrent = flexor.Variable(X[:3])

    def loss_of(weights, x):
        image = flexor.conv(x[None, :, :, None], weights[0], 2, "SAME")
        image = flexor.max_pool(image, 2, 1, "SAME") + flexor.avg_pool(image, 2, 1, "SAME")
        rows = flexor.unsorted_segment_max(flexor.reshape(image, (-1, 3)), [0, 1, 1, 2], 3)
        return flexor.reduce_sum(flexor.scan(lambda state, row: flexor.tanh(state @ weights[1] + row), rows, x[:1]))

    def step(x):
        loss, (gradients, of_x) = flexor.value_and_grad(loss_of, (0, 1))([kernel, recurrent], x)
        adam.apply_gradients(zip(gradients, [kernel, recurrent], strict=True))
        return loss, of_x, kernel.value()

    assert_saves(tmp_path, step, {"x": X}, times=2, tolerance=1e-4)


def loaded(build, dtype):
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.compat.v1.placeholder(dtype, [None], "x")), "y")
    model = load_graph(graph.as_graph_def(), inputs=["x"], outputs=["y"])
    return flexor.function(lambda x: list(model(x=x).values()), [Spec(dtype, (None,))])


def test_a_branch_that_always_fails(tmp_path):
    def build(x):
        return tf.cond(x[0] > 0, lambda: x, lambda: tf.reshape(tf.concat([x, x, [1.0]], 0), [2, tf.size(x)])[0])

    assert_saves(tmp_path, loaded(build, "float32"), {"x": np.ones(2, "float32")})
    for run in LOADERS:
        with pytest.raises((tf.errors.InvalidArgumentError, flexor.InputError)):
            run(tmp_path, {"x": np.zeros(2, "float32")})


def scaling(factor, padding=0):
    variable, extra = flexor.Variable(np.full(padding + 1, factor, "float32")), float(factor)
    return flexor.function(lambda x: x * variable[0] + extra, [Spec("float32", ())])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_saving_replaces_a_model_of_tensorflow(tmp_path):
    module = tf.Module()
    module.variable = tf.Variable(1.0)
    tf.saved_model.save(module, str(tmp_path))
    (tmp_path / "notes.txt").write_text("mine")
    for factor in (2, 3):
        flexor.save(scaling(factor), tmp_path)
        assert [run(tmp_path, {"x": np.float32(1)})["output_0"] for run in LOADERS] == [2 * factor] * 3
    assert sorted(path.name for path in contents(tmp_path)) == [
        "notes.txt",
        "saved_model.pb",
        "variables.data-00000-of-00001",
        "variables.index",
    ]


def test_a_failed_save_leaves_the_model_that_was_there(tmp_path):
    flexor.save(scaling(2), tmp_path)
    before = contents(tmp_path)
    with pytest.raises(flexor.UnsupportedError, match=r"cannot save StringStrip 'StringStrip'.* primitive 'strip'"):
        flexor.save(loaded(tf.strings.strip, "string"), tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    large = flexor.function(lambda x: x * np.arange(100_000, dtype="float32"), [Spec("float32", ())])
    for function in (scaling(3, padding=100_000), large):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
            with pytest.raises(flexor.FileError, match="cannot write"):
                flexor.save(function, tmp_path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_refusals(tmp_path):
    for function, path, message in [
        (lambda x: x, tmp_path, "input_signature"),
        (flexor.function(lambda x: x), tmp_path, "input_signature"),
        (flexor.function(lambda: None, []), tmp_path, "needs an output"),
        (flexor.function(lambda: {1: 1, "1": 2}, []), tmp_path, "output 1 has no name, or that of another"),
        (scaling(1), "", "is empty"),
    ]:
        with pytest.raises(flexor.InputError, match=message):
            flexor.save(function, path)
    assert not list(tmp_path.iterdir())
