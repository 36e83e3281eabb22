package host

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/synod/synod/internal/base/process"
	"github.com/synod/synod/internal/base/version"
)

// versions is the range that a node speaks of a protocol which has several. Its handshakes
// name the least, as in "raft/1", which is all that the first release takes. No dialler
// needs the address in an answer, so there the answer names the greatest: "raft/2".
// Frames go one way, so it is enough that their sender knows both ranges.
//
// A nil *versions is for a protocol whose name must match exactly.
type versions struct {
	name     string
	least    atomic.Uint64 // it rises as the process says
	greatest version.Number
}

func newVersions(name string, greatest version.Number) *versions {
	if greatest == 0 {
		return nil
	}
	v := &versions{name: name, greatest: greatest}
	v.least.Store(uint64(version.V1))
	return v
}

func (v *versions) lowest() version.Number {
	if v == nil {
		return 0
	}
	return version.Number(v.least.Load())
}

func (v *versions) raise(least version.Number) {
	if least > v.lowest() {
		v.least.Store(uint64(least))
	}
}

func (v *versions) format(n version.Number) string { return fmt.Sprintf("%s/%d", v.name, n) }

func (v *versions) parse(field string) (version.Number, bool) {
	digits, named := strings.CutPrefix(field, v.name+"/")
	n, err := strconv.ParseUint(digits, 10, 64)
	return version.Number(n), named && err == nil
}

// checkLeast checks the protocol that the other end has named, and returns its version.
func (v *versions) checkLeast(protocol string) (version.Number, error) {
	least, ok := v.parse(protocol)
	switch {
	case !ok:
		return 0, otherProtocol(protocol, v.format(v.lowest()))
	case least > v.greatest:
		return 0, violation(fmt.Sprintf("its cluster has version %d, and this node's release speaks up to %d; upgrade this node", least, v.greatest))
	}
	return least, nil
}

// checkAnswer returns the greatest version that the end which was dialled speaks.
func (v *versions) checkAnswer(protocol string, address process.Address) (version.Number, error) {
	least, err := v.checkLeast(protocol)
	greatest, named := v.parse(string(address))
	if !named {
		greatest = least
	}
	if err == nil && greatest < v.lowest() {
		err = v.tooOld(greatest)
	}
	return greatest, err
}

func (v *versions) tooOld(greatest version.Number) violation {
	return violation(fmt.Sprintf("its release speaks up to version %d, and this node's cluster has version %d; upgrade it", greatest, v.lowest()))
}
