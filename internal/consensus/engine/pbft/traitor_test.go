package pbft

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine"
	"github.com/synod/synod/internal/consensus/engine/pbft/message"
)

// Every fourth view is the traitor's own. Were its word enough to end one that is
// yet to come, it could end any before it, and run the count into the next era.
func TestOneVoterEndsNoViewToCome(t *testing.T) {
	for _, view := range []message.View{3, 1<<32 - 1} {
		g := newRig(t, 3)
		grounds := message.Certificate{Statement: message.Complaint{View: view}.Statement(), Votes: []message.Vote{{Voter: 3}}}
		g.deliver(delivery{from: 3, to: 1, head: message.Encode(message.Grounds{Certificate: grounds})})
		g.pass(5)
		for i, p := range g.nodes {
			if p.view.number != 0 {
				t.Errorf("one complaint about view %x took voter %d to view %x", view, i, p.view.number)
			}
		}
	}
}

func TestAPrimaryThatResignsIsReplacedAtOnce(t *testing.T) {
	g := newRig(t, -1)
	g.nodes[0].Transfer(g.now, 0)
	g.pass(2)
	for i, p := range g.nodes {
		if s := p.Status(); s.Leader != g.voters[1].ID || s.Epoch != message.View(1).Epoch() {
			t.Errorf("voter %d follows %x in view %d", i, s.Leader, s.Epoch)
		}
	}
}

// A node that knows no leader sends no request, and so makes no appeal. The one
// backup that is kept out of the view cannot end it alone.
func TestAPrimaryCannotHideThatItLeads(t *testing.T) {
	g := newRig(t, 1)
	g.tamper = func(d *delivery) bool {
		switch m, _ := message.Decode(d.head); m := m.(type) {
		case message.NewView:
			return d.to != 3
		case message.Status:
			m.Active = m.Active && d.from != 1
			d.head = message.Encode(m)
		}
		return true
	}
	g.nodes[0].Transfer(g.now, 0)
	g.pass(40)
	if p := g.nodes[3]; p.view.number != 1 || p.view.active {
		t.Fatal("the backup was not kept out of view 1")
	}
	for _, i := range []int{0, 2, 3} {
		if leader := g.nodes[i].Status().Leader; leader != g.voters[1].ID {
			t.Errorf("voter %d takes %x for the leader", i, leader)
		}
	}
}

// The primary charges what a backup passes on to that backup's allowance, which
// also pays for the pre-prepares and decisions that it has missed.
func TestAnApplicantCannotSpendABackupsAllowance(t *testing.T) {
	g := newRig(t, 3)
	m := message.Application{ID: 2<<32 | engine.NodeID(engine.HashName("3")), Vote: message.Vote{Voter: 3}}
	for range 1000 {
		g.deliver(delivery{from: 3, to: 1, head: message.Encode(m)})
	}
	for _, d := range g.drain(1) {
		g.deliver(d)
	}
	primary := g.nodes[0]
	if primary.readmissions.latest[3].ID != m.ID {
		t.Error("the application was not passed on")
	}
	if !primary.replicas.spend(primary.replicas.voters[1], 0) {
		t.Error("the backup's allowance is gone")
	}
}
