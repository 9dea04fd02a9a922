# The end-to-end tests build what they run, which go test's cache cannot see: hence -count=1.
# They mostly wait for their targets, so more of them can run than there are cores.
TESTFLAGS ?= -race -count=1 -parallel=4 -timeout=60m
FUZZTIME  ?= 10s
# Property tests are repeatable; another seed tries other cases.
export RAPID_SEED ?= 1
export RAPID_NOFAILFILE ?= true

# For example: make bench SUITES=dump BENCHFLAGS='-scale 0.01 -runs 3'
SUITES     ?=
BENCHFLAGS ?=

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

# For a short run: make stress STRESSFLAGS='-dumps 500 -kills 20 -soak 3m'
# For one test: make stress STRESSFLAGS='-run InAJVM/jdk25/zgc'
STRESSFLAGS ?=

.PHONY: dist stress generate build demo test test-arm64 lint fuzz bench install

# Without cgo the binary is static, so it can be copied to any host or container.
build:
	CGO_ENABLED=0 go build -o bin/vtdiag ./cmd/vtdiag

install:
	CGO_ENABLED=0 go install ./cmd/vtdiag

dist:
	rm -rf dist
	packaging/dist dist $(PLATFORMS)

demo: build
	bin/vtdiag demo

test:
	go test $(TESTFLAGS) ./...
	go test -C bench $(TESTFLAGS) ./...
	go test -C dashboards/schema $(TESTFLAGS) ./...

# Runs the tests on an emulated arm64 machine. For one part: make test-arm64 PART=java
test-arm64:
	.ci/arm64 $(PART)

# Takes about half an hour. The soak bounds its own waits, however long it is.
stress:
	go test -tags stress -count=1 -timeout=0 -v ./stress $(STRESSFLAGS)

lint: bin/golangci-lint
	go vet -tags stress ./stress
	bin/golangci-lint run --build-tags stress ./...
	cd bench && ../bin/golangci-lint run ./...
	cd dashboards/schema && ../../bin/golangci-lint run ./...

# go test fuzzes one function of one package at a time.
fuzz:
	@set -e; packages=$$(go list ./...); \
	for package in $$packages; do \
		listing=$$(go test -list '^Fuzz' $$package); \
		for name in $$(echo "$$listing" | grep '^Fuzz'); do \
			echo "$$package $$name"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 10x $$package; \
		done; \
	done

bench:
	@go run -C bench . $(BENCHFLAGS) $(SUITES)

# The BPF objects are committed, so only this needs clang. They are clang 22's.
generate: bin/bpf2go
	PATH="$(CURDIR)/bin:$$PATH" BPF2GO_CC=clang-22 BPF2GO_STRIP=llvm-strip-22 go generate ./...

bin/bpf2go: tools/go.mod tools/go.sum
	go build -C tools -o ../$@ github.com/cilium/ebpf/cmd/bpf2go

bin/golangci-lint: tools/go.mod tools/go.sum
	go build -C tools -o ../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
