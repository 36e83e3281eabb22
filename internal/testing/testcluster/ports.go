package testcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

const loopbackHost = "127.0.0.1"

// Ports come from below the range that Linux hands to outgoing connections.
// Otherwise any dial could take the port of a member while it is down.
//
// The tests of other packages run meanwhile, and a port looks free to them until its
// member has started. So a program uses a block only once it has bound the block's
// first port, which it keeps until it ends.
const (
	firstPort = 10000
	blockSize = 100
	portCount = 220 * blockSize
)

var ports = struct {
	sync.Mutex
	next   int
	claims map[int]net.Listener // by the first port of a block
}{next: blockSize * rand.IntN(portCount/blockSize), claims: map[int]net.Listener{}}

// FreePorts returns the first of n consecutive free loopback ports, for n below 100.
// No other program gets them, nor another call until the whole range has been used.
func FreePorts(n int) (int, error) {
	ports.Lock()
	defer ports.Unlock()
	run := 0
	for range portCount {
		port := firstPort + ports.next
		ports.next = (ports.next + 1) % portCount
		if port%blockSize == 0 && ports.claims[port] == nil {
			ports.claims[port], _ = net.Listen("tcp", Loopback(port)) // nil if another has it
		}
		if port%blockSize == 0 || ports.claims[port-port%blockSize] == nil || !isFree(port) {
			run = 0
		} else if run++; run == n {
			return port - n + 1, nil
		}
	}
	return 0, fmt.Errorf("no %d consecutive loopback ports are free", n)
}

// Loopback returns the host:port of a loopback port.
func Loopback(port int) string { return net.JoinHostPort(loopbackHost, strconv.Itoa(port)) }

func isFree(port int) bool {
	l, err := net.Listen("tcp", Loopback(port))
	return err == nil && l.Close() == nil
}
