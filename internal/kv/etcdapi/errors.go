package etcdapi

import (
	"context"
	"errors"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/auth"
	"github.com/synod/synod/internal/kv/auth/password"
	"github.com/synod/synod/internal/kv/auth/tokens"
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
	store.ErrTooManyAlarms:   worded(codes.ResourceExhausted, store.ErrTooManyAlarms),
	store.ErrResultTooLarge:  oncewire.ErrResultLost,
	store.ErrResultLost:      oncewire.ErrResultLost,
	store.ErrComparesTooMuch: worded(codes.InvalidArgument, store.ErrComparesTooMuch),
	store.ErrCopiesTooMuch:   worded(codes.InvalidArgument, store.ErrCopiesTooMuch),

	auth.ErrAnonymous:            rpctypes.ErrGRPCUserEmpty,
	auth.ErrInvalidToken:         rpctypes.ErrGRPCInvalidAuthToken,
	auth.ErrDenied:               rpctypes.ErrGRPCPermissionDenied,
	auth.ErrUnproven:             worded(codes.PermissionDenied, auth.ErrUnproven),
	auth.ErrNotEnabled:           rpctypes.ErrGRPCAuthNotEnabled,
	auth.ErrWrongPassword:        rpctypes.ErrGRPCAuthFailed,
	auth.ErrNoPassword:           status.Error(codes.Unknown, "auth: authentication failed, password was given for no password user"),
	auth.ErrNoVerifier:           worded(codes.FailedPrecondition, auth.ErrNoVerifier),
	auth.ErrNoRootUser:           rpctypes.ErrGRPCRootUserNotExist,
	auth.ErrNoRootRole:           rpctypes.ErrGRPCRootRoleNotExist,
	auth.ErrRootNeeded:           rpctypes.ErrGRPCInvalidAuthMgmt,
	auth.ErrEmptyUserName:        rpctypes.ErrGRPCUserEmpty,
	auth.ErrUserExists:           rpctypes.ErrGRPCUserAlreadyExist,
	auth.ErrNoUser:               rpctypes.ErrGRPCUserNotFound,
	auth.ErrEmptyRoleName:        rpctypes.ErrGRPCRoleEmpty,
	auth.ErrRoleExists:           rpctypes.ErrGRPCRoleAlreadyExist,
	auth.ErrNoRole:               rpctypes.ErrGRPCRoleNotFound,
	auth.ErrRoleNotGranted:       rpctypes.ErrGRPCRoleNotGranted,
	auth.ErrBadPermission:        rpctypes.ErrGRPCInvalidAuthMgmt,
	auth.ErrPermissionNotGranted: rpctypes.ErrGRPCPermissionNotGranted,
	auth.ErrLongName:             worded(codes.InvalidArgument, auth.ErrLongName),
	auth.ErrTooManyRoles:         worded(codes.ResourceExhausted, auth.ErrTooManyRoles),
	auth.ErrTooManyPermissions:   worded(codes.ResourceExhausted, auth.ErrTooManyPermissions),
	auth.ErrTooLarge:             worded(codes.ResourceExhausted, auth.ErrTooLarge),
}

// worded is for an error for which etcd has no words.
func worded(code codes.Code, err error) error { return status.Error(code, "synod: "+err.Error()) }

func storeError(err error) error {
	if err == nil {
		return nil
	}
	if known, ok := storeErrors[err]; ok {
		return known
	}
	return worded(codes.Internal, err)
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
	case errors.Is(err, synod.ErrBusy), errors.Is(err, admission.ErrTooMany), errors.Is(err, admission.ErrNoRoom):
		return rpctypes.ErrGRPCRequestTooManyRequests
	case errors.Is(err, synod.ErrQuarantined) && !errors.Is(err, synod.ErrOutcomeUnknown):
		return quarantineError(err)
	case errors.Is(err, synod.ErrNotPermitted):
		return rpctypes.ErrGRPCPermissionDenied
	case errors.Is(err, admission.ErrTooManyGuesses):
		return worded(codes.ResourceExhausted, err)
	case errors.Is(err, password.ErrTooLong), errors.Is(err, password.ErrNotHash):
		return worded(codes.InvalidArgument, err)
	case errors.Is(err, tokens.ErrNoIssue), errors.Is(err, calls.ErrOldCluster):
		return worded(codes.FailedPrecondition, err)
	case errors.Is(err, process.ErrFull):
		return status.Error(codes.ResourceExhausted, "synod: this member's disk has no room for a snapshot; delete keys and compact first")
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
	return worded(codes.Unavailable, cause)
}
