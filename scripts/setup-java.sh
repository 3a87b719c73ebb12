#!/usr/bin/env bash
# Provides a JDK and Maven, which fetches the pinned libraries of interop/java by itself.
source "$(dirname "$0")/common.sh"

have javac || install_packages "a JDK" "default-jdk-headless" "java-latest-openjdk-devel" "openjdk"
have mvn || install_packages "Maven" "maven" "maven" "maven"
