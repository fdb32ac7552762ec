#!/usr/bin/env bash
# Makes .venv, with what the tests, linters and benchmarks import.
set -euo pipefail
cd "$(dirname "$0")/.."

cmp -s requirements-dev.txt .venv/requirements-dev.txt && exit 0
[[ -x .venv/bin/python ]] || python3 -m venv .venv
.venv/bin/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
cp requirements-dev.txt .venv/
