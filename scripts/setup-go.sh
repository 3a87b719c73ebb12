#!/usr/bin/env bash
# Provides Go, which fetches the pinned modules of interop/go by itself.
source "$(dirname "$0")/common.sh"

have go || install_packages "Go" "golang-go" "golang" "go"
# From 1.21, which brought GOTOOLCHAIN, Go also fetches the toolchain that go.mod asks for.
if [[ -z $(go env GOTOOLCHAIN) ]]; then
    ask_for "Go 1.21 or later" "go install golang.org/dl/go1.25.0@latest && ~/go/bin/go1.25.0 download && export PATH=~/sdk/go1.25.0/bin:\$PATH"
fi
