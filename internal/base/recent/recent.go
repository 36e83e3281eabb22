// Package recent has a map that bounds itself by forgetting its oldest entries.
//
//rules:class pure
package recent

// A Map keeps at least the entries that were last set, as many as its limit, and at most
// twice as many. The zero value is ready to use.
type Map[K comparable, V any] struct {
	// When newer is full it becomes older.
	newer, older map[K]V
}

// Get returns the value of a key, if it has not been forgotten.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	if value, ok = m.newer[key]; !ok {
		value, ok = m.older[key]
	}
	return value, ok
}

// Set gives a key its value. Every call must name the same limit.
func (m *Map[K, V]) Set(key K, value V, limit int) {
	if m.newer == nil || len(m.newer) >= limit {
		m.newer, m.older = map[K]V{}, m.newer
	}
	m.newer[key] = value
}
