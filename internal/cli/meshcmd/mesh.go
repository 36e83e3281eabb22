package meshcmd

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/topologycmd"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/daemon"
	"github.com/synod/synod/internal/mesh/meshhost"
	"github.com/synod/synod/internal/mesh/meshio"
	"github.com/synod/synod/internal/topology/manager"
	"github.com/synod/synod/mesh"
)

// meshFlags are the arguments of a real node.
type meshFlags struct {
	wiring   meshWiring
	joining  joinFlags
	method   command.Choice
	interval time.Duration
	lock     mesh.LockOptions

	readings []string
	format   meshio.Format
	stdin    bool
	maxAge   time.Duration

	broker   brokerFlags
	metrics  string
	keyFile  string
	insecure bool
	logLevel slog.Level
}

// New returns the command mesh.
func New() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:     "mesh",
		Short:   "Let every sensor know the network's live average, with no server",
		Example: "  synod mesh run --topology line:2 --name 0 --reading temperature=18",
	}, "a command, such as run", newMeshRun())
}

func newMeshRun() *cobra.Command {
	f := meshFlags{method: command.OneOf(string(mesh.Tree), string(mesh.Flow), string(mesh.Lock))}
	cmd := &cobra.Command{
		Use:   "run --name NAME --topology TOPOLOGY",
		Short: "Run one node of a mesh",
		Long: `Run one node of a mesh, until it is interrupted. It talks only to its neighbours,
and prints the whole network's mean whenever that changes: on a terminal as a live
line, and otherwise as JSON Lines. A node with no reading is a relay.

` + topologycmd.Help + `
A node is found at its addr attribute. If no node has one, all are on this machine.
With --manager, the name and the neighbours come from "synod topology serve" instead.

A reading, a line of --stdin or a message of --mqtt-readings has one of these forms:
  21.5    temperature=21.5 humidity=40    {"temperature": 21.5}    #ff8000`,
		Example: `  synod mesh run --topology line:2 --name 0 --reading temperature=18 &
  synod mesh run --topology line:2 --name 1 --reading temperature=25

  synod mesh run --topology house.dot --name attic --key-file mesh.key \
      --mqtt mqtt://localhost --mqtt-readings attic/sensor --mqtt-results attic/mean

  synod mesh run --manager 127.0.0.1:7300 --reading temperature=18

  synod mesh run --method lock --name 0 --reading r=255,g=128,b=0 --neighbour 1=serial:/dev/ttyACM0`,
		Args: command.TakesNothing,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.check(cmd); err != nil {
				return err
			}
			return command.UnlessInterrupted(cmd.Context(), f.run(cmd))
		},
	}
	f.register(cmd)
	return cmd
}

func (f *meshFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	f.wiring.register(flags)
	f.joining.register(flags)
	flags.Var(&f.method, "method", "the averaging protocol, the same on all nodes")
	flags.DurationVar(&f.interval, "interval", 0, "the length of a round, the same on all nodes (default 100ms, or 250ms for lock)")

	flags.StringArrayVar(&f.readings, "reading", nil, "a first reading, as `NAME=VALUE`; may be repeated")
	flags.BoolVar(&f.stdin, "stdin", false, "take readings from the lines of standard input")
	flags.StringSliceVar(&f.format.Quantities, "quantity", nil, "take only the readings with these `names`; a single one also names bare numbers")
	flags.Float64Var(&f.format.Weight, "weight", 1, "the weight of this node's readings")
	flags.DurationVar(&f.maxAge, "max-age", meshio.DefaultMaxAge, "withdraw a live reading that is not renewed in this time; 0 for never")

	f.broker.register(flags)
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at `IP:PORT`")
	flags.StringVar(&f.keyFile, "key-file", "", "a `file` with a secret of 16 bytes or more, the same on all nodes")
	flags.BoolVar(&f.insecure, "insecure", false, "allow listening beyond loopback with no key, and a manager or a broker's password beyond it without TLS")

	flags.BoolVar(&f.lock.Original, "original", false, "run lock as first published: no lock timeout, and remainders dropped")
	flags.Uint8Var(&f.lock.Threshold, "threshold", 1, "under lock, the least difference that is worth an exchange")
	flags.DurationVar(&f.lock.Wait, "wait", 0, "under lock, the longest pause between exchanges (default 32 intervals, or less with more neighbours)")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
}

func (f *meshFlags) isLock() bool { return f.method.Value == string(mesh.Lock) }

