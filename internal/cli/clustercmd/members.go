package clustercmd

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/synod/synod/internal/base/endpoint"
	"github.com/synod/synod/internal/cli/command"
	"github.com/synod/synod/internal/cli/kvclient"
	"github.com/synod/synod/internal/kv/admin"
)

// NewMember returns the command member.
func NewMember() *cobra.Command {
	return command.Group(&cobra.Command{
		Use:     "member",
		Short:   "List and change the members of a cluster",
		Example: "  synod member list\n  synod member replace n1 n4=http://127.0.0.1:2388",
	}, "something to do, such as list",
		newMemberList(), newMemberAdd(), newMemberRemove(), newMemberReplace(), newMemberSet(), newMemberMove(), newMemberLead())
}

// memberCommand completes a command that acts on the members, and then lists them.
func memberCommand(cmd *cobra.Command, act func(context.Context, *cluster, []string) error) *cobra.Command {
	var client kvclient.Flags
	client.Register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := openCluster(cmd, &client)
		if err != nil {
			return err
		}
		defer kvclient.HangUp(c.client)
		if err := act(cmd.Context(), c, args); err != nil {
			return err
		}
		return command.Show(cmd, c.members)
	}
	return cmd
}

func newMemberList() *cobra.Command {
	return memberCommand(&cobra.Command{
		Use: "list", Short: "List the members", Example: "  synod member list", Args: command.TakesNothing,
	}, func(context.Context, *cluster, []string) error { return nil })
}

func newMemberAdd() *cobra.Command {
	var learner bool
	cmd := memberCommand(&cobra.Command{
		Use:   "add NAME=URL...",
		Short: "Add members, which vote once they have caught up",
		Long: `Add members, given by name and peer URL, and print the flags to start them with.
Each is a learner until it has started and caught up, and then votes. A learner's
name alone promotes it likewise.`,
		Example: "  synod member add n4=http://127.0.0.1:2388",
		Args:    command.Takes(1, math.MaxInt, "one member or more"),
	}, func(ctx context.Context, c *cluster, args []string) error {
		peers, err := c.parse(args)
		if err != nil {
			return err
		}
		change := admin.Change{Candidates: peers}
		if learner {
			change = admin.Change{Learners: peers}
		}
		if i := slices.IndexFunc(peers, func(p admin.Peer) bool { return c.votes(p.Name) }); i >= 0 {
			return fmt.Errorf("%q is a voter already", peers[i].Name)
		}
		if err := c.change(ctx, change, c.flags.CommandTimeout); err != nil {
			return err
		}
		c.sayHowToStart(peers)
		return nil
	})
	cmd.Flags().BoolVar(&learner, "learner", false, "add members that follow, and do not vote")
	return cmd
}

func newMemberRemove() *cobra.Command {
	return memberCommand(&cobra.Command{
		Use: "remove NAME...", Short: "Remove members, unless that would lose the quorum",
		Example: "  synod member remove n4", Args: command.Takes(1, math.MaxInt, "one name or more"),
	}, func(ctx context.Context, c *cluster, args []string) error {
		names, err := c.resolve(args...)
		if err != nil {
			return err
		}
		return c.change(ctx, admin.Change{Remove: names}, c.flags.CommandTimeout)
	})
}

const waitingHelp = `
New members are added as learners, and the flags to start them with are printed. Once
they have caught up, the whole change is made in one step. Until then the voters
stay as they are, so it is safe to interrupt this, and to run it again.`

func registerWait(cmd *cobra.Command, wait *time.Duration) *cobra.Command {
	cmd.Flags().DurationVar(wait, "wait", time.Hour, "time allowed for new members to start and catch up")
	return cmd
}

func newMemberReplace() *cobra.Command {
	var wait time.Duration
	return registerWait(memberCommand(&cobra.Command{
		Use: "replace OLD NAME=URL", Short: "Replace a member, alive or dead, with a new one",
		Long:    "Replace a member, alive or dead, with a new voter.\n" + waitingHelp,
		Example: "  synod member replace n1 n4=http://127.0.0.1:2388", Args: command.Takes(2, 2, "a member and its successor"),
	}, func(ctx context.Context, c *cluster, args []string) error {
		newcomers, err := c.parse(args[1:])
		if err != nil {
			return err
		}
		old, err := c.resolve(args[0])
		switch {
		case err != nil:
			return err
		case hasPeer(newcomers, old[0]):
			return command.Usagef("%q cannot replace itself; to give it another address, use synod member move", old[0])
		}
		return c.replace(ctx, admin.Change{Voters: newcomers, Remove: old}, wait)
	}), &wait)
}

