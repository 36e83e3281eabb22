package cluster_test

import (
	"testing"
	"time"

	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/sim/cluster"
)

func TestAReadmittedVoterIsDependableOnceItKnows(t *testing.T) {
	c := cluster.New(cluster.Options{Seed: 1, Engine: "pbft", NewMachine: func() machine.StateMachine { return stateless{} }})
	c.Run(2 * time.Second)
	m := c.Members[2]
	dependable := func() bool {
		entry, _ := c.Memberships()[0].Named(m.Name)
		return c.Dependable(entry)
	}
	if !dependable() {
		t.Fatal("a founder is not dependable")
	}
	m.Wipe()
	m.Start()
	if !c.RunUntil(10*time.Second, func() bool { return c.Memberships()[0].Since > 0 }) || dependable() {
		t.Fatalf("as the membership becomes %v, %s is dependable: %t", c.Memberships(), m.Name, dependable())
	}
	if !c.RunUntil(10*time.Second, dependable) || c.Violation != nil {
		t.Fatalf("%s does not become dependable (violation: %v)", m.Name, c.Violation)
	}
}
