// Command mutants measures the simulator and the tests by bugs that nobody chose. It lists every
// mechanical mutation of the engines, the replica, the journal and the store, draws a uniform
// sample, and reports what kills each mutant. From the root of the module:
//
//	make mutants                                       300 mutants, from a fresh seed
//	make mutants MUTANTFLAGS="-seed 7 -n 50 ./internal/consensus/journal"
//	make mutants MUTANTFLAGS="-again bin/mutants-TIME.json"   the survivors of that report
//	make mutants MUTANTFLAGS="-only 1f0c9a2e"          one mutant, by its id in a report
//
// # Operators
//
//   - drop-operand: an operand of && counts as true, or one of || as false
//   - drop-guard: the body of an if with no else never runs, if it ends by leaving, or else always runs
//   - flip: the condition of an if, a for or a case is negated
//   - bound: < and <= change places, as do > and >=, and x+1 or x-1 becomes x
//   - remove-call: a call that is a statement is not made, nor is one that returns only an error
//
// A dropped condition is still evaluated, for its side effects. A panic and the making of an error
// are not removed as calls, since the guard before them is dropped. Nothing else is spared, so a
// log line or a counter is a mutant like any other. A mutant is named by its file, function,
// operator and text, and keeps its id when lines move.
//
// # Method
//
// The whole sample is compiled once, as an overlay in which each mutant is behind a switch of
// package probe (mutant schemata). A trial is one process: a seed of "synod sim store", a script,
// or one test of the mutated packages or of the simulator's scenarios. The baseline runs each
// trial with no mutant on, and counts how often each mutant is reached, and how often it would
// differ. A trial that fails then is reported, and kills nothing.
//
// A mutant then meets only the trials in which it would differ, until one kills it: first the seeds
// in which it would differ most often, up to -tries, then all the scripts, then all the tests.
// Trials are limited in CPU time and memory, so a verdict does not depend on the machine's load.
// Only Linux enforces both limits. The tests of other packages, such as those that use real sockets
// and clocks, are not tried.
//
// # Verdicts
//
//   - killed: by a checker or an assertion, or else by a panic, a hang or the limit on memory
//   - changed: it survived, although it changed the digest of a run
//   - silent: it survived, and took another path or left out a call, but changed no digest
//   - same: it was reached, and never gave another value
//   - unreached: no trial reached it
//   - untried: the command was interrupted, or a trial was ended from outside
//
// The score is the share killed of those that are known to change behaviour, which are the killed
// and the changed. A digest covers a run's frames, timing and answers, but not its logs, counters
// or files, and scripts and tests have none. A silent mutant may therefore be a bug too, and the
// report also gives the score with all of them counted as survivors.
//
// # Why not Gremlins
//
// Gremlins (v0.6.0) only exchanges one token for another, so it drops no condition and removes no
// call. It also runs "go test" anew for each mutant, under a limit of wall time, which would take
// hours here and would not say which seed or property did the killing.
//
//rules:class free
package main
