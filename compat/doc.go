// Package compat tests the synod binary from outside: against etcd, with
// etcd's own clients, and under deaths, pauses, partitions and damaged files. It
// is a module of its own
// so that etcd's server stays out of Synod's dependencies.
//
//	go test -count=1 ./...                          everything
//	go test -count=1 . -engine paxos                all of it on one engine
//	go test -run Differential -seeds 100            a longer search
//	go test -run Differential -seed 17 -seeds 1     one sequence again
//	go test -run Differential -subject etcd         etcd against itself, to test the test
//	go test -run MixedFaults -seed 17 -rounds 10    other faults, and for longer
//	go test -run EtcdsModel -rounds 10              more histories for the model of etcd's robustness tests
//
// Go's test cache cannot see the sources of the binary under test, hence
// -count=1. The tests need Linux. The one of mixed faults also needs a C compiler,
// for the race detector, and the one of a full disk needs unshare(1) and user
// namespaces. normalise_test.go lists all that the differential test lets differ.
//
// The tests of upgrades build the last release from git's history.
//
// Below it, deploy tests the packages and manifests, and runs a control plane and
// Patroni. etcdsuites is a command that runs etcd's own test suites.
// kubernetes, which is yet another module, runs Kubernetes' storage suite.
package compat
