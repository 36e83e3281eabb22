// Package cluster runs real replicas in a simulated world, and checks them.
//
// The checkers stand outside the code that they check, at five places:
//
//	enginewatch.go   between a replica and its engine: agreement and log time
//	protocol.go      on the engine's records and messages: its own safety
//	                 properties, in a file for each, such as raftwatch.go
//	machinewatch.go  between a replica and its state machine: what is applied
//	memberwatch.go   between a replica and its host: its status, its logs and its end
//	                 (damage.go and second.go add what it owes for the state of its disk)
//	calls.go         between a replica and its callers: what they are told
//
// They run after every step, so a violation is found at the moment that it
// happens, and the first one ends the world. Verify adds the checks that need
// the whole run.
//
// History may also end otherwise. fork.go follows it through a rollback, legacy.go checks what a
// backup or a recovery holds, and successor.go goes on with the cluster that is restored from that.
//
//rules:class simulated
package cluster
