"""Has `torch.compile` put Flexor's calls in its graph whole, so that they run on its fake tensors as on real ones.

Dynamo must be told before it meets one, and `import flexor` imports no framework. So that waits for Dynamo's import.
"""

import functools
import importlib.machinery
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any

from flexor import _native, _nest

_DYNAMO = "torch._dynamo"
_latest = threading.local()
_objects: dict[str, Any] = {}  # Functions, models and their constant arguments, by the names that graphs hold.


class _Outlines:
    """Its attributes are how results are nested. Dynamo reads an attribute afresh, where it would remember a dict."""


def is_tracing() -> bool:
    """Whether Dynamo is reading the calling code. It takes this for a constant."""
    return False


def _enter(value: Any, instance: Any) -> int:
    """Dynamo runs this as it traces, on the real objects, and guards their identities."""
    value = value if instance is None else value.__get__(instance)
    _objects[f"\0{id(value)}"] = value
    return id(value)


def _name_of(value: Any, instance: Any = None) -> str:
    return f"\0{_enter(value, instance)}"


def _call_named(name: str, outline: str, leaves: list[Any]) -> list[Any]:
    """The node in Dynamo's graph. It takes and gives flat lists."""
    from flexor._torch_op import pinned

    callee = _objects[name]
    takes_sizes = getattr(callee, "input_signature", True)

    def own(leaf: Any) -> Any:
        if isinstance(leaf, str):
            return _objects.get(leaf, leaf)
        return leaf if takes_sizes and isinstance(leaf, sys.modules["torch"].SymInt) else pinned(leaf)

    args, kwargs = _nest.rebuild(_objects[outline], map(own, leaves))
    result = callee(*args, **kwargs)
    _latest.outline = _outline(result)
    return _nest.leaves(result)


def _outline(value: Any) -> Any:
    return _nest.apply(lambda _: None, value)


def _enter_latest() -> int:
    """Dynamo runs this as it traces, just after it has tried the call on fake tensors."""
    setattr(_Outlines, f"of_{id(_latest.outline)}", _latest.outline)
    return id(_latest.outline)


def _for_graph(leaf: Any) -> Any:
    plain = leaf is None or isinstance(leaf, (_tensor, bool, int, float, str))
    return leaf if plain else _tensor_of(leaf) if isinstance(leaf, _array) else _name_of(leaf)


def _call(name: str, /, *args: Any, **kwargs: Any) -> Any:
    leaves = [_for_graph(leaf) for leaf in _nest.leaves((args, kwargs))]
    outputs = _call_named(name, _name_of(_outline((args, kwargs))), leaves)
    return _nest.rebuild(getattr(_Outlines, f"of_{_enter_latest()}"), outputs)


def call(callee: Any, args: Any, kwargs: Any) -> Any:
    """Of a function or a model, while Dynamo is tracing."""
    return _call(_name_of(callee), *args, **kwargs)


def method(function: Any, instance: Any) -> Any:
    return functools.partial(_call, _name_of(function, instance))


_tensor: Any
_array: Any
_tensor_of: Callable[[Any], Any]


def _tell() -> None:
    import numpy as np
    import torch
    from torch._dynamo import eval_frame

    from flexor import _dispatch, _torch_op

    global is_tracing, _tensor, _array, _tensor_of
    _torch_op.register()
    torch.compiler.allow_in_graph([_call_named, *(function for function, _ in _native.ops.values())])
    for function in _enter, _enter_latest:
        torch.compiler.assume_constant_result(function)
    # After a graph break the call runs as it is, and Dynamo must not compile the frames under it.
    skip = eval_frame.FrameExecStrategy(eval_frame.FrameAction.SKIP, eval_frame.FrameAction.SKIP)
    for code in _dispatch.call.__code__, _call_named.__code__:
        eval_frame.set_code_exec_strategy(code, skip)
    _tensor, _array, _tensor_of = torch.Tensor, np.ndarray, torch.as_tensor
    is_tracing = torch.compiler.is_dynamo_compiling


def _try_to_tell() -> None:
    try:
        _tell()
    except (ImportError, AttributeError) as error:  # It must not stop a program that has no use for this.
        warnings.warn(f"this version of PyTorch cannot compile Flexor's calls: {error}", stacklevel=1)


def _load_and_tell(load: Callable[[Any], None], module: Any) -> None:
    load(module)
    _try_to_tell()


class _Finder:
    """Finds Dynamo as Python would, and tells it once it has loaded."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == _DYNAMO else None
        if spec:
            spec.loader.exec_module = functools.partial(_load_and_tell, spec.loader.exec_module)
        return spec  # type: ignore[no-any-return]


def tell_when_imported() -> None:
    if _DYNAMO in sys.modules:
        _try_to_tell()
    else:
        sys.meta_path.insert(0, _Finder())
