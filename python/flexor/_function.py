"""Python functions that are traced into graphs."""

from __future__ import annotations

import functools
import inspect
import linecache
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, overload

import numpy as np

from flexor import _arrays, _dynamo, _kinds, _native, _nest, _no_derivative, _trace
from flexor._errors import InputError
from flexor._program import Graph, Inlined, Type, typed
from flexor._spec import port_of
from flexor._variable import Variable

_PACKAGE = os.path.join(os.path.dirname(__file__), "")


def _is_input(leaf: Any) -> bool:
    """An object of pandas' is a constant, so that the function can pick its columns."""
    kind = _kinds.kind_of(leaf)
    return kind.name != "pandas" and not isinstance(leaf, Variable) if kind else isinstance(leaf, np.generic)


def _users_line() -> tuple[bytes, int, str | None] | None:
    """The innermost line of the traced code that is in no installed package; or else in none but Flexor."""
    frame: Any = sys._getframe(1)
    found, outermost = None, Function._finish.__code__
    while frame and (code := frame.f_code) is not outermost:
        if not code.co_filename.startswith(_PACKAGE):
            if "site-packages" not in code.co_filename and "dist-packages" not in code.co_filename:
                found = frame
                break
            found = found or frame
        frame = frame.f_back
    if not found:
        return None
    file, line = found.f_code.co_filename, found.f_lineno
    return os.fsencode(file), line, linecache.getline(file, line).strip() or None


class _Same:
    """Compares an argument that has no hash by its identity, which lasts since this holds it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value


def _describe(leaf: Any) -> Hashable:
    if _is_input(leaf):
        return None
    return (type(leaf), leaf.hex() if isinstance(leaf, float) else leaf) if isinstance(leaf, Hashable) else _Same(leaf)


class Traced:
    """One trace of a function. `inputs` and `outputs` are its tensors, and `returned` holds the outputs as given."""

    def __init__(self, trace: _trace.Trace, inputs: dict[str, _trace.Tensor], returned: Any) -> None:
        self.trace, self.inputs = trace, inputs
        self.returned = _nest.apply(lambda leaf: leaf if leaf is None else trace.tensor(trace.value(leaf)), returned)
        self.outputs: list[_trace.Tensor] = [leaf for leaf in _nest.leaves(self.returned) if leaf is not None]
        self._graph = Graph(trace, list(inputs.values()), self.outputs)
        self._executable = trace.scope.compile(*self._graph.ends(), True)
        self._programs: dict[tuple[Type, ...], Inlined] = {}

    def output_names(self) -> list[str]:
        """The keys of a dict of arrays, and else `output_0`, `output_1` and so on."""
        returned = self.returned
        if isinstance(returned, dict) and not any(isinstance(x, dict | list | tuple) for x in returned.values()):
            return [str(key) for key, value in returned.items() if value is not None]
        return [f"output_{index}" for index in range(len(self.outputs))]

    def ends(self) -> tuple[list[_native.Value], list[_native.Value]]:
        return self._graph.ends()

    def serves(self, shapes: list[Any]) -> bool:
        """Whether each size that the Python code needed is what it was then."""
        sizes = _AxisSizes(self.inputs, shapes)
        try:
            return all(size.subs(sizes) == actual for size, actual in self.trace.guards)
        except InputError:  # A formula divides by one of these sizes, which is 0.
            return False

    def run(self, kind: _kinds.Kind, given: list[Any], arrays: list[Any]) -> Any:
        """`arrays` are the `given` inputs as NumPy's."""
        self.trace.runs[0] += 1
        outputs = self._executable.run(tuple(arrays))
        if kind is not _kinds.NUMPY:
            outputs = _no_derivative.wrap(kind, outputs, given + self.trace.captured, "a flexor.function")
        return self._arranged(outputs)

    def apply(self, kind: _kinds.Kind, given: list[Any]) -> Any:
        """The same as an op of a framework's."""
        if _kinds.first_gpu(given) is not None:
            _kinds.gpu_among("a flexor.function", zip(self.inputs, given, strict=True))
        inputs, types = typed(kind, given, [(name, tensor.dtype) for name, tensor in self.inputs.items()])
        program = self._programs.get(types) or self._programs.setdefault(
            types, Inlined("a flexor.function", self._graph, types)
        )
        self.trace.runs[0] += 1
        return self._arranged(_no_derivative.join(kind, kind.apply(program, inputs), self.trace.captured, program.what))

    def _arranged(self, outputs: list[Any]) -> Any:
        results = iter(outputs)
        return _nest.apply(lambda leaf: None if leaf is None else next(results), self.returned)


