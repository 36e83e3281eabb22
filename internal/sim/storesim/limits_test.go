package storesim

import (
	"fmt"
	"testing"

	"github.com/synod/synod/internal/kv/admission"
	"github.com/synod/synod/internal/kv/maintenance"
	"github.com/synod/synod/internal/kv/store"
	"github.com/synod/synod/internal/sim/cluster"
	"github.com/synod/synod/internal/testing/testkit"
)

func TestEveryLimitIsDrawn(t *testing.T) {
	var (
		limits   []store.Limits
		gates    [][admission.Classes]admission.Load
		budgets  []admission.BudgetLimits
		settings []maintenance.Settings
		paces    []maintenance.Pace
	)
	for seed := range uint64(200) {
		w := newWorkload()
		w.Begin(cluster.New(cluster.Options{Seed: seed, Founders: 1, NewMachine: w.NewMachine}))
		w.frontEnds.open()
		limits, gates, budgets = append(limits, w.limits), append(gates, w.frontEnds.gateLimits), append(budgets, w.frontEnds.budgetLimits)
		if w.maintenance.draw(); w.maintenance.on {
			settings, paces = append(settings, w.maintenance.settings), append(paces, w.maintenance.pace)
		}
		w.EndTasks()
	}
	for what, constant := range map[string][]string{
		"the store's limits": testkit.ConstantFields(limits), "the reply budget's limits": testkit.ConstantFields(budgets),
		"the settings of maintenance": testkit.ConstantFields(settings), "its pace": testkit.ConstantFields(paces),
	} {
		testkit.Same(t, "what is never drawn of "+what, constant, "[]")
	}
	// A real gate counts no bytes for these two classes either.
	uncounted := []string{fmt.Sprintf("%d.Bytes", admission.Stream), fmt.Sprintf("%d.Bytes", admission.KeepAlive)}
	testkit.Same(t, "what is never drawn of the gate's limits", testkit.ConstantFields(gates), uncounted)
}
