"""Rewrites the lists of ops in the C and C++ headers and in docs/reference.md from the library's table.

usage: refresh_reference.py [--check]

With --check it writes nothing, and fails if a file is stale.
"""

import inspect
import sys
from pathlib import Path

from flexor import _native
from flexor._call import Role

ROOT = Path(__file__).resolve().parent.parent
# The reference's headings, by the first op under each.
HEADINGS = {
    "add": "Elementwise",
    "reduce_sum": "Reductions",
    "unsorted_segment_sum": "Segments",
    "shape": "Shapes and layout",
    "cumsum": "Sorting and searching",
    "repeat": "Counting, repeating and ragged rows",
    "matmul": "Networks and random numbers",
}


def header_lines() -> list[str]:
    lines = []
    for name, (function, roles) in _native.ops.items():
        positional = [p.name for p in inspect.signature(function).parameters.values() if p.kind != p.KEYWORD_ONLY]
        macro = "FX_LIST_OP" if Role.OPERANDS in roles.values() else "FX_OP"
        lines.append(f"{macro}_{len(positional)}({', '.join([name, *positional])})")
    return lines


def cpp_header_lines() -> list[str]:
    lines = []
    for name, (function, roles) in _native.ops.items():
        declared, several, positional, keywords = ["const Scope &scope"], "{}", [], []
        for p in inspect.signature(function).parameters.values():
            if p.kind == p.KEYWORD_ONLY:
                keywords = ["keywords"]
            elif roles.get(p.name) == Role.OPERANDS:
                declared.append(f"const std::vector<Input> &{p.name}")
                several = p.name
            else:
                declared.append(f"const Input &{p.name}" + ("" if p.default is p.empty else " = std::nullopt"))
                positional.append(p.name)
        declared += [f"const Keywords &{word} = {{}}" for word in keywords]
        arguments = ["scope", f'"{name}"', several, f"{{{', '.join(positional)}}}", *keywords]
        lines += wrapped(f"inline Output {name}(", declared, ") {")
        lines += [*wrapped("    return detail::call(", arguments, ");"), "}"]
    return lines


def wrapped(start: str, items: list[str], end: str) -> list[str]:
    """Lines of up to 120 columns, which break only between the items."""
    first, *rest = [f"{item}," for item in items[:-1]] + [items[-1] + end]
    lines = [start + first]
    for item in rest:
        if len(f"{lines[-1]} {item}") <= 120:
            lines[-1] += f" {item}"
        else:
            lines.append(" " * len(start) + item)
    return lines


def reference_lines() -> list[str]:
    lines = []
    for name, (function, _) in _native.ops.items():
        if name in HEADINGS:
            lines += ["", f"## {HEADINGS[name]}", "", "| op | result |", "|---|---|"]
        summary = function.__doc__.partition("\n")[0].replace("|", r"\|")
        lines.append(f"| `{name}{inspect.signature(function)}` | {summary} |")
    return [*lines, ""]


def with_generated(text: str, lines: list[str]) -> str:
    """Replaces what lies between the two lines that mark the generated part."""
    old = text.splitlines()
    begin, end = (index for index, line in enumerate(old) if "`make reference` writes" in line)
    return "\n".join([*old[: begin + 1], *lines, *old[end:], ""])


def main(check: bool) -> str | None:
    stale = []
    generated = {
        "include/flexor/ops.h": header_lines(),
        "include/flexor/cpp/ops.hpp": cpp_header_lines(),
        "docs/reference.md": reference_lines(),
    }
    for name, lines in generated.items():
        old = (ROOT / name).read_text("utf-8")
        if (new := with_generated(old, lines)) == old:
            continue
        if check:
            stale.append(name)
        else:
            (ROOT / name).write_text(new, "utf-8")
    return f"Run `make reference` to refresh {' and '.join(stale)}." if stale else None


if __name__ == "__main__":
    sys.exit(main(check=bool(sys.argv[1:])) if sys.argv[1:] in ([], ["--check"]) else __doc__)
