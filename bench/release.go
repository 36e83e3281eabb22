package main

import (
	"os"
	"path/filepath"

	"github.com/synod/synod/internal/testing/testcluster"
)

// releaseName is the last release, which shows what today's code has cost or gained.
const releaseName = "release"

// releaseShare of its rate of puts has to be kept.
const releaseShare = 0.95

func buildRelease(dir string) (testcluster.System, error) {
	source := filepath.Join(dir, releaseName)
	if err := os.Mkdir(source, 0o700); err != nil {
		return testcluster.System{}, err
	}
	return testcluster.Release(testcluster.LastRelease, source)
}

func (c *comparison) releaseReport() string {
	if len(c.workloads) == 0 || len(c.results.ratiosOf(synodName, releaseName, c.workloads[0].name+rateSuffix)) == 0 {
		return ""
	}
	var rows []row
	for _, w := range c.workloads {
		rate := row{"**" + w.title + "**, per second", w.name + rateSuffix, nil}
		if w == putLeader || w == putSpread || w == putOne {
			rate.target = atLeast(releaseShare)
		}
		rows = append(rows, rate, row{"CPU of all servers per call, µs", w.name + cpuSuffix, nil})
	}
	return "\n" + c.results.table([]string{synodName, releaseName}, synodName, releaseName, rows)
}
