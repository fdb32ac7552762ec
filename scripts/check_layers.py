"""Checks the borders between folders that docs/architecture.md draws."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["base", "dim", "tensor", "graph", "ops", "pass", "cpu", "cuda", "exec", "report", "front", "hlo", "tf", "api"]
CLIENTS = ["cli", "serve", "python", "examples", "include"]

# Beyond the order of the layers: files that match the first pattern may include no header that matches the second.
BORDERS = [
    (r"src/ops/", r"graph/(backend|device)\.h", "what an op means depends on no kernel"),
    (r"src/ops/\w+\.h", r"ops/\w+/", "the builder's headers show no primitives"),
    (r"src/(exec|front)/", r"cpu/|cuda/", "it serves every back end"),
    (r"src/(report|api)/|compat/", r"cpu/(?!cpu\.h)|cuda/(?!cuda\.h)", "a back end is seen through its table"),
    (r"src/tf/format/", r"tf/(?!format/)|ops/", "readers of files do no lowering"),
    (r"src/hlo/format/", r"hlo/(lower|xla)/|ops/", "readers of files do no lowering"),
    (r"src/api/", r"hlo/|tf/(?!tf\.h)", "a front end is seen through src/front"),
]


def faults_of(file: str, text: str) -> Iterator[str]:
    """`file` is relative to the root."""
    top, folder, *_ = file.split("/")
    if top == "src" and folder not in LAYERS:
        yield f"{file} is in no layer"
        return
    allowed = LAYERS[: LAYERS.index(folder) + 1] if top == "src" else [] if top in CLIENTS else LAYERS
    for header in re.findall(r'^\s*#\s*include ["<](?:\.\./)*(?:src/)?([^">]+)', text, re.M):
        if (layer := header.split("/")[0]) in LAYERS and layer not in allowed:
            yield f"{file} includes {header}, of a layer that it may not use"
        for files, headers, reason in BORDERS:
            if re.match(files, file) and re.match(headers, header):
                yield f"{file} includes {header}, but {reason}"


def main() -> int:
    paths = [path for top in ["src", "compat", *CLIENTS] for path in (ROOT / top).rglob("*")]
    sources = [path for path in paths if path.suffix in {".c", ".h", ".cc", ".hpp", ".inc"}]
    faults = [fault for path in sources for fault in faults_of(str(path.relative_to(ROOT)), path.read_text())]
    print("\n".join(faults) or "The layers hold.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
