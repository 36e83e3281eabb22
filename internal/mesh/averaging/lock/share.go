package lock

import "math/rand/v2"

// divide returns the mean, rounded down, and what each channel has left over.
func divide(colours []Colour) (mean Colour, remainder [3]int) {
	for channel := range mean {
		sum := 0
		for _, c := range colours {
			sum += int(c[channel])
		}
		mean[channel], remainder[channel] = uint8(sum/len(colours)), sum%len(colours)
	}
	return mean, remainder
}

// share returns as many colours, with the same sum, that differ by at most 1.
//
// Chance decides who gets the extra units, so they wander until they meet a node
// that is short. With a fixed rule a slope such as 23, 24, 24, 25, 25, 26, on
// which no neighbourhood can be made more even, could stand for ever.
func share(colours []Colour, random *rand.Rand) []Colour {
	mean, remainder := divide(colours)
	shares := make([]Colour, len(colours))
	for i := range shares {
		shares[i] = mean
		for channel, left := range remainder {
			if random.IntN(len(shares)-i) < left {
				shares[i][channel]++
				remainder[channel]--
			}
		}
	}
	return shares
}

// spread is the greatest difference between two of the colours in one channel.
func spread(colours []Colour) (widest uint8) {
	for channel := range colours[0] {
		low, high := colours[0][channel], colours[0][channel]
		for _, c := range colours {
			low, high = min(low, c[channel]), max(high, c[channel])
		}
		widest = max(widest, high-low)
	}
	return widest
}
