package launch

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/cli/command"
)

const (
	electionFlag  = "election-timeout"
	heartbeatFlag = "heartbeat-interval"

	minElection, maxElection = 20 * time.Millisecond, time.Minute
	// beatsPerElection relates the two flags when only one is given.
	beatsPerElection = 5
	etcdsHeartbeat   = 100 * time.Millisecond
)

// timeoutFlags say how soon a silent leader is replaced.
type timeoutFlags struct {
	election, heartbeat command.Millis
	asEtcd              bool
}

func (f *timeoutFlags) register(flags *pflag.FlagSet) {
	f.election = command.Millis(250 * time.Millisecond)
	flags.Var(&f.election, electionFlag, "least silence from the leader before an election; if not given, at least five heartbeats")
	flags.Var(&f.heartbeat, heartbeatFlag, "time between heartbeats (default a fifth of the election timeout)")
}

func (f *timeoutFlags) takeEtcdsDefaults(flags *pflag.FlagSet) {
	f.election, f.asEtcd = command.Millis(time.Second), true
	flags.Lookup(electionFlag).DefValue = f.election.String()
	flags.Lookup(heartbeatFlag).Usage = "time between heartbeats (default 100ms, and at most a fifth of the election timeout)"
}

func (f *timeoutFlags) apply(flags *pflag.FlagSet, cfg *synod.Config) error {
	election, heartbeat := time.Duration(f.election), time.Duration(f.heartbeat)
	if !flags.Changed(electionFlag) {
		election = max(election, min(beatsPerElection*heartbeat, maxElection))
	}
	if f.asEtcd {
		election = max(election, minElection) // etcd goes down to 5 ms
		if heartbeat == 0 {
			heartbeat = min(etcdsHeartbeat, election/beatsPerElection)
		}
	}
	switch {
	case election < minElection:
		return command.Usagef("--election-timeout is %v, and must be at least %v", election, minElection)
	case heartbeat > election/2:
		return command.Usagef("--heartbeat-interval is %v, and must be at most half of --election-timeout, which is %v", heartbeat, election)
	}
	cfg.ElectionTimeout, cfg.HeartbeatInterval = election, heartbeat
	return nil
}
