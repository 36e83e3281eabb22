package synod_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/synod/synod"
)

// diary is a state machine that appends each command to a text.
type diary struct{ text string }

func (d *diary) Apply(cmd synod.Command) []byte {
	d.text += string(cmd.Data)
	return []byte(d.text)
}

func (d *diary) Freeze() io.WriterTo { return strings.NewReader(d.text) }

func (d *diary) Restore(r io.Reader) error {
	text, err := io.ReadAll(r)
	d.text = string(text)
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// local returns the settings of a member on a free port of this machine.
func local(dir, name string) (synod.Config, synod.Peer) {
	l, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	check(err)
	self := synod.Peer{Name: name, Addr: l.Addr().String()}
	return synod.Config{Name: name, Dir: filepath.Join(dir, name), Peers: []synod.Peer{self}, Listeners: []net.Listener{l}}, self
}

// A cluster starts with one member and grows to two. Either takes writes and reads.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "synod")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()

	cfg, _ := local(dir, "a")
	a, err := synod.Start(cfg, new(diary))
	check(err)
	defer func() { check(a.Shutdown(ctx)) }()
	_, err = a.Propose(ctx, []byte("hello"))
	check(err)

	joining, peer := local(dir, "b")
	joining.Join, joining.Peers = true, append(joining.Peers, cfg.Peers...)
	var state diary
	b, err := synod.Start(joining, &state)
	check(err)
	defer func() { check(b.Shutdown(ctx)) }()
	check(a.ChangeMembers(ctx, synod.Change{Voters: []synod.Peer{peer}}))

	_, err = a.Propose(ctx, []byte(", world"))
	check(err)
	check(b.Read(ctx, func() { fmt.Println(state.text) }))
	// Output: hello, world
}

func ExampleNode_ProposeOnce() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "synod")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	cfg, _ := local(dir, "a")
	node, err := synod.Start(cfg, new(diary))
	check(err)
	defer func() { check(node.Shutdown(ctx)) }()

	for range 2 {
		result, err := node.ProposeOnce(ctx, "order-17", []byte("paid;"))
		check(err)
		fmt.Printf("%s\n", result)
	}
	_, err = node.ProposeOnce(ctx, "order-17", []byte("refunded;"))
	fmt.Println(errors.Is(err, synod.ErrNotApplied), errors.Is(err, synod.ErrIDReused))
	// Output:
	// paid;
	// paid;
	// true true
}

// A cluster is lost. What its one surviving directory holds founds another.
func ExampleRecover() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "synod")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	old, _ := local(dir, "old")
	node, err := synod.Start(old, new(diary))
	check(err)
	_, err = node.Propose(ctx, []byte("hello"))
	check(errors.Join(err, node.Shutdown(ctx)))

	var state diary
	found, err := synod.Recover(ctx, old.Dir, &state)
	check(err)
	cfg, _ := local(dir, "new")
	check(synod.Restore(cfg.Dir, found.Seed(state.Freeze())))

	node, err = synod.Start(cfg, new(diary))
	check(err)
	defer func() { check(node.Shutdown(ctx)) }()
	result, err := node.Propose(ctx, []byte(" again"))
	check(err)
	fmt.Printf("%s\n", result)
	// Output: hello again
}

// These are the files of a Kubernetes secret that all the members mount.
func ExampleLoadTLSFiles() {
	certs, err := synod.LoadTLSFiles(synod.TLSFiles{Cert: "/tls/tls.crt", Key: "/tls/tls.key", CA: "/tls/ca.crt", SharedNames: true})
	if err != nil {
		log.Fatal(err)
	}
	node, err := synod.Start(synod.Config{Name: "a", Dir: "data/a", TLS: certs, Peers: []synod.Peer{
		{Name: "a", Addr: "a.diary.svc:7001"}, {Name: "b", Addr: "b.diary.svc:7001"}, {Name: "c", Addr: "c.diary.svc:7001"},
	}}, new(diary))
	if err != nil {
		log.Fatal(err)
	}
	<-node.Done()
}

// The directory is what "synod certs --dir certs a=10.0.0.1 b=10.0.0.2 c=10.0.0.3" makes.
func ExampleLoadTLS() {
	certs, err := synod.LoadTLS("certs", "a")
	if err != nil {
		log.Fatal(err)
	}
	node, err := synod.Start(synod.Config{Name: "a", Dir: "data/a", TLS: certs, Peers: []synod.Peer{
		{Name: "a", Addr: "10.0.0.1:7001"}, {Name: "b", Addr: "10.0.0.2:7001"}, {Name: "c", Addr: "10.0.0.3:7001"},
	}}, new(diary))
	if err != nil {
		log.Fatal(err)
	}
	<-node.Done()
}

// The commands leave without waiting for each other, and keep their order.
func ExamplePipeline() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "synod")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	cfg, _ := local(dir, "a")
	var state diary
	node, err := synod.Start(cfg, &state)
	check(err)
	defer func() { check(node.Shutdown(ctx)) }()

	pipeline := node.Pipeline(ctx)
	var last *synod.Future
	for i := range 10 {
		last = pipeline.Propose(fmt.Append(nil, i))
	}
	_, err = last.Wait() // its success proves that of all
	check(err)
	check(node.ReadShared(ctx, func() { fmt.Println(state.text) }))
	// Output: 0123456789
}
