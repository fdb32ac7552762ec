#!/usr/bin/env bash
# Unpacks Debian 12's source packages, with their patches, as FOLDER/PACKAGE. They come from the mirrors that apt
# already uses, and its own lists are left alone.
# Usage: fetch-sources.sh FOLDER PACKAGE...
set -euo pipefail

folder=$(realpath -m "$1")
state=$folder/apt
mkdir -p "$state"/{parts,lists/partial}
. /etc/os-release

mirror_of() {
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' "Release: $1" | sed -n 1p
}

fetch() {
    apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/parts" \
        -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" "$@"
}

entry="deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"
main=$(mirror_of "$VERSION_CODENAME")
security=$(mirror_of "$VERSION_CODENAME-security")
printf "$entry %s main\n" "$main bookworm" ${security:+"$security bookworm-security"} >"$state/sources.list"
cd "$state"
mapfile -t packages < <(printf '%s\n' "${@:2}" | grep -vx sleef)
if ((${#packages[@]})); then
    fetch update
    fetch source --download-only --only-source "${packages[@]}"
fi
# Not every mirror has the source of Debian 12's SLEEF, so that is Debian 13's.
if [[ " ${*:2} " == *" sleef "* ]]; then
    echo "$entry $main trixie main" >sources.list
    fetch update
    fetch source --download-only sleef
fi
for package in "${@:2}"; do
    # apt has checked it against the signed index.
    dpkg-source -q --no-check --no-copy --extract "$package"_*.dsc "$folder/$package" >/dev/null
done
rm -r "$state"
