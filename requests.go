package synod

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/synod/synod/internal/consensus/replica"
)

// Propose has the cluster apply a command, and returns the result once this
// member has applied it. While there is no leader it waits, until ctx ends.
//
// The command must not be changed until Propose returns. An error matches
// [ErrNotApplied], [ErrOutcomeUnknown] or [ErrResultLost]. To propose many
// commands in order without waiting for each, use a [Pipeline].
func (n *Node) Propose(ctx context.Context, cmd []byte) ([]byte, error) {
	return n.propose(ctx, &replica.Proposal{Command: cmd})
}

// ProposeOnce is Propose under the caller's own request id. For
// [RequestIDLifetime] after the command is applied, the same id and command
// return the first result, on any member, and run nothing. So after
// [ErrOutcomeUnknown], or the caller's own crash, it is safe to call again.
//
// Ids that begin with "\x00synod-" are Synod's own, and are refused.
func (n *Node) ProposeOnce(ctx context.Context, id string, cmd []byte) ([]byte, error) {
	if id == "" {
		return nil, replica.NotApplied(errors.New("the request id is empty"))
	}
	if strings.HasPrefix(id, "\x00synod-") {
		return nil, replica.NotApplied(fmt.Errorf("the request id %q is of a form that Synod reserves", id))
	}
	return n.propose(ctx, &replica.Proposal{ID: id, Command: cmd})
}

func (n *Node) proposeReserved(ctx context.Context, id string, cmd []byte) ([]byte, error) {
	return n.propose(ctx, &replica.Proposal{ID: id, Command: cmd, Large: true})
}

func (n *Node) propose(ctx context.Context, p *replica.Proposal) ([]byte, error) {
	if err := n.call(ctx, p); err != nil {
		return nil, err
	}
	return bytes.Clone(p.Result), nil // the original is replicated state
}

// Read calls fn once this member's state machine reflects every proposal that
// succeeded, on any member, before Read was called. While there is no leader it
// waits, until ctx ends.
//
// fn has the machine to itself, and holds up Apply meanwhile. It must not change
// the replicated state, or wait for the Node. [Node.ReadShared] lets reads overlap.
func (n *Node) Read(ctx context.Context, fn func()) error { return n.read(ctx, false, fn) }

// read does not call fn if a later batch, or a Restore, has failed halfway since the barrier.
func (n *Node) read(ctx context.Context, shared bool, fn func()) error {
	err := n.call(ctx, &replica.Read{})
	if err != nil {
		return err
	}
	var torn bool
	inspect := func() {
		if torn = n.torn(); !torn {
			fn()
		}
	}
	if shared {
		err = n.runner.InspectShared(ctx, inspect)
	} else {
		err = n.runner.Inspect(ctx, inspect)
	}
	if torn {
		return n.stopped()
	}
	return err
}

// ReadLocal is Read without asking the other members. It works with no leader,
// and may see a state that is out of date. As it cannot fail, it also shows the
// state of a member in quarantine: ask [Node.Serving] before answering a client.
// A member that stops in the middle of a batch or a Restore shows what that left.
func (n *Node) ReadLocal(fn func()) {
	_ = n.runner.Inspect(context.Background(), fn) // only a context can fail it
}

// A Change says what some members should become, and leaves the rest alone. A
// [Peer] that is a member already may leave out its address. A newcomer may leave
// out its name, and then takes that of the node which joins from its address.
type Change struct {
	// Voters are added, or promoted.
	Voters []Peer
	// Learners are added, or demoted. They get the log, and serve reads and
	// proposals, but do not vote.
	Learners []Peer
	// Candidates are added as learners, which is all that the call waits for. The
	// leader promotes each once it has caught up.
	Candidates []Peer
	// Moves gives members new addresses. Each goes on serving at its old one until
	// it is restarted, which must then be at the new one.
	Moves []Peer
	// Remove names members that are to leave. They stop with [ErrRemoved].
	Remove []string
}

// ChangeMembers makes a change to any number of members, from any member.
//
// Newcomers are first added as learners; start them with [Config.Join], before
// or after the call. Once those that are to vote have caught up, and a majority
// of the new voters is alive, the rest of the change is made in one atomic
// step. If ctx ends before that, they stay learners. It is safe to call again.
func (n *Node) ChangeMembers(ctx context.Context, change Change) error {
	for _, p := range replicaNewcomers(slices.Concat(change.Voters, change.Learners, change.Candidates, change.Moves)) {
		addr := string(p.Addr)
		if err := cmp.Or(Peer{p.Name, addr}.check(), n.exposure.CheckPeer(addr)); addr != "" && err != nil {
			return replica.NotApplied(fmt.Errorf("%w: %w", ErrInvalidChange, err))
		}
	}
	if err := n.call(ctx, &replica.Read{}); err != nil {
		return replica.NotApplied(err)
	}
	return n.call(ctx, &replica.Reconfiguration{Change: replica.Change{
		Voters: replicaNewcomers(change.Voters), Learners: replicaNewcomers(change.Learners),
		Candidates: replicaNewcomers(change.Candidates), Moves: replicaPeers(change.Moves), Remove: slices.Clone(change.Remove),
	}})
}

// replicaNewcomers calls a peer that has no name by its address.
func replicaNewcomers(peers []Peer) []replica.Peer {
	converted := replicaPeers(peers)
	for i, p := range converted {
		converted[i].Name = cmp.Or(p.Name, string(p.Addr))
	}
	return converted
}

// TransferLeadership returns once the named voter leads. With no name, it
// returns once this member does not.
func (n *Node) TransferLeadership(ctx context.Context, name string) error {
	return n.call(ctx, &replica.LeadershipTransfer{To: name})
}

// Snapshot returns once this member has a durable snapshot of all that it had applied.
// Members take snapshots unasked, as their logs grow. Asking gives back the disk of a
// state that has shrunk, and shortens the next restart. If the disk has no room for it,
// the call fails and the member goes on. Under [PBFT], whose members
// take theirs at the same slots, the error matches [errors.ErrUnsupported].
func (n *Node) Snapshot(ctx context.Context) error { return n.call(ctx, new(replica.Snapshot)) }
