package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/synod/synod/bench/auth"
	"github.com/synod/synod/bench/compare"
	"github.com/synod/synod/bench/gears"
	"github.com/synod/synod/bench/internal/rig"
	"github.com/synod/synod/bench/ledger"
	"github.com/synod/synod/bench/library"
	"github.com/synod/synod/bench/scale"
	"github.com/synod/synod/bench/simulator"
)

var subcommands = map[string]func(ctx context.Context, args []string) error{
	"auth": auth.Run, "scale": scale.Run, "library": library.Run, "gears": gears.Run, "ledger": ledger.Run,
	"simulator": simulator.Speed, "models": simulator.Models, rig.Nothing: compare.ServeNothing,
}

func main() {
	log.SetFlags(0)
	log.SetOutput(os.Stderr) // a dependency of raft-wal has taken it over
	// The callers share the cores with the servers. With its tiny heap the load
	// would spend a tenth of the machine collecting, whichever system it drives.
	debug.SetGCPercent(1000)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && subcommands[args[0]] != nil {
		return subcommands[args[0]](ctx, args[1:])
	}
	return compare.Run(ctx, args)
}
