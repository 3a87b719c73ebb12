#!/usr/bin/env bash
# Builds an archive whose binary has RocksDB inside it, and prints the archive's path.
source "$(dirname "$0")/common.sh"
source scripts/rocksdb.sh

[[ -f $from_source/librocksdb.a ]] || build_from_source

# Its own folder, since it is linked otherwise than `make build`'s. Empty flags drop that one's library path.
work="${CARGO_TARGET_DIR:-target}/dist"
ROCKSDB_LIB_DIR="$from_source" ROCKSDB_STATIC=1 RUSTFLAGS="" \
    cargo build --locked --release -p amqp10-node --target-dir "$work"
binary="$work/release/amqp10"

needs=$(readelf --dynamic "$binary" | grep -E 'NEEDED|RUNPATH|RPATH')
if grep -vE '\[(libc|libm|libdl|libpthread|librt|libgcc_s|libstdc\+\+|ld-linux[^.]*)\.so' <<<"$needs" >&2; then
    say "The binary needs more than the system's libraries."
    exit 1
fi

name="amqp10-$("$binary" --version | cut -d ' ' -f 2)-linux-$(uname -m)"
rm -rf "${work:?}/$name"
mkdir "$work/$name"
cp -r README.md LICENSE docs deploy "$work/$name/"
# The examples that the docs link to.
cp --parents node/examples/embedded.rs interop/java/src/test/java/amqp10/jms/example/Shop.java "$work/$name/"
strip -o "$work/$name/amqp10" "$binary"
cargo tree --locked -p amqp10-node --edges normal --prefix none --format '{p}: {l}' |
    grep -v -e '^amqp10' -e '(\*)$' | sort -u >"$work/$name/DEPENDENCIES"
tar --create --gzip --owner=0 --group=0 --numeric-owner --file "$work/$name.tar.gz" --directory "$work" "$name"
rm -r "${work:?}/$name"
echo "$work/$name.tar.gz"
