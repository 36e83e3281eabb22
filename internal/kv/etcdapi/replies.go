package etcdapi

import (
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/synod/synod/internal/kv/store"
)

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
