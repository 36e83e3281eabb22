package etcdapi

import (
	"context"
	"slices"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/protobuf/proto"

	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/store"
)

// envelopeBytes is what etcd adds to a large request before it measures it.
const envelopeBytes = 17

type kvService struct {
	pb.UnimplementedKVServer
	*backend
	pager *calls.Pager
}

func newKVService(b *backend) kvService {
	return kvService{backend: b, pager: &calls.Pager{Mutex: new(sync.Mutex)}}
}

// write proposes op, which was parsed from r.
func (s kvService) write(ctx context.Context, r proto.Message, op store.Op) (member.Outcome, error) {
	if proto.Size(r) > s.cfg.MaxRequestBytes-envelopeBytes {
		return member.Outcome{}, rpctypes.ErrGRPCRequestTooLarge
	}
	out, err := s.Transact(ctx, op)
	return out, memberError(err)
}

func (s kvService) Put(ctx context.Context, r *pb.PutRequest) (*pb.PutResponse, error) {
	put, err := parsePut(r)
	if err != nil {
		return nil, err
	}
	res, err := s.write(ctx, r, put)
	if err != nil {
		return nil, err
	}
	return budgeted(ctx, s.codec, res.Share, putReply(s.header(res.Revision), &res.Result)), nil
}

func (s kvService) DeleteRange(ctx context.Context, r *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	del, err := parseDelete(r)
	if err != nil {
		return nil, err
	}
	res, err := s.write(ctx, r, del)
	if err != nil {
		return nil, err
	}
	return budgeted(ctx, s.codec, res.Share, deleteReply(s.header(res.Revision), &res.Result)), nil
}

func (s kvService) Txn(ctx context.Context, r *pb.TxnRequest) (*pb.TxnResponse, error) {
	txn, err := parseTxn(r, s.cfg.MaxTxnOps)
	if err != nil {
		return nil, err
	}
	var res member.Outcome
	if txn.ReadOnly() {
		res.Result, err = s.Call(ctx).ReadTxn(txn, serializableRanges(r))
		err = memberError(err)
	} else {
		res, err = s.write(ctx, r, txn)
	}
	if err != nil {
		return nil, err
	}
	return budgeted(ctx, s.codec, res.Share, txnReply(s.header(res.Revision), txn, &res.Result)), nil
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

func keyValue(kv *store.KeyValue) *mvccpb.KeyValue {
	return &mvccpb.KeyValue{
		Key: kv.Key, Value: kv.Value, Lease: kv.Lease,
		CreateRevision: kv.CreateRevision, ModRevision: kv.ModRevision, Version: kv.Version,
	}
}

func keyValues(kvs []store.KeyValue) []*mvccpb.KeyValue {
	out := make([]*mvccpb.KeyValue, len(kvs))
	for i := range kvs {
		out[i] = keyValue(&kvs[i])
	}
	return out
}

func rangeReply(header *pb.ResponseHeader, res *store.Result) *pb.RangeResponse {
	return &pb.RangeResponse{Header: header, Kvs: keyValues(res.KVs), More: res.More, Count: res.Count}
}

func putReply(header *pb.ResponseHeader, res *store.Result) *pb.PutResponse {
	reply := &pb.PutResponse{Header: header}
	if len(res.KVs) > 0 {
		reply.PrevKv = keyValue(&res.KVs[0])
	}
	return reply
}

func deleteReply(header *pb.ResponseHeader, res *store.Result) *pb.DeleteRangeResponse {
	return &pb.DeleteRangeResponse{Header: header, Deleted: res.Count, PrevKvs: keyValues(res.KVs)}
}

func txnReply(header *pb.ResponseHeader, txn *store.Txn, res *store.Result) *pb.TxnResponse {
	ops := txn.Else
	if res.Succeeded {
		ops = txn.Then
	}
	replies := make([]*pb.ResponseOp, len(ops))
	for i, op := range ops {
		replies[i] = opReply(op, &res.Results[i])
	}
	return &pb.TxnResponse{Header: header, Succeeded: res.Succeeded, Responses: replies}
}

// opReply gives an inner reply the header that etcd does: a revision alone, and
// for a transaction not even that.
func opReply(op store.Op, res *store.Result) *pb.ResponseOp {
	header, reply := &pb.ResponseHeader{Revision: res.Revision}, &pb.ResponseOp{}
	switch op := op.(type) {
	case *store.Range:
		reply.Response = &pb.ResponseOp_ResponseRange{ResponseRange: rangeReply(header, res)}
	case *store.Put:
		reply.Response = &pb.ResponseOp_ResponsePut{ResponsePut: putReply(header, res)}
	case *store.Delete:
		reply.Response = &pb.ResponseOp_ResponseDeleteRange{ResponseDeleteRange: deleteReply(header, res)}
	case *store.Txn:
		reply.Response = &pb.ResponseOp_ResponseTxn{ResponseTxn: txnReply(&pb.ResponseHeader{}, op, res)}
	}
	return reply
}
