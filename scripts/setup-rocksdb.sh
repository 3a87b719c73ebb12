#!/usr/bin/env bash
# Provides one RocksDB library for every Cargo profile, and points .cargo/config.toml at it.
# Left alone, librocksdb-sys would compile it for each profile, at 33 CPU-minutes a time.
source "$(dirname "$0")/common.sh"
source scripts/rocksdb.sh

from_conda="$cache/rocksdb-$version"

shared_config() {
    cat <<EOF
[env]
ROCKSDB_LIB_DIR = "$from_conda/lib"

[build]
rustflags = ["-C", "link-arg=-Wl,-rpath,$from_conda/lib"]
rustdocflags = ["-C", "link-arg=-Wl,-rpath,$from_conda/lib"]
EOF
}

static_config() {
    cat <<EOF
[env]
ROCKSDB_LIB_DIR = "$from_source"
ROCKSDB_STATIC = "1"
EOF
}

if compgen -G "$from_conda/conda-meta/rocksdb-*.json" >/dev/null; then
    config=$(shared_config)
elif [[ -f $from_source/librocksdb.a ]]; then
    config=$(static_config)
elif conda_install "$from_conda" "rocksdb=$version" >&2; then
    config=$(shared_config)
else
    say "With micromamba on PATH, RocksDB would be downloaded."
    build_from_source
    config=$(static_config)
fi

if [[ ! -f .cargo/config.toml || $(<.cargo/config.toml) != "$config" ]]; then
    mkdir -p .cargo
    printf '%s\n' "$config" >.cargo/config.toml
fi
