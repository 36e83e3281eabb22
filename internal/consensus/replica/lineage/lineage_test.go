package lineage

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/synod/synod/internal/base/wire"
	"github.com/synod/synod/internal/consensus/engine"
)

// A slot is a decision, and the session that wrote to it.
type slot struct {
	engine.Decision
	session uint64
}

// A log is a history, of which some slots are decided.
type log struct {
	slots             []slot
	decided, released int
	kept              int // behind a snapshot
}

func (l log) Status() engine.Status                  { return engine.Status{Decided: engine.Slot(l.decided)} }
func (l log) Decision(s engine.Slot) engine.Decision { return l.slots[:l.decided][s-1].Decision }

func (l log) Held(s engine.Slot) (engine.Decision, bool) {
	if s <= engine.Slot(l.released) || s > engine.Slot(len(l.slots)) {
		return engine.Decision{}, false
	}
	return l.slots[s-1].Decision, true
}

// grow returns a longer history. A reign's first stamp is a round step, as after an outage.
func grow(random *rand.Rand, slots []slot, count int, reign, session uint64) []slot {
	slots = slices.Clone(slots)
	for range count {
		var last slot
		if len(slots) > 0 {
			last = slots[len(slots)-1]
		}
		step := time.Duration(1 + random.IntN(1e9))
		if last.Reign != reign {
			step = engine.TickInterval
		}
		at := engine.Position{Slot: last.Slot + 1, Time: last.Time + step, EngineState: [32]byte{byte(reign), byte(reign >> 8)}}
		slots = append(slots, slot{engine.Decision{Position: at, Reign: reign, Opens: reign != 0 && last.Reign != reign}, session})
	}
	return slots
}

func lineageOf(slots []slot, from, through int) (l Lineage) {
	for _, s := range slots[min(from, through):through] {
		l.Extend(s.Decision)
		l.Touch(s.session, s.Slot)
	}
	return l
}

// A member has a snapshot of one slot, and has kept a lineage since another.
type member struct {
	*History
	claim Claim
}

func newMember(t *testing.T, l log, since, snapshot int) member {
	t.Helper()
	behind, applied := lineageOf(l.slots, since, snapshot), lineageOf(l.slots, since, l.decided)
	meta := engine.SnapshotMeta{Lineage: behind.Encode()}
	if snapshot > 0 {
		meta.Position = l.slots[snapshot-1].Position
	}
	l.released = max(snapshot-l.kept, 0)
	h := NewHistory(l, meta)
	in := wire.NewReader(h.Claim(applied.Recent()).AppendTo(nil))
	m := member{h, ReadClaim(in)}
	if err := in.Finish(); err != nil {
		t.Fatal(err)
	}
	return m
}

func conflict(a, b member) bool { return a.Contradicts(b.claim) || b.Contradicts(a.claim) }

func TestPrefixesNeverConflict(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var slots []slot
		for reign := range uint64(8) {
			slots = grow(random, slots, random.IntN(4), reign*uint64(random.IntN(2)), random.Uint64N(12))
		}
		since := random.IntN(len(slots) + 1)
		var members [2]member
		for i := range members {
			decided := random.IntN(len(slots) + 1)
			held := slots[:decided+random.IntN(len(slots)-decided+1)]
			held = grow(random, held, random.IntN(3), 100+uint64(i), 100) // a dead tail
			members[i] = newMember(t, log{slots: held, decided: decided}, since, random.IntN(decided+1))
		}
		if conflict(members[0], members[1]) {
			t.Fatalf("seed %d: %+v conflicts with %+v", seed, members[0].claim, members[1].claim)
		}
	}
}

