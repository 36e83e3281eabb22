// Package datadir knows a member's data directory: what its files are called, whose they are,
// and how the small ones are encoded. The journal, snapshots and the archive have packages of their own.
//
//	files.go       names, and making a file durable under one
//	identity.go    whose directory this is
//	bootstrap.go   of which cluster, and its founders: the members that it began with
//	contents.go    what a boot finds there
//	quarantine.go  empty files that keep a member in quarantine
//	moved.go       the address that a member last ran at
//	seed.go        a restored state to start a cluster from; dating.go puts such clusters in order
//	aside.go       data that is kept for the operator alone
//
// Its functions that take a disk run in jobs. They decide nothing: the replica does.
//
//rules:class pure
package datadir
