package member

import "sync/atomic"

// An Allowance bounds some things in progress, such as calls, by their number and total size.
type Allowance struct {
	MaxCount, MaxBytes int
	Count, Bytes       atomic.Int64
}

// Take reports whether one more fits. Either way, it counts until it is given back.
func (a *Allowance) Take(bytes int) bool {
	count, held := a.Count.Add(1), a.Bytes.Add(int64(bytes))
	return count <= int64(a.MaxCount) && held <= int64(a.MaxBytes)
}

// GiveBack undoes Take.
func (a *Allowance) GiveBack(bytes int) {
	a.Count.Add(-1)
	a.Bytes.Add(-int64(bytes))
}
