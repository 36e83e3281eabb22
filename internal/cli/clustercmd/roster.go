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

	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/cli/netflags"
	"github.com/synod/synod/internal/kv/admin"
	"github.com/synod/synod/internal/kv/member"
)

const (
	// changeAttempt is how long one request for a change waits, before the roster
	// looks at the newcomers' progress and asks again.
	changeAttempt = 2 * time.Second
	changePause   = 250 * time.Millisecond
)

// A roster is a connection to a cluster, and its members as last listed. It follows
// them as they change, since the endpoints that it was given may all be on their way out.
type roster struct {
	flags    *kvclient.Flags
	client   *clientv3.Client
	members  memberList
	progress io.Writer
}

func openRoster(cmd *cobra.Command, flags *kvclient.Flags) (*roster, error) {
	client, err := flags.Open(cmd.Context())
	if err != nil {
		return nil, err
	}
	r := &roster{flags: flags, client: client, progress: cmd.ErrOrStderr()}
	var options []clientv3.OpOption
	if cmd.Name() == "list" {
		options = append(options, clientv3.WithSerializable()) // it should work without a leader
	}
	if err := r.refresh(cmd.Context(), options...); err != nil {
		kvclient.HangUp(client)
		return nil, err
	}
	return r, nil
}

func (r *roster) refresh(ctx context.Context, options ...clientv3.OpOption) error {
	ctx, cancel := context.WithTimeout(ctx, r.flags.CommandTimeout)
	defer cancel()
	list, err := r.client.MemberList(ctx, options...)
	if err != nil {
		return r.explain(err)
	}
	r.members = nil
	for _, m := range list.Members {
		peerURL := strings.Join(m.PeerURLs, ",")
		_, addr, _ := strings.Cut(peerURL, "://")
		r.members = append(r.members, listedMember{
			ID: strconv.FormatUint(m.ID, 16), id: m.ID, Name: cmp.Or(m.Name, addr), Learner: m.IsLearner,
			PeerURL: peerURL, ClientURLs: append([]string{}, m.ClientURLs...),
		})
	}
	slices.SortFunc(r.members, func(a, b listedMember) int { return cmp.Compare(a.Name, b.Name) })
	return nil
}

// followMembers adds the members' own endpoints to those that were given.
func (r *roster) followMembers() {
	endpoints := slices.Clone(r.flags.Endpoints)
	for _, m := range r.members {
		for _, raw := range m.ClientURLs {
			if p, err := netflags.ParseURL("endpoints", raw); err == nil && p.Secure == strings.HasPrefix(endpoints[0], netflags.Scheme(true)) {
				endpoints = append(endpoints, p.Endpoint())
			}
		}
	}
	if endpoints = slices.Compact(slices.Sorted(slices.Values(endpoints))); !slices.Equal(endpoints, r.client.Endpoints()) {
		r.client.SetEndpoints(endpoints...)
	}
}