// check finds the mistakes that package mesh cannot, as they are about flags.
func (f *meshFlags) check(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	// An unset variable in a script must not quietly turn something off, least of all the key.
	for _, name := range []string{
		"topology", "listen", "key-file", "metrics", "mqtt", "mqtt-results", "mqtt-password-file", "mqtt-cacert",
		"manager", "advertise", "token", "certs-dir", "cert-name",
	} {
		if given(name) && cmd.Flag(name).Value.String() == "" {
			return command.Usagef("--%s is empty", name)
		}
	}
	if slices.Contains(f.broker.readings, "") {
		return command.Usagef("--mqtt-readings is empty")
	}
	for _, name := range f.format.Quantities {
		if err := averaging.CheckQuantityName(name); err != nil {
			return command.Usagef("--quantity: %v", err)
		}
	}
	live := f.stdin || len(f.broker.readings) > 0
	least, most := averaging.MinWeight.Float(), averaging.MaxWeight.Float()
	switch {
	case !(f.format.Weight >= least && f.format.Weight <= most):
		return command.Usagef("--weight must be from %v to %v; a node with no reading counts for nothing", averaging.MinWeight, averaging.MaxWeight)
	case given("max-age") && (f.maxAge < 0 || !live):
		return command.Usagef("--max-age must not be negative, and is for --stdin and --mqtt-readings")
	case !f.isLock() && (given("original") || given("threshold") || given("wait")):
		return command.Usagef("--original, --threshold and --wait are for --method lock")
	case f.isLock() && live:
		return command.Usagef("lock averages starting values only; give --reading, or follow live readings with --method tree")
	case f.lock.Threshold == 0:
		return command.Usagef("--threshold must be from 1 to 255")
	}
	return f.checkJoining(cmd)
}

func (f *meshFlags) config(logger *slog.Logger) (cfg mesh.Config, err error) {
	cfg = mesh.Config{
		Name: f.wiring.name, Method: mesh.Method(f.method.Value), Interval: f.interval, Insecure: f.insecure, Logger: logger,
	}
	if f.isLock() {
		cfg.Lock = f.lock
	}
	if cfg.Readings, err = f.firstReadings(); err != nil {
		return cfg, err
	}
	if f.keyFile != "" {
		if cfg.Key, err = mesh.ReadKey(f.keyFile); err != nil {
			return cfg, err
		}
	}
	err = f.wiring.resolve(&cfg)
	return cfg, err
}

func (f *meshFlags) firstReadings() (readings []mesh.Reading, err error) {
	for _, text := range f.readings {
		format := f.format
		if strings.ContainsAny(text, "=#{") {
			format.Quantities = nil // what is named on the command line is meant
		}
		update, err := format.Parse(text)
		if err != nil {
			return nil, command.Usagef("--reading: %v", err)
		}
		if len(update.Set) == 0 || len(update.Withdraw) > 0 {
			return nil, command.Usagef("--reading %.40q lacks a value; a relay needs no --reading", text)
		}
		readings = append(readings, update.Set...)
	}
	return readings, nil
}

func (f *meshFlags) run(cmd *cobra.Command) (err error) {
	screen, method, j := newMeshScreen(cmd), mesh.Method(f.method.Value), f.joining
	defer screen.close()
	logger := slog.New(slog.NewTextHandler(screen, &slog.HandlerOptions{Level: f.logLevel}))
	cfg := daemon.Config{
		Manager: manager.Config{Manager: j.manager, Addr: j.advertise, Token: j.token, Insecure: f.insecure},
		Format:  f.format, MaxAge: f.maxAge,
		Show: func(node string, e mesh.Estimate) error {
			return screen.show(newMeshResult(node, method, e, time.Now()))
		},
		Encode: func(node string, e mesh.Estimate) ([]byte, error) {
			var line bytes.Buffer
			err := command.WriteJSON(&line, newMeshResult(node, method, e, time.Now()))
			return bytes.TrimSpace(line.Bytes()), err
		},
	}
	if f.stdin {
		cfg.Stdin = cmd.InOrStdin()
	}
	if cfg.Broker, err = f.broker.config(f.insecure); err != nil {
		return err
	}
	if cfg.Metrics, err = f.metricsAddress(); err != nil {
		return err
	}
	if cfg.Node, err = f.config(logger); err != nil {
		return err
	}
	if cfg.Manager.TLS, err = topologycmd.ManagerTLS(j.certsDir, cmp.Or(j.certName, cfg.Node.Name), "", logger); err != nil {
		return err
	}
	return f.explain(daemon.Run(cmd.Context(), cfg))
}

// explain puts a failure to start in terms of the command line.
func (f *meshFlags) explain(err error) error {
	switch {
	case errors.Is(err, mesh.ErrExposed) && f.isLock():
		return command.Usagef("%v; lock cannot use a key, so pass --insecure if the network is trusted", err)
	case errors.Is(err, mesh.ErrExposed):
		return command.Usagef("%v; give --key-file, or --insecure", err)
	case errors.Is(err, manager.ErrExposed):
		return command.Usagef("%v; give --certs-dir, or --insecure", err)
	case errors.Is(err, mesh.ErrConfig), errors.Is(err, mesh.ErrReading):
		return command.Usagef("%v", err)
	}
	return err
}

func (f *meshFlags) metricsAddress() (*net.TCPAddr, error) {
	if f.metrics == "" {
		return nil, nil
	}
	addr, err := meshhost.ParseListen(f.metrics)
	if err != nil {
		return nil, command.Usagef("--metrics %q %v", f.metrics, err)
	}
	if !addr.Addr().IsLoopback() && !f.insecure {
		return nil, command.Usagef("anyone who can reach %s could read the metrics, which no key protects; pass --insecure to allow that", f.metrics)
	}
	return net.TCPAddrFromAddrPort(addr), nil
}
