package averaging

// The pace of a link, in rounds.
const (
	// idleRounds is the gap between datagrams on a link with nothing to say.
	idleRounds = 16
	// overdueRounds of silence make a node ask for an answer in every round.
	overdueRounds = idleRounds + 2
	// minProbes and maxProbes bound how often it asks before it gives up.
	minProbes, maxProbes = 16, 512
	// openingRounds is how long a new link is tried in every round.
	openingRounds = 24
)

// A share is a fraction, in 256ths.
type share byte

// A lossMeter estimates a link's loss from the gaps in its datagrams' numbers,
// over the last hundred or so.
type lossMeter struct{ lost, total int }

const (
	lossMemory = 128
	// maxGap keeps one outage from passing for a link that loses everything.
	maxGap = 32
)

// arrived notes a datagram, and how many were missed just before it.
func (m *lossMeter) arrived(missed uint64) {
	gap := int(min(missed, maxGap))
	m.lost, m.total = m.lost+gap, m.total+gap+1
	if m.total > lossMemory {
		m.lost, m.total = m.lost/2, m.total/2
	}
}

func (m lossMeter) measured() float64 { return float64(m.lost) / float64(max(m.total, 1)) }

// feared is the estimate to plan with. It adds eight datagrams of which half were
// lost, so that a link has to earn a short timeout.
func (m lossMeter) feared() share { return share(256 * (m.lost + 4) / (m.total + 8)) }

// timeout returns the rounds of silence after which a neighbour is given up: so
// many that, at this loss in each direction, a live one would miss every probe
// less than once in a billion times.
func timeout(in, out share) int {
	const certain, negligible = 1 << 46, 1 << 16
	miss := 1<<16 - (256-uint64(in))*(256-uint64(out))
	probes := 0
	for chance := uint64(certain); chance > negligible && probes < maxProbes; probes++ {
		chance = chance * miss >> 16
	}
	return overdueRounds + max(probes, minProbes)
}
