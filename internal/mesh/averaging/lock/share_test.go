package lock

import (
	"math/rand/v2"
	"testing"
)

func sum(colours []Colour) (total [3]int) {
	for _, c := range colours {
		for channel, level := range c {
			total[channel] += int(level)
		}
	}
	return total
}

func TestSharesAreEvenAndKeepTheSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		colours := make([]Colour, 1+random.IntN(IDs))
		for i := range colours {
			colours[i] = Colour{uint8(random.IntN(256)), uint8(random.IntN(2)), 255 - uint8(random.IntN(2))}
		}
		if shares := share(colours, random); sum(shares) != sum(colours) || spread(shares) > 1 {
			t.Fatalf("%v is shared out as %v", colours, shares)
		}
	}
}

func TestAnyoneMayGetTheRemainder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var got [3]int
	for range 3000 {
		for i, c := range share([]Colour{{1, 0, 0}, {}, {}}, random) {
			got[i] += int(c[0])
		}
	}
	if min(got[0], got[1], got[2]) < 900 {
		t.Errorf("3,000 spare units went %v", got)
	}
}
