#!/usr/bin/env bash
# Runs clang-tidy on files that `make dev` has built. Kernels are checked once, as built for the best instruction set.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p build/tidy
python3 -c '
import json
commands = {entry["file"]: entry for entry in json.load(open("build/dev/compile_commands.json"))}
for entry in commands.values():  # GCC alone has this option.
    entry["command"] = entry["command"].replace("-mstringop-strategy=libcall", "")
json.dump(list(commands.values()), open("build/tidy/compile_commands.json", "w"))'
printf '%s\n' "$@" | xargs -P "$(nproc)" -n 4 clang-tidy -p build/tidy --quiet --extra-arg=-fno-caret-diagnostics
