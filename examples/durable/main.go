// Durable replicates named counters that live in bbolt, on three members in one process.
// Run it again, and each member goes on from its database.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"github.com/synod/synod"
)

func main() {
	dir := flag.String("dir", "durable-data", "where the members keep their data")
	port := flag.Int("port", 7001, "the first of three ports")
	flag.Parse()
	if err := run(os.Stdout, *dir, *port); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, dir string, port int) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	var peers []synod.Peer
	for i, name := range []string{"a", "b", "c"} {
		peers = append(peers, synod.Peer{Name: name, Addr: fmt.Sprint("127.0.0.1:", port+i)})
	}
	var nodes [3]*synod.Node
	var machines [3]*counters
	for i, p := range peers {
		if machines[i], err = openCounters(filepath.Join(dir, p.Name+".db"), bbolt.Options{Timeout: time.Second}); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, machines[i].Close()) }() // after the Shutdown below
		if nodes[i], err = synod.Start(synod.Config{Name: p.Name, Dir: filepath.Join(dir, p.Name), Peers: peers}, machines[i]); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, nodes[i].Shutdown(ctx)) }()
	}

	if _, err := nodes[0].Propose(ctx, []byte("runs")); err != nil {
		return err
	}
	for i, node := range nodes {
		var runs uint64
		var failure error
		if err := node.Read(ctx, func() { runs, failure = machines[i].count("runs") }); err != nil || failure != nil {
			return cmp.Or(err, failure)
		}
		_, _ = fmt.Fprintf(out, "%s has counted run %d\n", peers[i].Name, runs)
	}
	return nil
}
