package ledgersim

import (
	"errors"
	"fmt"
	"time"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/consensus/machine"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/sim"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/sim/simdisk"
)

const callTimeout = 2 * time.Second

var (
	authors  = []chain.Author{{1}, {2}, {3}, {4}}
	stranger = chain.Author{9}
)

// workload is the ledger under an engine.
type workload struct {
	*cluster.Cluster
	kind engines.Kind
	// wrap, in a test, plants a bug in each machine.
	wrap func(*chain.Machine) machine.StateMachine

	payloads int
	receipts []chain.Receipt
}

func newWorkload(engine string) *workload {
	kind, _ := engines.Find(engine) // a run reports a bad name
	return &workload{kind: kind}
}

func (w *workload) NewMachine() machine.StateMachine {
	m := chain.NewMachine(verify, w.kind.Byzantine)
	if w.wrap != nil {
		return w.wrap(m)
	}
	return m
}

func (w *workload) Begin(c *cluster.Cluster) { w.Cluster = c }

func storeOf(m *cluster.Member) *chain.Store {
	if !m.Running() {
		return nil
	}
	return m.Machine().(interface{ Store() *chain.Store }).Store()
}

func (w *workload) Step(m *cluster.Member) {
	switch s := storeOf(m); {
	case s == nil:
		rules, _ := chain.NewRules(chain.Charter{Salt: chain.Hash{byte(w.Rand.Uint32())}, Ordering: w.kind.Name, Authors: authors}, verify)
		m.Propose(w.NewCommand(chain.BootstrapCommand(rules)), callTimeout, func([]byte, error) {})
	case len(w.receipts) > 0 && w.Rand.IntN(8) == 0:
		w.renew(m, sim.Pick(w.Rand, w.receipts))
	default:
		w.append(m, s)
	}
}

// append offers a few transactions as a node would, and now and then one that must be refused.
func (w *workload) append(m *cluster.Member, s *chain.Store) {
	rules, random := s.Rules(), w.Rand
	author := sim.Pick(random, authors)
	var txs []chain.Transaction
	for i := range uint64(1 + random.IntN(2)) {
		w.payloads++
		txs = append(txs, sign(author, rules.ID, s.Authors().Last(author)+1+i, fmt.Sprint(w.payloads)))
	}
	bad, last := true, &txs[len(txs)-1]
	switch draw := random.IntN(16); {
	case draw == 0 && len(w.receipts) > 0:
		*last = sim.Pick(random, w.receipts).Transaction
	case draw == 1:
		*last = sign(author, rules.ID, last.Sequence+1000, "early")
	case draw == 2:
		*last = sign(stranger, rules.ID, 1, "strange")
	case draw == 3:
		last.Payload = []byte("forged")
		if !w.kind.Byzantine && rules.Check(*last) != nil { // only a liar would propose it
			w.Count(pathForgery)
			return
		}
	default:
		bad = false
	}
	m.Propose(w.NewCommand(chain.AppendCommand(txs)), callTimeout, func(result []byte, err error) {
		if err == nil {
			w.judge(rules, txs, result, bad)
		}
	})
}

func (w *workload) judge(rules *chain.Rules, txs []chain.Transaction, result []byte, lastIsBad bool) {
	outcomes, err := rules.Outcomes(txs, result)
	if err != nil {
		w.Violate(Receipts, "%v", err)
	}
	for i, o := range outcomes {
		switch {
		case errors.Is(o.Err, chain.ErrReplay):
			w.Count(pathReplay)
		case errors.Is(o.Err, chain.ErrGap):
			w.Count(pathGap)
		case errors.Is(o.Err, chain.ErrAuthor) && txs[i].Author == stranger:
			w.Count(pathStranger)
		case errors.Is(o.Err, chain.ErrSignature) && lastIsBad:
			w.Count(pathForgery)
		case o.Err != nil:
			w.Violate(Validity, "transaction %q was refused: %v", txs[i].Payload, o.Err)
		case lastIsBad && i == len(txs)-1:
			w.Violate(Validity, "transaction %q was accepted into block %d", txs[i].Payload, o.Receipt.Block.Height)
		default:
			if err := chain.VerifyReceipt(*o.Receipt, o.Receipt.Head, verify); err != nil {
				w.Violate(Receipts, "the receipt for %q: %v", txs[i].Payload, err)
			}
			w.receipts = append(w.receipts, *o.Receipt)
		}
	}
}

// renew asks a member to prove, from its own disk, that its head covers an old receipt.
func (w *workload) renew(m *cluster.Member, old chain.Receipt) {
	m.Read(callTimeout, func(err error) {
		if err != nil {
			return
		}
		if err := prove(storeOf(m), old); err == nil {
			w.Count(pathRenewal)
		} else if !errors.Is(err, simdisk.ErrCrashed) && !errors.Is(err, simdisk.ErrIO) {
			w.Violate(Receipts, "%s cannot prove %q of block %d: %v", m.Name, old.Transaction.Payload, old.Block.Height, err)
		}
	})
}

func prove(s *chain.Store, old chain.Receipt) (err error) {
	q := chain.Search{Author: old.Transaction.Author, Sequence: old.Transaction.Sequence, Head: s.Head()}
	var renewed *chain.Receipt
	for renewed == nil {
		if renewed, err = q.Step(s); err != nil {
			return err
		}
	}
	if renewed.Block != old.Block || !chain.Same(renewed.Transaction, old.Transaction) {
		return fmt.Errorf("it has %q of block %d in that place", renewed.Transaction.Payload, renewed.Block.Height)
	}
	extension, err := s.Extension(old.Head, s.Head())
	if err != nil {
		return err
	}
	return errors.Join(chain.VerifyReceipt(*renewed, s.Head(), verify), extension.Verify(old.Head))
}

// Finish checks each member after a read, by when it must have all that the one before had.
func (w *workload) Finish() {
	var heads []chain.Head
	for _, m := range w.Members {
		if _, listed := w.Memberships()[0].Named(m.Name); !listed && !m.Observer {
			continue
		}
		for deadline, checked := w.Now()+time.Minute, false; !checked && w.Violation == nil; {
			if w.Now() > deadline {
				w.Violate(cluster.Termination, "%s serves no read", m.Name)
			}
			answered, receipts := false, w.receipts
			m.Read(callTimeout, func(err error) {
				if answered = true; err == nil {
					heads, checked = w.checkExport(m, receipts, heads)
				}
			})
			w.RunUntil(2*callTimeout, func() bool { return answered })
			w.Run(20 * time.Millisecond)
		}
	}
}

func (w *workload) checkExport(m *cluster.Member, receipts []chain.Receipt, heads []chain.Head) (_ []chain.Head, checked bool) {
	s := storeOf(m)
	if s == nil {
		if len(receipts)+len(heads) > 0 {
			w.Violate(OneChain, "%s has no ledger", m.Name)
		}
		return heads, true
	}
	blocks, err := verifyExport(s, heads...)
	switch {
	case errors.Is(err, simdisk.ErrCrashed):
		return heads, false
	case errors.Is(err, chain.ErrProof):
		w.Violate(OneChain, "the export of %s: %v", m.Name, err)
	case err != nil:
		w.Violate(Validity, "the export of %s: %v", m.Name, err)
	}
	if err := checkOnce(blocks); err != nil {
		w.Violate(Receipts, "on %s, %v", m.Name, err)
	}
	for _, r := range receipts {
		if !holds(blocks, r) {
			w.Violate(Receipts, "%s lacks %q in block %d, which has a receipt", m.Name, r.Transaction.Payload, r.Block.Height)
		}
	}
	return append(heads, s.Head()), true
}
