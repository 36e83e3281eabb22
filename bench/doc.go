// Bench measures Synod as its users meet it: as processes, through etcd's Go
// client, with default settings and fsync on. It prints Markdown.
//
//	go run .                  each engine, a lone member, the last release, etcd, and a server that does nothing
//	go run . -systems synod,etcd -workloads update,list -rounds 3 -charts /tmp/charts
//	go run . -systems synod,release -workloads put-leader -rounds 9 -rest 0 -release main
//	go run . -systems synod -workloads put-leader -rounds 1 -rest 0 -cpuprofile /tmp/prof
//	go run . auth             puts and gets with authentication on, against none and against etcd
//	go run . scale            gigabytes, long runs, crowds, larger clusters and distant members
//	go run . scale -parts growth -values 4096 -sizes 100MB,1GB
//	go run . library          package synod, against hashicorp/raft on BoltDB and on raft-wal
//	go run . gears            package gear, against bare TCP and NATS
//	go run . ledger           appends and finality under each ordering, and verifying an export
//	go run . simulator        simulated time per processor time, on each engine
//	go run . models -charts /tmp/charts   simulations of the lock method and of a private miner
//
// Each subcommand is a package, and lists its flags with -h. Linux only.
package main
