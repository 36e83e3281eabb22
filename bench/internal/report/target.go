package report

import "fmt"

// Targets are the demands on some figures.
type Targets map[Figure]Target

// AnySubject sets a target for a measure of every subject.
const AnySubject = "*"

// A Target is a demand on the median of some values, or of their ratios. The zero Target demands nothing.
type Target struct {
	Text     string
	Ratio    float64 // what a chart marks
	Met      func(float64) bool
	absolute bool
}

// None demands a count of zero.
var None = Target{Text: "none", absolute: true, Met: func(x float64) bool { return x == 0 }}

// AtLeast demands a ratio or more.
func AtLeast(ratio float64) Target {
	return Target{Text: fmt.Sprintf("at least %.3gx", ratio), Ratio: ratio, Met: func(x float64) bool { return x >= ratio }}
}

// AtMost demands a ratio or less.
func AtMost(ratio float64) Target {
	return Target{Text: fmt.Sprintf("at most %.3gx", ratio), Ratio: ratio, Met: func(x float64) bool { return x <= ratio }}
}

// Under demands that the values themselves stay below a limit.
func Under(limit float64, unit string) Target {
	return Target{Text: "under " + Number(limit) + unit, absolute: true, Met: func(x float64) bool { return x < limit }}
}

// Judge says whether the values meet the target.
func (t Target) Judge(values ...float64) string {
	switch {
	case t.Met == nil || len(values) == 0:
		return ""
	case t.Met(Median(values)):
		return t.Text + ": met"
	}
	return t.Text + ": **missed**"
}
