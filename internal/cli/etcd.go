package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/synod/synod/internal/cli/servecmd"
)

// Run runs a whole command line, and returns the exit status. Under the name etcd,
// as by a link, the program takes etcd's place.
func Run(argv []string) int {
	quietGateway()
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == "etcd" {
		return mainAsEtcd(argv[1:])
	}
	return Main(argv[1:])
}

// mainAsEtcd ends as etcd does: with 2 for a line that does not parse, with 1 for any
// other failure, and after an orderly stop by the signal that asked for that.
func mainAsEtcd(args []string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, stopSignals...)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var received os.Signal
	go func() {
		received = <-signals
		signal.Stop(signals) // a second signal ends the program at once
		stop()
	}()

	cmd := servecmd.NewEtcd()
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(ctx)
	if syntax, ok := errors.AsType[servecmd.SyntaxError](err); ok {
		return report(cmd, syntax.UsageError)
	} else if err != nil {
		report(cmd, err)
		return exitFailed
	}
	if ctx.Err() != nil {
		raise(received)
	}
	return exitDone
}

// raise returns only if the signal cannot end the program, as when that is a container's first process.
func raise(sig os.Signal) {
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Pid != 1 && self.Signal(sig) == nil {
		time.Sleep(time.Second) // another thread may be the one to take it
	}
}
