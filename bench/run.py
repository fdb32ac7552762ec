"""Runs the benchmarks, and prints their tables as Markdown. docs/performance.md gives the method."""

import argparse
import subprocess
import sys

import hub
import models
import race
import workloads

SUITES = [
    "models",
    "transformers",
    "engine",
    "libtensorflow",
    "eager",
    "training",
    "frameworks",
    "exports",
    "tokenisers",
    "serving",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", help="more models, each a folder as workloads.py describes")
    parser.add_argument("--suite", action="append", choices=[*SUITES, "release"], help="default: all but release")
    parser.add_argument("--against", default="HEAD", help="the commit that the release suite builds and compares with")
    parser.add_argument("--match", default="", help="only the models or other work whose names hold this text")
    parser.add_argument("--threads", type=int, action="append", help="default: 1, 2, 4 and so on, up to the processors")
    asked = parser.parse_args()
    counts = asked.threads or race.default_thread_counts()
    race.CACHE.mkdir(parents=True, exist_ok=True)
    race.LOG.write_text("")
    for suite in asked.suite or SUITES:
        if suite == "models":
            models.main([name for name in [*workloads.CASES, *asked.folders] if asked.match in name], counts)
        elif suite == "transformers":  # One thread is never the fastest for these, and would take longest.
            hub.main(asked.match, asked.threads or counts[1:] or counts)
        elif suite == "serving":  # In a process of its own, since it loads TensorFlow to make its models.
            if status := subprocess.run([sys.executable, race.HERE / "serving.py", asked.match]).returncode:
                sys.exit(status)
        else:  # These race the frameworks that the tests install.
            arguments = {
                "engine": [],
                "libtensorflow": counts,
                "eager": [asked.match, *counts],
                "training": counts,
                "frameworks": [asked.match, *counts],
                "exports": [asked.match, *counts],
                "tokenisers": counts[:1],
                "release": [asked.against, asked.match, *counts],
            }[suite]
            python = race.HERE.parent / ".venv" / "bin" / "python"
            subprocess.run([python, race.HERE / f"{suite}.py", *map(str, arguments)], check=True)


if __name__ == "__main__":
    try:
        main()
    except race.HarnessError as error:
        sys.exit(f"The benchmark failed: {error}")
