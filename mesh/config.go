package mesh

import (
	"cmp"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/synod/synod/internal/base/lists"
	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/textfile"
	"github.com/synod/synod/internal/host"
	"github.com/synod/synod/internal/mesh/averaging"
	"github.com/synod/synod/internal/mesh/meshhost"
)

// A Method is a way of averaging. All nodes of a network need the same one.
type Method string

// The methods.
const (
	// Tree adds up the readings exactly, along a spanning tree that mends itself.
	// It gives the sum, count, minimum and maximum as well as the mean.
	Tree Method = "tree"
	// Flow approaches the mean by Flow Updating. It suits a network whose
	// neighbours keep changing.
	Flow Method = "flow"
	// Lock is the protocol of the Arduino firmware, over TCP and serial lines. It
	// averages one starting colour: the readings "r", "g" and "b", which are whole
	// numbers from 0 to 255. Each node's name is one digit.
	Lock Method = "lock"
)

// Config describes a node. Only Name is required.
type Config struct {
	// Name is what the node's neighbours call it.
	Name string
	// Method is Tree if empty.
	Method Method
	// Listen is IP:PORT, localhost:PORT, or :PORT for every interface. If it is
	// empty the node takes a free port of 127.0.0.1, or under Lock none at all.
	Listen string
	// Neighbours are the nodes to talk to. Each has to list this one too.
	Neighbours []Neighbour
	// Readings are the first ones. A node with none is a relay.
	Readings []Reading

	// Key is a secret of 16 bytes or more that all nodes share; see [ReadKey]. With
	// it, forged and replayed datagrams are dropped. Lock cannot use one.
	Key []byte
	// Insecure allows listening beyond loopback without a Key.
	Insecure bool

	// Interval is the length of a round, and should be the same on all nodes. Zero
	// means 100 ms, or under Lock 250 ms.
	Interval time.Duration
	// Lock is for that method alone.
	Lock LockOptions
	// Logger may be nil.
	Logger *slog.Logger
}

// LockOptions tune the [Lock] method.
type LockOptions struct {
	// Original drops the remainder of each division, and never gives up a lock,
	// as the protocol was first published.
	Original bool
	// Threshold is the least difference that is worth an exchange. Zero means 1.
	Threshold uint8
	// Wait bounds the random pause between exchanges. Zero means 32 intervals
	// divided by the number of neighbours, up to three; or 16 if Original is set.
	Wait time.Duration
}

// A Neighbour is a node that this one talks to.
type Neighbour struct {
	Name string
	// Addr is HOST:PORT, or under [Lock] also serial:DEVICE or serial:DEVICE?baud=N.
	// A host that does not resolve, or a device that is missing, is tried again.
	Addr string
}

// maxKeyFile is the size limit of a key's file, in bytes.
const maxKeyFile = 1 << 20

// ReadKey reads a key from a text file, leaving out the white space around it.
func ReadKey(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := textfile.Read(file, maxKeyFile)
	if err != nil {
		return nil, failf(ErrConfig, "cannot read %q as a line of text: %v", path, err)
	}
	key := strings.TrimSpace(text)
	if len(key) < averaging.MinKey {
		return nil, failf(ErrConfig, "the key in %q has %d bytes, and needs at least %d", path, len(key), averaging.MinKey)
	}
	return []byte(key), nil
}

// listenAddress refuses an address at which strangers could change the result.
func (c Config) listenAddress() (netip.AddrPort, error) {
	listen := cmp.Or(c.Listen, "127.0.0.1:0")
	addr, err := meshhost.ParseListen(listen)
	switch {
	case err != nil:
		return addr, failf(ErrConfig, "the address to listen on, %q, %v", listen, err)
	case !(host.Exposure{Authenticated: len(c.Key) > 0, Insecure: c.Insecure}).Allows(addr.String()):
		return addr, failf(ErrExposed, "without a key, anyone who can reach %s could change the result", listen)
	}
	return addr, nil
}

// endpoint takes apart a neighbour's address, which has to be able to answer to listen.
func (n Neighbour) endpoint(listen netip.AddrPort) (meshhost.Endpoint, error) {
	endpoint, err := meshhost.ParseAddress(process.Address(n.Addr))
	if err != nil {
		return endpoint, failf(ErrConfig, "neighbour %q has the address %q, which %v", n.Name, n.Addr, err)
	}
	if ip, err := netip.ParseAddr(endpoint.Host); err == nil && !ip.IsLoopback() && listen.Addr().IsLoopback() {
		return endpoint, failf(ErrConfig, "neighbour %q at %s cannot reach a node that listens only on %s", n.Name, n.Addr, listen.Addr())
	}
	return endpoint, nil
}

func addressesOf(neighbours []Neighbour) []process.Address {
	return lists.Map(neighbours, func(n Neighbour) process.Address { return process.Address(n.Addr) })
}
