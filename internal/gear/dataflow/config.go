package dataflow

import (
	"cmp"
	"fmt"
	"time"

	"github.com/synod/synod/internal/clock/logical"
)

// Limits that no configuration changes.
const (
	// MaxName is the length in bytes of the longest key, or name of a gear or node.
	MaxName = 256
	// MaxValue is the size of the largest encoded value, and of all that one gear
	// reads at one neighbour.
	MaxValue = 4 << 20
	// MaxInputs is how many inputs a gear may have.
	MaxInputs = 256
	// MaxGears is how many gears a node may have that are set up and not finished.
	MaxGears = 1 << 16
	// MaxKeys is how many keys of a node may be in use at once.
	MaxKeys = 1 << 16
	// MaxBatch is how many puts and setups one run of a gear may make.
	MaxBatch = 1 << 16
)

// Defaults of a Config.
const (
	DefaultQueueLimit = 1024
	DefaultWarnAfter  = 10 * time.Second
	defaultWindow     = 256
)

// Config describes a node.
type Config struct {
	// Name is unique in the network. Reservations are made in the order of names.
	Name string
	// Incarnation tells this life of the node from its others. It is not zero, and should
	// be higher than theirs, as the time of day is.
	Incarnation uint64
	// Workers is how many gears may run at once; one by default.
	Workers int
	// QueueLimit is how many values a queue holds.
	QueueLimit int
	// Window is how many values of one key may be on their way to a neighbour, or
	// wait there for room. All nodes have the same.
	Window int
	// WarnAfter is how long a gear waits before the node logs why.
	WarnAfter time.Duration
	// Codec is needed unless all values are held as Data.
	Codec Codec
	// Trace turns on [Traced] outputs. Their clocks go on from Clock.
	Trace bool
	Clock logical.Vector
}

func (c Config) withDefaults() Config {
	c.Workers, c.Window = cmp.Or(c.Workers, 1), cmp.Or(c.Window, defaultWindow)
	c.QueueLimit, c.WarnAfter = cmp.Or(c.QueueLimit, DefaultQueueLimit), cmp.Or(c.WarnAfter, DefaultWarnAfter)
	return c
}

// CheckName returns an error unless name will do for a key, gear or node, as what says.
func CheckName(what, name string) error {
	if name == "" || len(name) > MaxName {
		return fmt.Errorf("the name of a %s must have 1 to %d bytes, and %.40q has %d", what, MaxName, name, len(name))
	}
	return nil
}
