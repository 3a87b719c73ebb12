# shellcheck shell=bash
# What the set-up scripts share. They source it, and then run in the checkout's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache="${XDG_CACHE_HOME:-$HOME/.cache}/amqp10"
mkdir -p "$cache"

have() {
    command -v "$1" >/dev/null
}

say() {
    printf '%s\n' "$*" >&2
}

# Stops, telling the user what is missing and the command that brings it.
ask_for() {
    local what=$1 remedy=$2
    say "Missing: $what. Run this, then try again:"
    say "    $remedy"
    exit 1
}

# Installs system packages if that needs no password; otherwise prints the command.
install_packages() {
    local what=$1 apt=$2 dnf=$3 brew=$4 sudo="" command
    ((EUID == 0)) || sudo="sudo "
    if have apt-get; then
        command="${sudo}apt-get update && ${sudo}apt-get install -y --no-install-recommends $apt"
    elif have dnf; then
        command="${sudo}dnf install -y $dnf"
    elif have brew; then
        sudo="" command="brew install $brew"
    else
        say "Missing: $what. Install your system's equivalent of Debian's: $apt"
        exit 1
    fi
    if [[ $sudo ]] && ! sudo -n true 2>/dev/null; then
        ask_for "$what" "$command"
    fi
    say "Installing $what"
    DEBIAN_FRONTEND=noninteractive bash -c "$command" || ask_for "$what" "$command"
}

# Installs one conda-forge package under a prefix. Fails if there is no conda of any kind.
conda_install() {
    local prefix=$1 package=$2 tool
    for tool in micromamba mamba conda; do
        have "$tool" || continue
        say "Installing $package from conda-forge"
        # An interrupted attempt leaves a prefix that conda refuses to create again.
        rm -rf "$prefix"
        "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$package"
        return
    done
    return 1
}
