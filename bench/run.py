"""Runs the benchmarks, and prints their tables as Markdown. docs/performance.md gives the method."""

import argparse
import os
import subprocess
from pathlib import Path

import models
import workloads

HERE = Path(__file__).resolve().parent
SUITES = ["models", "engine", "eager", "training"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", help="more models, each a folder as workloads.py describes")
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--match", default="", help="only the models whose names hold this text")
    parser.add_argument("--threads", type=int, action="append", help="default: 1 and 2")
    asked = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    cache = HERE.parent / "build" / "bench"
    cache.mkdir(parents=True, exist_ok=True)
    for suite in asked.suite or SUITES:
        if suite == "models":
            names = [name for name in [*workloads.CASES, *asked.folders] if asked.match in name]
            models.main(
                sorted(names, key=lambda name: Path(name).name in workloads.DENSE), asked.threads or [1, 2], cache
            )
        else:
            subprocess.run([HERE.parent / ".venv" / "bin" / "python", HERE / f"{suite}.py"], check=True)


if __name__ == "__main__":
    main()
