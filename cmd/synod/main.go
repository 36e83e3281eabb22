// Synod runs a replicated coordination store that etcd's clients can use, and is
// a client of one. Run "synod --help" for its commands.
package main

import (
	"os"

	"github.com/synod/synod/internal/cli"
)

func main() {
	abortOnCrash()
	os.Exit(cli.Main(os.Args[1:]))
}
