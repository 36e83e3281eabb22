package cluster

// A State is a stage of the protocol that a member passes through, most often within
// milliseconds. Each is worded to follow the member's name.
type State string

// The states whose beginning [Cluster.OnState] is told of.
const (
	Recovering   State = "begins to recover"
	Leaderless   State = "loses its leader"
	Electing     State = "enters an election or a view change"
	Elected      State = "is elected"
	Transferring State = "begins to transfer the leadership"
	// Joint is a leader's proposal of other voters, and JointDecided the first decision of that.
	Joint        State = "proposes other voters"
	JointDecided State = "decides a joint membership"
	Snapshotting State = "begins a snapshot"
	Installing   State = "asks for a chunk of a snapshot"
	Readmitting  State = "readmits a member"
	Raising      State = "raises the cluster version"
)

func (m *Member) enter(s State) {
	if m.twin {
		return
	}
	for _, hook := range m.cluster.OnState {
		hook(m, s)
	}
}

// announce tells of the state, if any, that the last call has put the engine in.
func (w *engineWatch) announce() {
	switch old, now := &w.before, &w.status; {
	case now.Leader == old.Leader && now.Epoch == old.Epoch:
	case now.Leader == w.self:
		w.member.enter(Elected)
	case now.Epoch != old.Epoch:
		w.member.enter(Electing)
	case now.Leader == 0:
		w.member.enter(Leaderless)
	}
}
