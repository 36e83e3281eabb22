package gear_test

import (
	"io"
	"math"
	"math/big"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/synod/synod/gear"
)

func TestGearsThatShareAVariableEachSeeTheirOwnInput(t *testing.T) {
	n := start(t, gear.Config{Workers: 4})
	var shared int
	var overwritten atomic.Int64
	for want, key := range []gear.Key[int]{x, y} {
		must(t, n.Serve("check", func(*gear.Run) error {
			if runtime.Gosched(); shared != want {
				overwritten.Add(1)
			}
			return nil
		}, key.Take(&shared)))
	}
	for range 1000 {
		must(t, x.Put(n, 0))
		must(t, y.Put(n, 1))
	}
	if must(t, n.Wait(deadline(t))); overwritten.Load() > 0 {
		t.Errorf("%d inputs were overwritten", overwritten.Load())
	}
}

type link struct {
	Next   *link
	Others map[string]any
	Back   *link `cbor:"-"`
}

func TestACycleIsRefused(t *testing.T) {
	a, _ := pair(t, gear.Config{})
	links := gear.NewKey[*link]("links")
	ring, knot, list := new(link), &link{Others: map[string]any{}}, new(link)
	ring.Next, knot.Others["self"], list.Next = ring, knot, &link{Back: list}
	mentions(t, links.PutTo(a, "b", ring), "cycle of pointers")
	mentions(t, links.PutTo(a, "b", knot), "cycle of pointers")
	must(t, links.PutTo(a, "b", list))
}

type (
	account struct {
		Name    string
		balance int
	}
	stamped struct {
		time.Time
		Note string
	}
	// A square works its area out again on arrival.
	square struct{ Side, area int }
)

func (s *square) UnmarshalCBOR(data []byte) error {
	var sent struct{ Side int }
	err := cbor.Unmarshal(data, &sent)
	*s = square{sent.Side, sent.Side * sent.Side}
	return err
}

func TestAValueThatWouldLoseAFieldIsRefused(t *testing.T) {
	type wrapped struct{ account }
	a, _ := pair(t, gear.Config{})
	rich := account{"ann", 5}
	for _, value := range []any{rich, &rich, []account{{}, rich}, map[string]any{"a": rich}, wrapped{rich}} {
		mentions(t, send(a, "b", value), "the field balance of gear_test.account would be lost")
	}
	mentions(t, send(a, "b", stamped{time.Now(), "late"}), "the field Note of gear_test.stamped would be lost")

	must(t, send(a, "", rich), x.Put(a, 1))
	snapshot, err := a.Snapshot(deadline(t))
	must(t, err)
	_, err = x.In(snapshot)
	must(t, err)
	_, err = gear.NewKey[account]("k").In(snapshot)
	mentions(t, err, "the field balance of gear_test.account would be lost")
}

func TestAValueThatWouldLoseAHiddenFieldIsRefused(t *testing.T) {
	type (
		user  struct{ ID int }
		order struct{ ID int }
		admin struct {
			user
			ID int
		}
		sale struct {
			user
			order
		}
		twice struct {
			A int `json:"x"`
			B int `cbor:"x"`
		}
		amount struct {
			*big.Int
			Unit string
		}
		wrapped struct{ admin }
	)
	a, _ := pair(t, gear.Config{})
	for _, value := range []any{admin{user{1}, 2}, []sale{{order: order{1}}}, twice{B: 1}, amount{big.NewInt(1), "kg"}} {
		mentions(t, send(a, "b", value), "would be lost")
	}
	for _, value := range []any{admin{ID: 2}, wrapped{admin{ID: 2}}, sale{}, amount{Unit: "kg"}} {
		must(t, send(a, "b", value))
	}
}

func TestAValueThatLosesNothingTravels(t *testing.T) {
	type cached struct {
		sync.Mutex
		When  time.Time
		Sum   *big.Int
		Addr  netip.Addr
		seen  map[string]bool
		cache int `cbor:"-"`
	}
	_, b := pair(t, gear.Config{})
	held, message := &cached{When: time.Now(), Sum: big.NewInt(7), Addr: netip.IPv6Loopback(), seen: map[string]bool{}, cache: 1}, durationpb.New(time.Hour)
	held.Lock()
	defer held.Unlock()
	proto.Size(message) // which fills in its bookkeeping
	for _, value := range []any{account{Name: "ann"}, held, message, stamped{Time: time.Now()}, square{3, 9}} {
		must(t, send(b, "a", value))
	}
}

func TestAValueThatIsChangedAfterItsPutFailsItsGear(t *testing.T) {
	type job struct{ data []byte }
	buffer, counts, chain := []byte("one"), map[string][]int{"a": {1}, "b": {2}}, &Chain{&Chain{}}
	for name, c := range map[string]struct {
		value  any
		change func()
	}{
		"a buffer":  {job{buffer}, func() { copy(buffer, "two") }},
		"a map":     {counts, func() { counts["b"][0]++ }},
		"a pointer": {chain, func() { chain.Next.Next = chain.Next }},
	} {
		t.Run(name, func(t *testing.T) {
			n, key := start(t, gear.Config{}), gear.NewKey[any]("k")
			must(t, key.Put(n, c.value))
			c.change()
			must(t, n.Setup("g", nothing, key.Take(new(any))))
			mentions(t, n.Wait(deadline(t)), `key "k": it was changed after it was put`)
		})
	}
}

func TestAValueThatAPeekHasChangedDoesNotLeave(t *testing.T) {
	a, b := pair(t, gear.Config{})
	key := gear.NewKey[[]int]("k")
	var list []int
	must(t, key.Put(b, []int{2, 1}), b.Setup("sort", func(r *gear.Run) error {
		slices.Sort(list)
		return x.PutTo(r, "a", 1)
	}, key.Peek(&list)))
	must(t, a.Setup("then", func(r *gear.Run) error { return r.Setup("g", nothing, take(key, "b")) }, x.Take(nil)))
	b.Seal()
	mentions(t, a.Wait(deadline(t)), "it was changed after it was put")
}

func TestWhatIsMadeToBeSharedMayChange(t *testing.T) {
	type tally struct {
		mu    sync.Mutex
		Count int
	}
	n, key := start(t, gear.Config{}), gear.NewKey[any]("k")
	shared, text, large := new(tally), new(strings.Builder), map[int]int{}
	for i := range 200 {
		large[i] = i
	}
	for _, value := range []any{shared, text, large, map[int]string{1: "a", 2: "b", 3: "c"}, math.NaN()} {
		must(t, key.Put(n, value))
	}
	shared.mu.Lock()
	shared.Count++
	shared.mu.Unlock()
	text.WriteString("more")
	must(t, n.Serve("g", nothing, key.Take(new(any))), n.Wait(deadline(t)))
}

func TestClosingWithValuesIsLogged(t *testing.T) {
	var log journal
	n := start(t, gear.Config{Logger: log.logger()})
	must(t, x.Put(n, 1), x.Put(n, 2), n.Close())
	log.await(t, `call Wait first" node=node values=2`)
}

func TestANeighbourWithNoTraceIsLogged(t *testing.T) {
	var log journal
	traced, untraced := wired(t, gear.Config{})
	traced.Trace, traced.Logger = io.Discard, log.logger()
	start(t, traced)
	must(t, x.PutTo(start(t, untraced), "a", 1))
	log.await(t, "a neighbour keeps no trace")
}
