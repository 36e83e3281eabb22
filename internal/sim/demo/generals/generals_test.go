package generals

import (
	"reflect"
	"slices"
	"testing"
)

func search(t *testing.T, cfg Config) Result {
	t.Helper()
	r, err := Search(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestTraitorsWinExactlyWhenTheyAreAThird(t *testing.T) {
	for n := 2; n <= 10; n++ {
		for f := 0; f <= min(n-2, 4); f++ {
			r := search(t, Config{Generals: n, Traitors: f, Seed: 1, Runs: 200})
			if won := r.Defeat != nil; won != (n <= 3*f) || won && r.Defeat.Property == "" {
				t.Errorf("%d generals, %d traitors: %+v", n, f, r.Defeat)
			}
		}
	}
}

// This is figure 1 of the paper.
func TestThreeGenerals(t *testing.T) {
	want := &Story{
		Property: Validity, Traitors: []int{2}, Order: Attack, Lies: 1,
		Messages: []Message{
			{[]int{0}, 1, Attack, false}, {[]int{0}, 2, Attack, false},
			{[]int{0, 1}, 2, Attack, false}, {[]int{0, 2}, 1, Retreat, true},
		},
		Decisions: []Decision{{General: 1, Attack: 1, Retreat: 1, Order: Retreat}},
	}
	if r := search(t, Config{Generals: 3, Traitors: 1}); !r.Exhaustive || !reflect.DeepEqual(r.Defeat, want) {
		t.Fatalf("found %+v", r.Defeat)
	}
}

func TestFourGeneralsMeetEveryStrategy(t *testing.T) {
	// A lieutenant has two messages to choose, under each order; a commander has three.
	if got, want := search(t, Config{Generals: 4, Traitors: 1}), (Result{Messages: 9, Runs: 2*4 + 8, Exhaustive: true}); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestDisagreementIsNoticed(t *testing.T) {
	p := plot{generals: 4, traitors: only(0) | only(3)}
	for lies := range uint64(1) << p.choices() {
		if s := p.tell(lying(lies), 0); s.Decisions[0].Order != s.Decisions[1].Order {
			if s.Property != Agreement {
				t.Fatalf("%+v", s)
			}
			return
		}
	}
	t.Fatal("two traitors never split two loyal lieutenants")
}

func TestADefeatReplaysFromItsSeed(t *testing.T) {
	first := search(t, Config{Generals: 9, Traitors: 3, Seed: 1})
	again := search(t, Config{Generals: 9, Traitors: 3, Seed: first.Defeat.Seed, Runs: 1})
	if first.Exhaustive || !reflect.DeepEqual(first.Defeat, again.Defeat) {
		t.Fatalf("%+v, and then %+v", first, again)
	}
	byRound := func(a, b Message) int { return len(a.Via) - len(b.Via) }
	if told := first.Defeat.Messages; len(told) != MaxTold || !slices.IsSortedFunc(told, byRound) {
		t.Fatalf("the story has the messages %v", told)
	}
}

func TestLimits(t *testing.T) {
	for _, cfg := range []Config{
		{Generals: 1}, {Generals: 17}, {Generals: 4, Traitors: -1}, {Generals: 4, Traitors: 3},
		{Generals: 16, Traitors: 6}, {Generals: 16, Traitors: 14},
		{Generals: 7, Traitors: 2, Runs: -1}, {Generals: 7, Traitors: 2, Runs: MaxWork},
	} {
		if _, err := Search(cfg); err == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
	if err := (Config{Generals: 16, Traitors: 5}).check(); err != nil {
		t.Error(err)
	}
}
