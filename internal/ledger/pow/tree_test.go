package pow

import (
	"crypto/ed25519"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/sim/simdisk"
)

const now = time.Hour

var key = ed25519.NewKeyFromSeed(make([]byte, 32))

// A bench is a tree of depth 3, and a miner of blocks for it.
type bench struct {
	*Tree
	t     *testing.T
	nonce uint64
}

func newBench(t *testing.T) *bench {
	rules, err := chain.NewRules(chain.Charter{Ordering: chain.ProofOfWork, Depth: 3, Interval: time.Second, Difficulty: 128}, ed25519.Verify)
	if err != nil {
		t.Fatal(err)
	}
	return &bench{Tree: NewTree(rules, rules.Genesis, chain.NewAuthors()), t: t}
}

func (b *bench) tx(sequence uint64, payload string) chain.Transaction {
	return chain.Sign(key, b.rules.ID, sequence, []byte(payload))
}

func (b *bench) mine(block chain.Block) chain.Block {
	b.nonce += 1 << 32
	block.Nonce = b.nonce
	block.Header, _ = chain.Mine(block.Header, 1<<30)
	return block
}

func (b *bench) after(parent chain.Header, gap time.Duration, txs ...chain.Transaction) chain.Block {
	block := chain.NewBlock(parent, 0, txs)
	block.Header = b.rules.Stamp(parent, block.Header, parent.Time+gap)
	return b.mine(block)
}

// branch returns blocks of even difficulty, the first of which holds txs.
func (b *bench) branch(parent chain.Header, length int, txs ...chain.Transaction) (blocks []chain.Block) {
	for ; len(blocks) < length; txs = nil {
		blocks = append(blocks, b.after(parent, time.Second, txs...))
		parent = blocks[len(blocks)-1].Header
	}
	return blocks
}

// add returns the change that the last block made.
func (b *bench) add(blocks ...chain.Block) (change Change) {
	b.t.Helper()
	for _, block := range blocks {
		var err error
		if change, err = b.Add(block, now); err != nil {
			b.t.Fatal(err)
		}
	}
	return change
}

func TestMostWorkWinsAndOfEqualsTheFirst(t *testing.T) {
	b := newBench(t)
	first := b.branch(b.Tip(), 1)[0]
	if b.add(first, b.branch(b.Tip(), 1)[0]); b.Tip() != first.Header {
		t.Error("an equal took the tip")
	}
	harder := b.after(b.rules.Genesis, time.Millisecond)
	if change := b.add(harder); b.Tip() != harder.Header || change.Undone != 1 {
		t.Errorf("a harder block of the same height gave %+v", change)
	}
}

func TestAReorganisationReturnsTransactionsToThePoolInOrder(t *testing.T) {
	b := newBench(t)
	b.add(b.branch(b.Tip(), 2, b.tx(1, "taken"), b.tx(2, "undone"))...)
	if _, err := b.Offer(b.tx(3, "waiting"), false); err != nil {
		t.Fatal(err)
	}
	rival := b.branch(b.rules.Genesis, 3, b.tx(1, "rival"))
	change := b.add(rival...)
	if change.Undone != 2 || len(change.Adopted) != 3 || len(change.Final) != 1 || change.Final[0].Header != rival[0].Header {
		t.Errorf("got %+v", change)
	}
	if got := b.Draft(now).Transactions; !slices.EqualFunc(got, []chain.Transaction{b.tx(2, "undone"), b.tx(3, "waiting")}, chain.Same) {
		t.Errorf("the next block would hold %v", got)
	}
}

func TestOrphansWaitForTheirParentsAndAreBounded(t *testing.T) {
	b := newBench(t)
	blocks := b.branch(b.Tip(), 5)
	if change := b.add(blocks[4], blocks[2], blocks[1], blocks[3]); !change.Orphan || b.Tip().Height != 0 {
		t.Fatalf("got %+v", change)
	}
	if change := b.add(blocks[0]); len(change.Adopted) != 5 || len(change.Final) != 3 || len(b.orphans) != 0 {
		t.Errorf("got %+v", change)
	}
	if b.add(b.branch(chain.Header{Height: 50, Difficulty: 128}, 2*MaxOrphans)...); len(b.orphans) != MaxOrphans {
		t.Errorf("it keeps %d orphans", len(b.orphans))
	}
}

