"""Flexor's exceptions. Each is also the built-in one that fits."""


class Error(Exception):
    """Any failure that Flexor reports."""


class InputError(Error, ValueError):
    """A name, shape, dtype or value that cannot be used."""


class ModelError(Error, ValueError):
    """A file that is damaged, or is not a model."""


class UnsupportedError(Error, ValueError):
    """A valid model that needs something Flexor lacks."""


class TraceError(Error, TypeError):
    """Python code that needs, while it is traced, what is known only when it runs."""


class FileError(Error, OSError):
    """A file that cannot be read."""


class NotFoundError(FileError, FileNotFoundError):
    """A file that is not there."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation that failed, or was past the memory limit."""


class CancelledError(Error, TimeoutError):
    """A call that its time limit or its cancel function stopped."""


_BY_CODE = {
    1: InputError,
    2: ModelError,
    3: UnsupportedError,
    4: NotFoundError,
    5: FileError,
    6: OutOfMemoryError,
    7: CancelledError,
}


def error_for(code: int, message: str) -> Exception:
    """The exception for an fx_code."""
    error: Exception = _BY_CODE.get(code, Error)(message)
    return error
