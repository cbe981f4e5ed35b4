# PKG narrows test, lint and vet. RACE=1 turns on the race detector.
# TESTFLAGS goes to `go test`, SERVERFLAGS to internal/cmd/withservers.
PKG ?= ./...
WITHSERVERS = go run ./internal/cmd/withservers $(SERVERFLAGS)

LINT_VERSION := 2.12.2
LINT_DIR := $(CURDIR)/.tools/golangci-lint-$(LINT_VERSION)
LINT := "$(LINT_DIR)/bin/golangci-lint"

# bench/ is a module of its own, which ./... does not reach.
BENCH := $(if $(filter ./...,$(PKG)),$(wildcard bench/go.mod))

.PHONY: test lint lint-tool vet gen demo bench bench-test chaos

# Tests mostly wait for a server, so more run at once than there are cores.
test:
	@$(WITHSERVERS) -- go test $(if $(filter 1,$(RACE)),-race) -timeout 15m -parallel 4 $(TESTFLAGS) $(PKG)

vet:
	go vet $(PKG)
	$(if $(BENCH),go -C bench vet ./...)

lint: lint-tool
	$(LINT) run $(PKG)
	$(if $(BENCH),cd bench && $(LINT) run ./...)

# conda-forge's build takes seconds to install, and compiling takes minutes.
lint-tool:
	@if [ -x $(LINT) ]; then :; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -y -q -p "$(LINT_DIR)" --override-channels -c conda-forge golangci-lint=$(LINT_VERSION); \
	else \
		GOBIN="$(LINT_DIR)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION); \
	fi

gen:
	$(WITHSERVERS) -only postgres,mysql -- sh -c 'go run ./internal/cmd/gen && \
		JETOUTBOX_TEST_REQUIRE=1 go test -count=1 ./examples/shop/schema -update'

# DB is a SQLite file, or a postgres:// or mysql:// URL.
demo:
	go run ./examples/shop $(if $(DB),-db '$(DB)')

# DBS narrows the databases, and BENCHFLAGS goes to the benchmark. Its servers
# are always its own, since those of tests do not sync their commits.
DBS ?= postgres,mysql,sqlite
bench:
	env -u JETOUTBOX_TEST_POSTGRES -u JETOUTBOX_TEST_MYSQL -u JETOUTBOX_TEST_REDIS \
		$(WITHSERVERS) -durable -only $(DBS),redis,rabbitmq -- go -C bench run . -db $(DBS) $(BENCHFLAGS)

# Every case at a tiny size, to keep the benchmark working. It saves no figures.
bench-test:
	$(WITHSERVERS) -only postgres,mysql,redis,rabbitmq -- go -C bench test $(TESTFLAGS) ./...

# The long fault run, on all databases side by side. CHAOSFLAGS='-chaos.db=mysql -run Promises' narrows it.
chaos:
	$(WITHSERVERS) -only redis -- go test -count=1 -v -timeout 90m -parallel 4 ./internal/chaos \
		-chaos.long -chaos.entries=1000000 -chaos.faults=200 $(CHAOSFLAGS)
