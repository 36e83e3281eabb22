package etcdapi

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"strings"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/calls"
	"github.com/synod/synod/internal/kv/member"
	"github.com/synod/synod/internal/kv/oncewire"
	"github.com/synod/synod/internal/kv/store"
)

// storeErrors has etcd's words for the store's errors. Clients match the text.
var storeErrors = map[error]error{
	store.ErrCompacted:       rpctypes.ErrGRPCCompacted,
	store.ErrFutureRevision:  rpctypes.ErrGRPCFutureRev,
	store.ErrKeyNotFound:     rpctypes.ErrGRPCKeyNotFound,
	store.ErrLeaseNotFound:   rpctypes.ErrGRPCLeaseNotFound,
	store.ErrLeaseExists:     rpctypes.ErrGRPCLeaseExist,
	store.ErrTTLTooLarge:     rpctypes.ErrGRPCLeaseTTLTooLarge,
	store.ErrNoSpace:         rpctypes.ErrGRPCNoSpace,
	store.ErrCorrupt:         rpctypes.ErrGRPCCorrupt,
	store.ErrTooManyAlarms:   status.Error(codes.ResourceExhausted, "synod: "+store.ErrTooManyAlarms.Error()),
	store.ErrResultTooLarge:  oncewire.ErrResultLost,
	store.ErrResultLost:      oncewire.ErrResultLost,
	store.ErrComparesTooMuch: status.Error(codes.InvalidArgument, "synod: "+store.ErrComparesTooMuch.Error()),
	store.ErrCopiesTooMuch:   status.Error(codes.InvalidArgument, "synod: "+store.ErrCopiesTooMuch.Error()),
}

func storeError(err error) error {
	if err == nil {
		return nil
	}
	if known, ok := storeErrors[err]; ok {
		return known
	}
	return status.Error(codes.Internal, "synod: "+err.Error())
}

// memberError words the failure of a proposal or a read. It never uses the codes
// Canceled and DeadlineExceeded: on those, etcd's client sends any call again for
// as long as its own context lasts, even a put.
func memberError(err error) error {
	if err == nil {
		return nil
	}
	switch refusal, refused := errors.AsType[calls.StoreError](err); {
	case refused:
		return storeError(refusal.Err)
	case errors.Is(err, synod.ErrResultLost):
		return oncewire.ErrResultLost
	case errors.Is(err, synod.ErrIDReused):
		return oncewire.ErrTagVoid
	case errors.Is(err, member.ErrNoLeader):
		return rpctypes.ErrGRPCNoLeader
	case errors.Is(err, synod.ErrBusy), errors.Is(err, admission.ErrTooMany):
		return rpctypes.ErrGRPCRequestTooManyRequests
	case errors.Is(err, synod.ErrQuarantined) && !errors.Is(err, synod.ErrOutcomeUnknown):
		return quarantineError(err)
	case errors.Is(err, synod.ErrNotPermitted):
		return rpctypes.ErrGRPCPermissionDenied
	case errors.Is(err, synod.ErrTooLarge):
		return rpctypes.ErrGRPCRequestTooLarge
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, synod.ErrOutcomeUnknown):
		return rpctypes.ErrGRPCTimeout
	}
	return rpctypes.ErrGRPCStopped
}

// unrepeatable is for lease grants and revocations, which etcd's client sends
// again on Unavailable. A second attempt could report "exists" or "not found"
// because of the first. The client still knows the error by its text.
func unrepeatable(err error) error {
	if errors.Is(err, rpctypes.ErrGRPCTimeout) {
		return status.Error(codes.Unknown, rpctypes.ErrorDesc(err))
	}
	return err
}

// waitError is memberError for a wait that the caller may have given up.
func waitError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ended(ctx)
	}
	return memberError(err)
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

// quarantineError has the code on which etcd's client tries another member. With
// etcd's own "corrupt cluster" it would give up.
func quarantineError(cause error) error {
	return status.Error(codes.Unavailable, "synod: "+cause.Error())
}
