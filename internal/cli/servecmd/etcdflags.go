package servecmd

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/launch"
)

// A flagGroup is some of etcd's flags that Synod lacks, all for one reason.
type flagGroup struct {
	reason string
	// These are lists with spaces. A switch needs no value. A name that begins
	// with * also goes by its experimental name.
	switches, valued string
	anyValue         bool // a switch takes more than true and false
	// refused marks flags whose loss would hurt. They pass only if they are
	// empty, or have one of the harmless values.
	refused  bool
	harmless string
}

var etcdFlags = []flagGroup{
	{reason: "snapshots and the log go by size; see --snapshot-after",
		valued: "snapshot-count *snapshot-catchup-entries max-snapshots max-wals"},
	{reason: "the log is kept in --data-dir", valued: "wal-dir"},
	{reason: "every write is synced", switches: "unsafe-no-fsync"},
	{reason: "the store is in memory, which is not locked, and has no database file to tune",
		switches: "*memory-mlock experimental-txn-mode-write-with-shared-buffer experimental-stop-grpc-service-on-defrag",
		valued: "backend-batch-interval backend-batch-limit *backend-bbolt-freelist-type *compaction-batch-limit " +
			"*compaction-sleep-interval *bootstrap-defrag-threshold-megabytes"},
	{reason: "the members compare their whole states instead; see --corrupt-check-time",
		switches: "*compact-hash-check-enabled", valued: "*compact-hash-check-time"},
	{reason: "a lease always keeps its remaining time",
		switches: "experimental-enable-lease-checkpoint experimental-enable-lease-checkpoint-persist"},
	{reason: "elections have fixed rules", switches: "pre-vote initial-election-tick-advance"},
	{reason: "connections have fixed settings", switches: "socket-reuse-address",
		valued: "raft-read-timeout raft-write-timeout experimental-wait-cluster-ready-timeout"},
	{reason: "there is one logger, and one set of metrics", switches: "debug",
		valued: "logger log-package-levels metrics *warning-apply-duration *warning-unary-request-duration"},
	{reason: "there is no tracing", switches: "*enable-distributed-tracing",
		valued: "*distributed-tracing-address *distributed-tracing-service-name *distributed-tracing-instance-id *distributed-tracing-sampling-rate"},
	{reason: "there are no downgrades", valued: "*downgrade-check-time"},
	{reason: "there is no v2 API, and no proxy for it", switches: "enable-v2",
		valued: "v2-deprecation proxy-failure-wait proxy-refresh-interval proxy-dial-timeout proxy-write-timeout proxy-read-timeout"},
	{reason: "a member never dials its own client port", valued: "client-cert-file client-key-file"},
	{reason: "there is no proxy to fall back on", valued: "discovery-fallback discovery-proxy"},

	{refused: true, switches: "force-new-cluster", harmless: "false",
		reason: "to go on from one survivor, make a new data directory with synod snapshot recover"},
	{refused: true, valued: "discovery", reason: "there is no discovery by the v2 API; give --discovery-endpoints, --discovery-srv or --initial-cluster"},
	{refused: true, valued: "proxy", harmless: "off", reason: "there is no proxy mode; give clients the members' own URLs"},
}

// obsoleteFlags are only for the name etcd, since --config could be a slip for --config-file.
var obsoleteFlags = flagGroup{reason: "etcd ignores it too", anyValue: true,
	switches: "cluster-active-size cluster-remove-delay cluster-sync-interval config force max-result-buffer max-retry-attempts " +
		"peer-heartbeat-interval peer-election-timeout retry-interval snapshot v vv test.coverprofile test.outputdir"}

// A lackedFlag is the value of one of those flags.
type lackedFlag struct {
	group    *flagGroup
	isSwitch bool
	value    string
}

func (f *lackedFlag) Set(s string) error {
	if f.value = s; f.isSwitch && !f.group.anyValue {
		on, err := strconv.ParseBool(s)
		f.value = strconv.FormatBool(on)
		return err
	}
	return nil
}

func (f *lackedFlag) String() string { return f.value }

func (f *lackedFlag) Type() string {
	if f.isSwitch {
		return "bool"
	}
	return "string"
}

func registerEtcdFlags(flags *pflag.FlagSet) {
	for i := range etcdFlags {
		group := &etcdFlags[i]
		group.register(flags, group.switches, true)
		group.register(flags, group.valued, false)
	}
}

func (g *flagGroup) register(flags *pflag.FlagSet, list string, isSwitch bool) {
	for name := range strings.FieldsSeq(list) {
		names := []string{name}
		if short, both := strings.CutPrefix(name, "*"); both {
			names = []string{short, launch.Experimental + short}
		}
		for _, name := range names {
			flag := flags.VarPF(&lackedFlag{group: g, isSwitch: isSwitch}, name, "", g.reason)
			if flag.Hidden = true; isSwitch {
				flag.NoOptDefVal = "true"
			}
		}
	}
}

// refusal returns an error if a flag that was set must not be passed over. It
// leaves out the value, which may be a password.
func refusal(flag *pflag.Flag) error {
	f, lacked := flag.Value.(*lackedFlag)
	if !lacked || !f.group.refused || f.value == "" || slices.Contains(strings.Fields(f.group.harmless), f.value) {
		return nil
	}
	return command.Usagef("--%s is refused: %s", flag.Name, f.group.reason)
}

func logInertFlags(flags *pflag.FlagSet, logger *slog.Logger) {
	flags.Visit(func(flag *pflag.Flag) {
		if f, lacked := flag.Value.(*lackedFlag); lacked && !f.group.refused {
			logger.Info("this flag of etcd's has no effect", "flag", "--"+flag.Name, "reason", f.group.reason)
		}
	})
}
