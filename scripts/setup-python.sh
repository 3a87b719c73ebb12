#!/usr/bin/env bash
# Provides the virtual environment of the Python suites, the benchmarks and their linters.
source "$(dirname "$0")/common.sh"

venv="$cache/venv"
installed="$venv/installed-requirements.txt"
if cmp -s interop/requirements.txt "$installed" && [[ -x $venv/bin/python ]]; then
    exit
fi

have_python() {
    python3 - 2>/dev/null <<'EOF'
import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11)
assert os.path.exists(sysconfig.get_path("include") + "/Python.h")
EOF
}

if ! have_python; then
    install_packages "Python with venv and headers" "python3-venv python3-dev" "python3-devel" "python"
    have_python || { say "python3 on PATH must be 3.11 or later, with venv and headers." && exit 1; }
fi
# Qpid Proton is compiled when it is installed.
if ! { have cc && pkg-config --exists openssl libsasl2 2>/dev/null; }; then
    install_packages "what Qpid Proton compiles against" \
        "gcc libc6-dev pkg-config libssl-dev libsasl2-dev" \
        "gcc pkgconf openssl-devel cyrus-sasl-devel" \
        "pkgconf openssl"
fi
# It logs in through Cyrus SASL's plug-ins.
if [[ $(uname) == Linux && -z $(find /usr/lib /usr/lib64 -maxdepth 3 -name 'libscram.so*' 2>/dev/null) ]]; then
    install_packages "Cyrus SASL's mechanisms" "libsasl2-modules" "cyrus-sasl-plain cyrus-sasl-scram" "cyrus-sasl"
fi
[[ -x $venv/bin/python ]] || python3 -m venv --clear "$venv"
"$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r interop/requirements.txt
cp interop/requirements.txt "$installed"
