package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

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
	if len(args) > 0 {
		switch args[0] {
		case "scale":
			return scale(ctx, args[1:])
		case "gears":
			return gears(ctx, args[1:])
		case "library":
			return libraries(ctx, args[1:])
		case "ledger":
			return ledgers(ctx, args[1:])
		case "simulator":
			return simulator(ctx, args[1:])
		case "models":
			return models(ctx, args[1:])
		case nothingName:
			return serveNothing(ctx, args[1:])
		}
	}
	return compare(ctx, args)
}

// commonOptions are the flags that most subcommands take.
type commonOptions struct {
	dir        string
	profileDir string
	charts     charts
	valueSize  int
	callers    int
}

func (o *commonOptions) parse(flags *flag.FlagSet, args []string) error {
	flags.StringVar(&o.dir, "dir", os.TempDir(), "keep the data under this `directory`, which should be on a real disk")
	flags.StringVar(&o.profileDir, "cpuprofile", "", "write CPU profiles of Synod into this `directory`")
	o.charts.register(flags)
	flags.IntVar(&o.valueSize, "value", 256, "`bytes` in a value")
	flags.IntVar(&o.callers, "callers", 256, "concurrent callers")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; the usage is: bench [subcommand] [flags]", flags.Arg(0))
	}
	if o.valueSize < 1 || o.callers < 1 {
		return errors.New("-value and -callers must be positive")
	}
	return nil
}

// sleep waits for d, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// await polls until done says so or fails, or ctx ends.
func await(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// inScratch calls f with a new directory under parent, and then removes it.
func inScratch(parent string, f func(dir string) error) error {
	dir, err := os.MkdirTemp(parent, "synod-bench")
	if err != nil {
		return err
	}
	return errors.Join(f(dir), os.RemoveAll(dir))
}
