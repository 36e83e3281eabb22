package search

import (
	"fmt"
	"time"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/sim"
)

// stranger starts a blank node with the wrong flags. Where the voters are fixed, a node is
// known by its certificate and not by its flags, so the fault does not apply.
func stranger(in *injection) string {
	if in.Cluster.Kind.FixedVoters || !in.HasDecided() {
		return ""
	}
	if in.Random.IntN(2) == 0 && in.operator.settled() && !in.InDoubt && len(in.Listed()) < MaxNodes && len(in.Members) < maxMachines {
		return misnameNewcomer(in)
	}
	name := sim.Pick(in.Random, []string{in.target.Name, in.target.Name, "nobody"})
	in.OnHeal(in.StartStranger(replica.Peer{Name: name}).Kill)
	return "a blank node asks to join as " + name + ", from an address that no member has"
}

// misnameNewcomer adds a learner by name, while a node with another name runs at its address.
func misnameNewcomer(in *injection) string {
	m := in.NewMember()
	in.operator.equip(m)
	release := in.supervisor.hold(m)
	m.Start()
	m.Kill() // a workload expects each member to have had a machine
	wrong := in.StartStranger(replica.Peer{Name: sim.Pick(in.Random, []string{in.target.Name, "nobody", "nobody"}), Addr: m.NextAddr()})
	in.operator.pursueChange(replica.Change{Learners: []replica.Peer{{Name: m.Name, Addr: m.NextAddr()}}})
	in.Length += 300 * time.Millisecond // for the change
	in.OnHeal(func() {
		wrong.Kill()
		m.Kill()
		m.Relocate()
		release()
	})
	return fmt.Sprintf("the learner %s is added, and a blank node with another name runs at its address", m.Name)
}
