package clustercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/member"
)

const (
	// changeAttempt is how long one request for a change waits, before the cluster
	// looks at the newcomers' progress and asks again.
	changeAttempt = 2 * time.Second
	changePause   = 250 * time.Millisecond
)

// A cluster is a connection to a cluster, and its members as last listed. It follows
// them as they change, since the endpoints that it was given may all be on their way out.
type cluster struct {
	flags    *kvclient.Flags
	client   *clientv3.Client
	members  memberList
	progress io.Writer
}

func openCluster(cmd *cobra.Command, flags *kvclient.Flags) (*cluster, error) {
	client, err := flags.Open(cmd.Context())
	if err != nil {
		return nil, err
	}
	c := &cluster{flags: flags, client: client, progress: cmd.ErrOrStderr()}
	var options []clientv3.OpOption
	if cmd.Name() == "list" {
		options = append(options, clientv3.WithSerializable()) // it should work without a leader
	}
	if err := c.refresh(cmd.Context(), options...); err != nil {
		kvclient.HangUp(client)
		return nil, err
	}
	return c, nil
}

func (c *cluster) refresh(ctx context.Context, options ...clientv3.OpOption) error {
	ctx, cancel := context.WithTimeout(ctx, c.flags.CommandTimeout)
	defer cancel()
	list, err := c.client.MemberList(ctx, options...)
	if err != nil {
		return c.flags.Explain(err)
	}
	c.members = nil
	for _, m := range list.Members {
		peerURL := strings.Join(m.PeerURLs, ",")
		_, addr, _ := strings.Cut(peerURL, "://")
		c.members = append(c.members, listedMember{
			ID: strconv.FormatUint(m.ID, 16), id: m.ID, Name: cmp.Or(m.Name, addr), Learner: m.IsLearner,
			PeerURL: peerURL, ClientURLs: append([]string{}, m.ClientURLs...),
		})
	}
	slices.SortFunc(c.members, func(a, b listedMember) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// followMembers adds the members' own endpoints to those that were given.
func (c *cluster) followMembers() {
	endpoints := slices.Clone(c.flags.Endpoints)
	for _, m := range c.members {
		for _, raw := range m.ClientURLs {
			if p, ok := c.flags.Follow(raw); ok && p.Secure == c.flags.Secure() {
				endpoints = append(endpoints, p.Endpoint())
			}
		}
	}
	if endpoints = slices.Compact(slices.Sorted(slices.Values(endpoints))); !slices.Equal(endpoints, c.client.Endpoints()) {
		c.client.SetEndpoints(endpoints...)
	}
}

// find returns the member with a name, or else an id.
func (c *cluster) find(name string) (listedMember, error) {
	names := lists.Map(c.members, func(m listedMember) string { return m.Name })
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(c.members, func(m listedMember) bool { return m.ID == name })
	}
	if i < 0 {
		return listedMember{}, fmt.Errorf("no member is called %q; there are %s", name, strings.Join(names, ", "))
	}
	return c.members[i], nil
}

func (c *cluster) resolve(args ...string) (names []string, err error) {
	for _, arg := range args {
		m, err := c.find(arg)
		if err != nil {
			return nil, err
		}
		names = append(names, m.Name)
	}
	return names, nil
}

func (c *cluster) votes(name string) bool {
	m, err := c.find(name)
	return err == nil && !m.Learner
}

// replace makes a change that has to wait for its newcomers.
func (c *cluster) replace(ctx context.Context, change admin.Change, wait time.Duration) error {
	if wait <= 0 {
		return command.Usagef("--wait must be above zero")
	}
	trial := change
	trial.DryRun = true
	if err := c.change(ctx, trial, c.flags.CommandTimeout); err != nil {
		return err
	}
	placed := slices.Concat(change.Voters, change.Learners)
	if err := c.change(ctx, admin.Change{Learners: c.members.strangers(placed)}, c.flags.CommandTimeout); err != nil {
		return err
	}
	c.sayHowToStart(placed)
	return c.change(ctx, change, wait)
}

// sayHowToStart gives the flags for those of the peers that have not run.
func (c *cluster) sayHowToStart(peers []admin.Peer) {
	initial := lists.Map(c.members, func(m listedMember) string { return m.Name + "=" + m.PeerURL })
	for _, p := range peers {
		if m, err := c.find(p.Name); err == nil && m.unstarted() {
			c.say("Start %s with an empty data directory, the others' engine, token and TLS flags, its own listen URLs, and:", m.Name)
			c.say("  %s", shellquote.Join("--name", m.Name, "--initial-cluster-state", "existing", "--initial-cluster", strings.Join(initial, ",")))
		}
	}
}

func (c *cluster) say(format string, args ...any) {
	_, _ = fmt.Fprintln(c.progress, command.Escape(fmt.Sprintf(format, args...))) // progress is not worth failing for
}

// change asks for a change until it is made or refused, and lists the members again.
func (c *cluster) change(ctx context.Context, change admin.Change, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for awaited := ""; ; {
		if made, err := c.attempt(waiting, change); err != nil {
			return err
		} else if made {
			return c.listAfter(ctx, change)
		}
		if now := c.awaited(waiting, change); waiting.Err() != nil {
			return fmt.Errorf("gave up waiting for %s; the change is made whole or not at all, and it is safe to run this again",
				cmp.Or(awaited, "the cluster"))
		} else if now != awaited && now != "" {
			awaited = now
			c.say("Waiting for %s", awaited)
		}
	}
}

// attempt asks once, or pauses if that would be in vain. It does not ask before each new
// voter has said where it serves, as none of the old ones may be left to give the answer.
func (c *cluster) attempt(ctx context.Context, change admin.Change) (made bool, err error) {
	unheard := func(p admin.Peer) bool {
		m, _ := c.find(p.Name)
		return m.unstarted()
	}
	if change.DryRun || !slices.ContainsFunc(change.Voters, unheard) {
		c.followMembers()
		asking, cancel := context.WithTimeout(ctx, changeAttempt)
		defer cancel()
		err := admin.ChangeMembers(asking, c.client.ActiveConnection(), change)
		if err == nil {
			return true, nil
		} else if !slices.Contains([]codes.Code{codes.DeadlineExceeded, codes.Canceled, codes.Unavailable}, status.Code(err)) {
			return false, c.flags.Explain(err)
		}
	}
	select {
	case <-time.After(changePause):
	case <-ctx.Done():
	}
	return false, nil
}

func (c *cluster) listAfter(ctx context.Context, change admin.Change) error {
	if err := c.refresh(ctx); err != nil && !change.DryRun {
		return fmt.Errorf("the change is made, but the members could not be listed afterwards: %w", err)
	}
	return nil
}

// awaited describes the new voters, which a change waits for.
func (c *cluster) awaited(ctx context.Context, change admin.Change) string {
	ctx, cancel := context.WithTimeout(ctx, changeAttempt)
	defer cancel()
	_, own, err := admin.AskStatus(ctx, c.client.ActiveConnection())
	if errors.Join(err, c.refresh(ctx)) != nil {
		return "an answer from the cluster"
	}
	var awaited []string
	for _, m := range own.Members {
		switch {
		case c.votes(m.Name) || !hasPeer(change.Voters, m.Name):
		case m.State == member.StateUp:
			awaited = append(awaited, fmt.Sprintf("%s (%d slots behind)", m.Name, m.Lag))
		default:
			awaited = append(awaited, fmt.Sprintf("%s (%s)", m.Name, m.State))
		}
	}
	return strings.Join(awaited, ", ")
}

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

// unstarted reports whether m is a learner that has yet to say where it serves.
func (m listedMember) unstarted() bool { return m.Learner && len(m.ClientURLs) == 0 }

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
