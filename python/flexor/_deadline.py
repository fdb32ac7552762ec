"""The limits of one request, beside those of its models."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from flexor import _native
from flexor._errors import InputError

Cancel = Callable[[], object]

# The time on the library's clock, and the cancel function. Each stands for the outer blocks too.
_current: ContextVar[tuple[float, Cancel | None] | None] = ContextVar("deadline", default=None)


def _any_cancels(*functions: Cancel | None) -> bool:
    token = _current.set(None)  # A function may call a model, which must not ask it again.
    try:
        return any(function() for function in functions if function is not None)
    finally:
        _current.reset(token)


@contextlib.contextmanager
def deadline(seconds: float | None = None, *, cancel: Cancel | None = None) -> Iterator[None]:
    """Stops models and traced functions in a `with` block, once `seconds` have passed or `cancel` returns true.

    The call that is loading, compiling or running then raises `CancelledError`. A model's own limits hold too, and so
    does an outer block. With 0 seconds or fewer, every call fails before it starts. `cancel` is asked before each call,
    and about every 50 ms during it. Other threads and asyncio tasks have deadlines of their own.
    """
    if seconds is not None and math.isnan(seconds):
        raise InputError("the seconds until a deadline cannot be NaN")
    if cancel is not None and not callable(cancel):
        raise InputError(f"cancel must be a function or None, not {cancel!r}")
    end, outer = _current.get() or (math.inf, None)
    if seconds is not None:
        end = min(end, time.clock_gettime(time.CLOCK_MONOTONIC) + float(seconds))
    _native.follow_deadlines(_current.get)
    token = _current.set((end, outer if cancel is None else functools.partial(_any_cancels, cancel, outer)))
    try:
        yield
    finally:
        _current.reset(token)
