package etcdapi

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/member"
)

// etcd's Cluster service changes one nameless member at a time. This one method of
// Synod's own takes a whole change, as JSON in a BytesValue.
const changeMethod = "/synod.Members/Change"

// A Change is a [synod.Change] with peer URLs in place of addresses.
type Change struct {
	Voters     []Peer   `json:"voters,omitempty"`
	Learners   []Peer   `json:"learners,omitempty"`
	Candidates []Peer   `json:"candidates,omitempty"`
	Moves      []Peer   `json:"moves,omitempty"`
	Remove     []string `json:"remove,omitempty"`
	// DryRun only checks that the change would keep the quorum.
	DryRun bool `json:"dry_run,omitempty"`
}

// A Peer that is a member already may leave out its URL.
type Peer struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

// ChangeMembers asks a member to make a change. It is safe to call again.
func ChangeMembers(ctx context.Context, conn grpc.ClientConnInterface, change Change) error {
	encoded, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, changeMethod, wrapperspb.Bytes(encoded), new(emptypb.Empty))
}

func (s *Server) registerChange(registrar grpc.ServiceRegistrar) {
	service := newService("synod.Members")
	service.Methods = []grpc.MethodDesc{unaryMethod(service, "Change", func(ctx context.Context, r *wrapperspb.BytesValue) (*emptypb.Empty, error) {
		return new(emptypb.Empty), s.serveChange(ctx, r.Value)
	})}
	registrar.RegisterService(service, s)
}

func (s *Server) serveChange(ctx context.Context, encoded []byte) (err error) {
	var asked Change
	if err := json.Unmarshal(encoded, &asked); err != nil {
		return status.Errorf(codes.InvalidArgument, "synod: the change is malformed: %v", err)
	}
	addressed := func(peers []Peer) (converted []synod.Peer) {
		for _, p := range peers {
			peer := synod.Peer{Name: p.Name}
			if p.URL != "" && err == nil {
				peer.Addr, err = s.peerAddr(p.URL)
			}
			converted = append(converted, peer)
		}
		return converted
	}
	change := synod.Change{
		Voters: addressed(asked.Voters), Learners: addressed(asked.Learners),
		Candidates: addressed(asked.Candidates), Moves: addressed(asked.Moves), Remove: asked.Remove,
	}
	if err != nil {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	if err := member.CheckQuorum(s.node.Status(), change); err != nil {
		return status.Error(codes.FailedPrecondition, "synod: "+err.Error())
	}
	if asked.DryRun {
		return nil
	}
	return s.changeMembers(ctx, change)
}

func (s *Server) changeMembers(ctx context.Context, change synod.Change) error {
	return changeError(s.node.ChangeMembers(s.deadlines.bound(ctx), change))
}

func changeError(err error) error {
	switch {
	case errors.Is(err, synod.ErrInvalidChange):
		return status.Error(codes.InvalidArgument, "synod: "+strings.TrimPrefix(err.Error(), synod.ErrNotApplied.Error()+": "))
	case errors.Is(err, errors.ErrUnsupported):
		return status.Error(codes.Unimplemented, "synod: "+strings.TrimPrefix(err.Error(), synod.ErrNotApplied.Error()+": "))
	}
	return memberError(err)
}
