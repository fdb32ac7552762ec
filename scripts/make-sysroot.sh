#!/usr/bin/env bash
# Unpacks another architecture's libraries into a folder, and leaves this machine's packages alone.
# Usage: make-sysroot.sh arm64|amd64 FOLDER
set -euo pipefail

architecture=$1
sysroot=$(realpath -m "$2")
packages=$("$(dirname "$0")/install-packages.sh" --list build test | grep -E '^(lib|rapidjson)')
[[ -f $sysroot/packages && $(<"$sysroot/packages") == "$packages" ]] && exit 0

state=$sysroot/apt
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o "Dir::State=$state"
     -o "Dir::State::status=$state/status" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)")
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends --yes libc6-dev $packages
for archive in "$state"/archives/*.deb; do
    dpkg-deb --extract "$archive" "$sysroot"
done
rm -r "$state"

find "$sysroot" -lname '/*' -printf '%l %p\n' | while read -r target link; do
    ln -sfnr "$sysroot$target" "$link"
done
# Installing these would have linked them, as alternatives.
for library in "$sysroot"/usr/lib/*/{blas,lapack}/lib*.so.3; do
    ln -sfr "$library" "${library%/*/*}"
done
echo "$packages" >"$sysroot/packages"
