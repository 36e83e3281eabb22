package etcdapi

import (
	"net"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/testing/testkit"
)

func errOf[T any](_ T, err error) error { return err }

func TestAMemberIsAddedPromotedAndRemovedAsInEtcd(t *testing.T) {
	t.Parallel()
	ctx, n1 := startOne(t, Config{})
	l, own := listen(), n1.node.Status().Self
	url := "http://" + l.Addr().String()

	testkit.Same(t, "a taken URL", errOf(n1.MemberAdd(ctx, []string{"http://" + own.Addr})), rpctypes.ErrPeerURLExist)
	testkit.Same(t, "a bad URL", errOf(pb.NewClusterClient(n1.ActiveConnection()).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{"n2"}})),
		rpctypes.ErrGRPCMemberBadURLs)
	testkit.Same(t, "a stranger", errOf(n1.MemberRemove(ctx, 7)), rpctypes.ErrMemberNotFound)
	testkit.Same(t, "promoting a voter", errOf(n1.MemberPromote(ctx, own.ID)), rpctypes.ErrMemberNotLearner)

	added := testkit.Value(n1.MemberAddAsLearner(ctx, []string{url})).Member
	testkit.Same(t, "the newcomer", []any{added.Name, added.PeerURLs, added.IsLearner}, []any{"", []string{url}, true})
	testkit.Same(t, "removing the last voter", errOf(n1.MemberRemove(ctx, own.ID)), rpctypes.ErrMemberNotEnoughStarted)
	testkit.Same(t, "promoting it early", errOf(n1.MemberPromote(ctx, added.ID)), rpctypes.ErrMemberLearnerNotReady)
	testkit.Same(t, "a learner as leader", errOf(n1.MoveLeader(ctx, added.ID)), rpctypes.ErrBadLeaderTransferee)

	n2 := startMember(ctx, t, synod.Config{
		Name: "n2", Dir: t.TempDir(), Join: true, Listeners: []net.Listener{l},
		Peers: []synod.Peer{{Name: own.Name, Addr: own.Addr}, {Name: "n2", Addr: l.Addr().String()}},
	}, Config{})
	testkit.Eventually(t, "the promotion", func() bool { return errOf(n1.MemberPromote(ctx, added.ID)) == nil })
	testkit.Eventually(t, "the handover", func() bool { return errOf(n1.MoveLeader(ctx, added.ID)) == nil })
	status := testkit.Value(n2.Status(ctx, n2.Endpoints()[0]))
	testkit.Same(t, "its id, and the leader's", []uint64{status.Header.MemberId, testkit.Value(n1.Status(ctx, n1.Endpoints()[0])).Leader}, []uint64{added.ID, added.ID})

	absent := testkit.Value(n2.MemberAdd(ctx, []string{"http://127.0.0.1:1"})).Member
	testkit.Same(t, "a new voter is called a learner", absent.IsLearner, false)
	testkit.Same(t, "voters, until it has caught up", lists.Count(n2.node.Status().Members, func(m synod.Member) bool { return m.Voter }), 2)
	moved := testkit.Value(n2.MemberUpdate(ctx, absent.ID, []string{"http://127.0.0.1:2"})).Members
	testkit.Same(t, "members", len(moved), 3)
	testkit.Value(n1.Put(ctx, "k", "v"))
	testkit.Same(t, "members", len(testkit.Value(n1.MemberRemove(ctx, absent.ID)).Members), 2)
}

func TestCheckQuorum(t *testing.T) {
	now := synod.Status{Self: synod.Member{Name: "a"}, Peers: []synod.PeerStatus{
		{Name: "b", Answers: true}, {Name: "c"}, {Name: "d", Answers: true, Stalled: true}, {Name: "e", Answers: true},
	}}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		now.Members = append(now.Members, synod.Member{Name: name, Voter: true, Started: true})
	}
	peers := func(name string) []synod.Peer { return []synod.Peer{{Name: name}} }
	const lost = "the change would lose the quorum: it leaves 4 voters, and c is down, and d is stalled"
	testkit.Same(t, "removing the dead", member.CheckQuorum(now, synod.Change{Remove: []string{"c"}}), nil)
	testkit.Same(t, "removing the living", member.CheckQuorum(now, synod.Change{Remove: []string{"b"}}), lost)
	testkit.Same(t, "demoting the living", member.CheckQuorum(now, synod.Change{Learners: peers("b"), Voters: peers("a")}), lost)
	testkit.Same(t, "replacing the living", member.CheckQuorum(now, synod.Change{Remove: []string{"b"}, Voters: peers("f")}), nil)
}

func TestLearnersAreBoundedAndHaveOnePeerURL(t *testing.T) {
	t.Parallel()
	ctx, n1 := startOne(t, Config{Changes: Changes{MaxLearners: 1}})
	testkit.Value(n1.MemberAdd(ctx, []string{"http://127.0.0.1:1"})) // which is a learner only until it starts
	added := testkit.Value(n1.MemberAddAsLearner(ctx, []string{"http://127.0.0.1:3", "http://127.0.0.1:2"})).Member
	testkit.Same(t, "its URLs", added.PeerURLs, []string{"http://127.0.0.1:2"})
	testkit.Same(t, "a second learner", errOf(n1.MemberAddAsLearner(ctx, []string{"http://127.0.0.1:4"})), rpctypes.ErrTooManyLearners)
	testkit.Same(t, "a socket is refused", errOf(n1.MemberAdd(ctx, []string{"unix://none"})) != nil, true)
}

func TestAPeerURLNeverLosesTLS(t *testing.T) {
	t.Parallel()
	ctx, secure := startOne(t, Config{PeerTLS: true})
	added := testkit.Value(secure.MemberAdd(ctx, []string{"http://127.0.0.1:1"})).Member
	testkit.Same(t, "its URLs", added.PeerURLs, []string{"https://127.0.0.1:1"})
	ctx, plain := startOne(t, Config{})
	testkit.Same(t, "https:// is refused in a cluster without TLS", errOf(plain.MemberAdd(ctx, []string{"https://127.0.0.1:1"})) != nil, true)
}
