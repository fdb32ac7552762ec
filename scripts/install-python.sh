#!/usr/bin/env bash
# Makes .venv, with what the tests, linters and benchmarks import.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -x .venv/bin/python ]] || python3 -m venv .venv
pip=(.venv/bin/pip install --quiet --disable-pip-version-check)

if ! cmp -s requirements-dev.txt .venv/requirements-dev.txt; then
    "${pip[@]}" -r requirements-dev.txt
    cp requirements-dev.txt .venv/
fi

# PyPI's PyTorch needs gigabytes of CUDA libraries, so the CPU build comes from conda-forge. Its packages are linked
# into .venv, and find their libraries from where they really are. Later builds need a newer libstdc++ than Debian 12's.
python=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
packages=.venv/lib/python$python/site-packages
[[ -e $packages/torch ]] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "The tests need PyTorch. Install micromamba, or put a CPU build of torch into .venv yourself." >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$PWD/.venv/torch" --channel conda-forge "python=$python" "pytorch=2.4.1=cpu_mkl_*"
# One library is opened through a link in torch/lib, and looks for MKL and OpenMP beside that link.
ln -sfr .venv/torch/lib/lib{mkl_,gomp,omp}*.so* ".venv/torch/lib/python$python/site-packages/torch/lib"
for package in functorch torchgen torch; do
    ln -sfn "../../../torch/lib/python$python/site-packages/$package" "$packages/$package"
done
