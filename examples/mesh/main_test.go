//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/synod/synod/internal/testing/testcluster"
)

func TestOutputIsThatOfTheReadme(t *testing.T) {
	const nodes = 5
	port := testcluster.Ports(t, nodes)
	var moves []string
	for i := range nodes {
		moves = append(moves, fmt.Sprint("127.0.0.1:", 7400+i), testcluster.Loopback(port+i))
	}
	var out strings.Builder
	if err := run(&out, strings.NewReplacer(moves...).Replace(house), 5*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile("README.md")
	if err != nil || !strings.Contains(string(readme), "```\n"+out.String()+"```") {
		t.Errorf("README.md (%v) does not show\n%s", err, &out)
	}
}
