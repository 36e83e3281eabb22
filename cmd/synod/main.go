// Synod runs a replicated coordination store that etcd's clients can use, and is
// a client of one. Run "synod --help" for its commands. Under the name etcd it
// runs a member, as etcd would.
package main

import (
	"os"

	"github.com/synod/synod/internal/cli"
)

func main() {
	abortOnCrash()
	os.Exit(cli.Run(os.Args))
}
