from typing import Any, TypeAlias

SpecTuple: TypeAlias = tuple[str, str, tuple[int | Formula, ...] | None]
_Names: TypeAlias = tuple[str, ...] | None

version: str
isa: str

def cast(array: Any, given: str, wanted: str, /) -> Any: ...
def set_threads(count: int, /) -> None: ...

class Formula:
    def substitute(self, atoms: tuple[str, ...], values: tuple[int, ...], /) -> int | Formula: ...

class Model:
    def __init__(
        self,
        path: bytes,
        signature: str | None,
        tags: _Names,
        inputs: _Names,
        outputs: _Names,
        shapes: tuple[tuple[str, tuple[str, ...]], ...],
        /,
    ) -> None: ...
    def inputs(self) -> tuple[SpecTuple, ...]: ...
    def outputs(self) -> tuple[SpecTuple, ...]: ...
    def findings(self, kind: int, /) -> list[tuple[str, str, str, int | Formula | None]]: ...
    def tensor(self, name: str, /) -> SpecTuple: ...
    def run(self, inputs: dict[str, Any], /) -> dict[str, Any]: ...
