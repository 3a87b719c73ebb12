#!/usr/bin/env bash
# Provides Node.js and the pinned packages of interop/js.
source "$(dirname "$0")/common.sh"

{ have node && have npm; } || install_packages "Node.js" "nodejs npm" "nodejs npm" "node"
cd interop/js
installed=node_modules/.installed-lock.json
if ! cmp -s package-lock.json "$installed"; then
    npm ci --no-audit --no-fund
    cp package-lock.json "$installed"
fi
