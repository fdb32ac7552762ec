"""Functions and models that live in this process, as files that the library can read."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from flexor import _arrays, _nest
from flexor._errors import InputError, ModelError, UnsupportedError
from flexor._examples import NEEDS_EXAMPLES, is_a, is_array, is_spec, opened, with_arrays, with_signature
from flexor._function import Function
from flexor._save import save
from flexor._spec import Spec, printable


class Export(NamedTuple):
    """`examples` are by the names of the inputs, or None if they have not been matched with those."""

    path: Path
    examples: dict[str, Any] | None


def is_file(thing: object) -> TypeGuard[str | os.PathLike[str]]:
    """Whether it is a path that is the library's to read. That explains a Keras file if Keras is missing."""
    if not isinstance(thing, str | bytes | os.PathLike):
        return False
    name = os.fsdecode(thing).lower()
    of_keras = name.endswith((".keras", ".h5", ".hdf5")) and os.path.isfile(thing)
    return not (of_keras and importlib.util.find_spec("keras") and importlib.util.find_spec("tensorflow"))


def _read_keras(path: str) -> Any:
    keras = importlib.import_module("keras")
    try:
        return keras.saving.load_model(path, compile=False)
    except (OSError, TypeError, ValueError, KeyError) as error:
        what = "a Keras archive (.keras)" if path.lower().endswith(".keras") else "a Keras HDF5 (.h5) file"
        advice = 'Load it with Keras yourself, and give Flexor the model, or the folder from model.export("folder")'
        raise ModelError(printable(f"'{path}' is {what}. Keras cannot load it: {error}. {advice}")) from error


def _declared_inputs(model: Any) -> tuple[Any, ...] | None:
    """The one argument of a Keras model that was built on `Input`s."""
    tf = sys.modules["tensorflow"]
    inputs = getattr(model, "inputs", None) if hasattr(model, "layers") else None
    if not inputs:
        return None
    arranged = inputs[0] if len(inputs) == 1 and hasattr(model, "add") else model.input  # A Sequential may lack it.

    def spec_of(x: Any, name: str) -> Any:
        shape = [None, *x.shape[1:]]
        if getattr(x, "sparse", False) or getattr(x, "ragged", False):
            return (tf.SparseTensorSpec if getattr(x, "sparse", False) else tf.RaggedTensorSpec)(shape, x.dtype)
        return tf.TensorSpec(shape, x.dtype, name)

    if isinstance(arranged, dict) and not any(map(tf.nest.is_nested, arranged.values())):
        return ({key: spec_of(x, key) for key, x in arranged.items()},)
    return (tf.nest.map_structure(lambda x: spec_of(x, x.name), arranged),)


def _as_function(thing: Any, count: int) -> Any:
    """A Keras layer's arguments have the names that its `call` gives them."""
    tf = sys.modules["tensorflow"]
    if not (is_a(thing, "keras", "Layer") or is_a(thing, "tf_keras.layers", "Layer")):
        return tf.function(thing)

    def call(*args: Any) -> Any:
        return thing(*args)

    named = [
        each for each in inspect.signature(thing.call).parameters.values() if each.kind is each.POSITIONAL_OR_KEYWORD
    ]
    if len(named) >= count:
        vars(call)["__signature__"] = inspect.Signature(named[:count])
    return tf.function(call)


def _tensor_spec(example: Any, fixed: slice) -> Any:
    tf = sys.modules["tensorflow"]
    if isinstance(example, tf.RaggedTensor | tf.SparseTensor):
        spec = tf.type_spec_from_value(example)
        if isinstance(example, tf.SparseTensor):
            return tf.SparseTensorSpec([None] * spec.shape.rank, spec.dtype)
        shape = [None] * (spec.ragged_rank + 1) + spec.shape[spec.ragged_rank + 1 :].as_list()
        return tf.RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank, spec.row_splits_dtype)
    if is_array(example):
        example = opened(example, fixed)
    if not isinstance(example, Spec):
        return example
    shape = example.shape and [size if isinstance(size, int) else None for size in example.shape]
    return tf.TensorSpec(shape, _arrays.dtype_name(example.dtype))


def _trace_open(thing: Any, examples: tuple[Any, ...]) -> Any:
    """Code may need some sizes as numbers: most often the last, and else all but the batch."""

    def trace_with(fixed: slice) -> Any:
        function = _as_function(thing, len(examples))  # One whose first trace has failed is of no more use.
        return function.get_concrete_function(*_nest.apply(lambda x: _tensor_spec(x, fixed), examples))

    if any(map(is_array, _nest.leaves(examples))):
        with contextlib.suppress(ValueError, TypeError):  # Layers that are yet to be built need real sizes.
            trace_with(slice(None))
        for fixed in slice(0), slice(-1, None), slice(1, None):
            with contextlib.suppress(ValueError, TypeError):
                return trace_with(fixed)
    return trace_with(slice(None))


def _concrete(thing: Any, examples: tuple[Any, ...]) -> Any:
    tf = sys.modules["tensorflow"]
    if isinstance(thing, tf.types.experimental.ConcreteFunction):
        return thing
    if isinstance(thing, tf.types.experimental.PolymorphicFunction):
        if thing.input_signature is not None:
            return thing.get_concrete_function()
        traces = [] if examples else thing._list_all_concrete_functions()
        if len(traces) == 1:
            return traces[0]
        thing = thing.python_function
    elif declared := _declared_inputs(thing):
        return _as_function(thing, 1).get_concrete_function(*declared)
    try:
        return _trace_open(thing, examples)
    except TypeError as error:
        if examples:
            raise
        raise InputError(f"'{getattr(thing, '__name__', type(thing).__name__)}' {NEEDS_EXAMPLES}") from error


