// Package fault is the catalogue of what the simulator does to a system, and what
// every search needs to schedule those faults and to heal them.
//
// A kind has one name and one group, wherever it is used. What it does depends on
// the victim, so search, gearsim and ledgersim each have a table that gives some of
// the kinds a meaning. Seeds draw from a table in its order, so a change to a table
// changes the run of every seed.
//
//rules:class simulated
package fault
