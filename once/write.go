package once

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/synod/synod/internal/kv/oncewire"
)

// The pause between attempts doubles from the first of these to the second.
const (
	minPause = 2 * time.Millisecond
	maxPause = 500 * time.Millisecond
)

var (
	// errNoTags means that the write has not run, and must be sent without a tag.
	errNoTags    = errors.New("once: the server knows no tags")
	errBadTicket = status.Error(codes.Internal, "once: the server's ticket is malformed")
)

// A write is one call by the program, over all its attempts.
type write struct {
	client     *client
	conn       *grpc.ClientConn
	invoke     grpc.UnaryInvoker
	opts       []grpc.CallOption
	name       string // of the method
	req, reply any

	tag     oncewire.Tag
	timeout time.Duration // for the next attempt
	inDoubt bool          // an attempt may have run, or may yet
}

// An outcome is how one attempt ended.
type outcome struct {
	err     error
	sent    bool // it left this process
	decided bool // err is the write's result in the log
}

func (w *write) run(ctx context.Context) error {
	if w.client.isPlain() {
		return errNoTags
	}
	caller := w.client.nextTurn()
	defer w.client.release(caller)
	w.tag.Caller, w.tag.Turn, w.timeout = caller.id, caller.turn, w.client.router.timeout()
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		last := w.attempt(ctx)
		if again, err := w.judge(ctx, last); !again {
			return err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return status.Errorf(status.FromContextError(ctx.Err()).Code(), "%v; the last attempt: %v", ctx.Err(), last.err)
		}
	}
}

func (w *write) attempt(ctx context.Context) outcome {
	if !w.inDoubt {
		if err := w.takeTicket(ctx); err != nil {
			return outcome{err: err}
		}
	}
	tagged := metadata.AppendToOutgoingContext(ctx, oncewire.TagKey, string(oncewire.Encode(w.tag)))
	return w.send(tagged, w.name, w.req, w.reply)
}

func (w *write) takeTicket(ctx context.Context) error {
	ticket, ok := w.client.freshTicket()
	if !ok {
		var reply wrapperspb.BytesValue
		if err := w.send(ctx, oncewire.TicketMethod, &emptypb.Empty{}, &reply).err; err != nil {
			return err
		}
		if ticket, ok = oncewire.Decode[oncewire.Ticket](reply.Value); !ok {
			return errBadTicket
		}
		w.client.keepTicket(ticket)
	}
	w.tag.Ticket = ticket
	return nil
}

// send makes one call to the endpoint that the router chooses, and tells the
// router how that went.
func (w *write) send(ctx context.Context, name string, req, reply any) outcome {
	var (
		trailer metadata.MD
		reached peer.Peer
		router  = &w.client.router
		way     = &route{router: router}
		began   = time.Now()
	)
	// A member that is frozen or cut off breaks no connection. It is just silent.
	limited, cancel := context.WithTimeout(context.WithValue(ctx, routeKey{}, way), w.timeout)
	defer cancel()
	opts := append(slices.Clip(w.opts), grpc.Trailer(&trailer), grpc.Peer(&reached))
	err := w.invoke(limited, "/"+oncewire.Service+"/"+name, req, reply, w.conn, opts...)
	o := outcome{err: err, sent: reached.Addr != nil, decided: trailer[oncewire.DecidedKey] != nil && !interrupted(err)}
	switch now := time.Now(); {
	case err == nil || o.decided:
		router.noteAnswer(way.endpoint, trailer[oncewire.LeadsKey] != nil, now.Sub(began))
	case o.sent && (interrupted(err) || busy(err)):
		router.noteFailure(way.endpoint, now)
		if now.Sub(began) > w.timeout/2 {
			w.timeout = min(2*w.timeout, maxTimeout)
		}
	}
	return o
}

// judge says whether to try again, and otherwise what to return.
func (w *write) judge(ctx context.Context, o outcome) (again bool, err error) {
	switch code := status.Code(o.err); {
	case o.err == nil, o.decided:
		return false, o.err
	case code == codes.Canceled && w.conn.GetState() == connectivity.Shutdown:
		return false, o.err
	case errors.Is(o.err, rpctypes.ErrGRPCNoLeader):
		return w.inDoubt || !requiresLeader(ctx), o.err
	case busy(o.err):
		return true, nil
	case interrupted(o.err):
		w.inDoubt = w.inDoubt || o.sent && mayChange(w.req)
		return true, nil
	case w.inDoubt && lacksToken(o.err) && w.renewToken(ctx):
		return true, nil
	case w.inDoubt: // a refusal of this attempt says nothing of the earlier one: even limits differ by member
		return false, ErrOutcomeUnknown
	case errors.Is(o.err, oncewire.ErrTagVoid):
		w.client.dropTicket()
		return true, nil
	case code == codes.Unimplemented:
		w.client.notePlain()
		return false, errNoTags
	}
	return false, o.err
}

// renewToken has etcd's client log in again, and reports whether another attempt is worth making.
// To return the write's own error would do that too, but the client would then start the write
// afresh. So the error is drawn by a call that changes nothing, made through the client's interceptor.
func (w *write) renewToken(ctx context.Context) bool {
	way := &route{router: &w.client.router}
	limited, cancel := context.WithTimeout(context.WithValue(ctx, routeKey{}, way), maxTimeout)
	defer cancel()
	err := w.conn.Invoke(limited, "/"+oncewire.Service+"/"+oncewire.TicketMethod, &emptypb.Empty{}, &wrapperspb.BytesValue{})
	if login, ok := errors.AsType[rpctypes.EtcdError](err); ok {
		err = status.Error(login.Code(), login.Error())
	}
	return err == nil || limited.Err() != nil || interrupted(err) || busy(err)
}

func lacksToken(err error) bool {
	return errors.Is(err, rpctypes.ErrGRPCInvalidAuthToken) || errors.Is(err, rpctypes.ErrGRPCUserEmpty)
}

func busy(err error) bool { return errors.Is(err, rpctypes.ErrGRPCRequestTooManyRequests) }

// interrupted reports whether an attempt ended with no answer from the cluster.
func interrupted(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		return true
	default: // the timeout of a lease call has another code
		return rpctypes.ErrorDesc(err) == rpctypes.ErrorDesc(rpctypes.ErrGRPCTimeout)
	}
}

func requiresLeader(ctx context.Context) bool {
	md, _ := metadata.FromOutgoingContext(ctx)
	return slices.Contains(md.Get(rpctypes.MetadataRequireLeaderKey), rpctypes.MetadataHasLeader)
}

// mayChange is false for a transaction that only reads.
func mayChange(req any) bool {
	txn, ok := req.(*pb.TxnRequest)
	return !ok || slices.ContainsFunc(slices.Concat(txn.Success, txn.Failure), func(op *pb.RequestOp) bool {
		if nested := op.GetRequestTxn(); nested != nil {
			return mayChange(nested)
		}
		return op.GetRequestRange() == nil
	})
}
