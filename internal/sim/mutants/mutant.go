package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
)

// A mutant is one change to the code, and what became of it.
type mutant struct {
	// ID is a hash of File, Function, Operator, Text and Occurrence.
	ID       string `json:"id"`
	File     string `json:"file"` // from the root of the module
	Function string `json:"function"`
	Operator string `json:"operator"`
	Text     string `json:"text"`
	// Occurrence counts the earlier mutants that are alike in those four.
	Occurrence int `json:"occurrence,omitempty"`
	Line       int `json:"line"`
	fate

	rewrite rewrite
}

func (m *mutant) hash(salt any) []byte {
	sum := sha256.Sum256(fmt.Appendln(nil, salt, m.File, m.Function, m.Operator, m.Text, m.Occurrence))
	return sum[:]
}

// identify gives ids to the mutants of one file, which are in the order of its text.
func identify(mutants []*mutant) {
	seen := map[[3]string]int{}
	for _, m := range mutants {
		alike := [3]string{m.Function, m.Operator, m.Text}
		m.Occurrence = seen[alike]
		seen[alike]++
		m.ID = fmt.Sprintf("%x", m.hash("id")[:4])
	}
}

// sample draws n mutants uniformly, and keeps their order. It takes those with the least hashes,
// so a seed draws nearly the same ones after the code has changed.
func sample(all []*mutant, seed uint64, n int) []*mutant {
	if n >= len(all) {
		return all
	}
	hashes := make([][]byte, len(all))
	for i, m := range all {
		hashes[i] = m.hash(seed)
	}
	slices.SortFunc(hashes, bytes.Compare)
	return slices.DeleteFunc(slices.Clone(all), func(m *mutant) bool { return bytes.Compare(m.hash(seed), hashes[n]) >= 0 })
}

// pick returns the mutants that have the given ids, and the ids that none has.
func pick(all []*mutant, ids []string) (picked []*mutant, gone []string) {
	gone = slices.Clone(ids)
	for _, m := range all {
		if slices.Contains(ids, m.ID) {
			picked = append(picked, m)
			gone = slices.DeleteFunc(gone, func(id string) bool { return id == m.ID })
		}
	}
	return picked, gone
}
