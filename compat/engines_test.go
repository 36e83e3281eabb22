package compat

import (
	"testing"

	"github.com/synod/synod/internal/consensus/engine/engines"
	"github.com/synod/synod/internal/testing/testcluster"
)

// subjectEngines returns the engines on which a test that tries each is to run.
func subjectEngines(t *testing.T) []engines.Kind {
	t.Helper()
	if subject.Name == etcd.Name {
		return []engines.Kind{{}} // it has no choice to make
	}
	if *engineName == "" {
		return engines.All
	}
	kind, err := engines.Find(*engineName)
	must(t, err)
	return []engines.Kind{kind}
}

// startOn runs the system under test with frequent snapshots, on so many members
// or as many more as the engine needs.
func startOn(t *testing.T, kind engines.Kind, size int, flags ...string) *testcluster.Cluster {
	t.Helper()
	return start(t, testcluster.Config{System: subject, Engine: kind.Name, Size: max(size, kind.MinVoters), Flags: append(frequentSnapshots(), flags...)})
}
