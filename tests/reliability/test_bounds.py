"""The memory limit, the time limit, deadlines, cancelling and Ctrl-C."""

import asyncio
import contextlib
import itertools
import math
import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
import tensorflow as tf

import flexor
from support import hostile, models
from support.command import BUILD, refusal_of

MEGABYTE = 1 << 20


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    return hostile.counter(tmp_path_factory.mktemp("counter") / "graph.pb")


@pytest.fixture(scope="module")
def filler(tmp_path_factory):
    return hostile.filler(tmp_path_factory.mktemp("filler") / "graph.pb")


@pytest.fixture
def interruptible():
    """A process that was started in the background ignores Ctrl-C, and so do its children."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def load(path, **options):
    model = flexor.load(path, outputs="y", **options)
    return lambda x: next(iter(model(x=x).values()))


def test_a_run_past_the_memory_limit_fails_and_the_next_works(filler):
    fill = load(filler, memory_limit=4 * MEGABYTE)
    for size in [4 * MEGABYTE, 1 << 39]:
        with pytest.raises(flexor.OutOfMemoryError, match=rf"int8 \[{size}\].*memory limit of {4 * MEGABYTE} bytes"):
            fill(size)
        assert fill(3 * MEGABYTE).sum() == 3 * MEGABYTE


def test_outputs_that_the_caller_keeps_do_not_count(filler):
    fill = load(filler, memory_limit=MEGABYTE)
    kept = [fill(size) for size in [1000, MEGABYTE // 2] * 20 + [1] * 10000]
    del fill
    assert all(array.all() for array in kept)


def test_a_buffer_that_another_model_left_counts(filler):
    free, capped = load(filler), load(filler, memory_limit=MEGABYTE)
    free(2 * MEGABYTE)
    with pytest.raises(MemoryError):
        capped(2 * MEGABYTE)


def test_what_a_loop_piles_up_counts(tmp_path):
    def double(x):
        return tf.while_loop(lambda text: True, lambda text: [text + text], [x])[0]

    path = hostile.saved(tmp_path / "graph.pb", double, x=(tf.string, []))
    with pytest.raises(MemoryError, match="memory limit"):
        load(path, memory_limit=MEGABYTE)("ab")


def test_the_memory_limit_covers_loading(tmp_path):
    with models.session() as opened:
        weights = tf.compat.v1.Variable(tf.ones([4, MEGABYTE // 8]))
        folder = models.save_v1(opened, tmp_path / "model", {"serving_default": models.dense(weights)})
    # One element stands for all those of a constant.
    bomb = hostile.saved(tmp_path / "graph.pb", lambda x: x + tf.constant(1.0, shape=[1 << 36]), x=(tf.float32, []))
    for path in [folder, bomb]:
        with pytest.raises(flexor.OutOfMemoryError, match="memory limit"):
            flexor.load(path, memory_limit=MEGABYTE)
    assert flexor.load(folder, memory_limit=8 * MEGABYTE)(x=models.X)["y"].shape == (2, MEGABYTE // 8)


def test_the_time_limit_stops_an_endless_loop_and_starts_again_at_each_call(counter):
    count = load(counter, time_limit=0.5)
    start = time.monotonic()
    with pytest.raises(flexor.CancelledError, match="time limit of 0.5 seconds"):
        count(1)
    assert 0.5 <= time.monotonic() - start < 10
    assert count(1000) == 1000


def endless_initialiser(path):
    with models.session() as opened:
        state = tf.compat.v1.Variable(0)
        forever = state.assign(tf.while_loop(lambda i: i >= 0, lambda i: [(i + 1) % 7], [state.read_value()])[0])
        signatures = {"serving_default": models.dense(tf.constant(models.WEIGHTS))}
        return models.save_v1(opened, path, signatures, main_op=tf.group(forever))


@pytest.mark.parametrize("options", [{"time_limit": 0.1}, {"cancel": lambda: True}])
def test_an_endless_initialiser_is_stopped(tmp_path, options):
    with pytest.raises(TimeoutError):
        flexor.load(endless_initialiser(tmp_path / "model"), **options)


def test_another_thread_cancels(counter):
    event = threading.Event()
    count = load(counter, cancel=event.is_set)
    threading.Timer(0.05, event.set).start()
    with pytest.raises(flexor.CancelledError, match="cancelled"):
        count(1)
    event.clear()
    assert count(1000) == 1000


def test_a_cancel_function_may_use_the_model_or_raise(counter):
    def cancel():
        raise KeyError(count(4))

    count = load(counter, cancel=cancel)
    with pytest.raises(KeyError, match="4"):
        count(1)


@pytest.mark.parametrize("name", ["memory_limit", "time_limit"])
@pytest.mark.parametrize("value", [0, -1, float("nan")])
def test_a_limit_must_be_positive(counter, name, value):
    with pytest.raises(flexor.InputError, match=name):
        load(counter, **{name: value})
    assert load(counter, **{name: float("inf")})(2) == 2


def traced_counter():
    return flexor.function(lambda x: flexor.while_loop(lambda i: i != x, lambda i: (i + 2,), (x - x,))[0])


def true_after(questions):
    asked = itertools.count()
    return lambda: next(asked) >= questions


def test_a_deadline_stops_a_model_or_a_traced_function_and_ends_with_its_block(counter):
    for count in [load(counter), traced_counter()]:
        with pytest.raises(flexor.CancelledError, match="the call's deadline"), flexor.deadline(0.05):
            count(np.int64(1))
        with pytest.raises(flexor.CancelledError, match="cancelled"), flexor.deadline(cancel=true_after(2)):
            count(np.int64(1))
        with flexor.deadline(math.inf, cancel=lambda: False):
            assert count(np.int64(10)) == 10
        assert count(np.int64(10)) == 10


def test_the_limits_of_the_model_and_of_outer_blocks_hold_too(counter):
    for options, outer, reason in [
        ({"time_limit": 0.5}, {}, "time limit of 0.5 seconds"),
        ({"cancel": true_after(2)}, {}, "cancelled"),
        ({"time_limit": 1000}, {"seconds": 0.05}, "deadline"),
        ({"cancel": lambda: False}, {"cancel": true_after(2)}, "cancelled"),
    ]:
        count = load(counter, **options)
        inner = flexor.deadline(1000, cancel=lambda: False)
        with flexor.deadline(**outer), inner, pytest.raises(flexor.CancelledError, match=reason):
            count(1)


@pytest.mark.parametrize("limits", [{"seconds": 0}, {"seconds": -1}, {"cancel": lambda: True}])
def test_a_call_that_is_late_or_cancelled_does_not_start(counter, limits):
    total = flexor.Variable(0)
    add = flexor.function(lambda: total.assign_add(1))
    for done in range(2):  # The first call is stopped before compiling, and the second before running.
        for call in [add, lambda: load(counter)]:
            with pytest.raises(flexor.CancelledError), flexor.deadline(**limits):
                call()
        assert add() == done + 1


def test_a_deadline_covers_loading_and_is_not_kept_by_the_model(tmp_path, counter):
    path, event = endless_initialiser(tmp_path / "model"), threading.Event()
    with pytest.raises(flexor.CancelledError, match="deadline"), flexor.deadline(0.1):
        flexor.load(path)
    with flexor.deadline(cancel=event.is_set):
        count = load(counter)
    event.set()
    assert count(1000) == 1000


def test_tasks_have_deadlines_of_their_own_and_pass_them_to_threads(counter):
    count, event = load(counter), threading.Event()

    async def request(**limits):
        with flexor.deadline(**limits), pytest.raises(flexor.CancelledError) as caught:
            await asyncio.to_thread(count, 1)
        event.set()
        return str(caught.value)

    async def both():
        return await asyncio.gather(request(cancel=event.is_set), request(seconds=0.1))

    patient, hasty = asyncio.run(both())
    assert "cancelled" in patient and "deadline" in hasty


@pytest.mark.parametrize("questions", [0, 1], ids=["before", "during"])
def test_the_function_of_a_deadline_may_use_the_model_or_raise(counter, questions):
    count, is_time = load(counter), true_after(questions)

    def cancel():
        if is_time():
            raise KeyError(count(4))

    with pytest.raises(KeyError, match="4"), flexor.deadline(cancel=cancel):
        count(1)


@pytest.mark.parametrize("limits", [{"seconds": math.nan}, {"cancel": threading.Event()}])
def test_a_senseless_deadline_is_refused(limits):
    with pytest.raises(flexor.InputError, match=next(iter(limits))), flexor.deadline(**limits):
        pass


@pytest.mark.parametrize("block", [contextlib.nullcontext, lambda: flexor.deadline(1000, cancel=lambda: False)])
def test_ctrl_c_stops_a_model_or_a_traced_function(counter, interruptible, block):
    for count in [load(counter), traced_counter()]:
        assert count(np.int64(10)) == 10
        with pytest.raises(KeyboardInterrupt), block():
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            count(np.int64(1))
        assert count(np.int64(10)) == 10


def test_the_command_takes_limits_and_ctrl_c(counter, filler, interruptible):
    endless = ["run", counter, "--output", "y", "--input", "x=1"]
    assert "time limit of 0.1 seconds" in refusal_of(*endless, "--time-limit", "0.1")
    assert "limit of 1572864 bytes" in refusal_of("run", filler, "--input", "x=9999999", "--memory-limit", "1.5M")
    for flag, value in [("--time-limit", "soon"), ("--time-limit", "0"), ("--memory-limit", "1X")]:
        assert flag in refusal_of(*endless, flag, value, status=2)
    with subprocess.Popen([BUILD / "flexor", *endless, "--time-limit", "60"]) as command:
        time.sleep(0.1)
        command.send_signal(signal.SIGINT)
    assert command.returncode == -signal.SIGINT
