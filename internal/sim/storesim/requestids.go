package storesim

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/synod/synod/internal/consensus/replica"
	"github.com/synod/synod/internal/consensus/replica/apply"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
)

// oddIDs is how many request ids one client makes of a turn.
const oddIDs = 3

// useOddIDs has a client make a few puts, one after another, under a new caller's turn and under
// other ids that are that turn cut short or drawn out. A user of the library may choose any bytes.
// Such an id may be refused because of the turn, or the turn because of it, and for no other reason.
func (c *client) useOddIDs(m *cluster.Member) {
	turn := apply.Turn{Number: 1, Ticket: serverOf(m).Peek().LogTime()}
	binary.BigEndian.PutUint64(turn.Caller[:], uint64(c.unique()))
	whole := turn.ID()
	padded := whole + strings.Repeat("\x00", apply.MaxRequestIDSize-len(whole))
	lengths := []int{len(whole) - 1, len(whole) + 1, len(padded)}
	for n := len(apply.TicketID) + 8; n < len(whole); n += 8 { // each has the caller's number, and so is new
		lengths = append(lengths, n)
	}
	sim.Shuffle(c.Rand, lengths)
	lengths = lengths[:oddIDs]
	lengths[c.Rand.IntN(oddIDs)] = len(whole)

	var put func(m *cluster.Member, i int, turnSent bool)
	put = func(m *cluster.Member, i int, turnSent bool) {
		req, id := &store.Put{Key: sim.Pick(c.Rand, plainKeys), Value: c.newValue()}, padded[:lengths[i]]
		command := c.CommandWithID(id, store.Encode(req))
		c.requests[command], turnSent = req, turnSent || id == whole
		m.Propose(command, callTimeout, func(_ []byte, err error) {
			if errors.Is(err, replica.ErrIDReused) && (!turnSent || len(id) > len(whole)) {
				c.Violate(RunsOnce, "%s refused the request id %q, which nobody had used", m.Name, id)
			}
			if err == nil && i+1 < oddIDs && !c.finishing {
				put(c.anyMember(), i+1, turnSent)
			}
		})
	}
	put(m, 0, false)
}
