"""Writing a traced function as a SavedModel."""

import os

from flexor._errors import InputError
from flexor._function import Function


def save(fn: Function, path: str | os.PathLike[str]) -> None:
    """Writes a function that has an input signature, and its variables, as a SavedModel in the folder `path`.

    The signature `serving_default` has the arguments' names, and those of their sizes. If the function returns a dict
    of arrays, the outputs have its keys, and else they are `output_0`, `output_1` and so on. A failure leaves a model
    that was there whole.
    """
    if not isinstance(fn, Function) or fn.input_signature is None:
        raise InputError("save takes a flexor.function that has an input_signature")
    traced = fn.traced()
    inputs, outputs = traced.ends()
    traced.trace.scope.save(inputs, tuple(traced.output_names()), outputs, os.fsencode(path))
