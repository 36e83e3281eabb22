// Outbox acts on the outside world exactly once, though its sender changes. Three members in one
// process queue letters, and whichever leads delivers them to a receiver that checks fencing tokens.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/synod/synod"
)

// A receiver stands for the outside world. A real one stores its two numbers in the transaction that has the effect.
type receiver struct {
	lock          sync.Mutex
	token, number uint64 // the highest that it has seen
	act           func(letter []byte)
}

func (r *receiver) deliver(token, number uint64, letter []byte) error {
	r.lock.Lock()
	defer r.lock.Unlock()
	if token < r.token {
		return errFenced
	}
	if r.token = token; number > r.number {
		r.number = number
		r.act(letter)
	}
	return nil
}

func main() {
	port := flag.Int("port", 7001, "the first of three ports")
	flag.Parse()
	dir, err := os.MkdirTemp("", "outbox")
	if err == nil {
		err = errors.Join(run(os.Stdout, dir, *port), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, dir string, port int) error {
	var senders sync.WaitGroup
	defer senders.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()

	var peers []synod.Peer
	for i, name := range []string{"a", "b", "c"} {
		peers = append(peers, synod.Peer{Name: name, Addr: fmt.Sprint("127.0.0.1:", port+i)})
	}
	arrived := make(chan []byte, len(peers))
	world := &receiver{act: func(letter []byte) { arrived <- letter }}
	var nodes []*synod.Node
	for _, p := range peers {
		machine := new(outbox)
		node, err := synod.Start(synod.Config{Name: p.Name, Dir: filepath.Join(dir, p.Name), Peers: peers}, machine)
		if err != nil {
			return err
		}
		defer func() { _ = node.Shutdown(ctx) }()
		nodes = append(nodes, node)
		senders.Go(func() { sender{node, machine, world.deliver}.run(ctx) })
	}

	for i, node := range nodes {
		if _, err := node.Propose(ctx, fmt.Appendf([]byte{add}, "letter %d", i+1)); err != nil {
			return err
		}
		if err := node.TransferLeadership(ctx, peers[i].Name); err != nil {
			return err
		}
	}
	for range nodes {
		select {
		case letter := <-arrived:
			_, _ = fmt.Fprintf(out, "%s has arrived\n", letter)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
