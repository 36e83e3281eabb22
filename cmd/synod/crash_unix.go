//go:build unix

package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// abortOnCrash has a panic or a fatal error end the program by SIGABRT. Go would exit
// with 2, which here means wrong usage, and tells a supervisor that a restart is no use.
func abortOnCrash() {
	debug.SetTraceback("crash")
	if os.Getenv("GOTRACEBACK") != "crash" {
		// A core would hold all data and private keys, and delay the restart.
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) // lowering a limit is always allowed
	}
}