func TestSideBranchesAreBounded(t *testing.T) {
	b := newBench(t)
	b.add(b.branch(b.Tip(), 2)...)
	for range maxSideBlocks + 10 {
		b.add(b.after(b.rules.Genesis, time.Minute))
	}
	if len(b.byHash) > 20 || b.Tip().Height != 2 {
		t.Errorf("it keeps %d blocks, and its tip is at %d", len(b.byHash), b.Tip().Height)
	}
}

func TestEachBadBlockIsRefusedWithItsReason(t *testing.T) {
	b := newBench(t)
	b.add(b.branch(b.Tip(), 1, b.tx(1, "first"))...)
	edit := func(change func(*chain.Block)) chain.Block {
		block := b.branch(b.Tip(), 1, b.tx(2, "second"))[0]
		change(&block)
		return block
	}
	pooled := b.tx(2, "pooled")
	_, _ = b.Offer(pooled, false)
	pooled.Payload = []byte("forged")
	for name, c := range map[string]struct {
		block chain.Block
		want  error
	}{
		"unmined":      {edit(func(block *chain.Block) { block.Nonce = b.nonce - 1 }), chain.ErrWork},
		"too easy":     {b.mine(edit(func(block *chain.Block) { block.Difficulty = 2 })), chain.ErrWork},
		"cheap orphan": {b.after(chain.Header{Height: 9, Difficulty: 1}, time.Second), chain.ErrWork},
		"future":       {b.after(b.Tip(), now+MaxLead), chain.ErrTimestamp},
		"past":         {b.mine(edit(func(block *chain.Block) { block.Time = b.Tip().Time })), chain.ErrTimestamp},
		"other body":   {edit(func(block *chain.Block) { block.Transactions = nil }), chain.ErrMalformed},
		"replay":       {b.after(b.Tip(), time.Second, b.tx(1, "first")), chain.ErrReplay},
		"forged":       {b.after(b.Tip(), time.Second, pooled), chain.ErrSignature},
		"oversized":    {b.after(b.Tip(), time.Second, b.tx(2, string(make([]byte, chain.MaxPayload+1)))), chain.ErrTooLarge},
	} {
		if _, err := b.Add(c.block, now); !errors.Is(err, c.want) || b.Tip().Height != 1 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestThePoolRefusesWhatCouldNotBeMinedAndIsBounded(t *testing.T) {
	b := newBench(t)
	b.add(b.branch(b.Tip(), 3, b.tx(1, "final"))...)
	for want, tx := range map[error]chain.Transaction{
		chain.ErrReplay: b.tx(1, "final"), chain.ErrGap: b.tx(3, ""), chain.ErrSignature: chain.Sign(key, chain.Hash{}, 2, nil),
	} {
		if fresh, err := b.Offer(tx, false); fresh || !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	tx, err := b.tx(1, string(make([]byte, chain.MaxPayload))), error(nil)
	for err == nil && tx.Sequence < 1000 {
		tx.Sequence++
		_, err = b.Offer(tx, true)
	}
	if !errors.Is(err, chain.ErrPoolFull) || b.pool.weight > MaxPoolWeight || len(b.Draft(now).Transactions) != 15 {
		t.Errorf("with %d bytes in the pool: %v", b.pool.weight, err)
	}
}

func TestAForkHaltsANodeOnlyFromTheDepthOnAndOnlyWithMoreWork(t *testing.T) {
	for undone := 1; undone <= 5; undone++ {
		b := newBench(t)
		shared := b.branch(b.Tip(), 4)
		b.add(slices.Concat(shared, b.branch(shared[3].Header, undone))...)
		own, rival, trail := b.Tip(), slices.Concat(shared, b.branch(shared[3].Header, undone+1)), new(Trail)
		var err error
		for i, block := range rival {
			if _, err = b.Follow(trail, block, now); i < len(rival)-1 && (err != nil || b.Tip() != own) {
				t.Fatalf("a fork of %d, at block %d: %v", undone, block.Height, err)
			}
		}
		if deep := undone >= 3; errors.Is(err, ErrDeepFork) != deep || (b.Tip() == own) != deep {
			t.Errorf("a fork of %d: %v", undone, err)
		}
	}
}

func TestWorkThatIsOnlyClaimedHaltsNobody(t *testing.T) {
	b := newBench(t)
	b.add(b.branch(b.Tip(), 5)...)
	boast := b.branch(b.rules.Genesis, 1)[0]
	boast.Work = 1 << 60
	if _, err := b.Follow(new(Trail), b.mine(boast), now); !errors.Is(err, chain.ErrWork) {
		t.Error(err)
	}
}

// One that did could hold far more memory than the weight that it counts for.
func TestABlockKeepsNothingOfItsFrame(t *testing.T) {
	b := newBench(t)
	encoded := frame{kind: kindBlocks, blocks: b.branch(b.Tip(), 2, b.tx(1, "kept"))}.encode()
	f, err := decode(encoded)
	if clear(encoded); err != nil || !chain.Same(f.blocks[0].Transactions[0], b.tx(1, "kept")) {
		t.Errorf("got %+v, %v", f.blocks, err)
	}
}

// turn gives a node an event, and runs its jobs until it has none.
func turn(n *Node, disk process.Disk, events ...process.Event) (out process.Effects) {
	for first := true; first || len(events) > 0; first = false {
		for _, e := range events {
			n.Handle(0, e, &out)
		}
		n.Flush(0, &out)
		events = nil
		for _, job := range out.Jobs {
			events = append(events, job.Run(disk))
		}
		out.Jobs = nil
	}
	return out
}

func (b *bench) node() *Node {
	return New(Config{Rules: b.rules, Verify: ed25519.Verify, Clock: func() time.Duration { return now }})
}

func TestARestartKeepsTheUnsettledBlocksAndFindsDamage(t *testing.T) {
	b, disk := newBench(t), simdisk.New(rand.New(rand.NewPCG(1, 1)))
	n, blocks := b.node(), b.branch(b.Tip(), 5)
	turn(n, disk)
	turn(n, disk, process.Message{From: "peer", Frame: frame{kind: kindBlocks, blocks: blocks}.encode()})
	disk.PowerCut()
	if n = b.node(); turn(n, disk).Halt != nil || n.tree.Tip() != blocks[4].Header || n.Store().Tip() != blocks[2].Header {
		t.Fatalf("it came back with %+v", n.published)
	}
	for name, harm := range map[string]func(*simdisk.Disk) error{
		"rotten tip":      func(d *simdisk.Disk) error { return d.Rot(TipName, 100) },
		"missing tip":     func(d *simdisk.Disk) error { return d.Remove(TipName) },
		"short archive":   func(d *simdisk.Disk) error { return d.Cut(ArchiveName, 300) },
		"empty tip":       func(d *simdisk.Disk) error { return d.Cut(TipName, 0) },
		"zeroed tip":      func(d *simdisk.Disk) error { return d.Zero(TipName, 0) },
		"zeroed archive":  func(d *simdisk.Disk) error { return d.Zero(ArchiveName, 0) },
		"missing archive": func(d *simdisk.Disk) error { return d.Remove(ArchiveName) },
	} {
		harmed := disk.Clone(rand.New(rand.NewPCG(1, 1)))
		err := harm(harmed)
		before := harmed.Clone(rand.New(rand.NewPCG(1, 1)))
		if err != nil || turn(b.node(), harmed).Halt == nil || !harmed.Equal(before) {
			t.Errorf("%s: it started, or changed a file (%v)", name, err)
		}
	}
}

func FuzzNoFrameHaltsANode(f *testing.F) {
	b := newBench(new(testing.T))
	f.Add(frame{kind: kindTip, blocks: b.branch(b.Tip(), 2, b.tx(1, "x"))}.encode())
	f.Add(frame{kind: kindWant, work: 1 << 63, landmarks: []landmark{{height: 1<<64 - 1}, {}}}.encode())
	f.Add(frame{kind: kindTransactions, txs: []chain.Transaction{b.tx(0, "")}}.encode())
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, encoded []byte) {
		n, disk := b.node(), simdisk.New(rand.New(rand.NewPCG(1, 1)))
		turn(n, disk)
		if halt := turn(n, disk, process.Message{From: "peer", Frame: encoded}).Halt; halt != nil {
			t.Fatal(halt)
		}
	})
}

func TestEmptiedNodesThatJoinBeginNoChainBetweenThem(t *testing.T) {
	b := newBench(t)
	n := New(Config{Rules: b.rules, Neighbours: []process.Address{"emptied", "other"}, Joining: true})
	n.tree = b.Tree
	hear := func(from process.Address, work uint64, want bool) {
		t.Helper()
		n.Handle(1, process.Message{From: from, Frame: frame{kind: kindHello, work: work}.encode()}, new(process.Effects))
		if got := n.inStep(); got != want {
			t.Errorf("at height %d, once %s has work %d, inStep is %t", b.Tip().Height, from, work, got)
		}
	}
	hear("emptied", 0, false)
	hear("other", 0, true)
	hear("other", 1000, false)
	b.add(b.branch(b.Tip(), 1)...)
	hear("emptied", 0, true)
}
