"""The functions of the library's table of ops. `_ops.pyi` gives their types."""

from flexor import _native

__all__ = list(_native.ops)

globals().update({name: function for name, (function, _) in _native.ops.items()})
