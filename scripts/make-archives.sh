#!/usr/bin/env bash
# Builds the archives that cmake/archives.cmake links. They must match the system's headers, and so need Debian 12.
# A build works without them, so this never fails.
# Usage: make-archives.sh [FOLDER]
scripts=$(dirname "$0")

if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    "$scripts/build-dependencies.sh" "${1:-$scripts/../build/archives}" engine && exit
fi
echo "Debian 12's sources are not built here, so libtensorflow.so.2 will need the system's shared libraries." >&2
