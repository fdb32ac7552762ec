"""Loading and running models."""

from __future__ import annotations

import functools
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from flexor import _dynamo, _frames, _kinds, _live, _native, _no_derivative, _trace
from flexor._errors import InputError
from flexor._findings import Findings
from flexor._model_files import ModelFiles, settled_version, temporary_folder
from flexor._paths import Path, Paths
from flexor._program import Graph, Inlined, typed
from flexor._spec import Spec
from flexor._variable import Variable

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from flexor._types import Frame, OperandOrText, T

Names = str | Iterable[str] | None
_INPUTS, _OUTPUTS, _SHAPES, _DEVICE = 2, 3, 4, 8  # Places among a model's choices, which lack a device for the CPU.


class Model(Findings):
    """One signature or function of a loaded model. Make it with `load`. Any number of threads may call it at once.

    Each call of a function runs the trace that takes its inputs. `inputs`, `outputs` and the findings are those of the
    trace that suits its defaults.

    `device` is "cpu" or "cuda:N". A pickle holds that, the model's files, and the variables that have changed since, so
    it loads on another machine.
    """

    autograph_info__ = None  # TensorFlow's AutoGraph calls what has this as it is.
    _is_frozen_in_graph = False

    def __init__(self, path: str | os.PathLike[str], choices: tuple[Any, ...]) -> None:
        with settled_version(os.fsdecode(path)) as path:
            self._files, self._choices = ModelFiles(path), choices
            self._native = native = _native.Model(os.fsencode(path), *choices)
        self.device: str = choices[_DEVICE] if len(choices) > _DEVICE else "cpu"
        self._programs: dict[tuple[Any, ...], Inlined] = {}
        self._paths = Paths(native, choices[_OUTPUTS], choices[_INPUTS] is not None or bool(choices[_SHAPES]))
        self.inputs: dict[str, Spec] = self._paths.usual.inputs
        self.outputs: dict[str, Spec] = self._paths.usual.outputs

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, inputs: Mapping[str, OperandOrText[T]] | Frame | None = None, /, **named: OperandOrText[T]
    ) -> dict[str, T]: ...
    @overload
    def __call__(
        self, inputs: Mapping[str, object] | Frame | None = None, /, **named: object
    ) -> dict[str, NDArray[Any]]: ...
    def __call__(self, inputs: Mapping[str, Any] | Frame | None = None, /, **named: Any) -> dict[str, Any]:
        """Runs the model on inputs given by name, as keywords or in a mapping, and returns its outputs by name.

        A pandas DataFrame in place of the mapping gives each input that is no keyword by the column of its name.
        """
        if _dynamo.is_tracing():
            return _dynamo.call(self, (inputs,), named)  # type: ignore[no-any-return]
        path, named = self._choose(inputs, named)
        if trace := _trace.active.get():
            return self._call_in(trace, path, named)
        for value in named.values():
            if type(value) is not np.ndarray:
                kind = _kinds.kind_among(named.values())
                if not kind.is_plain(named.values()):
                    return self._apply(kind, path, named)
                results = path.native.run(dict(zip(named, _kinds.lend(named.values()), strict=True)))
                wrapped = _no_derivative.wrap(kind, results.values(), named.values(), "a loaded model")
                return dict(zip(results, wrapped, strict=True))
        return path.native.run(named)

    def _choose(self, inputs: object, named: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
        if inputs is not None:
            if not isinstance(inputs, dict | Mapping):
                if _frames.is_frame(inputs):
                    return _frames.choose(self._paths, inputs, named)
                raise InputError(f"give the inputs by name. They are: {', '.join(self.inputs)}")
            if named and (twice := named.keys() & inputs.keys()):
                raise InputError(f"the input '{min(twice)}' is given twice")
            named.update(inputs)
        try:
            return self._paths.choose(named)
        except InputError:
            if not _frames.features_among(self._paths, named):
                raise
        return _frames.choose(self._paths, None, named)

    def _apply(self, kind: _kinds.Kind, path: Path, named: Mapping[str, Any]) -> dict[str, Any]:
        """A call as an op of a framework's."""
        specs = list(path.inputs.values())
        ports = [(name, specs[path.native.find_input(name)].dtype) for name in named]
        if (gpu := self._gpu_for(named)) is not None and kind.is_unwatched(named.values()):
            pairs = zip(named.values(), ports, strict=True)
            if all(_kinds.kind_of(x) is not kind or kind.describe(x)[0] == dtype for x, (_, dtype) in pairs):
                return self._run_on_gpu(kind, gpu, path, named)
        inputs, types = typed(kind, list(named.values()), ports)
        key = (path.native, *named, *types)
        if key not in self._programs:
            with _trace.Trace() as trace:
                ranked = zip(ports, types, strict=True)
                given = [trace.input(*port, None if rank is None else [None] * rank) for port, (_, rank) in ranked]
                outputs = self._call_in(trace, path, dict(zip(named, given, strict=True)))
            self._programs[key] = Inlined("a loaded model", Graph(trace, given, list(outputs.values())), types)
        return dict(zip(path.outputs, kind.apply(self._programs[key], inputs), strict=True))

    def _gpu_for(self, named: Mapping[str, Any]) -> int | None:
        """That of the inputs, which must be the model's."""
        if _kinds.first_gpu(named.values()) is None:
            return None
        gpu = _kinds.gpu_among("a loaded model", named.items(), copies=True)
        if self.device != f"cuda:{gpu}":
            name = next(name for name, x in named.items() if _kinds.first_gpu([x]) is not None)
            raise InputError(
                f"the input '{name}' is on cuda:{gpu}, but the model is on {self.device.replace('cpu', 'the CPU')}. "
                f"Move it, or load the model with device='cuda:{gpu}'"
            )
        return gpu

    def _run_on_gpu(self, kind: _kinds.Kind, gpu: int, path: Path, named: Mapping[str, Any]) -> dict[str, Any]:
        def run(lent: list[Any]) -> Iterable[Any]:
            return path.native.run(dict(zip(named, lent, strict=True))).values()

        return dict(zip(path.outputs, kind.queue(gpu, named.values()).run(run, named.values()), strict=True))

    def _writes(self) -> int:
        return sum(variable._writes() for variable in vars(self).get("variables", {}).values())

    def _call_in(self, trace: _trace.Trace, path: Path, named: Mapping[str, Any]) -> dict[str, Any]:
        specs = list(path.inputs.values())
        inputs: list[_native.Value | None] = [None] * len(specs)
        for name, value in named.items():
            index = path.native.find_input(name)
            inputs[index] = trace.value(value, specs[index].dtype)
        trace.used[id(self)] = self
        return dict(zip(path.outputs, map(trace.tensor, trace.scope.model(path.native, inputs)), strict=True))

    def __reduce__(self) -> tuple[Any, ...]:
        # Variables that the caller holds go as themselves, so that those in the same pickle stay the copy's own.
        state = self._changed_values() | vars(self).get("variables", {})
        return _unpickle, (self._files.read(), self._files.name, self._choices), state or None

    def _changed_values(self) -> dict[str, Any]:
        return {name: variable.get() for name, variable in self._native.changed_variables()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        held = {name: value for name, value in state.items() if isinstance(value, Variable)}
        for name, value in state.items():
            self._native.find_variable(name).set(value._native.get() if name in held else value)
        for name, variable in held.items():
            variable._native = self.variables[name]._native
            self.variables[name] = variable

    def __copy__(self) -> Model:
        copy = _unpickle(self._files.read(), self._files.name, self._choices)
        copy.__setstate__(self._changed_values())
        return copy

    def _report(self) -> _native.Report:
        return self._native.report()

    @functools.cached_property
    def variables(self) -> dict[str, Variable]:
        """The model's own variables by name, to differentiate it by and to change.

        Until this is first read, their values are compiled in as constants, which runs faster.
        """
        if self._is_frozen_in_graph:
            warning = "a tf.function holds this model's weights as constants, and will not see changes to its variables"
            warnings.warn(warning, stacklevel=3)
        self._programs = {}
        return {name: Variable._of_model(name, native) for name, native in self._native.variables()}

    def __repr__(self) -> str:
        place = "" if self.device == "cpu" else f" on {self.device}"
        return f"<flexor.Model ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)}){place}>"


def _unpickle(contents: Mapping[str, bytes], path: str, choices: tuple[Any, ...]) -> Model:
    """Pickles refer to this by its name, so its place and its parameters must stay."""
    with temporary_folder() as (folder, give_to):
        for name, data in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        return give_to(Model(folder / path, choices))


def names_of(names: Names) -> tuple[str, ...] | None:
    return None if names is None else (names,) if isinstance(names, str) else tuple(names)


def sizes_of(name: str, shape: Iterable[int | str | None]) -> tuple[str, ...]:
    if isinstance(shape, str) or not isinstance(shape, Iterable):
        raise InputError(f"the shape of '{name}' must be a tuple of sizes, not {shape!r}")
    return tuple("?" if size is None else str(size) for size in shape)


def load(
    path: object,
    signature: str | None = None,
    tags: Names = None,
    inputs: Names = None,
    outputs: Names = None,
    shapes: Mapping[str, Iterable[int | str | None]] | None = None,
    *,
    examples: Iterable[object] = (),
    device: object = "cpu",
    weights: str | None = None,
    memory_limit: int | None = None,
    time_limit: float | None = None,
    cancel: Callable[[], object] | None = None,
) -> Model:
    """Loads a SavedModel's folder, its `saved_model.pb`, a GraphDef, or a `.keras` or `.h5` file. Of a folder of
    numbered versions it loads the latest.

    In place of a path it takes a `tf.function`, a concrete or plain function, a Keras model, a `GraphDef` or a
    `flexor.function`, and copies the variables' values. One that has no signature needs `examples`, as `explain` does.

    `signature` defaults to `serving_default`, or the only one. It may also name a function of the saved object, such as
    "decoder.step" or "__call__". `inputs` and `outputs` name some of the signature's, or any tensors of the graph.
    `shapes` fixes, names or ties the sizes of tensors, as in `{"x": ("batch", 12, None)}`.

    `device` is "cpu", "cuda" for the first GPU, or "cuda:N". A model on a GPU takes each input there or on the CPU. Its
    results stay there if any input is, and otherwise come back.

    `weights` may be "int8" or "bfloat16", to round the model's matrices for speed and memory at some cost in accuracy.
    Such a model runs only on the CPU, and cannot be traced or differentiated or give its `variables`.

    `memory_limit` caps the bytes that the model holds at once, and `time_limit` the seconds of loading and of each
    call. `cancel`, such as an Event's `is_set`, is asked about every 50 ms on the calling thread whether to stop.
    """
    for name, limit in ("memory_limit", memory_limit), ("time_limit", time_limit):
        if limit is not None and not limit > 0:
            raise InputError(f"{name} must be positive or None, not {limit}")
    limits = math.ceil(min(memory_limit or 0, sys.maxsize)), time_limit or 0, cancel
    sizes = tuple((name, sizes_of(name, shape)) for name, shape in (shapes or {}).items())
    gpu = _kinds.gpu_named(str(device))
    place: tuple[object, ...] = () if gpu is None else (f"cuda:{gpu}",)
    if weights is not None:
        place = (*(place or ["cpu"]), True, str(weights))
    choices = signature, names_of(tags), names_of(inputs), names_of(outputs), sizes, *limits, *place
    if _live.is_file(path):
        if examples:
            raise InputError("examples are for a live function or model. To fix the sizes of a file's, give shapes")
        return Model(path, choices)
    with temporary_folder() as (folder, give_to):
        return give_to(Model(_live.export(path, tuple(examples), folder).path, choices))


def set_threads(count: int) -> None:
    """Sets how many threads a run may use, the caller's included. 0 means all the processors that may be used."""
    if count < 0:
        raise InputError(f"the number of threads cannot be {count}")
    _native.set_threads(count)
