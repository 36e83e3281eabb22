package lock

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/synod/synod/internal/base/process"
)

// DefaultRound is the round that the firmware uses unless told otherwise.
const DefaultRound = 250 * time.Millisecond

// Timers, in rounds.
const (
	// exchangeRounds lets a GET and its answer each queue behind another frame.
	exchangeRounds = 5
	// lockRounds outlasts an exchange and the delivery of its PUT.
	lockRounds = 2 * exchangeRounds
	// originalWaitRounds bounds the pause of every node under Config.Original.
	originalWaitRounds = 16
	// leafWaitRounds bounds the pause of a node with one neighbour.
	leafWaitRounds = 32
)

// maxEagerness is how many times as often as a leaf any node may wake. Beyond it,
// the nodes of a dense network seldom find a neighbour free. See docs/averaging.md.
const maxEagerness = 3

// Level returns a reading as one channel of a [Colour]. A weight of zero stands for 1.
// Its errors complete a sentence that begins with the reading's name.
func Level(value, weight float64) (uint8, error) {
	switch {
	case value < 0 || value > math.MaxUint8 || value != math.Trunc(value):
		return 0, fmt.Errorf("is %v, and lock carries only whole numbers from 0 to 255", value)
	case weight != 0 && weight != 1:
		return 0, fmt.Errorf("has the weight %v, and lock takes no weights", weight)
	}
	return uint8(value), nil
}

// A Neighbour is a node that this one exchanges frames with.
type Neighbour struct {
	ID      ID
	Address process.Address
}

// Config describes one node.
type Config struct {
	// ID must differ from those of the neighbours, and theirs from each other.
	// Nodes that are further apart may share one.
	ID         ID
	Neighbours []Neighbour
	// Colour is the starting value.
	Colour Colour
	// Original selects the thesis's behaviour: division drops the remainder, a
	// lock never times out, a PUT goes even to those who answered OCU, and all
	// nodes wake equally often.
	Original bool
	// Threshold is the least difference, in any channel, that is worth a PUT.
	// Zero means 1.
	Threshold uint8
	// Round is the longest that a frame should take to arrive. Neighbours must
	// agree on it, as the timeouts are multiples of it. Zero means DefaultRound.
	Round time.Duration
	// Wait bounds the random pause before the next exchange. Zero means 32 rounds
	// divided by the number of neighbours, up to three; or 16 if Original is set.
	Wait time.Duration
	Rand *rand.Rand
}

func (c Config) withDefaults() Config {
	c.Threshold = cmp.Or(c.Threshold, 1)
	c.Round = cmp.Or(c.Round, DefaultRound)
	c.Wait = cmp.Or(c.Wait, c.defaultWait())
	return c
}

// defaultWait wakes well-connected nodes more often, as their exchanges do more.
func (c Config) defaultWait() time.Duration {
	if c.Original {
		return originalWaitRounds * c.Round
	}
	return leafWaitRounds * c.Round / time.Duration(min(max(len(c.Neighbours), 1), maxEagerness))
}

func (c Config) check() error {
	if c.Round <= 0 || c.Wait <= 0 {
		return errors.New("the round and the wait must be positive")
	}
	if c.Rand == nil {
		return errors.New("a node needs a source of random numbers")
	}
	var taken [IDs]bool
	for _, node := range append([]Neighbour{{ID: c.ID}}, c.Neighbours...) {
		if node.ID >= IDs {
			return fmt.Errorf("id %d does not fit in a frame; use 0 to 9", node.ID)
		}
		if taken[node.ID] {
			return fmt.Errorf("id %d is used twice among node %d and its neighbours; give each its own digit", node.ID, c.ID)
		}
		taken[node.ID] = true
	}
	return nil
}
