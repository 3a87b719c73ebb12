# Each target first provides what it needs, through a script in scripts/. See docs/testing.md.

CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/amqp10
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VENV := $(CACHE)/venv/bin
MAVEN := mvn --batch-mode --no-transfer-progress --file interop/java
SETUPS := $(patsubst scripts/%.sh,%,$(wildcard scripts/setup-*.sh))

# A suite is a folder of interop/. Python's share one pytest run.
PYTHON_SUITES := core wire rabbitmq security operations peers cluster
TESTS := test-rust test-python test-azure test-js test-go test-java
LINTS := lint-rust lint-python lint-js lint-go lint-java lint-c lint-shell

.PHONY: build run dist test fuzz lint bench bench-scale bench-topics bench-sessions bench-streams bench-routing bench-tls bench-operations
.PHONY: bench-peers bench-cluster bench-binaries test-binary
.PHONY: $(SETUPS) $(TESTS) $(LINTS) $(PYTHON_SUITES:%=test-%)
# Cargo and pytest are parallel already, and package managers refuse to run twice at once.
.NOTPARALLEL:

build: setup-rocksdb
	cargo build --locked --release -p amqp10-node

run: build
	exec "$(TARGET)/release/amqp10" serve $(ARGS)

dist: setup-build
	@scripts/dist.sh

$(SETUPS):
	@scripts/$@.sh

setup-rocksdb setup-lint setup-fuzz: setup-build
setup-artemis: setup-java

# Tests

test: $(TESTS)

# The suites run the binary that AMQP10_BIN names, or else a dev-profile build.
TEST_ENV := AMQP10_BIN="$(abspath $(or $(AMQP10_BIN),$(TARGET)/debug/amqp10))"
TEST_ENV += RABBITMQ_PREFIX="$(CACHE)/rabbitmq"

test-binary: $(if $(AMQP10_BIN),,setup-rocksdb)
	$(if $(AMQP10_BIN),,cargo build --locked -p amqp10-node)

test-rust: setup-rocksdb test-binary
	$(TEST_ENV) cargo test --locked --workspace --all-features --no-fail-fast $(ARGS)

test-python: test-binary setup-python
	cd interop && $(TEST_ENV) "$(VENV)/pytest" -n 4 $(PYTHON_SUITES) $(ARGS)

$(PYTHON_SUITES:%=test-%): test-%: test-binary setup-python
	cd interop && $(TEST_ENV) "$(VENV)/pytest" -n 4 $* $(ARGS)

# A few checks need a real RabbitMQ.
test-python test-rabbitmq test-peers: setup-rabbitmq

# These mostly wait for locks and timers, so they get a run of their own, with more workers than cores.
test-azure: test-binary setup-python
	cd interop && $(TEST_ENV) "$(VENV)/pytest" -n 14 --dist worksteal azure $(ARGS)

test-js: test-binary setup-js setup-chromium
	cd interop/js && $(TEST_ENV) node --test $(ARGS) */*.test.js

# Go would otherwise reuse a result, since it cannot tell that the binary has changed.
test-go: test-binary setup-go
	cd interop/go && $(TEST_ENV) go test -count=1 ./... $(ARGS)

test-java: test-binary setup-java setup-python
	$(TEST_ENV) PROTON_PYTHON="$(VENV)/python" $(MAVEN) test $(ARGS)

fuzz: setup-rocksdb setup-fuzz
	scripts/fuzz.sh $(ARGS)

# Linters

lint: $(LINTS)

# RUSTDOCFLAGS replaces the generated linker flags, which `cargo doc` does not need.
lint-rust: setup-rocksdb setup-lint
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --all-features --no-deps

lint-python: setup-python
	cd interop && "$(VENV)/ruff" check && "$(VENV)/ruff" format --check && "$(VENV)/mypy"

lint-js: setup-js
	interop/js/node_modules/.bin/eslint --config interop/js/eslint.config.js --max-warnings 0 interop/js node/src/admin/console
	interop/js/node_modules/.bin/tsc --project interop/js

lint-go: setup-go
	cd interop/go && ! gofmt -d . 2>&1 | grep . && go vet ./...

# pom.xml turns on every compiler warning about our code, as an error.
lint-java: setup-java
	$(MAVEN) --quiet test-compile

lint-c: setup-build
	cc -fsyntax-only -Wall -Wextra -Werror tests/src/*.c tests/src/disk/*.c

lint-shell: setup-lint
	shellcheck --external-sources --source-path=SCRIPTDIR .ci/run scripts/*.sh interop/*.sh

# Benchmarks

BENCH_ENV := AMQP10_BIN="$(TARGET)/release/amqp10" LOAD_BIN="$(TARGET)/release/amqp10-load"

bench-binaries: build
	cargo build --locked --release -p amqp10-interop

bench: bench-binaries setup-python setup-rabbitmq setup-artemis setup-go
	cd interop/go && go build -o "$(TARGET)/release/go-load" ./load
	cd interop && $(BENCH_ENV) RABBITMQ_PREFIX="$(CACHE)/rabbitmq" ARTEMIS_PREFIX="$(CACHE)/artemis" \
		GO_LOAD_BIN="$(TARGET)/release/go-load" "$(VENV)/python" -m bench.compare $(ARGS)

PLAIN_BENCHES := scale topics sessions streams routing tls operations peers

$(PLAIN_BENCHES:%=bench-%): bench-%: bench-binaries setup-python
	cd interop && $(BENCH_ENV) "$(VENV)/python" -m bench.$* $(ARGS)

# Its clients that idle, stall or vanish are the wire suite's.
bench-scale: BENCH_ENV += PYTHONPATH=wire

# It starts its nodes with the cluster suite's fixture.
bench-cluster: bench-binaries setup-python setup-rabbitmq
	cd interop && $(BENCH_ENV) RABBITMQ_PREFIX="$(CACHE)/rabbitmq" PYTHONPATH=cluster:operations:peers \
		"$(VENV)/python" -m bench.cluster $(ARGS)
