"""What a model and a report both tell of their graph."""

from __future__ import annotations

from enum import IntEnum

from flexor import _native
from flexor._spec import Dim, Finding, finding_from, shape_from


class Kind(IntEnum):
    """The library's fx_finding_kind."""

    REQUIRES = 0
    ASSUMES = 1
    PROBLEMS = 2
    WARNINGS = 3
    SIZES = 4


class Findings:
    def _report(self) -> _native.Report:
        raise NotImplementedError

    def _findings(self, kind: Kind) -> list[Finding]:
        return list(map(finding_from, self._report().findings(kind)))

    def _find(self, name: str) -> int:
        return self._report().find(name)

    @property
    def sizes(self) -> dict[str, str]:
        """The sizes that work, for each axis of an input that has a limit: `{"x.1": "a multiple of 8, at least 8"}`."""
        return {finding.node: finding.text for finding in self._findings(Kind.SIZES)}

    @property
    def requires(self) -> list[Finding]:
        """What the inputs must satisfy."""
        return self._findings(Kind.REQUIRES)

    @property
    def assumes(self) -> list[Finding]:
        """The degenerate cases that the formulas leave out."""
        return self._findings(Kind.ASSUMES)

    @property
    def warnings(self) -> list[Finding]:
        """Steps that run, but are nearly always a mistake."""
        return self._findings(Kind.WARNINGS)

    @property
    def problems(self) -> list[Finding]:
        """Steps that can never succeed, or only on an empty input or by an accident of broadcasting."""
        return self._findings(Kind.PROBLEMS)

    def shape_of(self, name: str) -> tuple[int | Dim, ...] | None:
        """The shape of an input, an output or any tensor on the way, by its name."""
        tensor = self._report().tensor(self._find(name))
        assert tensor
        return shape_from(tensor[0])
