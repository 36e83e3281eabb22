// Package cli is the synod command. Each family of commands has a package below it,
// and the tests that run the whole program are here.
//
// Every command keeps to the same rules. Results go to standard output, as text
// or with --json as JSON, and logs and errors to standard error. The exit status
// is 0 for done, 1 for failed and 2 for wrong usage. An error is one sentence that
// names the cause. Keys, values and whatever else a server says are escaped on
// their way out, so that they cannot drive a terminal.
//
// These packages hold flags and printing. What a command does is in the package that it is about.
//
//rules:class free
package cli
