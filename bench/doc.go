// Bench measures Synod as its users meet it: as processes, through etcd's Go
// client, with default settings and fsync on. It prints Markdown.
//
//	go run .                  each engine, a lone member, the last release, etcd, and a server that does nothing
//	go run . -systems synod,etcd -workloads update,list -rounds 3 -charts /tmp/charts
//	go run . -systems synod -workloads put-leader -rounds 1 -rest 0 -cpuprofile /tmp/prof
//	go run . scale            gigabytes, long runs, crowds, larger clusters and distant members
//	go run . scale -parts growth -values 4096 -sizes 100MB,1GB
//	go run . library          package synod, against hashicorp/raft on BoltDB and on raft-wal
//	go run . gears            package gear, against bare TCP and NATS
//	go run . ledger           appends and finality under each ordering, and verifying an export
//	go run . simulator        simulated time per processor time, on each engine
//	go run . models -charts /tmp/charts   simulations of the lock method and of a private miner
//
// The parts of scale are:
//
//	growth     three members at each size: memory, restart, catch-up, snapshot, backup and calls
//	single     the same for one member, with 4 KiB values, up to 8 GB
//	gc         puts across a whole garbage collection at the last size, beside etcd
//	churn      memory and disk under ten minutes of overwrites and compaction
//	crowds     10,000 watchers, 10,000 leases and 2,000 connections, beside etcd
//	members    three, five and seven members, beside etcd
//	distance   a round trip of 20 ms between members, beside etcd
//
// Each subcommand lists its flags with -h.
//
// The servers and the load share one machine, whose speed drifts. So systems
// take turns, in an order that rotates, and ratios are taken within a round.
// The server that does nothing shows what gRPC and the client alone allow.
//
// The load is a closed loop: a caller sends again when it has its reply. A
// stall therefore delays one request per caller, and shows in the worst latency
// long before it shows in the p99. Any failed request fails the run. Linux only.
package main
