"""Turns what callers pass into arrays that the library can borrow, and its results into NumPy's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flexor import _native
from flexor._errors import InputError

_KINDS = {"bool": "bool", "int": "integer", "uint": "integer", "float": "real", "bfloat": "real", "complex": "complex"}
STRING_KINDS = "OSTU"  # Of NumPy's dtypes: objects, bytes, StringDType and str.
_DIGITS = "0123456789"
_DTYPES = {"bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128", "string"}
_DTYPES |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def _storage(dtype: str) -> str:
    return "uint16" if dtype == "bfloat16" else dtype


def dtype_name(dtype: Any) -> str:
    """Flexor's name for a dtype that is given by its name, or as NumPy, TensorFlow, PyTorch or JAX has it."""
    name = dtype if isinstance(dtype, str) else str(getattr(dtype, "name", dtype)).removeprefix("torch.")
    if name in _DTYPES:
        return name
    try:
        own = np.dtype(dtype)
    except TypeError:
        raise InputError(f"{dtype!r} is not a dtype") from None
    if own.name not in _DTYPES and own.kind not in STRING_KINDS:
        raise InputError(f"Flexor has no dtype {own}")
    return "string" if own.kind in STRING_KINDS else own.name


@functools.lru_cache(256)
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype_name(dtype)


def dtype_of(array: NDArray[Any]) -> str:
    return _name_of(array.dtype)


def in_dtype(value: Any, dtype: str, name: str) -> NDArray[Any]:
    """What `convert` gives, as NumPy writes that dtype."""
    array = convert(value, dtype, name)
    make, own = maker(dtype)
    return make(array.shape, own, array) if dtype == "bfloat16" else array


def _strings(value: Any, name: str | None) -> NDArray[Any]:
    items = np.array(value, dtype=object, order="C")
    flat = items.reshape(-1)
    for index, item in enumerate(flat):
        if not isinstance(item, (str, bytes)):
            given = getattr(value, "dtype", type(item).__name__)
            if getattr(given, "kind", None) == "T":
                raise InputError(f"{f'the input {name!r}' if name else 'an array'} has a missing string, {item!r}")
            if name is None:
                raise InputError(f"an array of objects must hold strings, not {type(item).__name__}")
            raise InputError(f"the input '{name}' must be string, not {given}")
        flat[index] = item.encode(errors="surrogateescape") if isinstance(item, str) else item
    return items


def convert(value: Any, dtype: str, name: str | None, any_kind: bool = False) -> NDArray[Any]:
    """A contiguous, aligned array with the bytes of `dtype`.

    An array may differ from it in width, but not in kind. Python's own numbers have no dtype, and may be any that fit.
    So may an array's with `any_kind`, which is for a dtype that was guessed, as from a CSV file.
    """
    if dtype == "string":
        return _strings(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"the input '{name}' is not an array: {error}") from None
    given = array.dtype.name
    kind = _KINDS.get(given.rstrip(_DIGITS))
    if kind is None or (hasattr(value, "dtype") and not any_kind and kind != _KINDS[dtype.rstrip(_DIGITS)]):
        raise InputError(f"the input '{name}' must be {dtype}, not {'string' if array.dtype.kind in 'STU' else given}")
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A"]).view(_storage(given))
    if given == dtype:
        return array
    try:
        return np.ndarray(array.shape, _storage(dtype), _native.cast(array, given, dtype))
    except InputError as error:
        raise InputError(f"the input '{name}' must be {dtype}, not {given}: {error}") from None


def _string_array(shape: tuple[int, ...], _: None, items: list[bytes]) -> NDArray[Any]:
    return np.array(items, dtype=object).reshape(shape)


def _widened(shape: tuple[int, ...], _: None, memory: Any) -> NDArray[Any]:
    return np.ndarray(shape, "float32", _native.cast(np.ndarray(shape, "uint16", memory), "bfloat16", "float32"))


def maker(dtype: str) -> tuple[Callable[..., NDArray[Any]], Any]:
    """A function that makes an array from (shape, its second argument, data), and that second argument."""
    if dtype == "string":
        return _string_array, None
    if dtype != "bfloat16":
        return np.ndarray, np.dtype(dtype)
    try:
        import ml_dtypes
    except ImportError:  # NumPy has no bfloat16 of its own.
        return _widened, None
    return np.ndarray, np.dtype(ml_dtypes.bfloat16)
