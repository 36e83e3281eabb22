package chain

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/machine"
)

// A command starts with its kind. The result of an append is
//
//	count (0 | reason+1 text)... [header root path]
//
// and any other is empty.
const (
	kindBootstrap = 1 // a charter follows; only the first counts
	kindAppend    = 2 // transactions follow; those that are accepted make one block
)

// A Machine is a ledger as a machine.ArchivingMachine.
//
// Where members believe each other, the one that proposes a transaction has checked
// its signature, and the machine does not: that is most of the cost. Where a member
// may lie, every machine checks.
type Machine struct {
	verify    Verifier
	byzantine bool
	archive   machine.Archive
	store     *Store
}

// NewMachine returns one whose ledger is yet to be bootstrapped.
func NewMachine(verify Verifier, byzantine bool) *Machine {
	return &Machine{verify: verify, byzantine: byzantine}
}

// UseArchive implements machine.ArchivingMachine.
func (m *Machine) UseArchive(a machine.Archive) { m.archive = a }

// Store returns nil until the ledger is bootstrapped. A restore replaces it.
func (m *Machine) Store() *Store { return m.store }

// BootstrapCommand returns the command that bootstraps a ledger, unless one has been.
func BootstrapCommand(r *Rules) []byte { return append([]byte{kindBootstrap}, r.encode()...) }

// AppendCommand returns the command for transactions that fit a block, and have
// passed Rules.Check.
func AppendCommand(txs []Transaction) []byte {
	return AppendTransactions(append(make([]byte, 0, BlockWeight(Block{Transactions: txs})), kindAppend), txs)
}

// Apply implements machine.StateMachine.
func (m *Machine) Apply(cmd machine.Command) []byte {
	in := wire.NewReader(cmd.Data)
	switch kind := in.Byte(); {
	case kind == kindBootstrap && m.store == nil:
		if rules, err := readRules(in.Take(in.Len()), m.verify); err == nil && rules.Ordering != ProofOfWork {
			m.store = NewStore(rules, m.archive)
		}
	case kind == kindAppend && m.store != nil:
		if txs := ReadTransactions(in); in.Finish() == nil {
			return m.append(txs, cmd.Time)
		}
	}
	return nil
}

func (m *Machine) append(txs []Transaction, at time.Duration) []byte {
	s, check := m.store, m.store.rules.CheckForm
	if m.byzantine {
		check = s.rules.Check
	}
	result, accepted, authors := wire.AppendCount(nil, len(txs)), txs[:0], s.authors.Copy()
	for _, tx := range txs {
		err := check(tx)
		if err == nil {
			err = authors.Admit(tx, 0)
		}
		if result = append(result, byte(ReasonOf(err)+1)); err != nil {
			result = wire.AppendBytes(result, err.Error())
		} else {
			accepted = append(accepted, tx)
		}
	}
	if len(accepted) == 0 {
		return result
	}
	a := s.Append(NewBlock(s.tip, at, accepted))
	return wire.AppendBytes(append(appendHeader(result, a.Block), a.Root[:]...), a.BlockPath)
}

// An Outcome is what became of a transaction: a receipt, or the reason for refusing it.
type Outcome struct {
	Receipt *Receipt
	Err     error
}

// Outcomes reads the result of AppendCommand(txs).
func (r *Rules) Outcomes(txs []Transaction, result []byte) ([]Outcome, error) {
	in := wire.NewReader(result)
	if in.Count(1) != len(txs) {
		in.Fail()
	}
	outcomes, accepted := make([]Outcome, len(txs)), make([]Transaction, 0, len(txs))
	for i, tx := range txs {
		if code := int(in.Byte()); code == 0 {
			accepted = append(accepted, tx)
		} else if code <= len(Reasons) {
			outcomes[i].Err = refusalError{Reasons[code-1].Err, in.Text()}
		} else {
			in.Fail()
		}
	}
	var anchor Anchor
	if len(accepted) > 0 {
		header, root := readHeader(in), ReadHash(in)
		anchor = r.anchor(header, in.Bytes(), header.Height, root)
	}
	if err := in.Finish(); err != nil {
		return nil, fmt.Errorf("the result of an append: %w", err)
	}
	receiptOf, index := anchor.Receipts(accepted), 0
	for i := range outcomes {
		if outcomes[i].Err == nil {
			outcomes[i].Receipt = new(receiptOf(index))
			index++
		}
	}
	return outcomes, nil
}

// Freeze implements machine.StateMachine.
func (m *Machine) Freeze() io.WriterTo {
	if m.store == nil {
		return bytes.NewReader(nil)
	}
	return m.store.Freeze()
}

// Restore implements machine.StateMachine.
func (m *Machine) Restore(r io.Reader) error {
	frozen, err := io.ReadAll(r)
	if m.store = nil; err == nil && len(frozen) > 0 {
		m.store, err = RestoreStore(frozen, m.archive, m.verify)
	}
	return err
}
