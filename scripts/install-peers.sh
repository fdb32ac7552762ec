#!/usr/bin/env bash
# Installs what the benchmark races against: other runtimes in build/peers, and TensorFlow's C library if
# micromamba is there to fetch it.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s requirements-bench.txt build/peers/requirements-bench.txt; then
    [[ -x build/peers/bin/python ]] || python3 -m venv build/peers
    pip=(build/peers/bin/pip install --quiet --disable-pip-version-check)
    "${pip[@]}" -r requirements-bench.txt
    # What these need is in place, and must keep its versions.
    "${pip[@]}" --no-deps tf2onnx==1.17.0 tensorflow-serving-api==2.21.0
    cp requirements-bench.txt build/peers/
fi
[[ -d build/libtensorflow ]] || ! command -v micromamba >/dev/null ||
    micromamba create --yes --quiet --prefix "$PWD/build/libtensorflow" --channel conda-forge 'libtensorflow=2.19.1=cpu_*'
