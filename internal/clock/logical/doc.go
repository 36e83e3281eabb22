// Package logical orders events without a physical clock.
//
// One event happened before another if a chain of messages, and of steps on one
// host, leads from the first to the second (Lamport, 1978). A [Vector] has a number
// for each host, and is below another exactly when its event happened before the
// other's (Fidge and Mattern, 1988).
//
// A host ticks for each of its events, sends its clock with each message, and merges
// the clock of a message before it ticks for the receipt.
//
// Once a vector has met all its hosts, ticking, merging, encoding and decoding
// allocate nothing. Hosts are never forgotten. A host that restarts with an empty
// clock has to take a new name, or its events would be counted twice.
//
//rules:class pure
package logical
