// Package rules checks the project's house rules, as ordinary tests. It has no
// code for other packages to use.
//
// Every package under internal declares itself pure, simulated or free, with a line
// such as "//rules:class pure" at the end of its package comment. Pure code
// gives the same effects for the same events, so it may not use a goroutine,
// channel, lock, clock, socket, file or global random source, depend on the order
// of a map, or import a package of this module that is not pure.
//
// A simulated run has to repeat from its seed, so the simulator obeys the same
// bans, and may import only itself and pure code. One of its files can opt out,
// say to run seeds in parallel, with a line that gives the reason:
//
//	//rules:nondeterministic each seed runs alone, and results are sorted
//
// The rules also keep gRPC and etcd out of the library's dependencies, and etcd's
// server and other consensus libraries out of go.mod.
//
// What users may rely on is listed in the directory api: the exported names, the
// commands with their flags, and the HTTP routes. A test holds the code to that, and
// allows a break only along with its entry in the changelog.
//
// The manual is held to the code too: its links resolve, the declarations that it
// names exist, and its snippets of Go compile.
//
// The bans see this module's source only. They cannot see inside a dependency, so
// a library that pure code imports has to be chosen with the same care.
//
//rules:class free
package rules
