#!/usr/bin/env bash
# Provides the browser that the console's tests drive. They look for it as this does.
source "$(dirname "$0")/common.sh"

[[ ${CHROMIUM:-} ]] || have chromium || have chromium-browser || have google-chrome ||
    install_packages "Chromium" "chromium" "chromium" "chromium"
