#!/usr/bin/env bash
# Provides the Apache Artemis that the benchmark compares the node with.
source "$(dirname "$0")/common.sh"

# Artemis's faster journal needs libaio.so.1. Without it the benchmark still runs, and says so.
if [[ $(PATH=$PATH:/sbin ldconfig -p) != *libaio.so.1* ]]; then
    (install_packages "libaio" "libaio-dev" "libaio" "libaio") || say "Artemis will use its NIO journal."
fi

pom=interop/bench/artemis.pom.xml prefix=$cache/artemis
cmp --silent "$pom" "$prefix/pom.xml" && exit

say "Installing Apache Artemis from Maven Central"
rm -rf "$prefix"
mkdir -p "$prefix/archive"
mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies dependency:copy -DoutputDirectory="$prefix/server"
tar --extract --file "$prefix/server/archive.tar.gz" --directory "$prefix/archive" --strip-components 1
rm "$prefix/server/archive.tar.gz"
cp "$prefix"/archive/lib/log4j-*.jar "$prefix/server"
# Last, so that an interrupted attempt starts again.
cp "$pom" "$prefix/pom.xml"
