# shellcheck shell=bash
# Where RocksDB's libraries are kept, and how the static one is made. Source it after common.sh.

# The bindings are generated from the crate's header, so the library must be that very version.
version=$(sed -n '/^name = "librocksdb-sys"$/{n;s/^version = ".*+\(.*\)"$/\1/p;}' Cargo.lock)
from_source="${cache:?}/rocksdb-$version-static"

build_from_source() {
    local build="$from_source/build"
    say "Compiling RocksDB $version, once: about 33 CPU-minutes."
    ROCKSDB_COMPILE=1 RUSTFLAGS="" cargo build --locked --release -p librocksdb-sys --target-dir "$build"
    mv "$(find "$build" -path '*/librocksdb-sys-*/out/librocksdb.a' -print -quit)" "$from_source/"
    rm -rf "$build"
}