def _named_specs(concrete: Any) -> Iterator[tuple[str, tuple[Any, ...], Any]]:
    """Each tensor among the arguments, with a name and its place. Positional ones come first."""
    tf = sys.modules["tensorflow"]
    parameters = list(concrete.function_type.parameters)
    taken: set[str] = set()
    for place, leaf in _placed(concrete.structured_input_signature, ()):
        if isinstance(leaf, tf.TypeSpec):
            argument, *inner = parameters[place[1]] if place[0] == 0 else place[1], *place[2:]
            key = inner[-1] if inner and isinstance(inner[-1], str) else "_".join(map(str, [argument, *inner]))
            own = getattr(leaf, "name", None) or key  # TensorFlow fills in an argument's name, in lower case.
            name = re.sub(r"\W", "_", key if own == key.lower() else own)
            name = name if name not in taken else f"{name}_{len(taken)}"
            taken.add(name)
            yield name, place, leaf


def _placed(value: Any, place: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if not isinstance(value, dict | list | tuple):
        yield place, value
        return
    for key, child in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _placed(child, (*place, key))


def _signature_of(concrete: Any) -> Any:
    """It takes each tensor by a name, and gives each by one."""
    tf = sys.modules["tensorflow"]
    specs, parameters = list(_named_specs(concrete)), concrete.function_type.parameters

    def call(**given: Any) -> dict[str, Any]:
        tensors = (given[name] for name, _, _ in specs)

        def argument(name: str, declared: Any) -> Any:
            if not any(isinstance(leaf, tf.TypeSpec) for leaf in _nest.leaves(declared)):
                return parameters[name].type_constraint.placeholder_value(None)  # What it was traced with.
            return _nest.apply(lambda leaf: next(tensors) if isinstance(leaf, tf.TypeSpec) else leaf, declared)

        positional, keywords = concrete.structured_input_signature
        args = list(map(argument, parameters, positional))
        kwargs = {name: argument(name, declared) for name, declared in keywords.items()}
        returned = concrete(*args, **kwargs)
        if isinstance(returned, dict) and not any(map(tf.nest.is_nested, returned.values())):
            return {str(key): value for key, value in returned.items() if value is not None}
        return {f"output_{i}": x for i, x in enumerate(x for x in tf.nest.flatten(returned) if x is not None)}

    renamed = {name: tf.TensorSpec.from_spec(x, name) if is_spec(x) else x for name, _, x in specs}
    return tf.function(call, autograph=False).get_concrete_function(**renamed)


def _examples_by_name(concrete: Any, examples: tuple[Any, ...]) -> dict[str, Any]:
    """They go by their places among the arguments; or else, as for a function of keywords, one for each tensor."""
    specs, given = list(_named_specs(concrete)), dict(_placed(examples, (0,)))
    if all(place in given for _, place, _ in specs):
        matched = [given[place] for _, place, _ in specs]
    elif len(given) in (0, len(specs)):
        matched = list(given.values())
    else:
        raise InputError(f"give an example for each input. They are: {', '.join(name for name, _, _ in specs)}")
    return {name: x for (name, _, spec), x in zip(specs, matched, strict=False) if is_spec(spec)}


def _record_source_text(path: Path) -> None:
    """A notebook's cells are in no file, so the text of each line goes with the model."""
    messages = importlib.import_module("tensorflow.core.framework.graph_debug_info_pb2")
    info = messages.GraphDebugInfo.FromString(path.read_bytes())
    for frame in info.frames_by_id.values():
        if "-packages" not in (file := info.files[frame.file_index]):
            frame.code = linecache.getline(file, frame.line).strip()
    path.write_bytes(info.SerializeToString())


def _save_function(concrete: Any, folder: Path) -> None:
    tf = sys.modules["tensorflow"]
    root = tf.Module()
    # Whatever the function uses must be reached from the root. A table's handle knows its table.
    owners = (getattr(captured, "_parent_trackable", lambda: None)() for captured in concrete.captured_inputs)
    root.used = [*concrete.variables, *(owner for owner in owners if owner is not None)]
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(root, os.fspath(folder), _signature_of(concrete), options)
    _record_source_text(folder / "debug" / "saved_model_debug_info.pb")


def export(thing: Any, examples: tuple[Any, ...], folder: Path) -> Export:
    """Writes anything that `is_file` declines into an empty folder."""
    examples = with_arrays(examples)
    if isinstance(thing, Function):
        save(with_signature(thing, examples), folder / "model")
        return Export(folder / "model", None)
    if isinstance(thing, str | bytes | os.PathLike):
        thing = _read_keras(os.fsdecode(thing))
    if is_a(thing, "keras", "Layer") and (backend := sys.modules["keras"].backend.backend()) != "tensorflow":
        raise UnsupportedError(f"Keras must run on TensorFlow, and runs on {backend}. Set KERAS_BACKEND=tensorflow")
    if is_a(thing, "tensorflow", "Graph"):
        thing = thing.as_graph_def()
    if type(thing).__name__ == "GraphDef":
        (folder / "graph.pb").write_bytes(thing.SerializeToString())
        return Export(folder / "graph.pb", None)
    if not callable(thing) or "tensorflow" not in sys.modules:
        raise InputError(
            "give a path, a function of TensorFlow's ops, a Keras model, a GraphDef or a flexor.function, "
            f"and not {'a function that uses no TensorFlow' if callable(thing) else type(thing).__name__}"
        )
    concrete = _concrete(thing, examples)
    _save_function(concrete, folder / "model")
    return Export(folder / "model", _examples_by_name(concrete, examples))
