#!/usr/bin/env bash
# Provides the linters that no suite's own packages bring.
source "$(dirname "$0")/common.sh"

have shellcheck || install_packages "ShellCheck" "shellcheck" "ShellCheck" "shellcheck"
if ! { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1; then
    rustup component add rustfmt clippy || ask_for "rustfmt and clippy" "rustup component add rustfmt clippy"
fi
