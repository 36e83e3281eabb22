// Package datadir knows a member's data directory: what its files are called, whose they are,
// and how the small ones are encoded. The journal, snapshots, the archive and a durable machine's results have
// packages of their own.
//
//	files.go       names, making a file durable under one, and the empty files of a quarantine
//	doubts.go      the one of those whose name has the grounds on which a machine doubts its member
//	identity.go    whose directory this is, and the address that it last ran at
//	bootstrap.go   of which cluster, and its founders: the members that it began with
//	contents.go    what a boot finds there
//	usage.go       how much of the disk it takes
//	first.go       a configured state to start a cluster from
//	seed.go        a restored state to start a cluster from, and the date that puts such clusters in order
//	aside.go       data that is kept for the operator alone
//
// Its functions that take a disk run in jobs. They decide nothing: the replica does.
//
//rules:class pure
package datadir