func newMemberSet() *cobra.Command {
	var wait time.Duration
	var learners []string
	cmd := memberCommand(&cobra.Command{
		Use: "set NAME[=URL]...", Short: "Move to any new set of members in one change",
		Long:    "Make the members that are listed the voters, and remove the others.\n" + waitingHelp,
		Example: "  synod member set n1 n4=http://127.0.0.1:2388 n5=http://127.0.0.1:2390", Args: command.Takes(1, math.MaxInt, "one voter or more"),
	}, func(ctx context.Context, c *cluster, args []string) (err error) {
		var change admin.Change
		if change.Voters, err = c.parse(args); err != nil {
			return err
		}
		if change.Learners, err = c.parse(learners); err != nil {
			return err
		}
		for _, m := range c.members {
			if !hasPeer(change.Voters, m.Name) && !hasPeer(change.Learners, m.Name) {
				change.Remove = append(change.Remove, m.Name)
			}
		}
		return c.replace(ctx, change, wait)
	})
	cmd.Flags().StringSliceVar(&learners, "learners", nil, "members that are to follow without a vote, as `NAME[=URL],...`")
	return registerWait(cmd, &wait)
}

func newMemberMove() *cobra.Command {
	return memberCommand(&cobra.Command{
		Use: "move NAME=URL", Short: "Give a member another peer URL",
		Long:    "Give a member another peer URL. It goes on at the old one until you restart it at the new.",
		Example: "  synod member move n1=http://127.0.0.1:2392", Args: command.Takes(1, 1, "a member and its new URL"),
	}, func(ctx context.Context, c *cluster, args []string) error {
		peers, err := c.parse(args)
		if err != nil {
			return err
		}
		return c.change(ctx, admin.Change{Moves: peers}, c.flags.CommandTimeout)
	})
}

func newMemberLead() *cobra.Command {
	return memberCommand(&cobra.Command{
		Use: "lead NAME", Short: "Make a voter the leader", Example: "  synod member lead n1", Args: command.Takes(1, 1, "a name"),
	}, func(ctx context.Context, c *cluster, args []string) error {
		transferee, err := c.find(args[0])
		if err != nil {
			return err
		} else if transferee.Learner {
			return fmt.Errorf("%q is a learner, and only a voter can lead", transferee.Name)
		}
		ctx, cancel := context.WithTimeout(ctx, c.flags.CommandTimeout)
		defer cancel()
		if _, err := pb.NewMaintenanceClient(c.client.ActiveConnection()).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: transferee.id}); err != nil {
			return c.flags.Explain(err)
		}
		return nil
	})
}

// parse reads members given as NAME=URL, or by name if they are members already.
func (c *cluster) parse(args []string) (peers []admin.Peer, err error) {
	for _, arg := range args {
		for entry := range strings.SplitSeq(arg, ",") {
			peer, err := c.parsePeer(strings.TrimSpace(entry))
			if err != nil {
				return nil, err
			}
			if hasPeer(peers, peer.Name) {
				return nil, command.Usagef("%q is listed twice", peer.Name)
			}
			peers = append(peers, peer)
		}
	}
	return peers, nil
}

func (c *cluster) parsePeer(entry string) (admin.Peer, error) {
	name, raw, hasURL := strings.Cut(entry, "=")
	if !hasURL {
		m, err := c.find(name)
		if err != nil {
			err = fmt.Errorf("%w; give a newcomer as NAME=URL", err)
		}
		return admin.Peer{Name: m.Name}, err
	}
	at, ok := endpoint.Parse(raw)
	if !ok || name == "" || !endpoint.Dialable(at.Addr) {
		return admin.Peer{}, command.Usagef("%q is not of the form NAME=http://HOST:PORT or NAME=https://HOST:PORT, with an address that peers can dial", entry)
	}
	return admin.Peer{Name: name, URL: at.URL()}, nil
}

func hasPeer(peers []admin.Peer, name string) bool {
	return slices.ContainsFunc(peers, func(p admin.Peer) bool { return p.Name == name })
}
