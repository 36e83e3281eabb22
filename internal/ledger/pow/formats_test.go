package pow

import (
	"math/rand/v2"
	"testing"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/ledger/chain"
	"github.com/synod/synod/internal/sim/simdisk"
	"github.com/synod/synod/internal/testing/golden"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestTheVaultAndTheFramesMatchTheirSamples(t *testing.T) {
	b, disk := newBench(t), simdisk.New(rand.New(rand.NewPCG(1, 1)))
	n, tx := b.node(), b.tx(1, "payload")
	blocks := b.branch(b.Tip(), 4, tx)
	turn(n, disk)
	turn(n, disk, process.Message{From: "peer", Frame: frame{kind: kindBlocks, blocks: blocks}.encode()})
	golden.Check(t, "pow-vault", 1, golden.Set{ArchiveName: disk.Contents(ArchiveName), TipName: disk.Contents(TipName)})

	set := golden.Set{"protocol": []byte(Protocol(b.rules))}
	for _, kind := range []byte{kindHello, kindTip, kindWant, kindBlocks, kindTransactions} {
		f := frame{kind: kind, work: 300, blocks: blocks[:1], landmarks: []landmark{{height: 2, hash: chain.Hash{3}}}, txs: []chain.Transaction{tx}}
		set[KindOf(f.encode())] = f.encode()
	}
	golden.Check(t, "pow-frames", 1, set)
}

func TestABootstrapMatchesItsSamples(t *testing.T) {
	f := Bootstrap{Nameless: newBench(t).rules, Self: "b:2", Others: []process.Address{"a:1"}}
	named, err := Named(f.Nameless, DrawnName("NAME"), nil)
	testkit.Must(t, err)
	golden.Check(t, "pow-founding", 1, golden.Set{"protocol": []byte(f.Protocol()), "protocol of the ledger": []byte(Protocol(named))})
}

func TestEveryVersionOfTheVaultIsRead(t *testing.T) {
	for _, set := range golden.Versions(t, "pow-vault") {
		n, disk := newBench(t).node(), simdisk.New(rand.New(rand.NewPCG(1, 1)))
		for name, content := range set {
			file, err := disk.Create(name)
			testkit.Must(t, err)
			_, err = file.WriteAt(content, 0)
			testkit.Must(t, err, file.Close())
		}
		if testkit.Must(t, turn(n, disk).Halt); n.tree.Tip().Height != 4 || n.Store().Tip().Height != 2 {
			t.Errorf("it came back with %+v", n.published)
		}
	}
}
