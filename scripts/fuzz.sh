#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS] [TARGET...]. Runs each fuzz target in turn, and fails if any has a finding.
source "$(dirname "$0")/common.sh"

seconds=600 targets=()
for argument; do
    if [[ $argument =~ ^[0-9]+$ ]]; then seconds=$argument; else targets+=("$argument"); fi
done
((${#targets[@]})) || read -ra targets <<<"$(cargo fuzz list --fuzz-dir tests/fuzz | xargs)"
work=${CARGO_TARGET_DIR:-target}/fuzz

# The short strings of the given sources: their keys, keywords and operators.
words_in() {
    grep -rhoE --include='*.rs' --exclude='tests*' '"[][A-Za-z0-9_$&@.:/*%+<>=!|(),;-]{1,48}"' "$@" | sort -u
}

dictionary() {
    case $1 in
    codec | connection)
        printf '"\\x00\\x53\\x%02x"\n' {16..29} {35..52} {64..68} {112..120}
        words_in amqp10-codec/src/descriptor.rs
        ;;
    toml_config | azure_config | rabbitmq_definitions)
        words_in node/src/config node/src/dialect/rabbitmq/topology
        ;;
    *) words_in router/src/filter ;;
    esac
    printf '"%s"\n' 2147483648 4294967295 9223372036854775807 18446744073709551615 1e308 '{4294967295}'
}

# cargo-fuzz sets RUSTFLAGS, which overrides the path to RocksDB in .cargo/config.toml.
RUSTFLAGS=$(sed -n 's/^rustflags = \["-C", "\(.*\)"\]$/-C \1/p' .cargo/config.toml)
export RUSTFLAGS CARGO_PROFILE_DEV_DEBUG=false

failed=()
for target in "${targets[@]}"; do
    run=$work/runs/$target
    mkdir -p "$run/corpus"
    dictionary "$target" >"$run/dictionary"
    # The dev profile is optimised, and checks overflow. With no sanitizer, a stable compiler will do.
    FUZZ_CORPUS=$run/corpus cargo fuzz run --fuzz-dir tests/fuzz --target-dir "$work" --dev --sanitizer none \
        "$target" "$run/corpus" -- -dict="$run/dictionary" -artifact_prefix="$run/" \
        -max_total_time="$seconds" -max_len=4096 -timeout=10 -rss_limit_mb=1024 -malloc_limit_mb=256 ||
        failed+=("$target")
done
if ((${#failed[@]})); then
    say "Failed: ${failed[*]}. The inputs are in $work/runs."
    exit 1
fi
