package keytree

// A Meter counts the items that are visited. A nil one counts nothing.
type Meter struct{ Visits int }

// Visit counts one item.
func (m *Meter) Visit() {
	if m != nil {
		m.Visits++
	}
}

// UseMeter has m count each key that is looked up in t, and each item that All, From and Sift
// yield. Reading t then writes to m. A copy of t has no meter.
func (t *Tree[T]) UseMeter(m *Meter) { t.meter = m }
