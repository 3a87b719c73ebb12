#!/usr/bin/env bash
# Provides one RocksDB library for every Cargo profile, and points .cargo/config.toml at it.
# Left alone, librocksdb-sys would compile it for each profile, at 33 CPU-minutes a time.
source "$(dirname "$0")/common.sh"

# The bindings are generated from the crate's header, so the library must be that very version.
version=$(sed -n '/^name = "librocksdb-sys"$/{n;s/^version = ".*+\(.*\)"$/\1/p;}' Cargo.lock)
from_conda="$cache/rocksdb-$version"
from_source="$cache/rocksdb-$version-static"

build_from_source() {
    local build="$from_source/build" flags=""
    say "Compiling RocksDB $version, once: about 33 CPU-minutes. With micromamba on PATH it is downloaded."
    # Without SSE 4.2 RocksDB computes its checksums in software.
    if grep -qsw sse4_2 /proc/cpuinfo; then
        flags="-C target-cpu=x86-64-v2"
    fi
    ROCKSDB_COMPILE=1 RUSTFLAGS="$flags" cargo build --locked --release -p librocksdb-sys --target-dir "$build"
    mv "$(find "$build" -path '*/librocksdb-sys-*/out/librocksdb.a' -print -quit)" "$from_source/"
    rm -rf "$build"
}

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
    build_from_source
    config=$(static_config)
fi

if [[ ! -f .cargo/config.toml || $(<.cargo/config.toml) != "$config" ]]; then
    mkdir -p .cargo
    printf '%s\n' "$config" >.cargo/config.toml
fi
