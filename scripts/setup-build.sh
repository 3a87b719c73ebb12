#!/usr/bin/env bash
# Provides what building the node needs, RocksDB apart: cargo, a C++ compiler and libclang.
source "$(dirname "$0")/common.sh"

# The places where bindgen, which reads RocksDB's header, looks for it.
have_libclang() {
    [[ ${LIBCLANG_PATH:-} || $OSTYPE == darwin* ]] && return
    local pattern
    for pattern in /usr/{,local/}lib{,64}/{,'*/','llvm*/lib*/'}libclang{.so,'-[0-9]*.so'}'*'; do
        compgen -G "$pattern" >/dev/null && return
    done
    return 1
}

have cargo || ask_for "Rust" "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh"
have "${CXX:-c++}" || install_packages "a C++ compiler" "g++" "gcc-c++" "gcc"
have_libclang || install_packages "libclang" "libclang-dev" "clang-devel" "llvm"
