#!/usr/bin/env bash
# Provides cargo-fuzz.
source "$(dirname "$0")/common.sh"

cargo fuzz --version >/dev/null 2>&1 || cargo install --debug --locked cargo-fuzz
