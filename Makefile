.PHONY: build test samples lint bench bench-auth bench-scale bench-library bench-gears bench-ledger bench-simulator bench-models compat screenshot dist ci soak mutants

build:
	go build -o bin/synod ./cmd/synod

test:
	go test ./...

# Records the samples of the formats that have not been released. It never touches a released one.
samples:
	SYNOD_RECORD_SAMPLES=1 go test -count=1 -run 'Samples$$' ./internal/...

lint:
	.ci/run lint

# The store against etcd, the library against hashicorp/raft, the ledger and the gears. With
# BENCHFLAGS, only the benchmark that they choose. With CHARTS=DIR, charts are drawn there.
charts = $(if $(CHARTS),-charts $(abspath $(CHARTS)))
bench:
	cd bench && go run . $(BENCHFLAGS) $(charts)
ifndef BENCHFLAGS
	$(MAKE) bench-library bench-ledger bench-gears
endif

# bench-gears needs nats-server.
bench-auth bench-scale bench-library bench-gears bench-ledger bench-simulator: bench-%:
	cd bench && go run . $* $(BENCHFLAGS) $(charts)

bench-models:
	cd bench && go run . models -charts $(abspath $(or $(CHARTS),docs/charts))

compat:
	cd compat && go test -count=1 ./...
	cd compat/kubernetes && go test -count=1 ./...

# Needs chromium. The README's picture is best taken on an idle machine.
screenshot:
	mkdir -p bin/shots
	cd compat && go test -count=1 -parallel 1 ./browser -shots $(CURDIR)/bin/shots
	cp bin/shots/failover-light-1280.png docs/dashboard.png

# make dist TARGETS="linux/amd64 darwin/arm64" VERSION=v1.2.3
TARGETS = linux/amd64 linux/arm64 linux/arm darwin/amd64 darwin/arm64
dist:
	deploy/dist.sh $(TARGETS)

ci:
	.ci/run

# The seconds for each of the six searches, and for each fuzz target.
SEARCH = 600
FUZZ = 60
soak:
	.ci/soak $(SEARCH) $(FUZZ)

# Reports what kills each of 300 random mutations. internal/sim/mutants/doc.go has examples of MUTANTFLAGS.
mutants:
	go run ./internal/sim/mutants $(MUTANTFLAGS)
