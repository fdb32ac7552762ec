#!/usr/bin/env bash
# Runs clang-tidy on files that `make dev` has built. Kernels are checked once, as built for the best instruction set.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p build/tidy
python3 -c '
import json, re
commands = {entry["file"]: entry for entry in json.load(open("build/dev/compile_commands.json"))}
for entry in commands.values():  # GCC alone has these options.
    entry["command"] = re.sub(r"-mstringop-strategy=libcall|-fno-align-\w+", "", entry["command"])
json.dump(list(commands.values()), open("build/tidy/compile_commands.json", "w"))'
printf '%s\n' "$@" | xargs -P "$(nproc)" -n 4 clang-tidy -p build/tidy --quiet --extra-arg=-fno-caret-diagnostics
