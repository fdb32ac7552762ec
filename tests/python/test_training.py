import os
import signal
import subprocess
import sys
import time

import keras
import numpy as np
import pytest
import tensorflow as tf

import flexor
from flexor.optimizers import SGD, Adam


def decay(step):
    return 0.1 / (1 + flexor.cast(step, "float32"))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"learning_rate": 0.1, "momentum": 0.9}),
        ("SGD", {"momentum": 0.5, "nesterov": True}),
        ("SGD", {"learning_rate": decay}),
        ("Adam", {}),
        ("Adam", {"learning_rate": decay, "beta_1": 0.5, "beta_2": 0.75, "epsilon": 0.01}),
    ],
)
def test_optimisers_follow_keras(kind, settings, dtype, traced):
    random = np.random.default_rng(0)
    starts = [random.normal(size=shape).astype(dtype) for shape in [(3, 2), (), (0,)]]
    ours, theirs = [flexor.Variable(x) for x in starts], [keras.Variable(x, dtype=dtype) for x in starts]
    optimizer = getattr(flexor.optimizers, kind)(**settings)
    if settings.get("learning_rate") is decay:
        settings = settings | {"learning_rate": keras.optimizers.schedules.InverseTimeDecay(0.1, 1, 1)}
    reference = getattr(keras.optimizers, kind)(**settings)

    def step(gradients):
        optimizer.apply_gradients(zip(gradients, ours, strict=True))

    step = flexor.function(step) if traced else step
    for _ in range(6):
        gradients = [random.normal(size=x.shape).astype(dtype) for x in starts]
        step(gradients)
        reference.apply_gradients(zip(map(tf.constant, gradients), theirs, strict=True))
        for got, want in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-6)
    assert int(optimizer.iterations) == 6


def test_the_learning_rate_changes_with_no_new_trace():
    x, sgd = flexor.Variable(0.0), SGD(1.0)
    step = flexor.function(lambda: sgd.apply_gradients([(1.0, x), (None, flexor.Variable(0.0))]))
    step()
    sgd.learning_rate = 0.25
    step()
    assert (float(x), float(sgd.learning_rate), step.trace_count) == (-1.25, 0.25, 1)
    with pytest.raises(flexor.InputError, match="schedule"):
        SGD(decay).learning_rate = 1


@pytest.mark.parametrize("traced", [False, True])
def test_bad_gradients_change_nothing(traced):
    x, y, ones, adam = flexor.Variable([1.0, 2.0]), flexor.Variable([1.0, 2.0]), np.ones(2, "float32"), Adam()
    for pairs, message in [
        ([(ones, x), (ones[:1], y)], r"\b1\b"),
        ([(ones, x), (y, ones)], "in that order"),
        ([(ones, x), (ones, x)], "twice"),
        ([(None, x)], "no variable has a gradient"),
        ([(ones, flexor.Variable([1, 2]))], "must be a float"),
    ]:
        with pytest.raises(flexor.InputError, match=message):
            (flexor.function(adam.apply_gradients) if traced else adam.apply_gradients)(pairs)
    assert (x.numpy().tolist(), int(adam.iterations)) == ([1, 2], 0)
    for make in (lambda: SGD(momentum=2), lambda: Adam(beta_2=1)):
        with pytest.raises(flexor.InputError, match="must be in"):
            make()


def rows_of(**options):
    return [x.tolist() for (x,) in flexor.batches((np.arange(7),), 3, **options)]


def test_batches_end_with_a_short_one():
    assert rows_of() == [[0, 1, 2], [3, 4, 5], [6]]
    assert rows_of(epochs=2, start=2) == [[6], [0, 1, 2], [3, 4, 5], [6]]
    assert rows_of(start=3) == list(flexor.batches(np.zeros(0), 2, epochs=None)) == []


def test_shuffling_keeps_rows_together_and_resumes():
    for batch in flexor.batches({"x": np.arange(7), "y": [np.arange(7)[:, None] * [1, 2]]}, 3, shuffle=True):
        assert batch["y"][0].tolist() == [[x, 2 * x] for x in batch["x"]]
    rows = rows_of(shuffle=True, seed=1, epochs=3)
    epochs = [[x for batch in rows[at : at + 3] for x in batch] for at in (0, 3, 6)]
    assert all(sorted(epoch) == list(range(7)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 3
    assert all(rows_of(shuffle=True, seed=1, epochs=3, start=start) == rows[start:] for start in range(10))


@pytest.mark.parametrize(
    ("arrays", "size"), [((np.ones(2), np.ones(3)), 1), ((np.ones(()),), 1), ((), 1), (np.ones(2), 0)]
)
def test_bad_batches_are_refused_at_once(arrays, size):
    with pytest.raises(flexor.InputError, match="batches"):
        flexor.batches(arrays, size)


def new_run(shape=(2, 3)):
    weights = {"layers": [flexor.Variable(np.ones(shape, "float32"))], "name": flexor.Variable(np.array(b"a", object))}
    adam, step = Adam(0.1), flexor.Variable(0)

    def advance():
        adam.apply_gradients([(weights["layers"][0].value() ** 2, weights["layers"][0])])
        step.assign_add(1)
        return weights["layers"][0].numpy()

    return advance, flexor.Checkpoint(weights=weights, adam=adam, step=step)


def test_tensorflow_reads_a_checkpoint(tmp_path):
    advance, checkpoint = new_run()
    weights = advance()
    checkpoint.save(tmp_path / "new" / "run")
    saved = tf.train.load_checkpoint(str(tmp_path / "new" / "run"))
    assert sorted(saved.get_variable_to_shape_map()) == [
        "adam/iterations",
        "adam/learning_rate",
        "adam/momentum/weights/layers/0",
        "adam/velocity/weights/layers/0",
        "step",
        "weights/layers/0",
        "weights/name",
    ]
    np.testing.assert_array_equal(saved.get_tensor("weights/layers/0"), weights)
    assert (saved.get_tensor("step"), saved.get_tensor("weights/name")) == (1, b"a")


def test_a_checkpoint_of_tensorflow_is_restored(tmp_path):
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "run"), tensor_names=["x", "y"], shape_and_slices=["", ""], tensors=[[1.5], 2]
    )
    x = flexor.Variable([0.0])
    flexor.Checkpoint(x=x).restore(tmp_path / "run")
    assert x.numpy().tolist() == [1.5]


