"""Checks that each folder includes only its own headers and those of the layers above it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LAYERS = ["base", "dim", "tensor", "graph", "ops", "pass", "cpu", "exec", "report", "front", "tf", "api"]
CLIENTS = ["cli", "python", "examples"]


def layers_used(path: Path) -> set[str]:
    return set(re.findall(r'^\s*#\s*include ["<](?:\.\./)*(?:src/)?(\w+)/', path.read_text(), re.M)) & set(LAYERS)


def main() -> int:
    allowed = {ROOT / "src" / layer: LAYERS[: index + 1] for index, layer in enumerate(LAYERS)}
    allowed |= {ROOT / folder: [] for folder in [*CLIENTS, "include"]}
    faults = [f"{folder} is no layer" for folder in (ROOT / "src").iterdir() if folder not in allowed]
    for folder, layers in allowed.items():
        for path in folder.rglob("*"):
            if path.suffix in {".c", ".h", ".cc", ".inc"}:
                faults += [f"{path} includes {layer}/" for layer in layers_used(path).difference(layers)]
    for path in (ROOT / "src" / "api").iterdir():
        faults += [f"{path} includes {name}" for name in re.findall(r'include "(tf/(?!tf\.h).*)"', path.read_text())]
    print("\n".join(faults) or "The layers hold.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
