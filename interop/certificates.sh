#!/usr/bin/env bash
# Fills a folder with a new certificate authority, and certificates that it signed, valid for a day:
#   ca.pem
#   node.pem, node.key                    for localhost and 127.0.0.1
#   client.pem, client.key, client.p12    for the user `billing`; the password of the last is `secret`
set -euo pipefail
mkdir -p "$1"
cd "$1"

# The empty configuration keeps out the extensions that the system's would add.
issue() {
    local file=$1 name=$2
    shift 2
    openssl req -config /dev/null -x509 -days 1 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \
        -subj "/CN=$name" -keyout "$file.key" -out "$file.pem" "$@"
}

issue ca "Test authority" -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign
issue node localhost -CA ca.pem -CAkey ca.key -addext extendedKeyUsage=serverAuth \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1
issue client billing -CA ca.pem -CAkey ca.key -addext extendedKeyUsage=clientAuth
openssl pkcs12 -export -in client.pem -inkey client.key -passout pass:secret -out client.p12
