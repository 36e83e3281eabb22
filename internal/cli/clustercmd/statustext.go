package clustercmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/member"
)

// Text implements [command.Result].
func (all Reports) Text() string {
	rows := [][]string{{"ENDPOINT", "NAME", "ROLE", "LEADER", "TERM", "REVISION", "APPLIED", "SIZE"}}
	for _, r := range all {
		progress := "-\t-\t-\t-"
		if r.ID != "" {
			progress = fmt.Sprintf("%d\t%d\t%d\t%s", r.Term, r.Revision, r.Applied, humanize.IBytes(uint64(r.Size)))
		}
		rows = append(rows, []string{
			command.Printable(r.Endpoint), command.Printable(cmp.Or(r.Name, "-")), r.Role, command.Printable(cmp.Or(r.Leader, "-")), progress,
		})
	}
	text := command.Aligned(rows)
	if r, ok := all.bestPlaced(); ok {
		r.Members = all.withBuilds(r.Members)
		text += r.outlook()
	}
	for _, r := range all {
		text += r.suspicions()
	}
	return text
}

// bestPlaced returns the report that can tell most of the members: one that hears
// a quorum, and the leader's if it does.
func (all Reports) bestPlaced() (Report, bool) {
	informed := slices.DeleteFunc(slices.Clone(all), func(r Report) bool { return r.Tolerates == nil })
	if len(informed) == 0 {
		return Report{}, false
	}
	if i := slices.IndexFunc(informed, func(r Report) bool { return r.Role == "leader" && *r.Tolerates >= 0 }); i >= 0 {
		return informed[i], true
	}
	return slices.MaxFunc(informed, func(a, b Report) int { return cmp.Compare(*a.Tolerates, *b.Tolerates) }), true
}

// withBuilds completes a view with the builds that the other endpoints know of.
// A member of the first release knows none, and may well lead during an upgrade.
func (all Reports) withBuilds(view []member.Health) []member.Health {
	view = slices.Clone(view)
	for i := range view {
		if m := &view[i]; m.MaxClusterVersion == 0 {
			known := all.buildOf(m.Name)
			m.Build, m.MaxClusterVersion, m.HoldsVersion = known.Build, known.MaxClusterVersion, known.HoldsVersion
		}
	}
	return view
}

// buildOf prefers a member's own word to what another remembers of it.
func (all Reports) buildOf(name string) (known member.Health) {
	for _, r := range all {
		i := slices.IndexFunc(r.Members, func(m member.Health) bool { return m.Name == name })
		switch {
		case i < 0:
		case r.Name == name && r.Version == "":
			return member.Health{MaxClusterVersion: 1}
		case r.Name == name:
			return r.Members[i]
		case known.MaxClusterVersion == 0:
			known = r.Members[i]
		}
	}
	return known
}

func (r Report) outlook() string {
	rows, warnings := [][]string{{"MEMBER", "ROLE", "STATE", "LAG", "ROUND TRIP", "CLOCK", "BUILD"}}, ""
	for _, m := range r.Members {
		rows = append(rows, []string{command.Printable(m.Name), command.Printable(m.Role), command.Printable(m.State), measurements(m), command.Printable(m.Release())})
		if m.Skewed {
			warnings += fmt.Sprintf("Warning: the clocks of %s and %s differ by %v. The cluster does not mind, but logs and certificates do.\n",
				command.Printable(m.Name), command.Printable(r.Name), m.Skew.Abs().Round(time.Millisecond))
		}
	}
	return fmt.Sprintf("\nAs %s sees it:\n%s\n%s\n%s%s%s",
		command.Printable(r.Name), command.Aligned(rows), tolerance(*r.Tolerates), agreement(r.Compared), r.versioning(), warnings)
}

// versioning gives the cluster version, and who keeps it from rising.
func (r Report) versioning() string {
	var holders, older []string
	for _, m := range r.Members {
		switch {
		case m.MaxClusterVersion > r.ClusterVersion && m.HoldsVersion:
			holders = append(holders, command.Printable(m.Name))
		case m.MaxClusterVersion == r.ClusterVersion:
			older = append(older, command.Printable(m.Name))
		}
	}
	text := fmt.Sprintf("The cluster version is %d.", r.ClusterVersion)
	if len(holders) > 0 {
		text += fmt.Sprintf(" It is held by %s.", strings.Join(holders, ", "))
	}
	couldRise := slices.ContainsFunc(r.Members, func(m member.Health) bool { return m.MaxClusterVersion > r.ClusterVersion })
	if len(older) > 0 && couldRise {
		text += fmt.Sprintf(" It cannot rise before the upgrade of %s.", strings.Join(older, ", "))
	}
	return text + "\n"
}

func agreement(c *admin.Compared) string {
	switch {
	case c == nil:
		return ""
	case c.At.IsZero():
		return "The members' states have yet to be compared.\n"
	}
	return fmt.Sprintf("The members' states were last found equal at %s, at revision %d.\n", c.At.Format(time.RFC3339), c.Revision)
}

func measurements(m member.Health) string {
	const unit = 10 * time.Microsecond
	switch {
	case m.State != member.StateUp && m.State != "stalled":
		return "-\t-\t-"
	case m.SkewBound == 0:
		return fmt.Sprintf("%d\t-\t-", m.Lag)
	}
	sign := ""
	if m.Skew.Round(unit) > 0 {
		sign = "+"
	}
	return fmt.Sprintf("%d\t%v\t%s%v ±%v", m.Lag, m.RoundTrip.Round(unit), sign, m.Skew.Round(unit), (m.SkewBound + unit).Round(unit))
}

func tolerance(spare int) string {
	switch {
	case spare < 0:
		return fmt.Sprintf("There is no quorum: it needs %d more of the voters.", -spare)
	case spare == 0:
		return "The cluster cannot take another failure."
	}
	return fmt.Sprintf("The cluster can take %s.", command.CountOf(spare, "more failure"))
}

// suspicions leaves out a peer that has only been ahead, as any is of a laggard.
func (r Report) suspicions() (text string) {
	for _, s := range r.Suspects {
		if s.Forged > 0 {
			text += fmt.Sprintf("%s has had %d forged messages from %s\n", command.Printable(r.Name), s.Forged, command.Printable(s.Name))
		}
		if s.Equivocation != "" {
			text += fmt.Sprintf("%s has proof that %s equivocated: %s\n", command.Printable(r.Name), command.Printable(s.Name), command.Printable(s.Equivocation))
		}
	}
	return text
}
