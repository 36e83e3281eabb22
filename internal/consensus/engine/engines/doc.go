// Package engines is the one list of consensus engines. The library, the
// command, the simulator and the tests all choose from it by name.
//
// It holds what a chooser needs to know. What the simulator knows of an engine,
// to check it and to attack it, is in packages cluster and search.
//
//rules:class pure
package engines
