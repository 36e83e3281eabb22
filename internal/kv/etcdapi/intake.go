package etcdapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/store"
)

const (
	// smallBytes is the most that a request may have without taking its turn. It is the least
	// window that HTTP/2 starts a stream with, so any client can send as much unasked.
	smallBytes = 64 << 10
	// A request of up to mediumBytes never waits behind a larger one.
	mediumBytes = 2 << 20
	mediumRoom  = 32 << 20
	largeRoom   = 64 << 20 // or room for four of the largest, if that is more

	// maxArrivals bounds the requests above smallBytes that wait for room or have it.
	maxArrivals = 4096
	// maxRoomWait bounds the wait for room.
	maxRoomWait = 2 * time.Minute

	// A sender that has room has messageTimeout for its message. While another waits for
	// that room, it has only pieceTimeout for each piece.
	messageTimeout = time.Minute
	pieceTimeout   = 5 * time.Second
	maxPieceBytes  = 1 << 20
)

// pieceOf asks no more of a sender than the pace at which its message arrives in time. Requests share
// their link, so any fixed pace would, on a slow one, cut off all that have room, and then the next.
func pieceOf(messageBytes int) int {
	return min(messageBytes/int(messageTimeout/pieceTimeout), maxPieceBytes)
}

var errSlowSender = status.Error(codes.ResourceExhausted, "synod: the request came too slowly, and was not applied; send it again")

// An intake makes large requests take turns, so that the memory of those that are being received
// does not grow with the number of callers. A connection may have a quarter of each thing that it bounds.
type intake struct {
	medium, large room
	pieceTimeout  time.Duration

	lock     sync.Mutex
	arrivals int
	byConn   map[string]int
}

// A room is for the requests of one class of size.
type room struct {
	budget  *admission.Budget
	waiting atomic.Int64
}

func newIntake(largest int, pieceTimeout time.Duration) *intake {
	in := &intake{pieceTimeout: pieceTimeout, byConn: map[string]int{}}
	in.medium.budget, in.large.budget = newRoomBudget(mediumRoom), newRoomBudget(max(largeRoom, 4*int64(largest)))
	return in
}

// newRoomBudget uses only the pool of which a connection gets a quarter. No share is
// ever overdue, as its sender has been cut off by then.
func newRoomBudget(bytes int64) *admission.Budget {
	limits := admission.BudgetLimits{Medium: bytes, MediumPool: bytes, Overdue: maxRoomWait, MaxWait: maxRoomWait}
	return admission.NewBudget(limits, new(sync.Mutex), func(d time.Duration, fn func()) func() {
		t := time.AfterFunc(d, fn)
		return func() { t.Stop() }
	})
}

// reserve waits until there is room for a request. The caller must call leave, unless there is an error.
func (in *intake) reserve(ctx context.Context, conn string, bytes int) (*turn, error) {
	if !in.arrive(conn) {
		return nil, rpctypes.ErrGRPCRequestTooManyRequests
	}
	t := &turn{intake: in, room: &in.large, call: ctx, conn: conn, bytes: bytes, granted: make(chan struct{})}
	if bytes <= mediumBytes {
		t.room = &in.medium
	}
	t.room.waiting.Add(1)
	defer t.room.waiting.Add(-1)
	var err error
	if t.share, err = t.room.budget.Reserve(t, store.Weight{Own: int64(bytes)}); err == nil {
		return t, nil
	}
	if t.leave(); errors.Is(err, admission.ErrNoRoom) {
		err = rpctypes.ErrGRPCRequestTooManyRequests
	}
	return nil, err
}

func (in *intake) arrive(conn string) bool {
	in.lock.Lock()
	defer in.lock.Unlock()
	if in.arrivals == maxArrivals || in.byConn[conn] == maxArrivals/4 {
		return false
	}
	in.arrivals++
	in.byConn[conn]++
	return true
}

// A turn is one request's place in an intake. It is an [admission.Caller].
type turn struct {
	intake  *intake
	room    *room
	call    context.Context
	conn    string
	bytes   int
	granted chan struct{}
	share   *admission.Share
}

func (t *turn) Client() admission.Client { return admission.Client{Conn: t.conn} }

func (t *turn) Wake() { close(t.granted) }

func (t *turn) Await() error {
	select {
	case <-t.granted:
		return nil
	case <-t.call.Done():
		return ended(t.call)
	}
}

func (t *turn) leave() {
	t.share.Release()
	in := t.intake
	in.lock.Lock()
	defer in.lock.Unlock()
	in.arrivals--
	if in.byConn[t.conn]--; in.byConn[t.conn] == 0 {
		delete(in.byConn, t.conn)
	}
}

// receive calls readPiece until that is done or fails. If the sender is too slow it calls cutOff,
// which must make readPiece return. An unhurried message is one piece, and is held to no pace.
func (t *turn) receive(unhurried bool, readPiece func(most int) (done bool, _ error), cutOff func()) (err error) {
	var pieces atomic.Int64
	piece := pieceOf(t.bytes)
	if unhurried {
		piece = t.bytes
	}
	finished, slow := make(chan struct{}), make(chan bool)
	go func() {
		tooSlow := t.watch(unhurried, &pieces, finished)
		if tooSlow {
			cutOff()
		}
		slow <- tooSlow
	}()
	for done := false; !done && err == nil; pieces.Add(1) {
		done, err = readPiece(piece)
	}
	if close(finished); <-slow {
		return errSlowSender
	}
	return err
}

// watch reports whether the sender fell behind before it had finished.
func (t *turn) watch(unhurried bool, pieces *atomic.Int64, finished <-chan struct{}) bool {
	limit := time.After(messageTimeout)
	for {
		before := pieces.Load()
		select {
		case <-finished:
			return false
		case <-limit:
			return true
		case <-time.After(t.intake.pieceTimeout):
			if !unhurried && pieces.Load() == before && t.room.waiting.Load() > 0 {
				return true
			}
		}
	}
}