@pytest.mark.parametrize("done", [0, 2])
def test_a_run_goes_on_as_it_would_have(tmp_path, done):
    advance, checkpoint = new_run()
    for _ in range(done):
        advance()
    checkpoint.save(tmp_path / "run")
    expected = [advance().tobytes() for _ in range(3)]
    for again, restored in (new_run(), (advance, checkpoint)):
        restored.restore(tmp_path / "run")
        assert [again().tobytes() for _ in range(3)] == expected


def test_a_failed_restore_changes_nothing(tmp_path):
    flexor.Checkpoint(x=flexor.Variable(5.0), y=flexor.Variable([5.0])).save(tmp_path / "run")
    x = flexor.Variable(1.0)
    for other, message in [
        ({"y": flexor.Variable(1.0)}, r"holds 'y' as float32 \(1,\), not float32 \(\)"),
        ({"y": flexor.Variable([1])}, "not int64"),
        ({"z": flexor.Variable(1.0)}, "lacks 'z'"),
    ]:
        with pytest.raises(flexor.ModelError, match=message):
            flexor.Checkpoint(x=x, **other).restore(tmp_path / "run")
    with pytest.raises(flexor.NotFoundError):
        flexor.Checkpoint(x=x).restore(tmp_path / "absent")
    (shard,) = tmp_path.glob("run.data*")
    shard.write_bytes(shard.read_bytes()[:4] + b"oops")
    with pytest.raises(flexor.ModelError):
        flexor.Checkpoint(x=x, y=flexor.Variable([1.0])).restore(tmp_path / "run")
    assert float(x) == 1


def test_what_cannot_be_resumed_is_not_saved(tmp_path):
    x, adam = flexor.Variable(1.0, name="x"), Adam()
    adam.apply_gradients([(1.0, x)])
    with pytest.raises(flexor.InputError, match="'x', which is not in the checkpoint"):
        flexor.Checkpoint(adam=adam).save(tmp_path / "run")
    with pytest.raises(flexor.InputError, match="'step' is a int"):
        flexor.Checkpoint(step=3)
    with pytest.raises(flexor.InputError, match="called 'a/0'"):
        flexor.Checkpoint(a={0: x, "0": x})
    with pytest.raises(flexor.TraceError):
        flexor.function(lambda: flexor.Checkpoint(x=x).save(tmp_path / "run"))()
    assert not list(tmp_path.iterdir())


TRAINER = """
import hashlib, sys
import numpy as np
import flexor

x, adam = flexor.Variable(np.ones(200_000, "float32")), flexor.optimizers.Adam(0.1)
checkpoint = flexor.Checkpoint(x=x, adam=adam)
try:
    checkpoint.restore(sys.argv[1])
except flexor.NotFoundError:
    pass

@flexor.function
def step(batch):
    noise = flexor.random.normal(x.shape, seed=(1, adam.iterations))
    adam.apply_gradients([(x * noise - flexor.reduce_mean(batch), x)])

rows = np.arange(10, dtype="float32")
for batch in flexor.batches(rows, 4, shuffle=True, seed=0, epochs=8, start=int(adam.iterations)):
    step(batch)
    if sys.argv[2:]:
        checkpoint.save(sys.argv[1])
        print(flush=True)
print(int(adam.iterations), hashlib.sha256(x.numpy()).hexdigest())
"""


def kill_while_saving(folder, delay):
    """Returns whether the kill left an unfinished file."""
    with subprocess.Popen([sys.executable, "-c", TRAINER, folder / "run", "save"], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        while child.poll() is None and not any(name.endswith("unfinished") for name in os.listdir(folder)):
            time.sleep(0.0002)
        time.sleep(delay)
        child.send_signal(signal.SIGKILL)
    return any(folder.glob("*.unfinished"))


def test_a_run_that_is_killed_while_it_saves_ends_with_the_same_bits(tmp_path):
    def finish(prefix):
        return subprocess.run([sys.executable, "-c", TRAINER, prefix], capture_output=True, check=True).stdout

    expected, interrupted = finish(tmp_path / "absent"), 0
    assert expected.startswith(b"24 ")
    for attempt in range(40):
        folder = tmp_path / str(attempt)
        folder.mkdir()
        interrupted += kill_while_saving(folder, attempt % 4 * 0.002)
        assert tf.train.load_checkpoint(str(folder / "run")).get_tensor("adam/iterations") >= 1
        assert finish(folder / "run") == expected
        if interrupted == 3:
            return
    pytest.fail("too few kills came during a save")
