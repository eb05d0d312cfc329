# shellcheck shell=bash
# What demo and check share: installing packages, and building.

set -eu -o pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
SRC=$PWD

# Of two names joined by |, the first that this release of Debian or Ubuntu has is taken.
# shellcheck disable=SC2034 # for the scripts that source this
BUILD_PACKAGES=(gcc gfortran make autoconf automake pkg-config libhwloc-dev libxml2-dev
    libjansson-dev zlib1g-dev libdeflate-dev libdw-dev libelf-dev libiberty-dev libpapi-dev
    libpfm4-dev libopenmpi-dev openmpi-bin libpmi2-0-dev
    'libopen-trace-format2-dev|libotf2-trace-dev|libotf2-dev')

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "There is no apt-get here, so nothing is installed. On Debian this needs: $*"
        return
    fi
    local package name missing=() chosen=() as_root=()
    for package; do
        for name in ${package//|/ }; do
            ! is_installed "$name" || continue 2
        done
        missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing${as_root[*]:+ with sudo}: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    for package in "${missing[@]}"; do
        for name in ${package//|/ }; do
            [[ $(LC_ALL=C apt-cache policy "$name") != *Candidate:\ [0-9]* ]] || { chosen+=("$name") && continue 2; }
        done
        echo "This release has no $package: going on without it."
    done
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
        --no-install-recommends "${chosen[@]}" >/dev/null
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# configure_in FOLDER [CONFIGURE_ARGUMENT]...: does it anew, as packages may have come since.
configure_in() {
    echo "Building in $1/"
    [[ configure -nt configure.ac ]] || quietly autoreconf --install
    mkdir -p "$1"
    (cd "$1" && quietly "$SRC/configure" "${@:2}")
}

# build FOLDER [CONFIGURE_ARGUMENT]...
build() {
    configure_in "$@" && quietly make -C "$1" -j"$(nproc)"
}
