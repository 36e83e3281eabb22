package ledger_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/synod/synod"
	"github.com/synod/synod/ledger"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// A ledger of one node takes two records. An auditor who kept the first head then checks
// that the second extends it, and that an export holds them both. The present head
// vouches for the first receipt.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ledger"))
	defer func() { _ = os.RemoveAll(dir) }()
	node := must(ledger.Start(ledger.Config{
		Config: synod.Config{Name: "n1", Dir: dir, Peers: []synod.Peer{{Name: "n1", Addr: "127.0.0.1:0"}}},
	}))
	defer func() { _ = node.Shutdown(ctx) }()

	_, key, _ := ed25519.GenerateKey(nil)
	id, _, err := node.Charter(ctx)
	if err != nil {
		log.Panic(err)
	}
	record := func(text string) *ledger.Receipt {
		tx := ledger.Sign(key, id, must(node.Next(ctx, ledger.AuthorOf(key))), []byte(text))
		outcome := must(node.Append(ctx, tx))[0]
		return must(outcome.Receipt, outcome.Err)
	}
	first, second := record("door opened"), record("door closed")
	fmt.Println(must(node.Append(ctx, first.Transaction))[0].Err)
	fmt.Println(must(node.Extension(ctx, first.Head, second.Head)).Verify(first.Head))

	var export bytes.Buffer
	if err := node.Export(ctx, &export, second.Head); err != nil {
		log.Panic(err)
	}
	fmt.Println(must(ledger.VerifyExport(bytes.NewReader(export.Bytes()), nil, first.Head, second.Head)).Transactions)
	trust := must(ledger.NewTrust(&export, must(node.Head(ctx))))
	fmt.Println(first.Finality, trust.Verify(*first))
	// Output:
	// replay: the author's next sequence number is 3, and not 1
	// <nil>
	// 2
	// final <nil>
}

// A lone miner buries a transaction two deep.
func ExampleForks() {
	forks := must(ledger.NewForks("example", ledger.Work{Depth: 2, Difficulty: 1000}))
	_, key, _ := ed25519.GenerateKey(nil)
	must(forks.Offer(ledger.Sign(key, forks.ID(), 1, []byte("hello"))))
	for range 2 {
		block, found := forks.Draft(time.Now()), false
		for !found {
			block, found = ledger.Mine(block, 100)
		}
		for _, final := range must(forks.Add(block, time.Now())).Final {
			fmt.Printf("block %d is final at height %d: %s\n", final.Height, forks.Tip().Height, final.Transactions[0].Payload)
		}
	}
	// Output: block 1 is final at height 2: hello
}
