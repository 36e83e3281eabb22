package script

import (
	"strings"

	"github.com/synod/synod/internal/sim/cluster"
)

func (r *run) restore(w *words) {
	legacy, err := r.member(w.next()).Save()
	if err != nil {
		failf("%v", err)
	}
	r.succeed(legacy, w)
}

func (r *run) recover(w *words) {
	survivors, is, omits := r.who(w.next()), w.count(), func(n int) bool { return n == 0 }
	if w.skip("omitting") {
		omits = w.count()
	}
	for _, m := range survivors {
		if m.Running() {
			failf("%s is running", m.Name)
		}
	}
	legacy, found, err := r.Salvage(survivors)
	if err != nil || !is(found.Commands) || !omits(found.Superseded) {
		failf("it found %d undecided commands and omitted %d, %v", found.Commands, found.Superseded, err)
	}
	r.succeed(legacy, w)
}

func (r *run) cannotMerge(w *words) {
	r.asserted = true
	if _, _, err := r.Salvage(r.who(w.next())); err == nil || !strings.Contains(err.Error(), "two histories") {
		failf("the salvage was not refused for its two histories: %v", err)
	}
}

func (r *run) succeed(legacy *cluster.Legacy, w *words) {
	founders := r.Members[:r.Founders]
	if w.skip("on") {
		founders = r.who(w.next())
	}
	if err := r.Succeed(legacy, founders); err != nil {
		failf("%v", err)
	}
	r.mark = 0
}

func (r *run) startFounders(*words) {
	for _, m := range r.Members[:r.Founders] {
		m.Start()
	}
}
