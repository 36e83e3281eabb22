// Package excused opts out of the bans, as only the simulator may.
package excused

//rules:nondeterministic this is the sample of a reason

func spawn(work func()) { go work() }
