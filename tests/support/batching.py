"""Asks the C API whether calls may be joined, which Python has no call for, and checks the answer by running them."""

import ctypes
from contextlib import contextmanager

import numpy as np

import flexor
from support.command import BUILD

C = ctypes.CDLL(str(BUILD / "libflexor.so"))
for call in (C.fx_model_load, C.fx_model_select, C.fx_signature_batch_obstacle, C.fx_signature_is_pure):
    call.restype = ctypes.c_void_p


def _names(names):
    if names is None:
        return ctypes.c_size_t(0), None
    return ctypes.c_size_t(len(names)), (ctypes.c_char_p * len(names))(*map(str.encode, names))


@contextmanager
def loaded(path):
    model = ctypes.c_void_p()
    assert not C.fx_model_load(bytes(path), None, ctypes.byref(model))
    try:
        yield model
    finally:
        C.fx_model_free(model)


def signature_of(model, name=None, inputs=None, outputs=None):
    signature = ctypes.c_void_p()
    assert not C.fx_model_select(
        model, name and name.encode(), *_names(inputs), *_names(outputs), ctypes.byref(signature)
    )
    return signature


def obstacle_in(signature):
    text = ctypes.c_char_p()
    assert not C.fx_signature_batch_obstacle(signature, ctypes.byref(text))
    return text.value and text.value.decode()


def obstacle_of(path, **selection):
    with loaded(path) as model:
        return obstacle_in(signature_of(model, **selection))


def is_pure(path, **selection):
    with loaded(path) as model:
        pure = ctypes.c_bool()
        assert not C.fx_signature_is_pure(signature_of(model, **selection), ctypes.byref(pure))
        return pure.value


def assert_joins(model, calls, tolerance=1e-4):
    """Each call is a dict of arrays. Returns False if the joined run fails, of which nothing is promised."""
    try:
        joined = model({name: np.concatenate([call[name] for call in calls]) for name in calls[0]})
    except flexor.InputError:
        return False
    ends = np.cumsum([len(next(iter(call.values()))) for call in calls])
    alone = [model(call) for call in calls]
    for name, whole in joined.items():
        assert len(whole) == ends[-1], name
        for part, own in zip(np.split(whole, ends[:-1]), alone, strict=True):
            assert part.shape == own[name].shape, name
            if part.dtype.kind in "fc":
                np.testing.assert_allclose(part, own[name], rtol=tolerance, atol=tolerance, err_msg=name)
            else:
                np.testing.assert_array_equal(part, own[name], err_msg=name)
    return True
