package replica

import (
	"log/slog"

	"github.com/synod/synod/internal/base/version"
	"github.com/synod/synod/internal/consensus/replica/crosscheck"
)

type (
	resultsQuestion struct{ crosscheck.Question }
	resultsAnswer   struct{ crosscheck.Answer }
)

func (m resultsQuestion) encode(b []byte) ([]byte, [][]byte) {
	return m.AppendTo(append(b, kindResultsQuestion)), nil
}

func (m resultsAnswer) encode(b []byte) ([]byte, [][]byte) {
	return m.AppendTo(append(b, kindResultsAnswer)), nil
}

// askForResults goes with each round of pings. A member that has been outvoted asks no more, and
// does not go on leading: its machine would say when timers are due, and it can do no leader's work.
func (r *Replica) askForResults() {
	if r.quarantine.diverged {
		r.quarantine.stepAside()
		return
	}
	if r.applied.Version < version.V2 {
		return
	}
	question, silent := r.crosscheck.Pulse(r.identity.ID, r.applied.Membership)
	for _, peer := range silent {
		r.net.send(peer, resultsQuestion{question})
	}
}

func (r *Replica) takeResultsQuestion(m resultsQuestion, e envelope) {
	if answer, applied := r.crosscheck.Answer(m.Question); applied {
		r.net.sendTo(e.addr, e.from, resultsAnswer{answer})
	}
}

func (r *Replica) takeResultsAnswer(m resultsAnswer, e envelope) {
	differs, outvoted := r.crosscheck.Take(e.from, m.Answer, r.applied.Membership)
	if p := r.watchedNode(e.from); differs && p != nil && r.health.NoteDifference(p, e.from) {
		r.Out.Log(slog.LevelError, "a member's state machine has given other results than this one's, for the same commands",
			"name", p.Name, "first_slot", uint64(m.After+1), "last_slot", uint64(m.Through))
	}
	if outvoted {
		r.quarantine.noteDivergence()
	}
}
