//go:build !unix

package main

// abortOnCrash has no signal to end the program with.
func abortOnCrash() {}
