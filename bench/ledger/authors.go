package ledger

import (
	"context"
	"crypto/ed25519"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/synod/synod/bench/internal/load"
	"github.com/synod/synod/internal/ledger/ledgerapi"
	"github.com/synod/synod/internal/testing/testcluster"
	"github.com/synod/synod/ledger"
)

// authors are a load: so many, each of whom sends requests one after another.
type authors struct{ count, requests, batch int }

func authorsOf(transactions, count, batch int) authors {
	return authors{count, max(transactions/count/batch, 1), batch}
}

func (a authors) transactions() int { return a.count * a.requests * a.batch }

// drive signs beforehand, as authors have machines of their own. It then times each
// request until its receipts have been decoded. Any refusal fails the run.
func (a authors) drive(ctx context.Context, c *testcluster.Cluster, payloadSize int) (load.Sample, error) {
	clients := make([]*ledgerapi.Client, a.count)
	for i := range clients {
		clients[i] = ledgerapi.NewClient([]string{"http://" + c.Members[i%len(c.Members)].Endpoint}, nil, load.Timeout, load.Timeout)
		defer clients[i].Close()
	}
	info, err := clients[0].Info(ctx)
	if err != nil {
		return load.Sample{}, err
	}
	unsent := a.sign(info.Ledger, []byte(load.RandomValue(payloadSize)))
	runtime.GC()
	more := func(author int, _ int64, _ time.Duration) bool { return len(unsent[author]) > 0 }
	return load.Drive(ctx, a.count, more, func(ctx context.Context, author int, _ int64) error {
		outcomes, err := clients[author].Append(ctx, info.Charter, unsent[author][:a.batch])
		unsent[author] = unsent[author][a.batch:]
		for _, o := range outcomes {
			err = errors.Join(err, o.Err)
		}
		return err
	})
}

// sign returns the transactions of each author, who is new.
func (a authors) sign(id ledger.Hash, payload []byte) [][]ledger.Transaction {
	signed := make([][]ledger.Transaction, a.count)
	var all sync.WaitGroup
	for author := range signed {
		all.Go(func() {
			_, key, _ := ed25519.GenerateKey(nil)
			for i := range uint64(a.requests * a.batch) {
				signed[author] = append(signed[author], ledger.Sign(key, id, i+1, payload))
			}
		})
	}
	all.Wait()
	return signed
}
