package replica

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/replica/apply"
)

// This is Karn's rule: nothing says which of the copies has arrived.
func TestOnlyABundleThatWasSentOnceTimesTheLink(t *testing.T) {
	const timeout, took = time.Second, 3 * time.Second
	for sends, want := range map[int]time.Duration{1: 2 * took, 2: timeout} {
		r := New(Config{Limits: DefaultLimits(), ElectionTimeout: timeout})
		q, b := &r.proposals.ordinary, &bundle{seq: 1, sends: sends, sentAt: r.Now}
		r.Now = r.Now.Add(took)
		q.noteArrival(b.seq, b)
		if wait := q.retry.Until.Sub(r.Now); wait != want {
			t.Errorf("after a bundle that was sent %d times, the next is given %v, want %v", sends, wait, want)
		}
	}
}

func TestAnOutcomeAnswersABundleOnlyWithAResultForEachCommand(t *testing.T) {
	q := sendQueue{sent: []*bundle{{seq: 7, proposals: []*Proposal{{}, {}}}}}
	for results, want := range []int{-1, -1, 0, -1} {
		if got := q.find(apply.Outcome{Seq: 7, Results: make([]apply.Result, results)}); got != want {
			t.Errorf("%d results for two commands: found %d, want %d", results, got, want)
		}
	}
}

func TestHoldingsCountProposalsWhetherSentOrNot(t *testing.T) {
	r := New(Config{Limits: DefaultLimits()})
	queued, sent := &Proposal{Command: make([]byte, 100)}, &Proposal{Command: make([]byte, 10)}
	r.proposals.ordinary.add(queued)
	r.proposals.ordinary.sent = []*bundle{{proposals: []*Proposal{sent}}}
	want := Pile{Count: 2, Bytes: int64(queued.Size() + sent.Size()), Largest: int64(queued.Size())}
	if got := r.Holdings().Proposals; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
