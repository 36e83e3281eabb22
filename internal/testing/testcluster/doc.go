// Package testcluster runs clusters of real server processes on loopback, for
// the compatibility tests and the benchmark.
//
// Synod and etcd take the same flags and answer the same calls, so one Cluster
// serves for both. A member keeps its ports, directory and command line for
// life: starting it again is what an operator's supervisor would do.
// A Network of proxies between Synod's members makes partitions, or distance.
//
// No child outlives the program that started it, even if that program is
// killed. This and the resource readings need Linux. The package does not
// import etcd's server; it builds it from the module that asks.
//
//rules:class free
package testcluster