class _AxisSizes(Mapping[str, int]):
    """A framework's symbol becomes a number only when Python code needs it, since that pins it in the framework too."""

    def __init__(self, names: Iterable[str], shapes: list[Any]) -> None:
        self._sizes = {
            f"{name}.{axis}": size
            for name, shape in zip(names, shapes, strict=True)
            for axis, size in enumerate(shape or ())
            if size is not None
        }

    def __getitem__(self, name: str) -> int:
        return int(self._sizes[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._sizes)

    def __len__(self) -> int:
        return len(self._sizes)


class Function:
    """What `flexor.function` makes. `trace_count` is how often the Python function has been traced."""

    autograph_info__ = None  # TensorFlow's AutoGraph calls what has this as it is.

    def __init__(self, python_function: Callable[..., Any], input_signature: Sequence[Any] | None = None) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.input_signature = None if input_signature is None else tuple(input_signature)
        for spec in _nest.leaves(self.input_signature or ()):
            port_of(spec, "")
        self.trace_count = 0
        self._parameters = inspect.signature(python_function)
        self._traces: dict[Hashable, list[Traced]] = {}
        self._lock = threading.RLock()

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """As a method, it has traces of its own for each instance."""
        if instance is None or not hasattr(self, "_attribute"):
            return self
        if _dynamo.is_tracing():
            return _dynamo.method(self, instance)  # type: ignore[no-any-return]
        name, own = f"_traced_{self._attribute}_{id(self)}", vars(instance)
        if name not in own:
            own.setdefault(name, Function(self.python_function.__get__(instance, owner), self.input_signature))
        return own[name]  # type: ignore[no-any-return]

    def __reduce__(self) -> str | tuple[Any, ...]:
        owner = inspect.getmodule(self.python_function)
        name = getattr(self, "__qualname__", "")
        return name if getattr(owner, name, None) is self else (Function, (self.python_function, self.input_signature))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _dynamo.is_tracing():
            return _dynamo.call(self, args, kwargs)
        if _trace.active.get():
            return self.python_function(*args, **kwargs)
        if self.input_signature is not None:
            if kwargs or len(args) != len(self.input_signature):
                args = self._in_signature_order(args, kwargs)
            given = _nest.leaves_as(self.input_signature, args, "the arguments")
            kind, traced = _kinds.kind_among(given), self.traced()
            return traced.run(kind, given, _kinds.lend(given)) if kind.is_plain(given) else traced.apply(kind, given)
        bound = self._parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        given = list(filter(_is_input, _nest.leaves(bound.arguments)))
        kind = _kinds.kind_among(given)
        if not kind.is_plain(given):
            return self._traced_for(bound, [_kinds.describe(kind, x) for x in given]).apply(kind, given)
        arrays = [np.asarray(array) for array in _kinds.lend(given)]
        return self._traced_for(bound, [(_arrays.dtype_of(x), x.shape) for x in arrays]).run(kind, given, arrays)

    def _traced_for_arguments(self, args: tuple[Any, ...]) -> tuple[Traced, list[Any]]:
        """The trace that a call would use, and the arrays among the arguments."""
        bound = self._parameters.bind(*args)
        bound.apply_defaults()
        given = list(filter(_is_input, _nest.leaves(bound.arguments)))
        return self._traced_for(bound, [_kinds.describe(_kinds.kind_among(given), x) for x in given]), given

    def _traced_for(self, bound: inspect.BoundArguments, specs: list[tuple[str, Any]]) -> Traced:
        key = (_nest.key_of(_describe, bound.arguments), *((dtype, shape and len(shape)) for dtype, shape in specs))
        with self._lock:
            traces = self._traces.setdefault(key, [])
            for traced in traces:
                if not traced.trace.guards or traced.serves([shape for _, shape in specs]):
                    return traced
            traces.append(self._trace_on(bound, specs))
            return traces[-1]

    def _in_signature_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        bound, count = self._parameters.bind(*args, **kwargs), len(self.input_signature or ())
        if extra := list(bound.arguments.keys() - list(self._parameters.parameters)[:count]):
            raise InputError(f"the argument '{extra[0]}' is not in the input_signature")
        bound.apply_defaults()
        return bound.args[: max(count, len(args))]

    def traced(self) -> Traced:
        """The one trace of a function that has an input signature."""
        if self.input_signature is None:
            raise InputError("the function has no input_signature")
        with self._lock:
            if None not in self._traces:
                self._traces[None] = [self._trace_signature(self.input_signature)]
            return self._traces[None][0]

    def _trace_signature(self, signature: tuple[Any, ...]) -> Traced:
        bound = self._parameters.bind(*signature)
        ports = [port_of(spec, name) for name, spec in _named(bound)]
        with _trace.Trace(_users_line) as trace:
            inputs = {port[0]: trace.input(*port) for port in ports}
            if len(inputs) < len(ports):
                raise InputError(f"two inputs have one name, among {', '.join(port[0] for port in ports)}")
            return self._finish(trace, inputs, bound, lambda _: True)

    def _trace_on(self, bound: inspect.BoundArguments, specs: list[tuple[str, Any]]) -> Traced:
        names = [name for name, leaf in _named(bound) if _is_input(leaf)]
        with _trace.Trace(_users_line) as trace:
            trace.actual_sizes = _AxisSizes(names, [shape for _, shape in specs])
            pairs = zip(names, specs, strict=True)
            inputs = {name: trace.input(name, dtype, shape and [None] * len(shape)) for name, (dtype, shape) in pairs}
            return self._finish(trace, inputs, bound, _is_input)

    def _finish(
        self,
        trace: _trace.Trace,
        inputs: dict[str, _trace.Tensor],
        bound: inspect.BoundArguments,
        is_input: Callable[[Any], bool],
    ) -> Traced:
        # Each argument gets a tensor of its own, so that `inputs` stay placeholders whatever shapes are set.
        rest = (trace.tensor(trace.value(tensor)) for tensor in inputs.values())
        bound.arguments = _nest.apply(lambda leaf: next(rest) if is_input(leaf) else leaf, bound.arguments)
        traced = Traced(trace, inputs, self.python_function(*bound.args, **bound.kwargs))
        self.trace_count += 1
        return traced


def _named(bound: inspect.BoundArguments) -> list[tuple[str, Any]]:
    return [pair for name, value in bound.arguments.items() for pair in _nest.named_leaves(value, name)]


@overload
def function(func: Callable[..., Any], input_signature: Sequence[Any] | None = None) -> Function: ...
@overload
def function(*, input_signature: Sequence[Any] | None = None) -> Callable[[Callable[..., Any]], Function]: ...
def function(func: Callable[..., Any] | None = None, input_signature: Sequence[Any] | None = None) -> Any:
    """Compiles a Python function of arrays, by calling it on `Tensor`s and keeping the ops that it applies.

    With an `input_signature` of one `Spec` or `tf.TensorSpec` for each argument, it is traced once. Without one it is
    traced once for each set of dtypes, ranks and arguments that are not arrays, and again only where its code needed an
    actual size.
    """
    return (
        functools.partial(Function, input_signature=input_signature)
        if func is None
        else Function(func, input_signature)
    )
