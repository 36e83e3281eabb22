package servecmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/synod/synod/internal/host/devcluster"
	"github.com/synod/synod/internal/kv/server"
	"github.com/synod/synod/internal/testing/golden"
)

// The layout file has no version, so each form that it has had is kept as a sample.
func TestEveryLayoutFileOpensAndThePresentIsAmongTheSamples(t *testing.T) {
	want, file := devcluster.Layout{Nodes: 4, Port: 3379, Engine: "pbft"}, devcluster.File{Dir: t.TempDir(), Name: server.LayoutFile}
	err := file.Save(want)
	present, readErr := os.ReadFile(filepath.Join(file.Dir, file.Name))
	samples, globErr := filepath.Glob("testdata/layouts/*.json")
	if err := errors.Join(err, readErr, globErr); err != nil {
		t.Fatal(err)
	}
	sampled := false
	for _, name := range samples {
		var f devFlags
		f.File.Dir, f.File.Name = filepath.Split(name)
		_, adoptErr := f.adopt(NewDev())
		saved, err := os.ReadFile(name)
		if err := errors.Join(err, adoptErr); err != nil || f.Layout != want {
			t.Errorf("%s gave %+v, %v", name, f.Layout, err)
		}
		sampled = sampled || string(saved) == string(present)
	}
	switch {
	case sampled:
	case !golden.Recording():
		t.Errorf("there is no sample of %s; run `make samples`", present)
	default:
		golden.Record(t, fmt.Sprintf("internal/cli/servecmd/testdata/layouts/%d.json", len(samples)+1), present)
	}
}
