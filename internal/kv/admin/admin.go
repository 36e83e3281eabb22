// Package admin is what Synod's commands ask of a member beyond etcd's API, at both ends:
// its own status, a change of several members at once, and a backup that may be stale.
//
// Its bytes must stay as they are: the names of methods and metadata, the JSON, and the
// status codes. During an upgrade, today's commands talk to the last release's members.
//
//rules:class free
package admin

import (
	"context"
	"encoding/json"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod"
)

const (
	// Service has one method, since etcd's Cluster service changes one nameless member at a time.
	Service = "synod.Members"
	// ChangeMethod takes a [Change], as JSON in a BytesValue, and returns an Empty.
	ChangeMethod = "Change"
	// AllowStaleKey is the metadata by which a call for a backup accepts one from a member
	// that cannot prove that it is current.
	AllowStaleKey = "synod-allow-stale"
)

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
	return conn.Invoke(ctx, "/"+Service+"/"+ChangeMethod, wrapperspb.Bytes(encoded), new(emptypb.Empty))
}

// ReadChange decodes a call of ChangeMethod. addrOf returns the address in a peer URL.
func ReadChange(encoded []byte, addrOf func(url string) (string, error)) (change synod.Change, dryRun bool, err error) {
	var asked Change
	if err := json.Unmarshal(encoded, &asked); err != nil {
		return change, false, status.Errorf(codes.InvalidArgument, "synod: the change is malformed: %v", err)
	}
	addressed := func(peers []Peer) (converted []synod.Peer) {
		for _, p := range peers {
			peer := synod.Peer{Name: p.Name}
			if p.URL != "" && err == nil {
				peer.Addr, err = addrOf(p.URL)
			}
			converted = append(converted, peer)
		}
		return converted
	}
	change = synod.Change{
		Voters: addressed(asked.Voters), Learners: addressed(asked.Learners),
		Candidates: addressed(asked.Candidates), Moves: addressed(asked.Moves), Remove: asked.Remove,
	}
	return change, asked.DryRun, err
}
