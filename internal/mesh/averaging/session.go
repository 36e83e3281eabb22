package averaging

// A session is one unbroken spell in which the ends of a link hear each other.
type session struct {
	mine, theirs nonce
	peer         Peer

	sent, received uint64 // the numbers of the latest datagrams
	silence        int    // rounds since one was received
	owed           bool   // the neighbour is waiting for a datagram
	theirLoss      share

	outbox outbox
	inbox  inbox
}

// Post implements [Session].
func (s *session) Post(state []byte) { s.outbox.post(state) }

// Charge implements [Session].
func (s *session) Charge() uint64 { return uint64(s.mine - s.theirs) }

func (s *session) receive(d *datagram, meter *lossMeter) error {
	if d.number <= s.received {
		return errReplayed
	}
	meter.arrived(d.number - s.received - 1)
	s.received, s.silence, s.theirLoss = d.number, 0, d.loss
	s.owed = s.owed || d.ask || d.piece.count > 0
	s.outbox.acknowledge(d.receipt)
	if d.piece.count > 0 {
		if state := s.inbox.add(d.piece); state != nil {
			return s.peer.Receive(state)
		}
	}
	return nil
}

func (s *session) overdue() bool { return s.silence > overdueRounds }

func (s *session) urgent() bool { return s.owed || s.overdue() || s.outbox.busy() }

func (s *session) next(loss share) datagram {
	s.sent, s.owed = s.sent+1, false
	return datagram{
		kind: data, ask: s.overdue(), nonce: s.mine, echo: s.theirs,
		number: s.sent, loss: loss, receipt: s.inbox.receipt, piece: s.outbox.next(),
	}
}
