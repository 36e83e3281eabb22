package gear

import (
	"slices"
	"sync"
)

// variables has those that the node's running gears took their inputs into. A gear that
// shares one waits its turn, or it would overwrite the other's input.
type variables struct {
	mu    sync.Mutex
	freed sync.Cond // of mu
	inUse []any
}

// claim waits until none of a gear's variables is in use, and takes them all.
func (v *variables) claim(targets []target) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for slices.ContainsFunc(targets, func(t target) bool { return t.exclusive && slices.Contains(v.inUse, t.into) }) {
		v.freed.Wait()
	}
	for _, t := range targets {
		if t.exclusive {
			v.inUse = append(v.inUse, t.into)
		}
	}
}

func (v *variables) release(targets []target) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.inUse = slices.DeleteFunc(v.inUse, func(into any) bool {
		return slices.ContainsFunc(targets, func(t target) bool { return t.into == into })
	})
	v.freed.Broadcast()
}
