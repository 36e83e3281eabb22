package pbft

import (
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// complaints gathers the f+1 signatures that end a view.
//
// A voter that complains goes on voting, and stops complaining when the cause is
// gone. One that was only cut off for a moment thus does no harm.
type complaints struct {
	common
	timer     *viewTimer
	leaveView func(grounds message.Certificate)

	latest [MaxVoters]complaint
}

// A complaint is one with a good signature. It counts only while it is repeated.
type complaint struct {
	message.Complaint
	until process.Time
}

func (c *complaints) isComplaining(voter message.Voter) bool {
	return c.latest[voter].View == c.view.number && c.now < c.latest[voter].until
}

// poll complains, at once and then with each status. A backup also does if the primary does.
func (c *complaints) poll(beat bool) {
	resigned := !c.view.isPrimary() && c.isComplaining(c.view.primary().place)
	if !c.replicas.voting || !resigned && !c.timer.expired() {
		return
	}
	own := &c.latest[c.replicas.self]
	if !c.isComplaining(c.replicas.self) {
		own.View, beat = c.view.number, true
		own.Signature = c.certs.sign(own.Statement())
	}
	if own.until = c.now.Add(c.electionTimeout); beat {
		c.replicas.announce(own.Complaint)
		c.count()
	}
}

func (c *complaints) onComplaint(from *peer, m message.Complaint) {
	switch held := &c.latest[from.place]; {
	case m.View != c.view.number:
	case m == held.Complaint && held.until != 0 || c.certs.signedBy(from.place, m.Statement(), m.Signature):
		*held = complaint{Complaint: m, until: c.now.Add(c.electionTimeout)}
		c.count()
	default:
		c.replicas.blame(from, engine.Forgery, "a complaint with a bad signature")
	}
}

// count ends the view if an honest voter wants that. Not even the
// primary's word is enough, or a traitor could end its views before they came.
func (c *complaints) count() {
	grounds := message.Certificate{Statement: message.Complaint{View: c.view.number}.Statement()}
	for _, v := range c.replicas.voters {
		if !c.isComplaining(v.place) {
			continue
		}
		grounds.Votes = append(grounds.Votes, message.Vote{Voter: v.place, Signature: c.latest[v.place].Signature})
		if len(grounds.Votes) == c.replicas.someHonest() {
			c.leaveView(grounds)
			return
		}
	}
}

// onGrounds takes them from any node, as they prove themselves. They are passed on before they
// are durable, so after a power cut an observer may be the only one that has them. It cannot
// go back, and would have no primary until the voters next changed their view.
func (c *complaints) onGrounds(from *peer, m message.Grounds) {
	switch {
	case m.View < c.view.number || m.View.Era() != c.view.era():
	case !from.votes && c.now < from.doubtedUntil:
	case c.certs.certifies(m.Certificate, message.Complains, c.replicas.someHonest()):
		c.leaveView(m.Certificate)
	default:
		from.doubtedUntil = c.now.Add(c.electionTimeout)
		c.replicas.blame(from, engine.Forgery, "bad grounds for a view change")
	}
}
