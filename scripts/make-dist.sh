#!/usr/bin/env bash
# Builds the sdist, and from it a manylinux wheel, into FOLDER. The compiler and glibc 2.17's headers and libraries come
# from conda-forge. They are kept in build/manylinux, with the libraries that are built with them.
# Usage: make-dist.sh FOLDER
set -euo pipefail

output=$(realpath -m "$1")
cd "$(dirname "$0")/.."
scripts/install-packages.sh build dist
cache=$PWD/build/manylinux
toolchain=$cache/toolchain
prefix=$cache/prefix
machine=$(uname -m)
platform=linux-${machine/x86_64/64}

# The kernels are tuned for GCC 12. NumPy has no wheel for Python 3.11 that runs on an older glibc.
programs="gxx_impl_$platform=12.4 sysroot_$platform=2.17 python=3.11 pip patchelf"
tools="auditwheel==6.8.2 build==1.6.1 twine==7.0.0"
if ! cmp -s <(echo "$programs $tools") "$toolchain/installed"; then
    command -v micromamba >/dev/null || { echo "$0 needs micromamba, to fetch its compiler." >&2 && exit 1; }
    rm -rf "$cache"
    micromamba create --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge $programs
    "$toolchain/bin/python" -m pip install --quiet --disable-pip-version-check --root-user-action=ignore $tools
    echo "$programs $tools" >"$toolchain/installed"
fi

unset PYTHONPATH
export CC=$toolchain/bin/$machine-conda-linux-gnu-gcc CXX=$toolchain/bin/$machine-conda-linux-gnu-g++
export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig PKG_CONFIG_PATH=
export LDFLAGS="-L$prefix/lib -Wl,--gc-sections,--exclude-libs,libstdc++.a"
# Systems of that age have no C++17 library, so the linker is to find the archive first.
mkdir -p "$prefix"/{lib,licenses}
cp -u "$("$CXX" -print-file-name=libstdc++.a)" "$prefix/lib"
scripts/build-dependencies.sh "$prefix" engine command on_demand
cp "$toolchain/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION" "$prefix/licenses/libstdc++.txt"

# The sdist is unpacked in here, so that ccache sees the same paths each time.
work=$cache/work
rm -rf "$work" && mkdir -p "$work"
export TMPDIR=$work CCACHE_BASEDIR=$cache SKBUILD_BUILD_DIR=build CMAKE_GENERATOR=Ninja PATH=$PATH:$toolchain/bin
export CMAKE_PREFIX_PATH=$prefix CMAKE_ARGS=-DFLEXOR_ARCHIVES=$prefix
# A function that this glibc lacks must fail here, and not when a user calls it.
export CFLAGS=-Werror=implicit-function-declaration CXXFLAGS=
python=$toolchain/bin/python
"$python" -m build --sdist --outdir "$work/made"
tar -xf "$work"/made/*.tar.gz --one-top-level="$work/sdist" --strip-components=1
"$python" -m build --wheel --outdir "$work/unchecked" "$work/sdist"
PATH=$toolchain/bin:$PATH "$python" -m auditwheel repair --plat "manylinux_2_17_$machine" --only-plat \
    --zip-compression-level 9 --wheel-dir "$work/made" "$work"/unchecked/*.whl
"$python" -m twine check --strict "$work"/made/*
mkdir -p "$output" && mv -t "$output" "$work"/made/*
rm -r "$work"