func TestForksConflictWhereverTheSnapshotsAre(t *testing.T) {
	for name, c := range map[string]struct{ reigns, sessions [2]uint64 }{
		"one reign goes on":     {reigns: [2]uint64{1, 2}, sessions: [2]uint64{7, 7}},
		"two reigns":            {reigns: [2]uint64{2, 3}, sessions: [2]uint64{7, 7}},
		"two of one number":     {reigns: [2]uint64{2, 2}, sessions: [2]uint64{7, 7}},
		"a session has stopped": {reigns: [2]uint64{1, 1}, sessions: [2]uint64{7, 8}},
		"two new sessions":      {reigns: [2]uint64{1, 1}, sessions: [2]uint64{8, 9}},
	} {
		for seed := range uint64(200) {
			random := rand.New(rand.NewPCG(seed, 0))
			common := grow(random, nil, 5, 1, 7)
			var members [2]member
			for i := range members {
				slots := grow(random, common, 2+random.IntN(20), c.reigns[i], c.sessions[i])
				members[i] = newMember(t, log{slots: slots, decided: len(slots)}, 0, random.IntN(len(slots)+1))
			}
			if !conflict(members[0], members[1]) {
				t.Fatalf("%s, seed %d: %+v passes for %+v", name, seed, members[0].claim, members[1].claim)
			}
		}
	}
}

func TestWhatIsForgottenIsNoConflict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var slots []slot
	for i := range uint64(maxRuns + maxSessions) {
		slots = append(slots, grow(random, slots[max(len(slots)-1, 0):], 1, i+1, i+1)[min(len(slots), 1)])
	}
	far := newMember(t, log{slots: slots, decided: len(slots)}, 0, len(slots))
	if len(far.behind.runs) != maxRuns || len(far.behind.sessions) != maxSessions {
		t.Errorf("it keeps %d runs and %d sessions", len(far.behind.runs), len(far.behind.sessions))
	}
	for decided := range 20 {
		if conflict(far, newMember(t, log{slots: slots[:decided], decided: decided}, 0, 0)) {
			t.Errorf("the first %d slots conflict with the rest", decided)
		}
	}
}

func TestAgreementLapsesInSilence(t *testing.T) {
	peers := Peers{Lapse: 10}
	p := peers.Find(1)
	peers.Hear(0, p)
	p.Settle(false, false)
	if peers.Hear(9, p); !peers.Agrees(18, p) {
		t.Error("it lapsed while the peer was heard")
	}
	if peers.Hear(19, p); peers.Agrees(19, p) {
		t.Error("a frame revived it")
	}
	for id := range engine.NodeID(2 * maxPeers) {
		peers.Find(2 + id)
	}
	if len(peers.all) != maxPeers || peers.Find(1) != p {
		t.Errorf("strangers have left %d records, or pushed out a peer that speaks", len(peers.all))
	}
}

func FuzzJudging(f *testing.F) {
	slots := grow(rand.New(rand.NewPCG(1, 0)), nil, 9, 1, 1)
	behind := lineageOf(slots, 0, 4)
	history := func(encoded string) *History {
		return NewHistory(log{slots: slots, decided: 7}, engine.SnapshotMeta{Position: slots[3].Position, Lineage: encoded})
	}
	f.Add(behind.Encode(), history(behind.Encode()).Claim(behind.Recent()).AppendTo(nil))
	f.Fuzz(func(_ *testing.T, encoded string, claim []byte) {
		if _, err := Decode(encoded); err == nil {
			history(encoded).Contradicts(ReadClaim(wire.NewReader(claim)))
		}
	})
}

// Reign 3 is forgotten while its values are undecided. Reign 2 fills their slots, and another reign 3
// follows. A Paxos acceptor would decide the old values on that leader's word.
func TestAValueFromBeforeThePresentReignConflicts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	shared := grow(random, nil, 4, 1, 7)
	holder := newMember(t, log{slots: grow(random, shared, 2, 3, 7), decided: len(shared)}, 0, 0)
	for next, want := range map[uint64]bool{3: true, 4: false} {
		slots := grow(rand.New(rand.NewPCG(2, 0)), grow(rand.New(rand.NewPCG(3, 0)), shared, 5, 2, 7), 2, next, 7)
		for snapshot := range len(slots) + 1 {
			if got := conflict(holder, newMember(t, log{slots: slots, decided: len(slots)}, 0, snapshot)); got != want {
				t.Errorf("with reign %d last and a snapshot of slot %d, got conflict %t, want %t", next, snapshot, got, want)
			}
		}
	}
}

