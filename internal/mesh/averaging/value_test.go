package averaging

import (
	"errors"
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/synod/synod/internal/base/wire"
	_ "github.com/synod/synod/internal/testing/seeded"
)

func TestParseValue(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "-0": "0", "21.5": "21.5", "-3e4": "-30000", "0.1": "0.1", "-0.0000016": "-0.000002", "1e-400": "0",
		"0.9999999": "1", "1e12": "1000000000000", "-999999999999.5": "-999999999999.5", "123456789.123456": "123456789.123456",
	} {
		if got, err := ParseValue(text); err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]error{
		"": ErrNotANumber, "NaN": ErrNotANumber, "1,5": ErrNotANumber, "warm": ErrNotANumber,
		"Inf": ErrOverflow, "-inf": ErrOverflow, "1e999": ErrOverflow, "1000000000001": ErrOverflow,
	} {
		if _, err := ParseValue(text); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", text, err, want)
		}
	}
}

func TestValuesOfFifteenDigitsSurviveAFloat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := Value(rapid.Int64Range(-1e15, 1e15).Draw(t, "v"))
		if got, err := FromFloat(v.Float()); got != v || err != nil {
			t.Fatalf("%v came back as %v, %v", v, got, err)
		}
	})
}

func TestWideAgreesWithBigIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() (Wide, *big.Int) {
			a, b := rapid.Int64().Draw(t, "a"), rapid.Int64Range(-1<<40, 1<<40).Draw(t, "b")
			return Product(Value(a), Value(b)), new(big.Int).Mul(big.NewInt(a), big.NewInt(b))
		}
		w, bigW := draw()
		x, bigX := draw()
		n := rapid.IntRange(1, 1<<20).Draw(t, "n")
		check := func(what string, got Wide, want *big.Int) {
			if got.big().Cmp(want) != 0 {
				t.Fatalf("%s is %v, want %v", what, got.big(), want)
			}
		}
		check("the sum", w.Add(x), new(big.Int).Add(bigW, bigX))
		check("the difference", w.Sub(x), new(big.Int).Sub(bigW, bigX))
		check("the magnitude", w.Abs(), new(big.Int).Abs(bigW))
		check("the product", w.Mul(int64(-n)), new(big.Int).Mul(bigW, big.NewInt(int64(-n))))
		check("the quotient", w.Div(n), new(big.Int).Quo(bigW, big.NewInt(int64(n))))
		check("the decoding", ReadWide(wire.NewReader(w.Append(nil))), bigW)
		if w.Less(x) != (bigW.Cmp(bigX) < 0) {
			t.Fatalf("%v < %v is %v", bigW, bigX, w.Less(x))
		}
		want := 0.0
		if bigX.Sign() != 0 {
			want, _ = new(big.Rat).SetFrac(bigW, bigX).Float64()
		}
		if got := w.Over(x); math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("the ratio is %v, want %v", got, want)
		}
	})
}

func TestBadConfigs(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"node has no name":      func(c *Config) { c.Name = "" },
		"at least 16":           func(c *Config) { c.Key = []byte("short") },
		"the interval is -1ns":  func(c *Config) { c.Interval = -1 },
		"no random seed":        func(c *Config) { c.Seed = [32]byte{} },
		"its own neighbour":     func(c *Config) { c.Neighbours[0].Name = "a" },
		"has no address":        func(c *Config) { c.Neighbours[0].Addr = "" },
		`at "b" has no name`:    func(c *Config) { c.Neighbours[0].Name = "" },
		"listed twice":          func(c *Config) { c.Neighbours = append(c.Neighbours, c.Neighbours...) },
		"neighbours are too":    func(c *Config) { c.Neighbours = make([]Neighbour, MaxNeighbours+1) },
		"quantities are too":    func(c *Config) { c.Readings = make([]Reading, MaxQuantities+1) },
		"given twice":           func(c *Config) { c.Readings = append(c.Readings, c.Readings...) },
		"quantity has no name":  func(c *Config) { c.Readings[0].Name = "" },
		"the limit is 64":       func(c *Config) { c.Readings[0].Name = strings.Repeat("x", 65) },
		`"\x1b[2J" is not`:      func(c *Config) { c.Readings[0].Name = "\x1b[2J" },
		"out of range":          func(c *Config) { c.Readings[0].Value = math.MinInt64 },
		"between 0.001 and 100": func(c *Config) { c.Readings[0].Weight = -One },
	} {
		config := Config{Name: "a", Neighbours: []Neighbour{{"b", "b"}}, Readings: []Reading{{Name: "v"}}, Seed: [32]byte{1}}
		spoil(&config)
		if _, err := NewNode(config, &recorder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
