package dataflow

import "strings"

// nearMiss returns how many slips of the hand lie between two keys, and whether that
// is few enough for one to be meant as the other. Case counts for nothing.
func nearMiss(a, b string) (slips int, near bool) {
	x, y := []rune(strings.ToLower(a)), []rune(strings.ToLower(b))
	allowed := min(max(len(x), len(y))/3, 2)
	if max(len(x)-len(y), len(y)-len(x)) > allowed {
		return 0, false
	}
	slips = editDistance(x, y)
	return slips, slips <= allowed
}

// editDistance counts insertions, deletions, replacements and swaps of adjacent letters.
func editDistance(x, y []rune) int {
	older, old, row := make([]int, len(y)+1), make([]int, len(y)+1), make([]int, len(y)+1)
	for j := range row {
		row[j] = j
	}
	for i := range x {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range y {
			replace := old[j]
			if x[i] != y[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && x[i] == y[j-1] && x[i-1] == y[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(y)]
}
