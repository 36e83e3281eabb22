package store

// SharedBytes is the least size of a key or value that a front end sends from the store's own copy.
const SharedBytes = 1 << 10

// What a reply takes on its way out, besides the bytes of its keys and values.
const (
	keyOverhead    = 128 // a KeyValue, and its numbers once they are encoded
	eventOverhead  = 64  // on top of that
	sharedOverhead = 96  // the references to a shared key or value
)

// A Weight is about the memory that a reply takes until it has been sent.
type Weight struct {
	// Own is what has to be allocated for it.
	Own int64
	// Shared is in the store already, and costs nothing unless the reply outlasts a compaction.
	Shared int64
}

// Total counts both.
func (w Weight) Total() int64 { return w.Own + w.Shared }

func (w *Weight) addBytes(b []byte) {
	if n := int64(len(b)); n < SharedBytes {
		w.Own += n
	} else {
		w.Own, w.Shared = w.Own+sharedOverhead, w.Shared+n
	}
}

func (w *Weight) addKey(kv *KeyValue) {
	w.Own += keyOverhead
	w.addBytes(kv.Key)
	w.addBytes(kv.Value)
}

func (w *Weight) addEvent(e *Event) {
	w.Own += eventOverhead
	if w.addKey(&e.KV); e.Prev.Version != 0 {
		w.addKey(&e.Prev)
	}
}

func (w *Weight) add(more Weight) { w.Own, w.Shared = w.Own+more.Own, w.Shared+more.Shared }

// Weight returns that of a result which has been built.
func (res *Result) Weight() (w Weight) {
	for i := range res.KVs {
		w.addKey(&res.KVs[i])
	}
	for i := range res.Results {
		w.add(res.Results[i].Weight())
	}
	return w
}

// Weigh returns no less than the weight of a range's result, and builds nothing. A range that would be refused has none.
func (v *View) Weigh(q *Range) Weight {
	rev, refusal := v.resolve(q.Revision)
	if refusal != 0 {
		return Weight{}
	}
	return v.weigh(q, rev)
}

func (v *View) weigh(q *Range, rev int64) (all Weight) {
	if q.CountOnly {
		return all
	}
	var keys int64
	var most Weight
	for found := range v.scan(q.Span, rev) {
		kv := found.keyValue()
		if !q.admits(&kv) {
			continue
		}
		if q.KeysOnly {
			kv.Value = nil
		}
		var one Weight
		one.addKey(&kv)
		all.add(one)
		keys, most = keys+1, Weight{max(most.Own, one.Own), max(most.Shared, one.Shared)}
		if q.Limit > 0 && keys > q.Limit && q.stopsEarly() {
			break
		}
	}
	if q.Limit > 0 && keys > q.Limit { // which of them are returned is not known
		return Weight{min(all.Own, q.Limit*most.Own), min(all.Shared, q.Limit*most.Shared)}
	}
	return all
}

// An Admit is told the weight of a reply before that is built, and returns once there is room for it.
type Admit func(Weight) error

// Wait calls a, unless that is nil.
func (a Admit) Wait(w Weight) error {
	if a == nil {
		return nil
	}
	return a(w)
}
