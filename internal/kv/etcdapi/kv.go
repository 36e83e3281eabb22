package etcdapi

import (
	"context"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/etcdapi/response"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// envelopeBytes is what etcd adds to a large request before it measures it.
const envelopeBytes = 17

type kvService struct {
	*backend
	pager *calls.Pager
}

func newKVService(b *backend) kvService {
	return kvService{backend: b, pager: &calls.Pager{Mutex: new(sync.Mutex)}}
}

// describe stands in for the generated description, whose handlers could return only generated messages.
func (s kvService) describe() *grpc.ServiceDesc {
	desc := newService(pb.KV_ServiceDesc.ServiceName)
	desc.Metadata = pb.KV_ServiceDesc.Metadata
	desc.Methods = []grpc.MethodDesc{
		unaryMethod("Range", s.Range), unaryMethod("Put", s.Put), unaryMethod("DeleteRange", s.DeleteRange),
		unaryMethod("Txn", s.Txn), unaryMethod("Compact", s.Compact),
	}
	desc.Streams = []grpc.StreamDesc{streamMethod("RangeStream", s.RangeStream)}
	return desc
}

func (s kvService) reply(op store.Op, out *member.Outcome) *encoded {
	return &encoded{parts: response.To(op, s.headerAt(out.Revision), &out.Result), share: out.Share}
}

// write proposes op, which was parsed from r.
func (s kvService) write(ctx context.Context, r proto.Message, op store.Op) (member.Outcome, error) {
	if proto.Size(r) > s.cfg.MaxRequestBytes-envelopeBytes {
		return member.Outcome{}, rpctypes.ErrGRPCRequestTooLarge
	}
	out, err := s.Transact(ctx, op)
	return out, memberError(err)
}

func (s kvService) Put(ctx context.Context, r *pb.PutRequest) (*encoded, error) {
	put, err := parsePut(r)
	if err != nil {
		return nil, err
	}
	res, err := s.write(ctx, r, put)
	if err != nil {
		return nil, err
	}
	return s.reply(put, &res), nil
}

func (s kvService) DeleteRange(ctx context.Context, r *pb.DeleteRangeRequest) (*encoded, error) {
	del, err := parseDelete(r)
	if err != nil {
		return nil, err
	}
	res, err := s.write(ctx, r, del)
	if err != nil {
		return nil, err
	}
	return s.reply(del, &res), nil
}

func (s kvService) Txn(ctx context.Context, r *pb.TxnRequest) (*encoded, error) {
	txn, err := parseTxn(r, s.cfg.MaxTxnOps)
	if err != nil {
		return nil, err
	}
	var res member.Outcome
	if txn.ReadOnly() {
		res, err = s.ReadTxn(ctx, txn, serializableRanges(r))
		err = memberError(err)
	} else {
		res, err = s.write(ctx, r, txn)
	}
	if err != nil {
		return nil, err
	}
	return s.reply(txn, &res), nil
}

func serializableRanges(r *pb.TxnRequest) (n int) {
	for _, op := range slices.Concat(r.Success, r.Failure) {
		if op.GetRequestRange().GetSerializable() {
			n++
		}
	}
	return n
}

func (s kvService) Compact(ctx context.Context, r *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	res, err := s.Propose(ctx, &store.Compact{Revision: r.Revision})
	if err != nil {
		return nil, memberError(err)
	}
	return &pb.CompactionResponse{Header: s.header(res.Revision)}, nil
}
