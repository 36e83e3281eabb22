// Package impure breaks each ban, next to the lawful way where there is one.
package impure

import (
	"context"
	_ "crypto/rand" // want import of crypto/rand
	"fmt"
	"log/slog"
	"maps"
	oldrand "math/rand"
	"math/rand/v2"
	_ "net" // want import of net
	_ "os"  // want import of os
	"reflect"
	"slices"
	_ "sync"        // want import of sync
	_ "sync/atomic" // want import of sync/atomic
	clock "time"

	_ "github.com/synod/synod/internal/base/process"
	_ "github.com/synod/synod/internal/host"        // want import of github.com/synod/synod/internal/host
	_ "github.com/synod/synod/internal/sim/simdisk" // want import of github.com/synod/synod/internal/sim/simdisk
)

type pipe chan int // want channel

func concurrency(c pipe) {
	go concurrency(c) // want go statement
	c <- 1            // want channel
	<-c               // want channel
	for range c {     // want channel
	}
	select {} // want select statement
}

func clocks(t clock.Time) {
	_ = clock.Now           // want time.Now
	clock.Since(t)          // want time.Since
	clock.Sleep(1)          // want time.Sleep
	clock.NewTimer(1)       // want time.NewTimer
	clock.AfterFunc(1, nil) // want time.AfterFunc
	t.After(t.Add(clock.Hour))
}

func contexts(ctx context.Context) bool { // want context.Context
	return ctx.Err() == context.Canceled
}

func randomness() {
	rand.N(6)       // want math/rand/v2.N
	oldrand.Intn(6) // want math/rand.Intn
	rand.New(rand.NewPCG(1, 2)).IntN(6)
}

func output() {
	fmt.Println() // want fmt.Println
	slog.Info("") // want log/slog.Info
	_ = fmt.Sprint(slog.LevelInfo)
}

type table map[string]int

func order[M ~map[string]int](named table, generic M) {
	for range named { // want range over a map
	}
	for range generic { // want range over a map
	}
	for range maps.All(named) { // want maps.All
	}
	_ = slices.Collect(maps.Keys(named))   // want maps.Keys
	_ = slices.Collect(maps.Values(named)) // want maps.Values
	reflect.ValueOf(named).MapKeys()       // want reflect.MapKeys
	for range slices.Sorted(maps.Keys(named)) {
	}
	_ = slices.SortedFunc(maps.Values(named), func(a, b int) int { return a - b })
}
