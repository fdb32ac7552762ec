"""The functions of the library's table of ops. The build writes their types to `_ops.pyi`."""

from flexor import _native

__all__ = list(_native.ops)

globals().update({name: function for name, (function, _) in _native.ops.items()})