// Raft takes two entries of one slot and term for proof that all before them are equal too.
func TestUndecidedValuesOfAReusedReignConflict(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		shared := grow(random, nil, 4, 1, 7)
		var sides [2][]slot
		for i := range sides {
			sides[i] = grow(random, grow(random, shared, random.IntN(30), 2+uint64(i), 7), 32, 4, 7)
		}
		longer := grow(random, sides[1], random.IntN(5), 5, 7)
		holder := newMember(t, log{slots: sides[0], decided: len(shared)}, 0, 0)
		judge := newMember(t, log{slots: longer, decided: len(longer)}, 0, random.IntN(len(longer)+1))
		if !judge.Contradicts(holder.claim) {
			t.Fatalf("seed %d: %+v passes for %+v", seed, holder.claim, judge.claim)
		}
	}
}

// A Paxos acceptor may hold a reign's later values and not its first.
func TestTheLogBehindTheSnapshotIsCompared(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	shared := grow(random, nil, 4, 1, 7)
	held, decided := grow(random, shared, 6, 2, 7), grow(random, shared, 9, 2, 7)
	claim := Claim{undecided: []value{valueOf(held[len(held)-1].Decision)}}
	if !newMember(t, log{slots: decided, decided: len(decided), kept: 9}, 0, len(decided)).Contradicts(claim) {
		t.Error("a value passes for another that the judge could send in its place")
	}
}

// Slots 1 to 4 are of reign 1, 5 and 6 are void, 7 and 8 are of reign 3, and 9 and 10 of reign 4.
func TestAnAdoptedValueMustBeWhatItsAdopterProposed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	slots := grow(random, nil, 4, 1, 7)
	for _, reign := range []uint64{0, 3, 4} {
		slots = grow(random, slots, 2, reign, 7)
	}
	for name, c := range map[string]struct {
		value
		want bool
	}{
		"what was decided":                 {value{slot: 4, reign: 1, sum: fingerprint(slots[3].Position), adopter: 4}, false},
		"a no-op in a void slot":           {value{slot: 5, adopter: 4}, false},
		"a value that a gap made void":     {value{slot: 6, reign: 1, adopter: 4}, false},
		"a later leader replaced it":       {value{slot: 9, reign: 1, adopter: 2}, false},
		"a later leader has adopted it":    {value{slot: 11, reign: 1, adopter: 5}, false},
		"a no-op in place of a value":      {value{slot: 4, adopter: 4}, true},
		"a value of another reign":         {value{slot: 8, reign: 1, adopter: 4}, true},
		"a reign goes on in a void slot":   {value{slot: 5, reign: 1, adopter: 4}, true},
		"a reign opens in a void slot":     {value{slot: 6, reign: 2, opens: true, adopter: 4}, true},
		"the present reign began there":    {value{slot: 9, reign: 3, adopter: 4}, true},
		"the present reign began before":   {value{slot: 11, reign: 3, adopter: 4}, true},
		"an earlier adopter made the slot": {value{slot: 8, adopter: 3}, true},
	} {
		in := wire.NewReader(Claim{undecided: []value{c.value}}.AppendTo(nil))
		claim := ReadClaim(in)
		if err := in.Finish(); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for snapshot := range len(slots) + 1 {
			if got := newMember(t, log{slots: slots, decided: len(slots)}, 0, snapshot).Contradicts(claim); got != c.want {
				t.Errorf("%s, with a snapshot of slot %d: got conflict %t, want %t", name, snapshot, got, c.want)
			}
		}
	}
}
