package meshio

import (
	"bufio"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/synod/synod/mesh"
)

// DefaultMaxAge is how long a live reading counts unless it is renewed. A battery sensor may
// report only once a day, and Zigbee2MQTT gives one this long before it calls it offline.
// Tasmota and ESPHome report within minutes, unless they are told to sleep.
const DefaultMaxAge = 25 * time.Hour

// A Holder holds readings, as a [mesh.Node] does.
type Holder interface {
	SetSensor(sensor string, readings ...mesh.Reading) error
	ClearSensor(sensor string, names ...string) error
}

// A Feed gives a node its live readings. Each topic is a sensor, and so are the lines of
// input. A live reading takes the place of the node's first one. Its methods may be called from any goroutine.
type Feed struct {
	node   Holder
	format Format
	maxAge time.Duration
	logger *slog.Logger

	taken, skipped atomic.Uint64

	mu sync.Mutex
	// expiries has an entry for each reading that the node has from this feed. Without a
	// maxAge the timer is nil.
	expiries map[reading]*time.Timer
}

type reading struct{ sensor, quantity string }

// ownSensor is that of the lines, and of the node's first readings. No topic is empty.
const ownSensor = ""

// NewFeed returns a feed that withdraws a reading once it is maxAge old, unless that is zero.
func NewFeed(node Holder, format Format, maxAge time.Duration, logger *slog.Logger) *Feed {
	return &Feed{node: node, format: format, maxAge: maxAge, logger: logger, expiries: map[reading]*time.Timer{}}
}

// Counts returns how many inputs were taken and skipped. Blank ones are neither.
func (f *Feed) Counts() (taken, skipped uint64) { return f.taken.Load(), f.skipped.Load() }

// TakeMessage applies one input from a topic.
func (f *Feed) TakeMessage(topic string, input []byte) { f.take(topic, input, "topic", topic) }

// take applies one input. The attributes tell the log where a bad one came from.
func (f *Feed) take(sensor string, input []byte, attrs ...any) {
	update, err := f.format.Parse(string(input))
	if err == nil {
		if len(update.Set)+len(update.Withdraw) == 0 {
			return
		}
		err = f.apply(sensor, update)
	}
	switch {
	case err == nil:
		f.taken.Add(1)
	case !errors.Is(err, mesh.ErrStopped):
		if total := f.skipped.Add(1); total&(total-1) == 0 { // the 1st, 2nd, 4th, 8th...
			f.logger.Warn("skipped a bad reading", append(attrs, "cause", err, "total", total)...)
		}
	}
}

// TakeLines applies each line of r. It returns nil at the end.
func (f *Feed) TakeLines(r io.Reader) error {
	// A line that fills the buffer is over the limit, so take refuses its start.
	lines := bufio.NewReaderSize(r, MaxInput+1)
	for number := 1; ; number++ {
		line, err := lines.ReadSlice('\n')
		// What came before a failure may be the first digits of a number.
		if err == nil || errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
			f.take(ownSensor, line, "line", number)
		}
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = lines.ReadSlice('\n')
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (f *Feed) apply(sensor string, u Update) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.node.SetSensor(sensor, u.Set...); err != nil {
		return err
	}
	named := slices.Clone(u.Withdraw)
	for _, r := range u.Set {
		f.renew(reading{sensor, r.Name})
		named = append(named, r.Name)
	}
	for _, name := range u.Withdraw {
		f.forget(reading{sensor, name})
	}
	first := slices.DeleteFunc(named, func(name string) bool {
		_, live := f.expiries[reading{ownSensor, name}]
		return live
	})
	return errors.Join(f.withdraw(sensor, u.Withdraw), f.withdraw(ownSensor, first))
}

func (f *Feed) withdraw(sensor string, names []string) error {
	if len(names) == 0 { // for which the node would withdraw everything
		return nil
	}
	return f.node.ClearSensor(sensor, names...)
}

func (f *Feed) renew(r reading) {
	f.forget(r)
	var expiry *time.Timer
	if f.maxAge > 0 {
		expiry = time.AfterFunc(f.maxAge, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if f.expiries[r] == expiry { // or else it was renewed while this waited for the lock
				f.expire(r)
			}
		})
	}
	f.expiries[r] = expiry
}

func (f *Feed) expire(r reading) {
	f.forget(r)
	attrs := []any{"quantity", r.quantity, "age", f.maxAge}
	if r.sensor != ownSensor {
		attrs = append(attrs, "topic", r.sensor)
	}
	if f.node.ClearSensor(r.sensor, r.quantity) == nil {
		f.logger.Warn("withdrew a reading that was not renewed", attrs...)
	}
}

func (f *Feed) forget(r reading) {
	if expiry := f.expiries[r]; expiry != nil {
		expiry.Stop()
	}
	delete(f.expiries, r)
}
