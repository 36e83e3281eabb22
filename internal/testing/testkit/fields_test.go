package testkit

import "testing"

func TestConstantFieldsAreFoundAtAnyDepth(t *testing.T) {
	type sample struct {
		fixed, drawn int
		nested       [2]struct{ n int }
	}
	samples := []sample{{fixed: 1}, {fixed: 1}, {fixed: 1}}
	samples[1].drawn, samples[2].nested[0].n = 1, 1
	Same(t, "constant fields", ConstantFields(samples), []string{"fixed", "nested.1.n"})
}