// find returns the member with a name, or else an id.
func (r *roster) find(name string) (listedMember, error) {
	var names []string
	for _, m := range r.members {
		names = append(names, m.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(r.members, func(m listedMember) bool { return m.ID == name })
	}
	if i < 0 {
		return listedMember{}, fmt.Errorf("no member is called %q; there are %s", name, strings.Join(names, ", "))
	}
	return r.members[i], nil
}

func (r *roster) resolve(args ...string) (names []string, err error) {
	for _, arg := range args {
		m, err := r.find(arg)
		if err != nil {
			return nil, err
		}
		names = append(names, m.Name)
	}
	return names, nil
}

func (r *roster) votes(name string) bool {
	m, err := r.find(name)
	return err == nil && !m.Learner
}

// replace makes a change that has to wait for its newcomers.
func (r *roster) replace(ctx context.Context, change admin.Change, wait time.Duration) error {
	if wait <= 0 {
		return command.Usagef("--wait must be above zero")
	}
	trial := change
	trial.DryRun = true
	if err := r.change(ctx, trial, r.flags.CommandTimeout); err != nil {
		return err
	}
	placed := slices.Concat(change.Voters, change.Learners)
	if err := r.change(ctx, admin.Change{Learners: r.members.strangers(placed)}, r.flags.CommandTimeout); err != nil {
		return err
	}
	r.sayHowToStart(placed)
	return r.change(ctx, change, wait)
}

// sayHowToStart gives the flags for those of the peers that have not run.
func (r *roster) sayHowToStart(peers []admin.Peer) {
	var cluster []string
	for _, m := range r.members {
		cluster = append(cluster, m.Name+"="+m.PeerURL)
	}
	for _, p := range peers {
		if m, err := r.find(p.Name); err == nil && m.Learner && len(m.ClientURLs) == 0 {
			r.say("Start %s with an empty data directory, the others' engine, token and TLS flags, its own listen URLs, and:", m.Name)
			r.say("  %s", shellquote.Join("--name", m.Name, "--initial-cluster-state", "existing", "--initial-cluster", strings.Join(cluster, ",")))
		}
	}
}

func (r *roster) say(format string, args ...any) {
	_, _ = fmt.Fprintln(r.progress, command.Escape(fmt.Sprintf(format, args...))) // progress is not worth failing for
}

// change asks for a change until it is made or refused, and lists the members again.
func (r *roster) change(ctx context.Context, change admin.Change, wait time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for awaited := ""; ; {
		if made, err := r.attempt(waiting, change); err != nil {
			return err
		} else if made {
			return r.listAfter(ctx, change)
		}
		if now := r.awaited(waiting, change); waiting.Err() != nil {
			return fmt.Errorf("gave up waiting for %s; the change is made whole or not at all, and it is safe to run this again",
				cmp.Or(awaited, "the cluster"))
		} else if now != awaited && now != "" {
			awaited = now
			r.say("Waiting for %s", awaited)
		}
	}
}

// attempt asks once, or pauses if that would be in vain. It does not ask before each new
// voter has said where it serves, as none of the old ones may be left to give the answer.
func (r *roster) attempt(ctx context.Context, change admin.Change) (made bool, err error) {
	unheard := func(p admin.Peer) bool {
		m, _ := r.find(p.Name)
		return m.Learner && len(m.ClientURLs) == 0
	}
	if change.DryRun || !slices.ContainsFunc(change.Voters, unheard) {
		r.followMembers()
		asking, cancel := context.WithTimeout(ctx, changeAttempt)
		defer cancel()
		err := admin.ChangeMembers(asking, r.client.ActiveConnection(), change)
		if err == nil {
			return true, nil
		} else if !slices.Contains([]codes.Code{codes.DeadlineExceeded, codes.Canceled, codes.Unavailable}, status.Code(err)) {
			return false, r.explain(err)
		}
	}
	select {
	case <-time.After(changePause):
	case <-ctx.Done():
	}
	return false, nil
}

func (r *roster) listAfter(ctx context.Context, change admin.Change) error {
	if err := r.refresh(ctx); err != nil && !change.DryRun {
		return fmt.Errorf("the change is made, but the members could not be listed afterwards: %w", err)
	}
	return nil
}

// awaited describes the new voters, which a change waits for.
func (r *roster) awaited(ctx context.Context, change admin.Change) string {
	ctx, cancel := context.WithTimeout(ctx, changeAttempt)
	defer cancel()
	_, own, err := admin.AskStatus(ctx, r.client.ActiveConnection())
	if errors.Join(err, r.refresh(ctx)) != nil {
		return "an answer from the cluster"
	}
	var awaited []string
	for _, m := range own.Members {
		switch {
		case r.votes(m.Name) || !slices.ContainsFunc(change.Voters, func(p admin.Peer) bool { return p.Name == m.Name }):
		case m.State == member.StateUp:
			awaited = append(awaited, fmt.Sprintf("%s (%d slots behind)", m.Name, m.Lag))
		default:
			awaited = append(awaited, fmt.Sprintf("%s (%s)", m.Name, m.State))
		}
	}
	return strings.Join(awaited, ", ")
}

func (r *roster) explain(err error) error {
	return errors.New(strings.TrimPrefix(r.flags.Explain(err).Error(), "synod: "))
}
