#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing. With --list, prints the groups' packages instead.
# Usage: install-packages.sh [--list] GROUP...
set -euo pipefail

declare -A groups=(
    [build]="build-essential cmake ninja-build pkg-config protobuf-c-compiler libprotobuf-c-dev libsnappy-dev
             libsleef-dev libfarmhash-dev libre2-dev libutf8proc-dev libpng-dev libjpeg-dev zlib1g-dev libkissfft-dev
             libjansson-dev libzip-dev node-dagre-layout libwebp-dev libgif-dev libsentencepiece0 liblapack3
             libevent-dev libnghttp2-dev rapidjson-dev nasm python3 unicode-data"
    [wheel]="python3-dev patchelf"
    [dist]="ccache"
    [test]="libcmocka-dev python3-dev python3-venv ccache curl jq"
    [bench]="wrk nghttp2-client"
    [lint]="clang-format clang-tidy"
    [clang]="clang libclang-rt-dev"
    [arm64]="g++-aarch64-linux-gnu qemu-user"
    [amd64]="g++-x86-64-linux-gnu qemu-user"
    [full]="chromium"
)

if [[ $1 == --list ]]; then
    for group in "${@:2}"; do
        printf '%s\n' ${groups[$group]}
    done
    exit 0
fi

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so no packages are installed. $0 lists what is needed." >&2
    exit 0
fi

missing=()
for group in "$@"; do
    for package in ${groups[$group]}; do
        [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
done
((${#missing[@]})) || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
