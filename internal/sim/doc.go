// Package sim runs pure processes on virtual clocks, networks and disks.
//
// A [World] is a queue of events in virtual time and one seeded random source.
// It runs on one goroutine and reads nothing from outside, so a seed always
// gives the same run, and a second of it takes only as long as its events do.
//
// The world keeps the trace and the first violation, and knows nothing of what its
// processes do. The packages below it do:
//
//	simdisk   the virtual disk
//	cluster   replicas in a world, and the checkers that watch them
//	script    scripted scenarios on a cluster
//	fault     the catalogue of faults, and their schedules
//	search    random faults on a cluster, and the shrinking of a failure
//	storesim, ledgersim, gearsim    the workloads and checkers of each product
//	meshsim, locksim                the mesh, which runs in rounds and has no World
//
// A new fault goes in fault and search, and in script if scenarios need it. A new workload
// is a search.Workload, as storesim is. A checker of consensus goes in cluster, and one of
// a product goes beside the part of its workload that it judges.
//
// Code that blocks, such as the handler of a call, runs beside a process as a [Task].
//
// A job runs at one instant of the time that it takes, so jobs do not interleave
// with each other. A crash in the middle of one is the disk's doing.
//
//rules:class simulated
package sim
