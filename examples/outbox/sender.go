package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/synod/synod"
)

const retryAfter = 100 * time.Millisecond

var errFenced = errors.New("a later sender has taken over")

// A sender takes letters from one member's outbox to the outside world.
type sender struct {
	node    *synod.Node
	outbox  *outbox
	deliver func(token, number uint64, letter []byte) error
}

// run sends while the member leads, until ctx ends or the member stops. After any failure it claims anew.
func (s sender) run(ctx context.Context) {
	for status := range s.node.Leadership(ctx) {
		for status.IsLeader() && ctx.Err() == nil {
			if err := s.send(ctx); errors.Is(err, synod.ErrStopped) || errors.Is(err, synod.ErrQuarantined) {
				return
			}
			time.Sleep(retryAfter)
			status = s.node.Status()
		}
	}
}

// send draws a token, and delivers letters until another sender has drawn a later one.
func (s sender) send(ctx context.Context) error {
	drawn, err := s.node.Propose(ctx, []byte{claim})
	if err != nil {
		return err
	}
	token, err := strconv.ParseUint(string(drawn), 10, 64)
	for err == nil {
		err = s.sendNext(ctx, token)
	}
	return err
}

func (s sender) sendNext(ctx context.Context, token uint64) error {
	var now outbox
	seen := s.node.Status().Applied
	err := s.node.Read(ctx, func() { now = *s.outbox })
	switch {
	case err != nil:
	case now.Token != token:
		err = errFenced
	case len(now.Letters) == 0:
		_, err = s.node.WaitApplied(ctx, seen+1)
	default:
		// The sender may stall here for any time, and be replaced. Only the receiver can tell.
		if err = s.deliver(token, now.Sent+1, now.Letters[0]); err == nil {
			_, err = s.node.Propose(ctx, strconv.AppendUint([]byte{done}, now.Sent+1, 10))
		}
	}
	return err
}
