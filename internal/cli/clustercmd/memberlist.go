package clustercmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/kv/admin"
)

type memberList []listedMember

type listedMember struct {
	ID string `json:"id"`
	// Name is the address, for a member that was added without one and has not started.
	Name       string   `json:"name"`
	Learner    bool     `json:"learner"`
	PeerURL    string   `json:"peer_url"`
	ClientURLs []string `json:"client_urls"`

	id uint64
}

func (l memberList) Text() string {
	rows := [][]string{{"ID", "NAME", "ROLE", "PEER URL", "CLIENT URLS"}}
	for _, m := range l {
		role := "voter"
		if m.Learner {
			role = "learner"
		}
		rows = append(rows, []string{
			m.ID, command.Printable(m.Name), role, command.Printable(m.PeerURL), command.Printable(cmp.Or(strings.Join(m.ClientURLs, ","), "-")),
		})
	}
	return command.Aligned(rows)
}

// strangers returns the peers that are not listed as they are given. Only those may be
// made learners in passing: a voter is listed as a learner while it resyncs.
func (l memberList) strangers(peers []admin.Peer) []admin.Peer {
	return slices.DeleteFunc(slices.Clone(peers), func(p admin.Peer) bool {
		return slices.ContainsFunc(l, func(m listedMember) bool { return m.Name == p.Name && (p.URL == "" || p.URL == m.PeerURL) })
	})
}
