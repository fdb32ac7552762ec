"""Loading and running models."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from flexor import _native
from flexor._errors import InputError
from flexor._spec import Spec, spec_from

Names = str | Iterable[str] | None


class Model:
    """One way through a loaded model. Make it with `load`. Any number of threads may call it at once."""

    def __init__(self, native: _native.Model) -> None:
        self._native = native
        self.inputs: dict[str, Spec] = {spec[0]: spec_from(spec) for spec in native.inputs()}
        self.outputs: dict[str, Spec] = {spec[0]: spec_from(spec) for spec in native.outputs()}

    def __call__(self, inputs: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """Runs the model on inputs given by name, as keywords or in a mapping, and returns its outputs by name."""
        if inputs is not None:
            if not isinstance(inputs, dict | Mapping):
                raise InputError(f"give the inputs by name. They are: {', '.join(self.inputs)}")
            if named and (twice := named.keys() & inputs.keys()):
                raise InputError(f"the input '{min(twice)}' is given twice")
            named.update(inputs)
        return self._native.run(named)

    def __repr__(self) -> str:
        return f"<flexor.Model ({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})>"


def _names(names: Names) -> tuple[str, ...] | None:
    return None if names is None else (names,) if isinstance(names, str) else tuple(names)


def load(
    path: str | os.PathLike[str],
    signature: str | None = None,
    tags: Names = None,
    inputs: Names = None,
    outputs: Names = None,
) -> Model:
    """Loads a SavedModel's folder, its `saved_model.pb`, or a GraphDef.

    `signature` defaults to `serving_default`, or the only one. `inputs` and `outputs` name some of the signature's, or
    any tensors of the graph.
    """
    return Model(_native.Model(os.fsencode(path), signature, _names(tags), _names(inputs), _names(outputs)))


def set_threads(count: int) -> None:
    """Sets how many threads a run may use, the caller's included. 0 means all the processors that may be used."""
    if count < 0:
        raise InputError(f"the number of threads cannot be {count}")
    _native.set_threads(count)
